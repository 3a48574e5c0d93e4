package openapi

import "cmp"

// tagSchema returns the schema of a discriminating property that takes these values.
// declared may be nil.
func (r *schemaReader) tagSchema(declared *schema, values []string, exact bool) *schema {
	if declared == nil {
		declared = &schema{types: typeString}
	}
	return r.derive(declared, func(s *schema) { s.tag(values, exact) })
}

// tag publishes a discriminator's values, unless the type or the enum of s refuses one.
// Without exact, it only names them, and leaves others to the API.
func (s *schema) tag(values []string, exact bool) {
	allowed, seen := map[string]bool{}, map[string]bool{}
	for _, v := range s.enum {
		allowed[string(v)] = true
	}
	s.tags, s.note = nil, ""
	var tags []value
	var texts []string
	for _, text := range values {
		v := convert(appendString(nil, text), s.types)
		if v == nil || s.enum != nil && !allowed[string(v)] {
			return
		}
		if !seen[text] {
			seen[text], tags, texts = true, append(tags, v), append(texts, text)
		}
	}
	if exact {
		s.tags = tags
	} else if s.enum == nil && texts != nil {
		s.note = "Such as " + listed(texts, 100) + "."
	}
}

// familyTag returns the schema of the discriminating property for some members of a family:
// one, and then its subtypes.
func (r *schemaReader) familyTag(f *family, members []*relative, declared *schema) *schema {
	var values []string
	exact := true
	for _, m := range members {
		values = append(values, m.values...)
		exact = exact && m.node != f.fallback
	}
	subject := members[0]
	isBase := f.isBase(subject)
	if values == nil && !isBase {
		return nil
	}
	// A schema may extend the base only to add a field, and mean no value by its name.
	exact = exact && (isBase || !subject.implicit)
	if isBase && declared != nil {
		return r.derive(declared, func(s *schema) {
			if s.enum == nil { // The base's own list may have values that add no field.
				s.tag(values, exact)
			}
		})
	}
	return r.tagSchema(declared, values, exact)
}

// taggedChoice returns the alternatives beside a discriminator, each with the values that
// stand for it, and then the schemas that only its mapping names.
func (r *schemaReader) taggedChoice(holder node, alternatives []node) (choice []*schema) {
	l, key, written := r.lineage(), discriminatorKey(holder), holder.get("discriminator")
	fallback := l.named(written, written.get("defaultMapping")).node
	var targets []node
	listed, values := map[node]bool{}, map[node][]string{}
	add := func(n node) {
		if !listed[n] {
			listed[n], targets = true, append(targets, n)
		}
	}
	for _, alternative := range alternatives {
		target, _ := r.doc.unwrap(alternative)
		add(target)
	}
	inList := len(targets)
	var lost error
	for _, target := range l.mapping(written) {
		add(target.node)
		lost = cmp.Or(lost, target.err)
		values[target.node] = append(values[target.node], target.value)
	}
	if fallback.exists() {
		add(fallback)
	}
	for i, n := range targets {
		from := &schema{types: typeObject}
		if !n.exists() {
			from.unknown, from.err = true, lost
		} else if n != holder {
			from = r.at(n)
		}
		choice = append(choice, r.derive(from, func(s *schema) {
			if i >= inList && n.exists() {
				s.dispensable, s.unknown, s.err = true, s.err != nil, nil
			}
			declared := r.load(cmp.Or(s.property(key), &schema{types: typeString}))
			own := values[n]
			switch {
			case s.types&^typeNull != typeObject:
				return
			case n == fallback:
				s.setProperty(key, r.tagSchema(declared, nil, false))
				return
			case own != nil:
				for _, v := range declared.tags { // Those of its subtypes.
					own = append(own, textOf(v))
				}
			case declared.tags != nil || declared.enum != nil || s.choices != nil || l.names[n] == "":
				return
			default:
				own = l.valuesBelow(n)
			}
			s.setProperty(key, r.tagSchema(declared, own, true))
		}))
	}
	return choice
}

// tagChoices publishes the values of all of the alternatives in the property that they share.
func (r *schemaReader) tagChoices(s *schema, key string, choice []*schema) {
	declared := s.property(key)
	if declared == nil {
		return
	}
	s.setProperty(key, r.derive(declared, func(shared *schema) {
		var values []string
		exact := true
		for _, alternative := range choice {
			own := r.load(cmp.Or(r.load(alternative).property(key), &schema{}))
			exact = exact && own.values(false) != nil
			for _, v := range own.values(false) {
				values = append(values, textOf(v))
			}
		}
		if shared.enum == nil {
			shared.tag(values, exact)
		}
	}))
}
