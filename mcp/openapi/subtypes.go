package openapi

import (
	"cmp"
	"maps"
	"slices"
)

type extensionKey struct {
	subject *relative
	tag     *schema // As the schema declares it.
}

// readSubtypes adds to s what its discriminators allow. chosen holds the parts whose
// alternatives s keeps: those list the subtypes themselves. It returns the number of subtypes.
func (r *schemaReader) readSubtypes(s *schema, parts []node, chosen map[node][]*schema) (count int) {
	families := map[string]*family{}
	var keys []string
	for _, part := range parts {
		key := discriminatorKey(part)
		if key == "" || s.types != 0 && s.types&typeObject == 0 {
			continue
		}
		if chosen[part] != nil {
			r.tagChoices(s, key, chosen[part])
			continue
		}
		if families[key] == nil {
			keys = append(keys, key)
		}
		if r.families[part] == nil {
			r.families[part] = newFamily(r.lineage(), part)
		}
		if families[key] == nil || r.families[part].members[families[key].base.node] != nil {
			families[key] = r.families[part] // The topmost has all the mappings.
		}
	}
	for _, key := range keys {
		id := extensionKey{families[key].subject(r.lineage(), parts), s.property(key)}
		if r.extensions[id] == nil {
			r.extensions[id] = r.readExtension(families[key], id)
		}
		s.extend(key, r.extensions[id])
		count += id.subject.below
	}
	return count
}

func (s *schema) extend(key string, x *extension) {
	s.subtypes, s.err = append(s.subtypes, x), cmp.Or(s.err, x.err)
	if x.tag != nil {
		s.setProperty(key, x.tag)
	}
	if len(x.fields) > 0 {
		declared := map[string]bool{}
		for _, p := range s.properties {
			declared[p.key] = true
		}
		s.properties = append(s.properties, slices.DeleteFunc(slices.Clone(x.fields), func(p property) bool { return declared[p.key] })...)
	}
	if x.open && s.others == nil {
		s.closed, s.others = false, &schema{}
	}
}

// A subtypeField is a property that subtypes declare.
type subtypeField struct {
	key                string
	variants           []*schema
	written            map[string]bool // The variants as JSON, so that each is listed once.
	owners, requiredBy []*relative
}

func (r *schemaReader) readExtension(f *family, id extensionKey) *extension {
	x, members := &extension{}, id.subject.withSubtypes()
	id.subject.below = len(members) - 1
	if !f.varies {
		return x // The document does not say what else the property can be.
	}
	x.tag = r.familyTag(f, members, id.tag)
	inherited, byKey := map[node]bool{}, map[string]*subtypeField{}
	r.gather(&schema{}, id.subject.node, nil, inherited)
	var fields []*subtypeField
	for _, m := range members[1:] {
		parts := r.ownParts(m.node, func(n node) bool { return inherited[n] || f.members[n] != nil })
		required := requiredBy(parts)
		x.required = slices.AppendSeq(x.required, maps.Keys(required))
		if !m.exists() {
			x.open, x.err = true, f.err
		}
		for _, part := range parts {
			x.open = x.open || r.doc.isBroken(part.node)
			others := part.get("additionalProperties")
			x.open = x.open || others.exists() && !others.isFalse() || part.get("patternProperties").exists()
			for key, n := range part.get("properties").members() {
				if n.isFalse() {
					continue
				}
				if byKey[key] == nil {
					byKey[key] = &subtypeField{key: key, written: map[string]bool{}}
					fields = append(fields, byKey[key])
				}
				variant, text := r.at(n), n.json()
				if key == discriminatorKey(part.node) { // Only the subtype as a whole has its values.
					variant, text = r.derive(r.at(m.node), func(s *schema) { *s = *r.load(cmp.Or(s.property(key), r.at(n))) }), nil
				}
				if id := n.file() + string(text); text == nil || !byKey[key].written[id] {
					byKey[key].written[id], byKey[key].variants = true, append(byKey[key].variants, variant)
				}
				byKey[key].addOwner(m, required[key])
			}
		}
	}
	for _, field := range fields {
		x.fields = append(x.fields, property{field.key, r.fieldSchema(f, field)})
	}
	return x
}

func (field *subtypeField) addOwner(owner *relative, required bool) {
	field.owners = append(field.owners, owner)
	if required {
		field.requiredBy = append(field.requiredBy, owner)
	}
}

func requiredBy(parts []ownPart) map[string]bool {
	required := map[string]bool{}
	for _, part := range parts {
		for _, key := range part.get("required").list() {
			required[key.text()] = required[key.text()] || !part.optional
		}
	}
	return required
}

// An ownPart is a part of a subtype that it does not inherit.
type ownPart struct {
	node
	optional bool // It is one of several alternatives.
}

func (r *schemaReader) ownParts(subtype node, inherited func(node) bool) []ownPart {
	parts, seen := []ownPart{{node: subtype}}, map[node]bool{subtype: true}
	add := func(nodes []node, optional bool) {
		for _, n := range nodes {
			if !seen[n] && !inherited(n) {
				seen[n], parts = true, append(parts, ownPart{n, optional})
			}
		}
	}
	for i := 0; i < len(parts); i++ {
		add(r.doc.includes(parts[i].node), parts[i].optional)
		add(append(parts[i].get("oneOf").list(), parts[i].get("anyOf").list()...), true)
	}
	return parts
}

// fieldSchema returns the schema of a subtype's field, which says when the field applies.
func (r *schemaReader) fieldSchema(f *family, field *subtypeField) *schema {
	note := "Only for some values of " + f.key + "."
	if values := appendSome(nil, field.owners); len(values) <= maxListed && !slices.ContainsFunc(field.owners, func(m *relative) bool { return m.some == nil }) {
		note = "Only when " + f.key + " is " + listed(values, maxListed) + "."
	}
	if values := appendSome(nil, field.requiredBy); values != nil && len(values) <= maxListed {
		note += " Required for " + listed(values, maxListed) + "."
	}
	from := field.variants[0]
	if len(field.variants) > 1 {
		from = &schema{choices: [][]*schema{field.variants}}
	}
	noted := r.derive(from, func(s *schema) {
		s.note, s.ofSubtype, s.dispensable = joinSentences(s.note, note), true, true
		s.readOnly = !slices.ContainsFunc(field.variants, func(v *schema) bool { return !r.load(v).readOnly })
		s.writeOnly = !slices.ContainsFunc(field.variants, func(v *schema) bool { return !r.load(v).writeOnly })
	})
	noted.ofSubtype = true // The writer asks before it loads.
	return noted
}
