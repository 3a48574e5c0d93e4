package toolsearch

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxArgumentBytes bounds each kind of text that is taken from a schema, at the top level
	// and again below it. A long enum or one large argument thus leaves room for the others.
	maxArgumentBytes = 64 << 10
	// maxSchemaDepth is how many schemas deep the reader goes.
	maxSchemaDepth = 64
)

// argumentText is what a schema says of the arguments at some level.
type argumentText struct{ names, values, descriptions []byte }

func (a argumentText) String() string {
	return string(slices.Concat(a.names, a.values, a.descriptions))
}

// A schemaReader gathers the text of an input schema in one pass. It follows no $ref,
// since it reads the definitions where they are.
type schemaReader struct {
	tokens      *jsontext.Decoder
	failed      bool
	top, nested argumentText
}

// argumentsOf returns the text of a schema's own arguments, and that of the ones within
// them. Of a schema that does not parse, it returns what comes before the mistake.
func argumentsOf(schema json.RawMessage) (top, nested string) {
	r := schemaReader{tokens: jsontext.NewDecoder(bytes.NewBuffer(schema), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	r.readSchema(0, 0)
	return r.top.String(), r.nested.String()
}

// readSchema reads a schema, or a list of them. level counts the properties and definitions
// on the way to it, so an argument's own schema has level 1.
func (r *schemaReader) readSchema(level, depth int) {
	switch kind := r.tokens.PeekKind(); {
	case depth < maxSchemaDepth && kind == '[':
		r.each(func() { r.readSchema(level, depth+1) })
	case depth < maxSchemaDepth && kind == '{':
		r.each(func() { r.readKeyword(r.next().String(), level, depth+1) })
	default:
		r.skip()
	}
}

func (r *schemaReader) readKeyword(keyword string, level, depth int) {
	switch keyword {
	case "title", "description":
		r.readStrings(&r.at(level).descriptions)
	case "enum", "const", "default", "examples":
		r.readStrings(&r.at(level).values)
	case "properties":
		r.readNamed(level+1, depth)
	case "$defs", "definitions", "patternProperties", "dependentSchemas":
		r.readNamed(level+2, depth)
	case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "contentSchema", "allOf", "anyOf", "oneOf", "then", "else":
		r.readSchema(level, depth)
	default:
		r.skip()
	}
}

// readNamed reads an object whose members are schemas.
func (r *schemaReader) readNamed(level, depth int) {
	if r.tokens.PeekKind() != '{' {
		r.skip()
		return
	}
	r.each(func() {
		r.readString(&r.at(level).names)
		r.readSchema(level, depth)
	})
}

// readStrings reads a string, or a list of them.
func (r *schemaReader) readStrings(text *[]byte) {
	if r.tokens.PeekKind() == '[' {
		r.each(func() { r.readString(text) })
	} else {
		r.readString(text)
	}
}

func (r *schemaReader) readString(text *[]byte) {
	if r.tokens.PeekKind() != '"' || len(*text) >= maxArgumentBytes {
		r.skip()
		return
	}
	*text = append(append(*text, clipped(r.next().String())...), '\n')
}

func (r *schemaReader) at(level int) *argumentText {
	if level <= 1 {
		return &r.top
	}
	return &r.nested
}

// each enters an object or a list, and calls read until it ends.
func (r *schemaReader) each(read func()) {
	for r.next(); !r.failed && r.tokens.PeekKind() != '}' && r.tokens.PeekKind() != ']'; {
		read()
	}
	r.next()
}

func (r *schemaReader) next() jsontext.Token {
	token, err := r.tokens.ReadToken()
	r.failed = r.failed || err != nil
	return token
}

func (r *schemaReader) skip() { r.failed = r.tokens.SkipValue() != nil || r.failed }
