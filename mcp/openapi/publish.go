package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is how many levels of a schema are published at most.
const maxDepth = 12

// publish writes a schema in the JSON Schema that strict clients accept: no references,
// one type at a time, and properties and items always present. It writes as many levels
// as fit in limit bytes, and the root's properties in any case.
func (r *schemaReader) publish(s *schema, output bool, limit int) (json.RawMessage, error) {
	write := func(depth, limit int) *schemaWriter {
		w := &schemaWriter{reader: r, output: output, limit: limit, out: r.scratch[:0]}
		w.schema(s, depth)
		r.scratch = w.out
		return w
	}
	if whole := write(maxDepth, limit); !whole.full() {
		return json.RawMessage(slices.Clone(whole.out)), whole.err
	}
	first := write(1, math.MaxInt)
	best, err := slices.Clone(first.out), first.err
	for depth := 2; depth < maxDepth; depth++ {
		deeper := write(depth, limit)
		if deeper.full() {
			break
		}
		best, err = slices.Clone(deeper.out), deeper.err
	}
	return json.RawMessage(best), err
}

type schemaWriter struct {
	reader    *schemaReader
	output    bool // The schema is of a response.
	limit     int
	out       value
	text      []byte // A description. It is used again, since most of what is written is cut.
	enclosing []*schema
	err       error
}

func (w *schemaWriter) full() bool { return len(w.out) > w.limit }

func (w *schemaWriter) raw(text string) { w.out = append(w.out, text...) }
func (w *schemaWriter) key(key string)  { w.out = appendKey(w.out, key) }
func (w *schemaWriter) next()           { w.out = appendComma(w.out) }

func (w *schemaWriter) member(key string, v value) {
	if v != nil {
		w.out = append(appendKey(w.out, key), v...)
	}
}

// schema writes s with depth levels below it. Where the levels run out, or s recurs,
// it writes a schema that takes any value of the type.
func (w *schemaWriter) schema(s *schema, depth int) {
	if w.full() {
		return
	}
	s = w.reader.load(s)
	w.err = cmp.Or(w.err, s.err)
	var cut [3]string
	if slices.ContainsFunc(w.enclosing, func(outer *schema) bool { return outer == s || s.sharesFields(outer) }) {
		depth = -1
		cut = [3]string{"Has the same fields as the enclosing ", cmp.Or(s.name, "value"), "."}
	} else if depth <= 0 && (len(s.properties) > 0 || len(s.choices) > 0) {
		cut = [3]string{"See the API's documentation for the fields of ", cmp.Or(s.name, "this value"), "."}
	}
	w.enclosing = append(w.enclosing, s)
	w.raw("{")
	w.alternatives(s, depth)
	w.text = append(w.text[:0], s.description...)
	for _, sentence := range [][3]string{{s.note}, cut} {
		if sentence[0] != "" {
			w.text = append(append(append(append(w.text, ' '), sentence[0]...), sentence[1]...), sentence[2]...)
		}
	}
	if description := bytes.TrimSpace(w.text); len(description) > 0 {
		w.out, _ = jsontext.AppendQuote(appendKey(w.out, "description"), description) // Invalid UTF-8 becomes U+FFFD.
	}
	w.member("default", s.fallback)
	w.raw("}")
	w.enclosing = w.enclosing[:len(w.enclosing)-1]
}

// sharesFields reports whether two schemas differ at most in their annotations, as a
// reference with its own description does from its target.
func (s *schema) sharesFields(other *schema) bool {
	return len(s.properties) > 0 && slices.Equal(s.properties, other.properties)
}

// alternatives writes the constraints of s, as an anyOf if it has several types.
func (w *schemaWriter) alternatives(s *schema, depth int) {
	stated := s.types
	if s.nullable && (stated != 0 || s.enum != nil || len(s.choices) > 0 && depth > 0) {
		stated |= typeNull
	}
	if stated == s.types && bits.OnesCount8(uint8(stated)) <= 1 {
		w.constraints(s, stated, depth)
		return
	}
	w.key("anyOf")
	w.raw("[")
	for t := types(0); t <= typeNull; t = max(1, t<<1) {
		if t&stated != 0 || t == 0 && s.types == 0 {
			w.next()
			w.raw("{")
			w.constraints(s, t, depth)
			w.raw("}")
		}
	}
	w.raw("]")
}

// constraints writes what s says about values of one type, or of any if t is zero.
func (w *schemaWriter) constraints(s *schema, t types, depth int) {
	if t != 0 {
		w.out = appendString(appendKey(w.out, "type"), typeNames[bits.TrailingZeros8(uint8(t))])
	}
	if t == typeNull {
		return
	}
	if enum := slices.DeleteFunc(slices.Clone(s.values(w.output)), func(v value) bool { return t != 0 && v.Kind() == 'n' }); len(enum) > 0 {
		w.member("enum", listOf(enum))
	}
	for _, k := range s.keywords {
		// Clients assert these two in results, each by rules of its own.
		assertedByClient := w.output && (k.key == "format" || k.key == "pattern")
		if (t == 0 || t&k.applies != 0) && !assertedByClient {
			w.member(k.key, k.value)
		}
	}
	switch {
	case t == typeArray && (s.items == nil || depth < 0):
		w.member("items", value("{}"))
	case t == typeArray:
		w.key("items")
		w.schema(s.items, depth-1)
	case t == typeObject && depth <= 0:
		w.member("properties", value("{}"))
	case t == typeObject:
		w.properties(s, depth-1)
	case t == 0:
		w.required(s.required)
	}
	if depth > 0 {
		w.choices(s.choices, depth-1)
	}
}

func (w *schemaWriter) properties(s *schema, depth int) {
	omitted := map[string]bool{}
	w.key("properties")
	w.raw("{")
	for _, p := range s.properties {
		if w.full() {
			return
		}
		if field := w.reader.load(p.schema); w.output && field.writeOnly || !w.output && field.readOnly {
			omitted[p.key] = true
		} else {
			w.key(p.key)
			w.schema(field, depth)
		}
	}
	w.raw("}")
	required := s.required
	if len(omitted) > 0 {
		required = slices.DeleteFunc(slices.Clone(required), func(key string) bool { return omitted[key] })
	}
	w.required(required)
	if s.others != nil {
		w.key("additionalProperties")
		w.schema(s.others, depth)
	} else if s.closed && !w.output {
		w.member("additionalProperties", value("false"))
	}
}

func (w *schemaWriter) required(keys []string) {
	if len(keys) == 0 {
		return
	}
	w.key("required")
	w.raw("[")
	for _, key := range keys {
		w.out = appendString(appendComma(w.out), key)
	}
	w.raw("]")
}

// choices writes the first choice as anyOf, and nests the rest in an allOf.
func (w *schemaWriter) choices(choices [][]*schema, depth int) {
	if len(choices) == 0 {
		return
	}
	w.key("anyOf")
	w.raw("[")
	for _, alternative := range choices[0] {
		if w.full() {
			return
		}
		w.next()
		w.schema(alternative, depth)
	}
	w.raw("]")
	if len(choices) > 1 {
		w.key("allOf")
		w.raw("[")
		for i := range choices[1:] {
			w.next()
			w.raw("{")
			w.choices(choices[i+1:i+2], depth)
			w.raw("}")
		}
		w.raw("]")
	}
}
