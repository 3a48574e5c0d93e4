package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/internal/jsonx"
)

const (
	draft2020 = "https://json-schema.org/draft/2020-12/schema"
	draft7    = "http://json-schema.org/draft-07/schema#"
)

// Compile prepares a hand-written JSON Schema, 2020-12 or draft-07, to be
// published as written. It fetches nothing. A *Schema is returned as it is.
func Compile(m json.Marshaler) (*Schema, error) {
	if v := reflect.ValueOf(m); m == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the schema is nil")
	}
	if s, ok := m.(*Schema); ok {
		return s, nil
	}
	s, err := compile(m)
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return s, nil
}

func compile(m json.Marshaler) (*Schema, error) {
	raw, err := m.MarshalJSON()
	if err == nil { // It may come straight from a file.
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	if err == nil {
		raw, err = compact(raw)
	}
	if err != nil {
		return nil, err
	}
	switch m.(type) {
	case *jsonschema.Schema, jsonschema.Schema:
		raw = rewrite(raw, func(k keyword) []byte { return k.value })
	}
	if kindOf(raw[0])&(kindObject|kindBoolean) == 0 {
		return nil, fmt.Errorf("expected an object, got %s", excerpt(raw))
	}
	dialect, known := dialectOf(raw)
	if !known {
		return nil, fmt.Errorf("unsupported $schema %q; use JSON Schema 2020-12 or draft-07", dialect)
	}
	d, err := readDocument(raw)
	if err != nil {
		return nil, err
	}
	if err := d.prepare(); err != nil {
		return nil, err
	}
	tree, err := d.all[0].parse()
	if err != nil {
		return nil, err
	}
	tree.Schema = dialect
	full, err := tree.Resolve(nil)
	if err != nil {
		return nil, err
	}
	d.keepNumbersExact(tree)
	root := *d.all[0].node // A copy, so that a reference to the root is not judged twice.
	if root.nullable {     // Null too must reach jsonschema-go.
		root = node{kinds: kindAny, written: true, ref: d.all[0].node}
	}
	root.full = &validator{Resolved: full}
	if d.all[0].loops(map[*subschema]bool{}, (*subschema).reachable) {
		root.full.recursive = d.all[0]
	}
	return newSchema(raw, &root), nil
}

// compact puts valid JSON on one line.
func compact(raw []byte) ([]byte, error) {
	return jsontext.AppendFormat(nil, raw, jsontext.AllowInvalidUTF8(true))
}

// dialectOf returns $schema as jsonschema-go spells it.
func dialectOf(raw []byte) (dialect string, known bool) {
	dialect, _ = jsonx.String(jsonx.Member(raw, "$schema"))
	switch strings.Replace(strings.TrimSuffix(dialect, "#"), "http:", "https:", 1) {
	case "", draft2020:
		return draft2020, true
	case "https://json-schema.org/draft-07/schema":
		return draft7, true
	}
	return dialect, false
}

func isDraft7(raw []byte) bool {
	dialect, _ := dialectOf(raw)
	return dialect == draft7
}

// prepare gives each subschema a node. A node enforces only part of its
// subschema, so it never refuses what the whole allows.
func (d *document) prepare() error {
	for _, s := range d.all {
		s.node = &node{kinds: kindAny, written: true}
	}
	for _, s := range d.all {
		if string(s.raw) == "false" {
			s.node.kinds = 0
		}
		for name, value := range jsonx.Members(s.raw) {
			if err := s.node.set(string(name), value); err != nil {
				return fmt.Errorf("%s: %w", s.at.AppendToken(string(name)), err)
			}
		}
		if d.draft7 && s.ref != nil {
			s.node.ref = s.ref.node
			continue
		}
		s.prepareChildren()
		s.prepareAlternatives()
	}
	narrowed := map[*subschema]kinds{}
	for _, s := range d.all {
		s.narrow(narrowed, d.draft7)
	}
	for _, s := range slices.Backward(d.all) {
		for i := range s.node.properties {
			p := &s.node.properties[i]
			for n := p.node; n != nil && p.fallback == nil; n = n.ref {
				if value := n.keyword("default"); value != nil {
					_ = p.setDefault(value) // One that does not fit, often null, is only an annotation.
				}
			}
		}
	}
	return nil
}

// narrow keeps s to the types that its branches allow, so that a string or a null
// in place of one of them is mended too. It returns those types.
func (s *subschema) narrow(done map[*subschema]kinds, draft7 bool) kinds {
	if allowed, ok := done[s]; ok {
		return allowed
	}
	allowed := kindAny
	if s.ref != nil {
		allowed = s.ref.narrow(done, draft7)
	}
	if s.ref == nil || !draft7 {
		allowed &= s.node.kinds
		for _, branch := range s.branches("allOf") {
			allowed &= branch.narrow(done, draft7)
		}
		for _, keyword := range []string{"anyOf", "oneOf"} {
			var either kinds
			branches := s.branches(keyword)
			for _, branch := range branches {
				either |= branch.narrow(done, draft7)
			}
			if branches != nil {
				allowed &= either
			}
		}
	}
	done[s], s.node.kinds = allowed, allowed
	return allowed
}

func (s *subschema) prepareChildren() {
	n := s.node
	if items := s.child("items"); items != nil && n.keyword("prefixItems") == nil {
		n.items = items.node
	}
	for name := range jsonx.Members(n.keyword("properties")) {
		n.addProperty(property{name: string(name), node: s.child("properties", string(name)).node})
	}
	switch others := s.child("additionalProperties"); {
	case n.keyword("patternProperties") != nil:
		n.others = newNode()
	case others != nil && string(others.raw) == "false":
		n.closed = true
	case others != nil:
		n.others = others.node
	}
	for _, raw := range jsonx.Elements(n.keyword("required")) {
		name, _ := jsonx.String(raw)
		if i, declared := n.index[name]; declared {
			n.properties[i].required = true
		} else if !n.closed && n.others == nil {
			n.addProperty(property{name: name, node: newNode(), required: true})
		}
	}
}

// prepareAlternatives reads the common ways to say "that schema", "that or
// null" and "one of these titled values".
func (s *subschema) prepareAlternatives() {
	n, choices := s.node, s.branches("anyOf")
	if choices == nil {
		choices = s.branches("oneOf")
	}
	var constants [][]byte
	for _, choice := range choices {
		if value := jsonx.Member(choice.raw, "const"); value != nil && choice.ref == nil {
			constants = append(constants, value)
		}
	}
	isNull := func(s *subschema) bool { return string(s.raw) == `{"type":"null"}` }
	switch all := s.branches("allOf"); {
	case choices != nil && len(constants) == len(choices):
		n.setEnum(constants)
	case n.properties != nil || n.items != nil || n.others != nil || n.closed:
	case s.ref != nil:
		n.ref = s.ref.node
	case len(all) == 1:
		n.ref = all[0].node
	case n.kinds == kindAny && len(choices) == 2 && isNull(choices[0]):
		n.ref, n.nullable = choices[1].node, true
	case n.kinds == kindAny && len(choices) == 2 && isNull(choices[1]):
		n.ref, n.nullable = choices[0].node, true
	}
}
