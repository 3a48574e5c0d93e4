package openapi

import (
	"bytes"
	"cmp"
	"errors"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"
	"unicode"
)

// A part is one part of a multipart body.
type part struct {
	key, filename, media string
	data                 []byte
}

func (r *route) encodeMultipart(media string, fields, all []binding) ([]byte, string, error) {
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
	return out.Bytes(), mime.FormatMediaType(mediaType(media), map[string]string{"boundary": w.Boundary()}), err
}

func (r *route) parts(b binding, all []binding) ([]part, error) {
	var parts []part
	switch {
	case b.holdsFile(all):
		return fileParts(b, b.filenames(all))
	case b.binary:
		return nil, nil
	case isJSON(b.media):
		for _, text := range b.jsonTexts(b.value) {
			parts = append(parts, part{key: b.key, media: chooseMedia(b.media, nil, jsonMedia), data: []byte(text)})
		}
		return parts, nil
	case b.style.name == "deepObject", !b.style.explode && b.value.Kind() == '[', !b.style.whole && b.value.Kind() == '{':
		pairs, err := r.pairs(b, verbatim)
		for _, p := range pairs {
			parts = append(parts, part{key: p.key, data: []byte(p.value)})
		}
		return parts, err
	}
	for _, item := range slices.DeleteFunc(itemsOf(b.value), isUndefined) {
		p := part{key: b.key, data: []byte(textOf(item))}
		if isComposite(item) {
			p.media = chooseMedia(b.media, nil, jsonMedia)
		} else if b.media != "" {
			p.media = chooseMedia(b.media, nil, textMedia)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// holdsFile reports whether a field's value is one file or more. all are the call's bindings.
func (b binding) holdsFile(all []binding) bool {
	isNamed := slices.ContainsFunc(b.filenames(all), func(name value) bool { return textOf(name) != "" })
	return (b.binary || isNamed) && !isUndefined(b.value)
}

func (b binding) filenames(all []binding) []value {
	if i := slices.IndexFunc(all, func(other binding) bool { return other.argument == b.filename }); i >= 0 {
		return itemsOf(all[i].value)
	}
	return nil
}

func fileParts(b binding, names []value) ([]part, error) {
	var parts []part
	for i, item := range itemsOf(b.value) {
		if item.Kind() == 'n' {
			continue
		}
		data, err := decodeBase64(item)
		if err != nil {
			return nil, b.blame(err)
		}
		name := b.key
		if i < len(names) {
			name = cmp.Or(textOf(names[i]), b.key)
		}
		parts = append(parts, part{b.key, name, chooseMedia(b.media, data, mediaOfName(name)...), data})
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
	if p.filename == "" { // The bytes of a file are the caller's.
		var err error
		if p.data, err = inCharset(p.data, p.media); err != nil {
			return err
		}
	}
	content, err := w.CreatePart(header)
	if err == nil {
		_, err = content.Write(p.data)
	}
	return err
}
