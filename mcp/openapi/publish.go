package openapi

import (
	"cmp"
	"encoding/json"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// maxDepth is how many levels of a schema are published at most.
const maxDepth = 12

// publish writes a schema in the JSON Schema that strict clients accept: no references,
// one type at a time, and properties and items always present. It writes as many levels
// as fit in limit bytes and in the work that those allow, and the root's own properties in any case.
func (r *schemaReader) publish(s *schema, output bool, limit int) (json.RawMessage, error) {
	var best value
	var err error
	fits := func(depth, limit int, brief bool) bool {
		w := &schemaWriter{reader: r, output: output, brief: brief, limit: limit, out: r.scratch[:0], work: allowanceFor(limit)}
		w.schema(s, depth)
		if r.scratch = w.out; !w.full() {
			best, err = slices.Clone(w.out), w.err
		}
		return !w.full()
	}
	if fits(maxDepth, limit, false) {
		return json.RawMessage(best), err
	}
	depth := 1
	for depth < maxDepth && fits(depth, limit, false) {
		depth++
	}
	if depth == 1 {
		fits(depth, math.MaxInt, true)
	} else if len(r.extensions) > 0 {
		fits(depth, limit, true)
	}
	return json.RawMessage(best), err
}

type schemaWriter struct {
	reader    *schemaReader
	output    bool // The schema is of a response.
	brief     bool // The last level leaves out the fields of subtypes.
	limit     int
	work      *allowance
	out       value
	enclosing []*schema
	exceeds   bool // What is still to be written would pass the limit.
	err       error
}

func (w *schemaWriter) full() bool { return w.exceeds || len(w.out) > w.limit || w.work.left < 0 }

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
	s = w.work.spend(w.reader.load(s))
	if s.err != nil && !s.dispensable && !slices.ContainsFunc(w.enclosing, func(outer *schema) bool { return outer.dispensable }) {
		w.err = cmp.Or(w.err, s.err)
	}
	description := joinSentences(s.description, s.note)
	recurs := slices.ContainsFunc(w.enclosing, func(outer *schema) bool { return outer == s || s.sharesFields(outer) })
	switch {
	case recurs:
		depth = -1
		description += " Has the same fields as the enclosing " + cmp.Or(s.name, "value") + "."
	case depth <= 0 && (len(s.properties) > 0 || len(s.choices) > 0):
		description += " See the API's documentation for the fields of " + cmp.Or(s.name, "this value") + "."
	case s.err != nil:
		description += " See the API's documentation for this value."
	case w.omitsSubtypes(s, depth-1):
		description += " See the API's documentation for the further fields of each subtype."
	}
	w.enclosing = append(w.enclosing, s)
	w.raw("{")
	w.alternatives(s, depth)
	if description = strings.TrimSpace(description); description != "" {
		w.out = appendString(appendKey(w.out, "description"), description)
	}
	w.member("default", s.fallback)
	w.raw("}")
	w.enclosing = w.enclosing[:len(w.enclosing)-1]
}

// omitsSubtypes reports whether s loses fields, if those are written with depth levels below them.
func (w *schemaWriter) omitsSubtypes(s *schema, depth int) bool {
	return w.brief && depth == 0 && slices.ContainsFunc(s.properties, func(p property) bool { return p.schema.ofSubtype })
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
	w.enum(s.values(w.output), t)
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

// enum leaves out null where a type is stated, since that has an alternative of its own.
func (w *schemaWriter) enum(values []value, t types) {
	applies := func(v value) bool { return t == 0 || v.Kind() != 'n' }
	if !slices.ContainsFunc(values, applies) {
		return
	}
	size := len(w.out)
	for _, v := range values {
		if size += len(v) + len(","); size > w.limit {
			w.exceeds = true
			return
		}
	}
	w.key("enum")
	w.raw("[")
	for _, v := range values {
		if applies(v) {
			w.out = append(appendComma(w.out), v...)
		}
	}
	w.raw("]")
}

func (w *schemaWriter) leavesOut(field *schema) bool {
	return w.output && field.writeOnly || !w.output && field.readOnly
}

// cannotFit reports whether the keys and descriptions of properties alone pass the limit. Each
// subtype's tool may refer to their base, and would otherwise write it up to the limit to find out.
func (w *schemaWriter) cannotFit(properties []property) bool {
	id := listing{&properties[0], w.output, w.limit}
	size, known := w.reader.leastSizes[id]
	for i := 0; !known && i < len(properties) && size <= w.limit; i++ {
		if field := w.reader.load(properties[i].schema); !w.leavesOut(field) && field.ofSubtype {
			size += len(`"":{"description":""}`) + len(properties[i].key) + len(field.description) + len(field.note)
		}
	}
	w.reader.leastSizes[id] = size
	return size > w.limit-len(w.out)
}

func (w *schemaWriter) properties(s *schema, depth int) {
	omitted, brief := map[string]bool{}, w.omitsSubtypes(s, depth)
	w.exceeds = w.exceeds || !brief && s.subtypes != nil && len(s.properties) > 0 && w.cannotFit(s.properties)
	w.key("properties")
	w.raw("{")
	for _, p := range s.properties {
		if w.full() {
			return
		}
		if brief && p.schema.ofSubtype {
			continue
		}
		if field := w.work.spend(w.reader.load(p.schema)); w.leavesOut(field) {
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
	if brief {
		return
	}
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
