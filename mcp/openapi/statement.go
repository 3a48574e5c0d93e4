package openapi

import (
	"cmp"

	"github.com/pb33f/libopenapi/datamodel/low/base"
)

// A statement is what the library's model reads from one part of a schema.
type statement struct {
	description, media  string
	nullable, binary    bool
	readOnly, writeOnly bool
	required            []string
	values              statedValues
}

type statementReader struct {
	known map[node]statement
	model base.Schema // Of the part that is being read.
}

// read reads a part. One that may be shared with other schemas is read only once.
func (r *statementReader) read(part node, shared bool) statement {
	if stated, ok := r.known[part]; ok {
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
		r.known[part] = stated
	}
	return stated
}

func (s *schema) annotate(stated statement) {
	s.description, s.media = cmp.Or(s.description, stated.description), cmp.Or(s.media, stated.media)
	s.nullable, s.binary = s.nullable || stated.nullable, s.binary || stated.binary
	s.readOnly, s.writeOnly = s.readOnly || stated.readOnly, s.writeOnly || stated.writeOnly
	s.required = append(s.required, stated.required...)
}
