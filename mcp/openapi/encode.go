package openapi

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
)

// encodeBody returns a request's body and its Content-Type, which is empty if the
// request has no body.
func (r *route) encodeBody(bindings []binding) ([]byte, string, error) {
	form, bindings, err := r.chooseForm(bindings)
	if err != nil {
		return nil, "", err
	}
	var fields []binding
	hasWhole := false
	for _, b := range bindings {
		switch {
		case b.in == inField:
			fields = append(fields, b)
		case b.in != inBody, b.value.Kind() == 'n' && form.encoding != asJSON:
		case form.encoding == asForm || form.encoding == asMultipart:
			members, err := r.formFields(b, inField)
			if err != nil {
				return nil, "", err
			}
			fields = append(fields, members...)
		default:
			data, media, err := form.encodeWhole(b.value)
			if err == nil && b.fixed == nil {
				err = r.checkKeys(data, media)
			}
			if err == nil && form.encoding != asBytes {
				data, err = inCharset(withFixedFields(data, bindings), media)
			}
			return data, media, b.blame(err)
		}
		hasWhole = hasWhole || b.in == inBody
	}
	// The tool's schema cannot require what a file replaces.
	if whole := r.arguments.parameter(inBody, "body"); form.twin != nil && whole != nil && whole.required && !whole.hidden && !hasWhole {
		return nil, "", fmt.Errorf("argument %q is required without a file", whole.name)
	}
	if len(fields) == 0 && (!form.required || form.encoding > asMultipart) {
		return nil, "", nil
	}
	return r.encodeFields(form, fields, bindings)
}

func (r *route) encodeFields(form *body, fields, all []binding) ([]byte, string, error) {
	if err := form.checkFields(fields); err != nil {
		return nil, "", err
	}
	switch form.encoding {
	case asForm:
		text, err := r.encodeForm(fields)
		if err != nil {
			return nil, "", err
		}
		data, err := formInCharset(text, form.media)
		return data, form.media, err
	case asMultipart:
		return r.encodeMultipart(form.media, fields, all)
	}
	members := make([]member, len(fields))
	for i, b := range fields {
		members[i] = member{b.key, b.value}
	}
	data, err := inCharset(objectOf(members), form.media)
	return data, form.media, err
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
			if r.credentials.inJSON(m.key, r.body.subjects) {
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
