package oauthurl

import (
	"slices"
	"strings"
)

// IsScope reports whether s is one OAuth scope.
func IsScope(s string) bool { return s != "" && IsVisibleASCII(s) && !strings.ContainsAny(s, `"\`) }

// A Hierarchy maps a scope to those that it implies.
type Hierarchy map[string][]string

// Expand returns a new list of the scopes and all that they imply.
func (h Hierarchy) Expand(scopes []string) []string {
	all := slices.Clone(scopes)
	for i := 0; i < len(all); i++ {
		for _, narrower := range h[all[i]] {
			if !slices.Contains(all, narrower) {
				all = append(all, narrower)
			}
		}
	}
	return all
}
