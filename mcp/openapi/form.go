package openapi

import (
	"cmp"

	v3 "github.com/pb33f/libopenapi/datamodel/low/v3"
)

// fieldFormats reads the Encoding Objects of a form or a multipart body, by field.
func (d *document) fieldFormats(one content, how encoding) (map[string]format, error) {
	if how != asForm && how != asMultipart {
		return nil, nil
	}
	byPosition := func(n node) bool { return n.get("prefixEncoding").exists() || n.get("itemEncoding").exists() }
	if how == asMultipart && byPosition(one.written) {
		return nil, one.written.errorf("parts that are encoded by position are not supported")
	}
	formats := map[string]format{}
	for key, n := range one.written.get("encoding").members() {
		if byPosition(n) || n.get("encoding").exists() {
			return nil, n.errorf("field %q has a nested encoding, which is not supported", key)
		}
		m := model[v3.Encoding](n)
		f := format{style: fieldStyle, media: text(m.ContentType), itemwise: d.atLeast("3.2")}
		if text(m.Style) != "" || !m.Explode.IsEmpty() || !m.AllowReserved.IsEmpty() {
			f.style = styling{style: text(m.Style), explode: m.Explode, allowReserved: m.AllowReserved.Value}.in(inField)
			switch {
			case how == asMultipart && !d.atLeast("3.1"):
				f.style.whole = true // 3.0 has no styles for parts, and generators write "form" on every one.
			case isJSON(f.media):
				f.media = "" // A stated style replaces the media type.
			}
		}
		formats[key] = f
	}
	return formats, nil
}

// formSchema returns the schema of an argument that is a whole form.
func (r *schemaReader) formSchema(s *schema, in location, reserved credentials) *schema {
	form := *r.without(s, func(key string) bool { return reserved.has(in, key) })
	form.types = cmp.Or(form.types, typeObject)
	return &form
}

// formFields takes apart an argument that is a whole form.
func (r *route) formFields(whole binding, in location) ([]binding, error) {
	var fields []binding
	for _, m := range membersOf(whole.value) {
		a := r.body.otherField(whole.name, m.key)
		a.in, a.fixed, a.format = in, whole.fixed, cmp.Or(whole.fields[m.key], a.format)
		if whole.fixed == nil && r.claims(a, m.key) {
			return nil, whole.blame(errReservedKey(m.key))
		}
		fields = append(fields, binding{a, m.value})
	}
	return fields, nil
}

// encodeForm writes the fields of a form, or the parameters of a query.
func (r *route) encodeForm(fields []binding) (string, error) {
	var all []pair
	for _, b := range fields {
		pairs, err := r.pairs(b, b.style.escaper())
		if err != nil {
			return "", err
		}
		all = append(all, pairs...)
	}
	return joinPairs(all, "&"), nil
}
