package openapi

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A route holds all that is needed to turn arguments into a request.
type route struct {
	method      string
	base        *url.URL
	path, query string // Escaped templates.
	shape       pathShape
	accept      string
	arguments   arguments
	body        body
	credentials credentials
	scopes      []string // The tool's.
	rivals      rivals   // Shared by all of a document's routes.
}

// claims reports whether a key that the caller chose belongs to a credential, or to
// an argument other than owner.
func (r *route) claims(owner *argument, key string) bool {
	fixedInPath := slices.ContainsFunc(strings.Split(r.query+"&"+r.base.RawQuery, "&"), func(written string) bool {
		name, _, _ := strings.Cut(written, "=")
		return name != "" && stem(name) == stem(key)
	})
	return fixedInPath || r.credentials.has(owner.in, key) || r.arguments.find(func(a *argument) bool {
		if a == owner || stem(a.key) != stem(key) {
			return false
		}
		return a.hidden || a.in == owner.in && !a.partOnly
	}) != nil
}

func errReservedKey(key string) error { return fmt.Errorf("it cannot have the key %.100q", key) }

// pairs writes a binding for a query, a form or a cookie.
func (r *route) pairs(b binding, escape func(string) string) ([]pair, error) {
	if isJSON(b.media) {
		var pairs []pair
		for _, text := range b.jsonTexts(b.value) {
			pairs = append(pairs, pair{b.key, escape(text)})
		}
		return pairs, nil
	}
	pairs, err := b.style.pairs(b.key, b.value, escape)
	for _, p := range pairs {
		chosenByCaller := b.fixed == nil && p.key != b.key
		if chosenByCaller && (b.style.name != "deepObject" && r.claims(b.argument, p.key) || r.hides(p.key)) {
			err = errReservedKey(p.key)
		}
	}
	return pairs, b.blame(err)
}

// hides reports whether key names a hidden argument such as filter[owner], or a part of one.
func (r *route) hides(key string) bool {
	return r.arguments.find(func(a *argument) bool {
		return a.hidden && strings.Contains(a.key, "[") && strings.HasPrefix(canonicalName(key), canonicalName(a.key))
	}) != nil
}
