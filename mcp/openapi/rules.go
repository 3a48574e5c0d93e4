package openapi

import (
	"slices"
	"strings"
)

// A fieldRule says which fields of a body go together. Clients refuse alternatives at
// the root of a tool's schema, so the tool states the rule in words and checks it itself.
type fieldRule struct {
	sets       [][]*argument // All the fields of at least one set are needed.
	exactlyOne bool
}

// applies is false if a caller cannot break the rule, or cannot see all of its fields.
func (rule fieldRule) applies() bool {
	return !slices.ContainsFunc(rule.sets, func(set []*argument) bool {
		return len(set) == 0 || slices.ContainsFunc(set, func(a *argument) bool { return a.hidden })
	})
}

func (rule fieldRule) String() string {
	var sets []string
	for _, set := range rule.sets {
		var names []string
		for _, a := range set {
			names = append(names, a.name)
		}
		if one := strings.Join(names, " and "); !slices.Contains(sets, one) {
			sets = append(sets, one)
		}
	}
	if rule.exactlyOne {
		return "exactly one of: " + strings.Join(sets, "; ")
	}
	return "at least one of: " + strings.Join(sets, "; ")
}
