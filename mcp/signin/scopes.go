package signin

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

const (
	offlineAccess = "offline_access"
	maxScopes     = 64
)

// parseScopes reads a scope parameter. It leaves out offline_access, since every
// client gets a refresh token.
func parseScopes(param string) ([]string, error) {
	var scopes []string
	for scope := range strings.FieldsSeq(param) {
		if !oauthurl.IsScope(scope) || len(scopes) == maxScopes {
			return nil, refuse("invalid_scope", "scope must be at most %d valid scopes, with spaces between them", maxScopes)
		}
		if scope != offlineAccess && !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes, nil
}

// intersect returns a new list of the scopes that are in both.
func intersect(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(scope string) bool { return !slices.Contains(b, scope) })
}
