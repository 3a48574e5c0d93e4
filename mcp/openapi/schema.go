package openapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pb33f/libopenapi/datamodel/low/base"
)

// A schema is a schema of any OpenAPI version, with its references followed and its
// allOf merged. Its fields are set by schemaReader.load, so that schemas can form
// cycles and only those in use are read.
type schema struct {
	parts []node // All of them apply. Nil once they are loaded.
	err   error

	name                string // The last part of the reference that led to it.
	description         string
	media               string // Its contentMediaType.
	types               types
	nullable, binary    bool
	readOnly, writeOnly bool
	enum                []value
	fallback            value // The default.
	keywords            []keyword
	properties          []property
	required            []string
	items               *schema
	others              *schema // The schema of undeclared properties, if one is stated.
	closed              bool
	choices             [][]*schema // Each anyOf and oneOf.
	exclusive           []int       // The choices that are a oneOf of nothing but required lists.
}

type property struct {
	key    string
	schema *schema
}

// A keyword is a constraint that holds no schema, such as minimum.
type keyword struct {
	member
	applies types
}

func (s *schema) readType(part node) {
	var stated types
	written := part.get("type")
	for _, one := range append(written.list(), written) {
		if i := slices.Index(typeNames, strings.ToLower(one.text())); i >= 0 {
			stated |= 1 << i
		} else if one.isNull() && one != written {
			stated |= typeNull
		} else if one.text() == "file" {
			stated, s.binary = typeString, true
		}
	}
	common := s.types & stated
	if both := s.types | stated; common == 0 && both&typeInteger != 0 && both&typeNumber != 0 {
		common = typeInteger
	}
	s.types = cmp.Or(common, stated, s.types)
}

func (s *schema) readAnnotations(m *base.Schema) {
	s.description = cmp.Or(s.description, prose(m.Description))
	s.nullable = s.nullable || m.Nullable.Value
	s.readOnly = s.readOnly || m.ReadOnly.Value
	s.writeOnly = s.writeOnly || m.WriteOnly.Value
	media := text(m.ContentMediaType)
	s.media = cmp.Or(s.media, media)
	s.binary = s.binary || text(m.Format) == "binary" || media != "" && m.ContentEncoding.IsEmpty() && !isText(media)
	for _, key := range texts(m.Required) {
		if !slices.Contains(s.required, key) {
			s.required = append(s.required, key)
		}
	}
}
