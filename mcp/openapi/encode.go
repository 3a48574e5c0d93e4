package openapi

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// encodeBody returns a request's body and its Content-Type, which is empty if the
// request has no body.
func (r *route) encodeBody(bindings []binding) ([]byte, string, error) {
	var fields []binding
	for _, b := range bindings {
		switch {
		case b.in == inField:
			fields = append(fields, b)
		case b.in != inBody, b.value.Kind() == 'n' && r.body.encoding != asJSON:
		case r.body.encoding == asForm || r.body.encoding == asMultipart:
			members, err := r.formFields(b, inField)
			if err != nil {
				return nil, "", err
			}
			fields = append(fields, members...)
		default:
			data, media, err := r.body.encodeWhole(b.value)
			if err == nil && b.fixed == nil {
				err = r.checkKeys(data, media)
			}
			return withFixedFields(data, bindings), media, b.blame(err)
		}
	}
	if len(fields) == 0 && (!r.body.required || r.body.encoding > asMultipart) {
		return nil, "", nil
	}
	if err := r.body.checkFields(r.arguments, fields); err != nil {
		return nil, "", err
	}
	how, media := r.body.encoding, r.body.media
	if r.body.fileless != "" {
		var err error
		if fields, how, err = fieldsToSend(fields, bindings); err != nil {
			return nil, "", err
		}
		media = r.body.fileless
	}
	switch how {
	case asForm:
		form, err := r.encodeForm(fields)
		return []byte(form), media, err
	case asMultipart:
		return r.encodeMultipart(fields, bindings)
	}
	members := make([]member, len(fields))
	for i, b := range fields {
		members[i] = member{b.key, b.value}
	}
	return objectOf(members), media, nil
}

// encodeWhole writes a body that is one argument and no form.
func (b *body) encodeWhole(v value) (data []byte, media string, err error) {
	switch b.encoding {
	case asSequence:
		for _, item := range itemsOf(v) {
			data = fmt.Appendf(data, "%s%s\n", recordStart(b.media), compact(item))
		}
		return data, b.media, nil
	case asText:
		return []byte(textOf(v)), chooseMedia(b.media, nil, textMedia), nil
	case asBytes:
		data, err = decodeBase64(v)
		return data, chooseMedia(b.media, data), err
	}
	return v, b.media, nil
}

// withFixedFields adds to a whole JSON object the credentials that the author has fixed.
func withFixedFields(whole value, bindings []binding) []byte {
	var fixed []member
	for _, b := range bindings {
		if b.in == inField {
			fixed = append(fixed, member{b.key, b.value})
		}
	}
	if fixed == nil || whole.Kind() != '{' {
		return whole
	}
	return objectOf(append(membersOf(whole), fixed...))
}

// recordStart returns what comes before each item of a sequence of JSON values.
func recordStart(media string) string {
	if strings.HasSuffix(mediaType(media), "json-seq") {
		return "\x1e"
	}
	return ""
}

// checkKeys refuses a whole body that sets a credential or the request's method. The
// caller may have written JSON or a form as text.
func (r *route) checkKeys(data []byte, media string) error {
	if object := value(bytes.TrimPrefix(data, []byte("\uFEFF"))); isJSON(media) && object.Kind() == '{' {
		for _, m := range membersOf(object) {
			if r.credentials.inJSON(m.key, slices.Contains(r.body.subjects, m.key)) {
				return errReservedKey(m.key)
			}
		}
	} else if mediaType(media) == formMedia {
		for written := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == '&' || r == ';' }) {
			escaped, _, _ := strings.Cut(written, "=")
			if key, _ := url.QueryUnescape(escaped); r.claims(&argument{in: inField}, key) {
				return errReservedKey(key)
			}
		}
	}
	return nil
}
