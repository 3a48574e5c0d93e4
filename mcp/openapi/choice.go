package openapi

import "slices"

// A choice is the list of an anyOf or a oneOf.
type choice struct {
	alternatives []*schema
	listed       map[node]bool // Their nodes.
	onlyRequired bool          // Each is nothing but a required list.
}

// readChoices reads oneOf as anyOf. Real documents list alternatives that overlap,
// and checking for exactly one would refuse calls that the API takes. It returns the
// alternatives that a discriminator tells apart, if there are any.
func (r *schemaReader) readChoices(s *schema, part node, parts []node) (tagged []*schema) {
	for _, key := range []string{"anyOf", "oneOf"} {
		if !part.get(key).exists() {
			continue
		}
		c := r.choice(part, part.get(key))
		if c.alternatives == nil || slices.ContainsFunc(parts, func(n node) bool { return c.listed[n] }) {
			continue // s extends a base that lists its subtypes, and is one of them.
		}
		if c.onlyRequired && key == "oneOf" {
			s.exclusive = append(s.exclusive, len(s.choices))
		} else if !c.onlyRequired && discriminatorKey(part) != "" {
			tagged = c.alternatives
		}
		s.choices = append(s.choices, c.alternatives)
	}
	return tagged
}

func (r *schemaReader) choice(holder, written node) *choice {
	if c := r.choices[written]; c != nil {
		return c
	}
	c := &choice{listed: map[node]bool{}, onlyRequired: true}
	r.choices[written] = c
	for _, n := range written.list() {
		target, _ := r.doc.resolve(n) // Loading the alternative reports the error.
		c.alternatives, c.listed[target] = append(c.alternatives, r.at(n)), true
		c.onlyRequired = c.onlyRequired && n.get("required").exists() && len(n.Content) == 2
	}
	if !c.onlyRequired && discriminatorKey(holder) != "" {
		for _, target := range r.lineage().mapping(holder.get("discriminator")) {
			c.listed[target.node] = c.listed[target.node] || target.node != holder
		}
		c.alternatives = r.taggedChoice(holder, written.list())
	}
	return c
}
