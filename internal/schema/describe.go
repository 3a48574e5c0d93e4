package schema

import "fmt"

// String describes the values that n takes.
func (n *node) String() string {
	switch {
	case n.ref != nil:
		return n.ref.String()
	case n.enum != nil:
		return "one of " + listing(len(n.enum), func(i int) string { return string(n.enum[i].raw) })
	case n.format != nil:
		return n.format.phrase
	case n.kinds == kindAny:
		return "a value"
	}
	return n.kinds.String()
}

// validKeys describes the keys that some nodes declare.
type validKeys []*node

func (nodes validKeys) String() string {
	var keys []string
	for _, n := range nodes {
		for _, p := range n.properties {
			keys = append(keys, quote(p.name))
		}
		if n.rules != nil {
			for _, p := range n.rules.patterns {
				keys = append(keys, "any that matches "+p.pattern.source)
			}
		}
	}
	if keys == nil {
		return "no keys are allowed here"
	}
	return "the valid keys are " + listing(len(keys), func(i int) string { return keys[i] })
}

// describe words the limit that a length of n breaks.
func (s span) describe(n int, unit string) string {
	word, limit := "at most", s.max
	if s.capped && s.min == s.max {
		word = "exactly"
	} else if n < s.min {
		word, limit = "at least", s.min
	}
	if limit != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%s %d %s", word, limit, unit)
}
