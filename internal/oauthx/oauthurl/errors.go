package oauthurl

import (
	"net/http"
	"net/url"
	"strings"
)

// Redact removes secrets from an error's text, as they are and as a URL spells them.
func Redact(text string, secrets ...string) string {
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[secret]", url.QueryEscape(secret), "[secret]", url.PathEscape(secret), "[secret]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// RefusesClient reports whether a token endpoint's error is about the client's own
// credentials, and so says nothing of the grant. The second form is Keycloak's.
func RefusesClient(status int, code string) bool {
	return code == "invalid_client" || code == "unauthorized_client" && status == http.StatusUnauthorized
}
