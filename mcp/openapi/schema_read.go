package openapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pb33f/libopenapi/datamodel/low/base"
)

// A schemaReader reads the schemas of one document, each at most once.
type schemaReader struct {
	doc      *document
	known    map[node]*schema
	patterns patternChecker
}

func newSchemaReader(doc *document) *schemaReader {
	return &schemaReader{doc: doc, known: map[node]*schema{}}
}

// at returns the schema of a node, not yet loaded. All plain references to one node
// give the same schema.
func (r *schemaReader) at(n node) *schema {
	name := ""
	if ref := n.get("$ref"); ref.exists() && len(n.Content) == 2 {
		if target, err := r.doc.target(ref); err == nil { // Loading reports the error.
			n, name = target, referenceName(ref)
		}
	}
	if r.known[n] == nil {
		r.known[n] = &schema{parts: []node{n}}
	}
	s := r.known[n]
	s.name = cmp.Or(s.name, name)
	return s
}

func referenceName(ref node) string { return ref.text()[strings.LastIndex(ref.text(), "/")+1:] }

// all returns the schema that is every one of nodes at once.
func (r *schemaReader) all(nodes []node) *schema {
	if len(nodes) == 1 {
		return r.at(nodes[0])
	}
	return &schema{parts: nodes}
}

// load fills in s from its parts, and returns it.
func (r *schemaReader) load(s *schema) *schema {
	if s.parts == nil {
		return s
	}
	var parts []node
	seen := map[node]bool{}
	for _, part := range s.parts {
		parts = r.gather(s, part, parts, seen)
	}
	s.parts = nil
	models := make([]*base.Schema, len(parts))
	for i, part := range parts {
		models[i] = model[base.Schema](part)
		s.readType(part)
		s.readAnnotations(models[i])
		s.nullable = s.nullable || part.get("x-nullable").isTrue()
		s.readKeywords(part, &r.patterns)
		r.readChoices(s, part, seen)
	}
	r.readProperties(s, parts)
	r.readItems(s, parts)
	switch {
	case s.types != 0:
	case len(s.properties) > 0 || s.others != nil:
		s.types = typeObject
	case s.items != nil:
		s.types = typeArray
	}
	s.readValues(models)
	return s
}

// gather appends n and all that it includes with $ref and allOf.
func (r *schemaReader) gather(s *schema, n node, parts []node, seen map[node]bool) []node {
	if !n.isObject() || seen[n] {
		return parts
	}
	seen[n] = true
	parts = append(parts, n)
	if ref := n.get("$ref"); ref.text() != "" {
		target, err := r.doc.target(ref)
		s.err, s.name = cmp.Or(s.err, err), cmp.Or(s.name, referenceName(ref))
		parts = r.gather(s, target, parts, seen)
	}
	for _, part := range n.get("allOf").list() {
		parts = r.gather(s, part, parts, seen)
	}
	return parts
}

// readChoices reads oneOf as anyOf. Real documents list alternatives that overlap,
// and checking for exactly one would refuse calls that the API takes.
func (r *schemaReader) readChoices(s *schema, part node, included map[node]bool) {
	for _, key := range []string{"anyOf", "oneOf"} {
		var choice []*schema
		for _, alternative := range part.get(key).list() {
			if target, err := r.doc.resolve(alternative); err == nil && included[target] {
				choice = nil // s extends a base that lists its subtypes, and is one of them.
				break
			}
			choice = append(choice, r.at(alternative))
		}
		saysMore := func(n node) bool { return !n.get("required").exists() || len(n.Content) > 2 }
		if key == "oneOf" && choice != nil && !slices.ContainsFunc(part.get(key).list(), saysMore) {
			s.exclusive = append(s.exclusive, len(s.choices))
		}
		if choice != nil {
			s.choices = append(s.choices, choice)
		}
	}
}

func (r *schemaReader) readProperties(s *schema, parts []node) {
	var keys []string
	var others []node
	byPattern := false
	byKey := map[string][]node{}
	for _, part := range parts {
		for key, n := range part.get("properties").members() {
			if byKey[key] == nil {
				keys = append(keys, key)
			}
			byKey[key] = append(byKey[key], n)
		}
		if n := part.get("additionalProperties"); n.isFalse() {
			s.closed = true
		} else if n.exists() {
			others = append(others, n)
		}
		byPattern = byPattern || part.get("patternProperties").exists()
	}
	for _, key := range keys {
		if !slices.ContainsFunc(byKey[key], node.isFalse) {
			s.properties = append(s.properties, property{key, r.all(byKey[key])})
		}
	}
	if byPattern {
		s.closed, s.others = false, &schema{}
	} else if others != nil && !s.closed {
		s.others = r.all(others)
	}
}

func (r *schemaReader) readItems(s *schema, parts []node) {
	var items []node
	for _, part := range parts {
		n := part.get("items")
		if tuple := append(part.get("prefixItems").list(), n.list()...); len(tuple) > 0 {
			if n.isObject() {
				tuple = append(tuple, n)
			}
			s.items = &schema{choices: make([][]*schema, 1)} // Strict clients have no tuples.
			for _, position := range tuple {
				s.items.choices[0] = append(s.items.choices[0], r.at(position))
			}
			return
		}
		if n.isObject() {
			items = append(items, n)
		}
	}
	if items != nil {
		s.items = r.all(items)
	}
}
