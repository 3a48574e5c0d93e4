package openapi

import (
	"cmp"
	"slices"
	"strings"
)

// A family is a schema with a discriminator, and all the schemas that extend it.
type family struct {
	key      string // The property whose value tells the members apart.
	base     *relative
	members  map[node]*relative
	varies   bool  // The document gives a value other than the name of the base.
	fallback node  // The member that stands for any other value, if there is one.
	err      error // Why a mapping's file cannot be read.
}

// A relative is a member of a family.
type relative struct {
	node
	values   []string // Those that stand for it. A schema without a name has none.
	implicit bool     // Its value is only its name.
	subtypes []*relative
	rank     int // Greater than that of its subtypes.
	below    int // How many extend it at any remove. It is set when its extension is read.
	// some are the first values of it and its subtypes, up to one more than maxListed.
	some []string
}

// maxListed is how many of a discriminator's values the description of a field lists.
const maxListed = 12

// discriminatorKey returns the property that a schema's discriminator names. Swagger
// writes only that name.
func discriminatorKey(n node) string {
	written := n.get("discriminator")
	return cmp.Or(written.text(), written.get("propertyName").text())
}

// newFamily returns the family of a schema that has a discriminator.
func newFamily(l *lineage, base node) *family {
	written := base.get("discriminator")
	f := &family{key: discriminatorKey(base), members: map[node]*relative{}, fallback: l.named(written, written.get("defaultMapping")).node}
	var order []*relative // Subtypes come first.
	var add func(n node) *relative
	add = func(n node) *relative {
		if f.members[n] != nil {
			return f.members[n]
		}
		m := &relative{node: n}
		f.members[n] = m
		for _, subtype := range l.includers[n] {
			m.subtypes = append(m.subtypes, add(subtype))
		}
		m.rank, order = len(order), append(order, m)
		return m
	}
	f.base = add(base)
	for _, m := range slices.Clone(order) {
		if discriminatorKey(m.node) != f.key {
			continue
		}
		for _, target := range l.mapping(m.get("discriminator")) {
			f.err = cmp.Or(f.err, target.err)
			if f.members[target.node] == nil { // A mapping may name a schema that does not extend the base.
				f.base.subtypes = append(f.base.subtypes, add(target.node))
			}
			if one := f.members[target.node]; !slices.Contains(one.values, target.value) {
				one.values = append(one.values, target.value)
			}
		}
	}
	if f.fallback.exists() && f.members[f.fallback] == nil {
		f.base.subtypes = append(f.base.subtypes, add(f.fallback))
	}
	f.base.rank, order = len(order), append(order, f.base)
	f.assignValues(l, order)
	return f
}

// assignValues gives a value to each member that no mapping names. order has subtypes first.
func (f *family) assignValues(l *lineage, order []*relative) {
	hasMapping := f.base.get("discriminator").get("mapping").isObject()
	inherited := map[*relative]bool{} // Another discriminator tells these from their parent.
	for _, m := range slices.Backward(order) {
		isBase := f.isBase(m)
		if m.values == nil && !inherited[m] && m.node != f.fallback {
			m.values = f.ownValues(l.doc, m)
			// A base whose mapping does not name it is taken for abstract.
			if name := l.names[m.node]; m.values == nil && name != "" && (!isBase || !hasMapping) {
				m.values, m.implicit = []string{name}, true
			}
		}
		f.varies = f.varies || m.values != nil && (!isBase || !m.implicit) || f.fallback.exists()
		key := discriminatorKey(m.node)
		for _, subtype := range m.subtypes {
			inherited[subtype] = inherited[subtype] || inherited[m] || key != "" && key != f.key && l.names[m.node] != ""
		}
	}
	for _, m := range order {
		m.some = appendSome(slices.Clone(m.values[:min(len(m.values), maxListed+1)]), m.subtypes)
	}
}

// appendSome adds the first values of members to a list, up to one more than maxListed.
func appendSome(values []string, members []*relative) []string {
	for _, m := range members {
		for _, v := range m.some {
			if len(values) <= maxListed && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
	}
	return values
}

// isBase reports whether m is the base, or has it written within its allOf.
func (f *family) isBase(m *relative) bool {
	return m == f.base || slices.Contains(m.get("allOf").list(), f.base.node)
}

// ownValues returns the values that a member states for itself: by an extension or, in a
// subtype, as all that the property allows.
func (f *family) ownValues(doc *document, m *relative) (values []string) {
	for _, part := range append([]node{m.node}, m.get("allOf").list()...) {
		if stated := extensionValue(part); stated != "" {
			return []string{stated}
		}
		property, _ := doc.unwrap(part.get("properties").get(f.key))
		for _, v := range append(property.get("enum").list(), property.get("const")) {
			if v.text() != "" && !f.isBase(m) {
				values = append(values, v.text())
			}
		}
	}
	return values
}

// subject returns the most specific member among the parts of a schema.
func (f *family) subject(l *lineage, parts []node) *relative {
	subject := f.base
	for _, part := range parts {
		if m := f.members[part]; m != nil && m.rank < subject.rank && (m.values != nil || l.names[part] != "" || part == f.fallback) {
			subject = m
		}
	}
	return subject
}

// withSubtypes returns m, and all that extend it at any remove.
func (m *relative) withSubtypes() (list []*relative) {
	seen := map[*relative]bool{}
	var add func(*relative)
	add = func(m *relative) {
		if !seen[m] {
			seen[m], list = true, append(list, m)
			for _, subtype := range m.subtypes {
				add(subtype)
			}
		}
	}
	add(m)
	return list
}

// listed writes values for a description.
func listed(values []string, limit int) string {
	var quoted []string
	for _, v := range values[:min(len(values), limit)] {
		quoted = append(quoted, string(appendString(nil, v)))
	}
	if len(values) > limit {
		quoted = append(quoted, "others")
	}
	if last := len(quoted) - 1; last > 0 {
		return strings.Join(quoted[:last], ", ") + " or " + quoted[last]
	}
	return strings.Join(quoted, "")
}
