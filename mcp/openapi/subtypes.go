package openapi

import (
	"cmp"
	"slices"
)

// An extension is what the subtypes of a schema add to it. They are published as one object,
// because clients refuse alternatives at the root, and each would repeat the base's fields.
type extension struct {
	tag    *schema // Of the discriminating property; nil if it stays as it is.
	fields []property
	open   bool // A subtype takes undeclared properties.
}

type extensionKey struct {
	subject *relative
	tag     *schema // As the schema declares it.
}

// readSubtypes adds to s what its discriminators allow. chosen holds the parts whose
// alternatives s keeps: those list the subtypes themselves.
func (r *schemaReader) readSubtypes(s *schema, parts []node, chosen map[node][]*schema) {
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
		if families[key] == nil || r.lineage().family(part).members[families[key].base.node] != nil {
			families[key] = r.lineage().family(part) // The topmost has all the mappings.
		}
	}
	for _, key := range keys {
		id := extensionKey{r.lineage().subject(families[key], parts), s.property(key)}
		if r.extensions[id] == nil {
			r.extensions[id] = r.readExtension(families[key], id)
		}
		s.extend(key, r.extensions[id])
	}
}

func (s *schema) extend(key string, x *extension) {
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
	owners, requiredBy []*relative
}

func (r *schemaReader) readExtension(f *family, id extensionKey) *extension {
	x, members := &extension{}, id.subject.withSubtypes()
	if len(f.members) == 1 && f.base.implicit {
		return x // The document does not say what else the property can be.
	}
	x.tag = r.familyTag(f, members, id.tag)
	if len(members) == 1 {
		return x
	}
	var fields []*subtypeField
	byKey, written := map[string]*subtypeField{}, map[[2]string]bool{}
	inherited := r.gather(&schema{}, id.subject.node, nil, map[node]bool{})
	stop := map[node]bool{}
	for _, part := range inherited {
		stop[part] = true
	}
	for _, m := range members[1:] {
		parts := r.ownParts(m.node, func(n node) bool { return stop[n] || f.members[n] != nil })
		required := map[string]bool{}
		for _, part := range parts {
			for _, key := range part.get("required").list() {
				required[key.text()] = required[key.text()] || !part.optional
			}
			others := part.get("additionalProperties")
			x.open = x.open || others.exists() && !others.isFalse() || part.get("patternProperties").exists()
		}
		for _, part := range parts {
			for key, n := range part.get("properties").members() {
				if n.isFalse() {
					continue
				}
				if byKey[key] == nil {
					byKey[key] = &subtypeField{key: key}
					fields = append(fields, byKey[key])
				}
				field, variant := byKey[key], r.at(n)
				if key == discriminatorKey(part.node) && key != f.key {
					variant = r.derive(r.at(m.node), func(s *schema) { *s = *r.load(cmp.Or(s.property(key), r.at(n))) })
				}
				if text := string(n.json()); text == "" || !written[[2]string{key, n.file() + text}] {
					written[[2]string{key, n.file() + text}] = true
					field.variants = append(field.variants, variant)
				}
				if field.owners = append(field.owners, m); required[key] {
					field.requiredBy = append(field.requiredBy, m)
				}
			}
		}
	}
	for _, field := range fields {
		x.fields = append(x.fields, property{field.key, r.fieldSchema(f, field)})
	}
	return x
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
	valuesOf := func(members []*relative) (values []string) {
		for _, m := range members {
			for _, v := range m.some {
				if len(values) <= maxListed && !slices.Contains(values, v) {
					values = append(values, v)
				}
			}
		}
		return values
	}
	note := "Only for some values of " + f.key + "."
	if values := valuesOf(field.owners); len(values) <= maxListed && !slices.ContainsFunc(field.owners, func(m *relative) bool { return m.some == nil }) {
		note = "Only when " + f.key + " is " + listed(values, maxListed) + "."
	}
	if values := valuesOf(field.requiredBy); values != nil && len(values) <= maxListed {
		note += " Required for " + listed(values, maxListed) + "."
	}
	from := field.variants[0]
	if len(field.variants) > 1 {
		from = &schema{choices: [][]*schema{field.variants}}
	}
	return r.derive(from, func(s *schema) {
		s.note = joinSentences(s.note, note)
		s.readOnly = !slices.ContainsFunc(field.variants, func(v *schema) bool { return !r.load(v).readOnly })
		s.writeOnly = !slices.ContainsFunc(field.variants, func(v *schema) bool { return !r.load(v).writeOnly })
	})
}
