package oauth

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// A challenge is what the Bearer and DPoP challenges of a response say together.
type challenge struct {
	metadataURL string
	scopes      []string
	errors      []string
	dpop        bool // The DPoP scheme is offered.
}

// parseChallenge reads WWW-Authenticate (RFC 9110, 11.6.1). It also takes what
// servers send by mistake: values without quotes, and spaces in place of commas.
func parseChallenge(header http.Header) challenge {
	var c challenge
	for _, rest := range header.Values("WWW-Authenticate") {
		var scheme string
		for {
			if rest = strings.TrimLeft(rest, ", \t"); rest == "" {
				break
			}
			var name, value string
			name, rest = cutBefore(rest, "=, \t")
			after, isParam := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
			if !isParam {
				scheme = strings.ToLower(name)
				c.dpop = c.dpop || scheme == "dpop"
				continue
			}
			value, rest = cutValue(strings.TrimLeft(after, " \t"))
			if scheme == "bearer" || scheme == "dpop" {
				c.set(strings.ToLower(name), value)
			}
		}
	}
	return c
}

func (c *challenge) set(name, value string) {
	switch name {
	case "resource_metadata":
		c.metadataURL = cmp.Or(c.metadataURL, value)
	case "scope":
		c.scopes = union(c.scopes, strings.Fields(value))
	case "error":
		c.errors = append(c.errors, value)
	}
}

func cutBefore(s, delimiters string) (before, rest string) {
	if i := strings.IndexAny(s, delimiters); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func cutValue(s string) (value, rest string) {
	if !strings.HasPrefix(s, `"`) {
		return cutBefore(s, ", \t")
	}
	var text strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return text.String(), s[i+1:]
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		text.WriteByte(s[i])
	}
	return text.String(), ""
}

// maxScopes bounds what a server can make the client remember and ask for.
const maxScopes = 500

// union returns the valid scopes of the lists, each once, in order.
func union(lists ...[]string) []string {
	var all []string
	for _, scope := range slices.Concat(lists...) {
		if len(all) <= maxScopes && oauthurl.IsScope(scope) && !slices.Contains(all, scope) {
			all = append(all, scope) // One too many is kept, for scopesFor to report.
		}
	}
	return all
}

func containsAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(scope string) bool { return !slices.Contains(have, scope) })
}
