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
	accept      string
	arguments   arguments
	body        body
	credentials credentials
	scopes      []string // The tool's.
	rivals      rivals   // Shared by all of a document's routes.
}

// claims reports whether a key that the caller chose belongs to a credential, or to
// an argument other than owner. Servers read key[x] as a part of key.
func (r *route) claims(owner *argument, key string) bool {
	stem := func(key string) string {
		key, _, _ = strings.Cut(strings.TrimLeft(key, "[]"), "[")
		return canonicalName(strings.TrimRight(key, "]"))
	}
	in := inQuery
	if owner != nil && owner.in == inCookie {
		in = inCookie
	}
	fixedInPath := slices.ContainsFunc(strings.Split(r.query+"&"+r.base.RawQuery, "&"), func(written string) bool {
		name, _, _ := strings.Cut(written, "=")
		return name != "" && stem(name) == stem(key)
	})
	return fixedInPath || r.credentials.has(in, stem(key)) || r.arguments.find(func(a *argument) bool {
		if a == owner || stem(a.key) != stem(key) {
			return false
		}
		return a.hidden || owner == nil && a.in == inField || owner != nil && a.in == owner.in
	}) != nil
}

// pairs writes a binding for a query, a form or a cookie.
func (r *route) pairs(b binding, escape func(string) string) ([]pair, error) {
	if isJSON(b.media) {
		return []pair{{b.key, escape(string(compact(b.value)))}}, nil
	}
	pairs, err := b.style.pairs(b.key, b.value, escape)
	for _, p := range pairs {
		chosenByCaller := b.fixed == nil && p.key != b.key
		if chosenByCaller && (b.style.name != "deepObject" && r.claims(b.argument, p.key) || r.hides(p.key)) {
			err = fmt.Errorf("it cannot have the key %.100q", p.key)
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
