package schema

import (
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// A Place holds the subschemas that may apply to one value. Every branch of an anyOf or an
// if counts, so a Place can demand too much. The zero Place demands nothing.
type Place struct{ nodes []*node }

// Root returns the place of a whole value. A nil or unchecked schema demands nothing.
func (s *Schema) Root() (p Place) {
	if s != nil {
		p.add(map[*node]bool{}, s.root)
	}
	return p
}

// add adds nodes, and those that they apply to the same value.
func (p *Place) add(seen map[*node]bool, nodes ...*node) {
	for _, n := range nodes {
		if n == nil || seen[n] {
			continue
		}
		seen[n], p.nodes = true, append(p.nodes, n)
		p.add(seen, n.ref)
		if r := n.rules; r != nil {
			p.add(seen, slices.Concat(r.allOf, r.anyOf, r.oneOf, []*node{r.condition, r.then, r.otherwise, r.dynamicRef})...)
		}
	}
}

// Item returns the place of an array's item.
func (p Place) Item(index int) (inner Place) {
	seen := map[*node]bool{}
	for _, n := range p.nodes {
		item := n.item(index)
		if item == nil && n.rules != nil {
			item = n.rules.unevaluatedItems
		}
		inner.add(seen, item)
	}
	return inner
}

// Member returns the place of an object's member. Every one of patternProperties counts.
func (p Place) Member(key string) (inner Place) {
	seen := map[*node]bool{}
	for _, n := range p.nodes {
		i, declared := n.index[key]
		if declared = declared && !n.properties[i].implied; declared {
			inner.add(seen, n.properties[i].node)
		} else {
			inner.add(seen, n.others)
		}
		if r := n.rules; r != nil {
			for _, matching := range r.patterns {
				inner.add(seen, matching.node)
			}
			if !declared {
				inner.add(seen, r.additional, r.unevaluatedProperties)
			}
		}
	}
	return inner
}

// Names returns the place of an object's keys.
func (p Place) Names() (inner Place) {
	seen := map[*node]bool{}
	for _, n := range p.nodes {
		if n.rules != nil {
			inner.add(seen, n.rules.names)
		}
	}
	return inner
}

// Equal reports whether the same subschemas apply at both places.
func (p Place) Equal(other Place) bool { return slices.Equal(p.nodes, other.nodes) }

// Requires reports whether an object must have a key.
func (p Place) Requires(key string) bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool {
		i, declared := n.index[key]
		return declared && n.properties[i].required || n.rules != nil && slices.Contains(n.rules.required, key)
	})
}

// Demands are the strictest of a place's keywords that a shortened value could break.
type Demands struct {
	MinLength, MinItems, MinProperties int

	Unique  bool // Items must differ.
	Listed  bool // There is an enum or a const.
	Pattern bool
	Format  bool // There is a format, whether it is enforced or not.
	Base64  bool
}

// Demands returns what the place demands of the value itself.
func (p Place) Demands() (d Demands) {
	for _, n := range p.nodes {
		d.MinLength, d.MinItems, d.MinProperties = max(d.MinLength, n.length.min), max(d.MinItems, n.count.min), max(d.MinProperties, n.keys.min)
		d.Unique, d.Listed, d.Pattern = d.Unique || n.unique, d.Listed || n.enum != nil, d.Pattern || n.pattern != nil
		format, hasFormat := jsonx.String(n.keyword("format"))
		encoding, _ := jsonx.String(n.keyword("contentEncoding"))
		d.Format, d.Base64 = d.Format || hasFormat, d.Base64 || encoding == "base64" || format == "byte"
	}
	return d
}
