package oauth

import (
	"slices"
	"strings"
	"time"
)

// The ways in which a client authenticates at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
	authKey   = "private_key_jwt"
)

// A registration is the client as an authorization server knows it (RFC 7591).
type registration struct {
	ID            string   `json:"client_id"`
	Secret        string   `json:"client_secret,omitzero"`
	SecretExpires int64    `json:"client_secret_expires_at,omitzero"`
	AuthMethod    string   `json:"token_endpoint_auth_method,omitzero"`
	RedirectURLs  []string `json:"redirect_uris,omitempty"`
	Scope         string   `json:"scope,omitzero"`
}

// serves reports whether a registration can be used for another authorization.
func (r *registration) serves(redirectURL string, scopes []string) bool {
	return r != nil && slices.Contains(r.RedirectURLs, redirectURL) &&
		(r.SecretExpires == 0 || time.Now().Add(browserTimeout).Unix() < r.SecretExpires) &&
		(r.Scope == "" || containsAll(strings.Fields(r.Scope), scopes))
}
