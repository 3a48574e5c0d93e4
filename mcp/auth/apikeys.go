package auth

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
	"github.com/tenon/tenon/mcp"
)

const minKeyBytes = 16

// An apiKey is kept as a digest, so that comparing reveals not even its length.
type apiKey struct {
	digest [sha256.Size]byte
	caller mcp.Caller
}

type apiKeys []apiKey

func newAPIKeys(callers map[string]mcp.Caller) (apiKeys, error) {
	var keys apiKeys
	for key, caller := range callers {
		switch {
		case caller.Subject == "":
			return nil, errors.New("a caller in Keys has no Subject")
		case !oauthurl.IsVisibleASCII(key):
			return nil, fmt.Errorf("the API key of %q holds a space, a line break, a byte order mark or another character that is not visible ASCII", caller.Subject)
		case len(key) < minKeyBytes:
			return nil, fmt.Errorf("the API key of %q has %d characters, and needs %d or more", caller.Subject, len(key), minKeyBytes)
		}
		caller.Issuer = cmp.Or(caller.Issuer, "api-key")
		keys = append(keys, apiKey{sha256.Sum256([]byte(key)), caller})
	}
	return keys, nil
}

// find compares the token with every key, in constant time.
func (keys apiKeys) find(token string) *mcp.Caller {
	if len(keys) == 0 {
		return nil
	}
	digest, match := sha256.Sum256([]byte(token)), -1
	for i := range keys {
		match = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], keys[i].digest[:]), i, match)
	}
	if match < 0 {
		return nil
	}
	return &keys[match].caller
}
