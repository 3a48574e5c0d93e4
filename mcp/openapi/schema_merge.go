package openapi

import (
	"cmp"
	"encoding/binary"
)

// all returns the schema that is every one of nodes at once. The same nodes give the same
// schema, so a field that a subtype repeats is read once, and is seen to recur.
func (r *schemaReader) all(nodes []node) *schema {
	if len(nodes) == 1 {
		return r.at(nodes[0])
	}
	sources := make([]*source, len(nodes))
	for i, n := range nodes {
		sources[i] = r.source(n)
	}
	if sources = distinct(sources); len(sources) == 1 {
		return sources[0].schema
	}
	key := make([]byte, 0, 64)
	for _, one := range sources {
		key = binary.AppendUvarint(key, uint64(one.id))
	}
	s := r.merged[string(key)]
	if s == nil {
		s = &schema{parts: make([]node, len(sources))}
		for i, one := range sources {
			s.parts[i], s.name = one.node, cmp.Or(s.name, one.schema.name)
		}
		r.merged[string(key)] = s
	}
	return s
}

// loadNarrowed loads a merged schema as one of its sources, if that has all of its parts.
// A field that is both a Pet and a Cat, which extends Pet, is a Cat.
func (r *schemaReader) loadNarrowed(s *schema, narrowest node, parts int) bool {
	if len(r.gather(&schema{}, narrowest, nil, map[node]bool{})) < parts {
		return false
	}
	name := s.name
	*s = *r.load(r.at(narrowest))
	s.name, s.effort = cmp.Or(s.name, name), &effort{steps: parts + s.effort.size()}
	return true
}
