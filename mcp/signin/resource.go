package signin

import (
	"net/url"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// A resource is the MCP server that tokens are issued for.
type resource struct {
	url     string   // Canonical.
	name    string   // As users are shown it.
	scopes  []string // For a request that names none.
	implies oauthurl.Hierarchy
}

// check accepts no resource at all, as clients of 2025-03-26 send none.
func (r *resource) check(params url.Values) error {
	for _, named := range params["resource"] {
		if named != "" && canonicalResource(named) != r.url {
			return refuse("invalid_target", "this server issues tokens for %s only", r.url)
		}
	}
	return nil
}

// within returns those of the asked scopes that the allowed ones are, or imply.
func (r *resource) within(asked, allowed []string) []string {
	return intersect(asked, r.implies.Expand(allowed))
}
