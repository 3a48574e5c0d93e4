package openapi

import "cmp"

// A statement is what the library's model reads from one part of a schema.
type statement struct {
	description, media  string
	nullable, binary    bool
	readOnly, writeOnly bool
	required            []string
	values              statedValues
}

// statedBy reads a part. One that is shared with other schemas is read only once.
func (r *schemaReader) statedBy(part node, shared bool) statement {
	if stated, ok := r.stated[part]; ok {
		return stated
	}
	m := modelIn(&r.model, part)
	media := text(m.ContentMediaType)
	stated := statement{
		description: prose(m.Description), media: media, required: texts(m.Required), values: valuesIn(m),
		nullable: m.Nullable.Value, readOnly: m.ReadOnly.Value, writeOnly: m.WriteOnly.Value,
		binary: text(m.Format) == "binary" || media != "" && m.ContentEncoding.IsEmpty() && !isText(media),
	}
	if shared {
		r.stated[part] = stated
	}
	return stated
}

func (s *schema) annotate(stated statement) {
	s.description, s.media = cmp.Or(s.description, stated.description), cmp.Or(s.media, stated.media)
	s.nullable, s.binary = s.nullable || stated.nullable, s.binary || stated.binary
	s.readOnly, s.writeOnly = s.readOnly || stated.readOnly, s.writeOnly || stated.writeOnly
	s.required = append(s.required, stated.required...)
}
