package schema

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// prepare connects the nodes of a document.
func (d *document) prepare() error {
	narrowed := make(map[*subschema]bool, len(d.all))
	for _, s := range d.all {
		s.narrow(narrowed, d.draft7)
	}
	for _, s := range d.all {
		if d.draft7 && s.referent != nil {
			s.ref = s.referent.node
			continue
		}
		s.prepareItems()
		if err := s.prepareProperties(); err != nil {
			return err
		}
		if err := s.prepareDependents(); err != nil {
			return err
		}
		s.prepareCombinations()
	}
	return nil
}

// child returns the node of the one subschema under a keyword, or nil.
func (s *subschema) child(keyword string) *node {
	if list := s.children[keyword]; list != nil {
		return list[0].node
	}
	return nil
}

func (s *subschema) branches(keyword string) []*node {
	var list []*node
	for _, branch := range s.children[keyword] {
		list = append(list, branch.node)
	}
	return list
}

// narrow keeps s to the types that its branches allow, so that a string or a null
// in place of one of them is mended too. It returns those types.
func (s *subschema) narrow(done map[*subschema]bool, draft7 bool) kinds {
	switch {
	case s.inPlace == nil || done[s]:
	case s.referent != nil && draft7:
		s.kinds, done[s] = s.referent.narrow(done, draft7), true
	default:
		if done[s] = true; s.referent != nil {
			s.kinds &= s.referent.narrow(done, draft7)
		}
		for _, branch := range s.children["allOf"] {
			s.kinds &= branch.narrow(done, draft7)
		}
		for _, branches := range [][]*subschema{s.children["anyOf"], s.children["oneOf"]} {
			var either kinds
			for _, branch := range branches {
				either |= branch.narrow(done, draft7)
			}
			if branches != nil {
				s.kinds &= either
			}
		}
	}
	if s.nullable {
		return s.kinds | kindNull
	}
	return s.kinds
}

func (s *subschema) prepareItems() {
	if items := s.keyword("items"); items != nil && items[0] == '[' {
		s.prefix, s.items = s.branches("items"), s.child("additionalItems")
	} else {
		s.prefix, s.items = s.branches("prefixItems"), s.child("items")
	}
	if s.items != nil && s.items.kinds == 0 && !s.items.nullable && !s.count.isExceeded(len(s.prefix)) {
		s.count.max, s.count.capped = len(s.prefix), true
	}
	if contains := s.child("contains"); contains != nil {
		r := s.rule()
		r.contains, r.matches.min = contains, 1
		if value := s.keyword("minContains"); value != nil {
			r.matches.min, _ = size(value) // Checked by set.
		}
		if value := s.keyword("maxContains"); value != nil {
			r.matches.max, _ = size(value)
			r.matches.capped = true
		}
	}
	if rest := s.child("unevaluatedItems"); rest != nil {
		s.rule().unevaluatedItems = rest
	}
}

func (s *subschema) prepareProperties() error {
	for _, p := range s.children["properties"] {
		s.addProperty(property{name: p.name, node: p.node})
	}
	for _, p := range s.children["patternProperties"] {
		compiled, err := compilePattern(p.name)
		if err != nil {
			return p.blame("", err)
		}
		s.rule().patterns = append(s.rule().patterns, patternProperty{compiled, p.node})
	}
	switch others := s.child("additionalProperties"); {
	case s.children["patternProperties"] != nil:
		s.others, s.rules.additional = newNode(), others
	case string(s.keyword("additionalProperties")) == "false":
		s.closed = true
	default:
		s.others = others
	}
	required, _ := names(s.keyword("required")) // Checked by set.
	for _, name := range required {
		switch i, declared := s.index[name]; {
		case declared:
			s.properties[i].required = true
		case s.closed || s.others != nil:
			s.rule().required = append(s.rule().required, name)
		default:
			s.addProperty(property{name: name, node: newNode(), required: true, implied: true})
		}
	}
	if keys := s.child("propertyNames"); keys != nil {
		s.rule().names = keys
	}
	if rest := s.child("unevaluatedProperties"); rest != nil {
		s.rule().unevaluatedProperties = rest
	}
	return nil
}

func (s *subschema) prepareDependents() error {
	for _, sub := range slices.Concat(s.children["dependentSchemas"], s.children["dependencies"]) {
		s.rule().dependents = append(s.rule().dependents, dependent{key: sub.name, node: sub.node})
	}
	for _, keyword := range []string{"dependentRequired", "dependencies"} {
		lists := s.keyword(keyword)
		if lists == nil {
			continue
		}
		for key, list := range jsonx.Members(lists) {
			if keyword == "dependencies" && list[0] != '[' {
				continue
			}
			required, err := names(list)
			if err != nil {
				return s.blame(keyword, fmt.Errorf("%q: %w", key, err))
			}
			s.rule().dependents = append(s.rule().dependents, dependent{key: string(key), required: required})
		}
	}
	return nil
}

// prepareCombinations reads the subschemas that judge the same value. Where s only
// says "that schema" or "that or null", the first pass goes there, and mends.
func (s *subschema) prepareCombinations() {
	all, anyOf, oneOf := s.branches("allOf"), s.branches("anyOf"), s.branches("oneOf")
	if s.referent != nil {
		all = slices.Insert(all, 0, s.referent.node)
	}
	hasStructure := s.properties != nil || s.items != nil || s.prefix != nil || s.others != nil || s.closed
	if constants := constantsOf(slices.Concat(anyOf, oneOf)); constants != nil && s.enum == nil && (anyOf == nil || oneOf == nil) {
		s.setEnum(constants) // The common way to give titles to an enum's values.
	} else if other := besideNull(anyOf, oneOf); other != nil && s.assertions() == 1 {
		s.ref, s.nullable = other, true
		return
	} else if !hasStructure && (s.referent != nil || len(all) == 1) {
		s.ref, all = all[0], all[1:]
		if slices.ContainsFunc(s.keywords, func(k keyword) bool { return plainAssertions[k.name] }) {
			own := *s.node
			own.ref, own.rules = nil, nil
			all = append(all, &own)
		}
	}
	if len(all) > 0 || anyOf != nil || oneOf != nil || s.child("not") != nil || s.child("if") != nil {
		r := s.rule()
		r.allOf, r.anyOf, r.oneOf, r.not = all, anyOf, oneOf, s.child("not")
		r.condition, r.then, r.otherwise = s.child("if"), s.child("then"), s.child("else")
	}
}

// constantsOf returns the const of each branch, if each has one.
func constantsOf(branches []*node) [][]byte {
	var constants [][]byte
	for _, branch := range branches {
		if branch.keyword("const") == nil || branch.keyword("$ref") != nil || branch.nullable {
			return nil
		}
		constants = append(constants, branch.keyword("const"))
	}
	return constants
}

// besideNull returns X if the alternatives are X and null.
func besideNull(anyOf, oneOf []*node) *node {
	pair := slices.Concat(anyOf, oneOf)
	if len(pair) != 2 {
		return nil
	}
	for i, n := range pair {
		other := pair[1-i]
		isNull := string(n.keyword("type")) == `"null"` && n.assertions() == 1
		if isNull && (oneOf == nil || other.kinds&kindNull == 0 && !other.nullable) {
			return other
		}
	}
	return nil
}

// assertions counts the keywords that can refuse a value.
func (n *node) assertions() (count int) {
	for _, k := range n.keywords {
		_, applies := applicators[k.name]
		if applies && k.name != "$defs" && k.name != "definitions" || plainAssertions[k.name] ||
			k.name == "$ref" || k.name == "$dynamicRef" || k.name == "required" || k.name == "dependentRequired" {
			count++
		}
	}
	return count
}
