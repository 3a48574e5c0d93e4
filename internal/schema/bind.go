package schema

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// bind copies the nodes under n, since one subschema may serve several Go types.
func (reg *registry) bind(n *node, t reflect.Type) *node {
	b := binder{types: reg, copies: map[binding]*node{}}
	n = b.node(n, t, "")
	for _, p := range b.fields {
		p.adoptDefault()
	}
	return n
}

type binder struct {
	types  *registry
	copies map[binding]*node
	fields []*property // Innermost first, since a default gets the defaults within it.
}

type binding struct {
	node *node
	t    reflect.Type
	tag  reflect.StructTag // Of the field that the value is, or is an element of.
}

func (b *binder) node(n *node, t reflect.Type, tag reflect.StructTag) *node {
	if n == nil {
		return nil
	}
	t = valueType(t)
	key := binding{n, t, tag}
	if known := b.copies[key]; known != nil {
		return known
	}
	c := new(*n)
	b.copies[key] = c
	element := b.types.elementType(t)
	c.ref, c.items, c.others = b.node(n.ref, t, tag), b.node(n.items, element, tag), b.node(n.others, element, tag)
	c.prefix = b.nodes(n.prefix, element, tag)
	b.properties(c, t, tag)
	if n.rules != nil { // These are the branches that mend a value, and those for a map's entries.
		r := new(*n.rules)
		r.allOf, r.anyOf, r.oneOf = b.nodes(r.allOf, t, tag), b.nodes(r.anyOf, t, tag), b.nodes(r.oneOf, t, tag)
		r.then, r.otherwise = b.node(r.then, t, tag), b.node(r.otherwise, t, tag)
		r.dependents = slices.Clone(r.dependents)
		for i := range r.dependents {
			r.dependents[i].node = b.node(r.dependents[i].node, t, tag)
		}
		r.patterns, r.additional = slices.Clone(r.patterns), b.node(r.additional, element, tag)
		for i := range r.patterns {
			r.patterns[i].node = b.node(r.patterns[i].node, element, tag)
		}
		c.rules = r
	}
	b.types.keepTags(c, t, tag)
	return c
}

// keepTags gives a hand-written node what inference would enforce beyond the keywords that
// it publishes, so that a struct's tags hold in a schema that was inferred and then edited.
// A tag counts only while the node still has its keyword.
func (reg *registry) keepTags(n *node, t reflect.Type, fieldTag reflect.StructTag) {
	if t == nil || !n.written {
		return
	}
	var limited kinds
	for _, tag := range tags {
		if _, tagged := fieldTag.Lookup(tag.name); tagged && n.keyword(tag.name) != nil {
			limited |= tag.limits()
		}
	}
	name, _ := jsonx.String(n.keyword("format"))
	if f := reg.formatFor(t, name); f == goTime || f != nil && name == fieldTag.Get("format") {
		n.separate()
		n.format, limited = f, limited|kindString
	}
	if limited != 0 && n.ref == nil && hasOwnForm(t) {
		n.closeLoopholes(limited, n.keyword("type") == nil && n.rules == nil)
	}
}

func (b *binder) nodes(list []*node, t reflect.Type, tag reflect.StructTag) []*node {
	list = slices.Clone(list)
	for i, n := range list {
		list[i] = b.node(n, t, tag)
	}
	return list
}

func (b *binder) properties(n *node, t reflect.Type, tag reflect.StructTag) {
	var fields map[string]field
	if t != nil && t.Kind() == reflect.Struct && !b.types.decodesItself(t) {
		fields = b.types.codecFor(t).fields
	}
	discardsOthers := fields != nil
	for _, f := range fields {
		discardsOthers = discardsOthers && !f.has("embed")
	}
	n.properties = slices.Clone(n.properties)
	for i := range n.properties {
		p := &n.properties[i]
		f, isField := fields[p.name]
		p.fallback, p.lenient = nil, isField || discardsOthers
		if !isField {
			p.node = b.node(p.node, b.types.elementType(t), tag)
			continue
		}
		p.node = b.node(p.node, f.Type, f.Tag)
		b.fields = append(b.fields, p)
	}
}
