package openapi

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"
)

// A schemaReader reads the schemas of one document, each at most once.
type schemaReader struct {
	doc        *document
	known      map[node]*source
	merged     map[string]*schema // By the ids of its sources.
	statements statementReader
	families   map[node]*family
	extensions map[extensionKey]*extension
	choices    map[node]*choice // By the list of alternatives.
	leastSizes map[listing]int
	lineage    func() *lineage // Most documents never need it.
	patterns   patternChecker
	scratch    value // Where schemas are written.
}

func newSchemaReader(doc *document) *schemaReader {
	return &schemaReader{
		doc: doc, known: map[node]*source{}, merged: map[string]*schema{}, statements: statementReader{known: map[node]statement{}},
		families: map[node]*family{}, extensions: map[extensionKey]*extension{}, choices: map[node]*choice{},
		leastSizes: map[listing]int{}, lineage: sync.OnceValue(func() *lineage { return newLineage(doc) }),
	}
}

// at returns the schema of a node, not yet loaded. All plain references to one node
// give the same schema.
func (r *schemaReader) at(n node) *schema { return r.source(n).schema }

// A source is a node at which a schema is written out.
type source struct {
	node
	id     uint32
	schema *schema
}

func (r *schemaReader) source(written node) *source {
	if known := r.known[written]; known != nil {
		return known
	}
	n, ref := r.doc.unwrap(written)
	if r.known[n] == nil {
		r.known[n] = &source{n, uint32(len(r.known)), &schema{parts: []node{n}}}
	}
	s := r.known[n]
	r.known[written], s.schema.name = s, cmp.Or(s.schema.name, referenceName(ref))
	return s
}

// referenceName returns the last part of a pointer, an anchor, or a file's name.
func referenceName(ref node) string {
	name := ref.text()[strings.LastIndexAny(ref.text(), "/#")+1:]
	if !strings.Contains(ref.text(), "#") {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// derive returns a copy of from with a change, made when the copy is loaded.
func (r *schemaReader) derive(from *schema, change func(*schema)) *schema {
	return &schema{build: func() schema {
		s := *r.load(from)
		change(&s)
		return s
	}}
}

func (r *schemaReader) dispensable(from *schema) *schema {
	return r.derive(from, func(s *schema) { s.dispensable = true })
}

// load fills in s from its parts, and returns it.
func (r *schemaReader) load(s *schema) *schema {
	if build := s.build; build != nil {
		s.build = nil
		*s = build()
	}
	if s.parts == nil || r.loadAnnotated(s) {
		return s
	}
	var parts []node
	var last node // The last of s.parts that adds anything. Only it can include all the others.
	seen, isMerged := map[node]bool{}, len(s.parts) > 1
	for _, part := range s.parts {
		before := len(parts)
		if parts = r.gather(s, part, parts, seen); len(parts) > before {
			last = part
		}
	}
	s.parts = nil
	if isMerged && r.loadNarrowed(s, last, len(parts)) {
		return s
	}
	values := make([]statedValues, 0, len(parts))
	chosen := map[node][]*schema{}
	for _, part := range parts {
		stated := r.statements.read(part, len(parts) > 1)
		values = append(values, stated.values)
		s.readType(part)
		s.annotate(stated)
		s.nullable = s.nullable || part.get("x-nullable").isTrue()
		s.readKeywords(part, &r.patterns)
		if tagged := r.readChoices(s, part, parts); tagged != nil {
			chosen[part] = tagged
		}
	}
	s.required = distinct(s.required)
	r.readProperties(s, parts)
	subtypes := r.readSubtypes(s, parts, chosen)
	r.readItems(s, parts)
	switch {
	case s.types != 0:
	case len(s.properties) > 0 || s.others != nil:
		s.types = typeObject
	case s.items != nil:
		s.types = typeArray
	}
	s.readValues(values)
	s.effort = effortOf(s, parts, subtypes, isMerged)
	return s
}

// annotationKeys change neither the fields of a schema nor its values.
var annotationKeys = []string{"description", "title", "summary", "example", "examples", "deprecated", "nullable", "readOnly", "writeOnly"}

// loadAnnotated loads s if it only annotates one other schema. It shares that one's fields,
// which would otherwise be read again for each reference that has a description.
func (r *schemaReader) loadAnnotated(s *schema) bool {
	var target *schema
	name := s.name
	for _, part := range s.parts {
		for key := range part.members() {
			if key != "$ref" && key != "allOf" && !slices.Contains(annotationKeys, key) {
				return false
			}
		}
		included := r.doc.includes(part)
		if len(included) != 1 || part.get("$ref").exists() && part.get("allOf").exists() || target != nil && target != r.at(included[0]) {
			return false
		}
		target = r.at(included[0])
		name = cmp.Or(name, referenceName(part.get("$ref")), target.name)
	}
	parts := s.parts
	s.parts = nil // The target may lead back to s.
	// A schema that extends its base and adds nothing is still one of its subtypes.
	isSubtype := func(part node) bool { return len(r.extensions) > 0 && r.lineage().linked[part] }
	if r.load(target).choices != nil || slices.ContainsFunc(parts, isSubtype) {
		s.parts = parts
		return false
	}
	*s = *target
	s.name, s.description = cmp.Or(name, s.name), ""
	for _, part := range parts {
		s.annotate(r.statements.read(part, false))
	}
	s.description = cmp.Or(s.description, target.description)
	return true
}

// gather appends n and all that it includes with $ref and allOf.
func (r *schemaReader) gather(s *schema, n node, parts []node, seen map[node]bool) []node {
	if !n.isObject() || seen[n] {
		return parts
	}
	seen[n] = true
	parts = append(parts, n)
	if ref := r.doc.schemaRef(n); ref.exists() {
		target, err := r.doc.target(ref)
		s.err, s.name = cmp.Or(s.err, err), cmp.Or(s.name, referenceName(ref))
		parts = r.gather(s, target, parts, seen)
	}
	for _, part := range n.get("allOf").list() {
		parts = r.gather(s, part, parts, seen)
	}
	return parts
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
