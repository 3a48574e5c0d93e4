package auth

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp"
)

// ClaimList returns the strings of a caller's claim, such as Entra's "roles" or
// Auth0's "permissions". It reads a JSON list, or a string of words, since issuers
// differ. It returns nil if the claim is neither.
func ClaimList(caller *mcp.Caller, name string) []string {
	switch value := caller.Claims[name].(type) {
	case string:
		return strings.Fields(value)
	case []string:
		return slices.Clone(value)
	case []any:
		list := make([]string, 0, len(value))
		for _, element := range value {
			if text, ok := element.(string); ok {
				list = append(list, text)
			}
		}
		return list
	}
	return nil
}

func textOf(claim any) string {
	text, _ := claim.(string)
	return text
}
