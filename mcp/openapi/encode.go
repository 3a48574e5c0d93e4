package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"
	"unicode"
)

// encodeBody returns a request's body and its Content-Type, which is empty if the
// request has no body.
func (r *route) encodeBody(bindings []binding) ([]byte, string, error) {
	var fields []binding
	for _, b := range bindings {
		switch {
		case b.in == inField:
			fields = append(fields, b)
		case b.in != inBody:
		case r.body.encoding == asJSON:
			if b.fixed == nil && slices.ContainsFunc(membersOf(b.value), func(m member) bool { return m.key == "_method" }) {
				return nil, "", b.blame(errors.New(`it cannot have the key "_method", which some servers take for the request's method`))
			}
			return b.value, r.body.media, nil
		case b.value.Kind() == 'n':
		case r.body.encoding == asText:
			text := []byte(textOf(b.value))
			return text, concreteMedia(r.body.media, text), nil
		case r.body.encoding == asBytes:
			data, err := decodeBase64(b.value)
			return data, concreteMedia(r.body.media, data), b.blame(err)
		default:
			for _, m := range membersOf(b.value) {
				if b.fixed == nil && r.claims(nil, m.key) {
					return nil, "", b.blame(fmt.Errorf("it cannot have the key %.100q", m.key))
				}
				fields = append(fields, binding{&argument{name: b.name, key: m.key, in: inField, style: formStyle}, m.value})
			}
		}
	}
	if len(fields) == 0 && (!r.body.required || r.body.encoding > asMultipart) {
		return nil, "", nil
	}
	if err := r.body.checkFields(r.arguments, fields); err != nil {
		return nil, "", err
	}
	switch r.body.encoding {
	case asForm:
		return r.encodeForm(fields)
	case asMultipart:
		return r.encodeMultipart(fields, bindings)
	}
	members := make([]member, len(fields))
	for i, b := range fields {
		members[i] = member{b.key, b.value}
	}
	return objectOf(members), r.body.media, nil
}

func (r *route) encodeForm(fields []binding) ([]byte, string, error) {
	var all []pair
	for _, b := range fields {
		pairs, err := r.pairs(b, b.style.escaper())
		if err != nil {
			return nil, "", err
		}
		all = append(all, pairs...)
	}
	return []byte(joinPairs(all, "&")), r.body.media, nil
}

// A part is one part of a multipart body.
type part struct {
	key, filename, media string
	data                 []byte
}

func (r *route) encodeMultipart(fields, all []binding) ([]byte, string, error) {
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	for _, b := range fields {
		parts, err := r.parts(b, all)
		if err != nil {
			return nil, "", err
		}
		for _, p := range parts {
			if err := p.write(w); err != nil {
				return nil, "", b.blame(err)
			}
		}
	}
	err := w.Close()
	return out.Bytes(), mime.FormatMediaType(mediaType(r.body.media), map[string]string{"boundary": w.Boundary()}), err
}

func (r *route) parts(b binding, all []binding) ([]part, error) {
	var parts []part
	switch {
	case b.binary:
		return fileParts(b, all)
	case isJSON(b.media):
		return []part{{key: b.key, media: concreteMedia(b.media, b.value), data: b.value}}, nil
	case b.style.name == "deepObject" || !b.style.explode && b.value.Kind() == '[':
		pairs, err := r.pairs(b, verbatim)
		for _, p := range pairs {
			parts = append(parts, part{key: p.key, data: []byte(p.value)})
		}
		return parts, err
	}
	for _, item := range itemsOf(b.value) {
		p := part{key: b.key, data: []byte(textOf(item))}
		if b.media != "" {
			p.media = concreteMedia(b.media, p.data)
		} else if isComposite(item) {
			p.media = "application/json"
		}
		parts = append(parts, p)
	}
	return parts, nil
}

func fileParts(b binding, all []binding) ([]part, error) {
	var names []value
	if i := slices.IndexFunc(all, func(other binding) bool { return other.argument == b.filename }); i >= 0 {
		names = itemsOf(all[i].value)
	}
	var parts []part
	for i, item := range itemsOf(b.value) {
		if item.Kind() == 'n' {
			continue
		}
		data, err := decodeBase64(item)
		if err != nil {
			return nil, b.blame(err)
		}
		p := part{key: b.key, filename: b.key, media: concreteMedia(cmp.Or(b.media, "*/*"), data), data: data}
		if i < len(names) {
			p.filename = cmp.Or(textOf(names[i]), b.key)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

func (p part) write(w *multipart.Writer) error {
	if strings.ContainsFunc(p.key+p.filename, unicode.IsControl) {
		return errors.New("the name of a field or file cannot hold a line break or control character")
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	disposition := `form-data; name="` + quote(p.key) + `"`
	if p.filename != "" {
		disposition += `; filename="` + quote(p.filename) + `"`
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if p.media != "" {
		header.Set("Content-Type", p.media)
	}
	content, err := w.CreatePart(header)
	if err == nil {
		_, err = content.Write(p.data)
	}
	return err
}

func decodeBase64(v value) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(textOf(v), "=\r\n"))
	if err != nil {
		return nil, fmt.Errorf("it must be base64: %w", err)
	}
	return data, nil
}
