package schema

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// keepNumbersExact takes from jsonschema-go the numeric keywords that nodes always
// enforce. In its float64 arithmetic, 19.99 is no multiple of 0.01.
func (d *document) keepNumbersExact(tree *jsonschema.Schema) {
	unseen := map[*subschema]bool{} // Some value gets there without its node seeing it.
	var mark func(*subschema)
	mark = func(s *subschema) {
		if !unseen[s] {
			unseen[s] = true
			for _, next := range s.reachable() {
				mark(next)
			}
		}
	}
	for _, s := range d.all {
		for _, next := range s.inPlace {
			if s.node.ref != next.node {
				mark(next)
			}
		}
		for step, child := range s.children {
			keyword, _, _ := strings.Cut(string(step[1:]), "/")
			if !applicators[keyword].inPlace && keyword != "$defs" && keyword != "definitions" && !s.node.enters(child.node) {
				mark(child)
			}
		}
	}
	d.all[0].beside(tree, func(s *subschema, tree *jsonschema.Schema) {
		if unseen[s] || s.node.ref != nil {
			return
		}
		if tree.Minimum, tree.Maximum = nil, nil; s.node.step != nil {
			tree.MultipleOf = nil
		}
	})
}

// enters reports whether n checks some of a value's items or members against child.
func (n *node) enters(child *node) bool {
	return n.ref == nil && (n.items == child || n.others == child ||
		slices.ContainsFunc(n.properties, func(p property) bool { return p.node == child }))
}
