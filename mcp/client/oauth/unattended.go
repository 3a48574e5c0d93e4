package oauth

import (
	"context"
	"fmt"
	"net/url"
)

// An unattendedFlow signs in with no user.
type unattendedFlow struct {
	assertion func(context.Context, Target) (string, error) // Nil for client credentials.
	tokens    *tokenClient
}

// signIn fills g by the client credentials or the JWT bearer grant.
func (f *unattendedFlow) signIn(ctx context.Context, p *provider, g *grant) error {
	form := url.Values{"grant_type": {"client_credentials"}}
	if f.assertion != nil {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		assertion, err := f.assertion(limited, Target{Issuer: p.Issuer, Resource: p.resource, Scopes: union(g.Scopes)})
		if err != nil {
			return fmt.Errorf("getting an assertion: %w", err)
		}
		form = url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
	}
	setScope(form, g.Scopes)
	if err := f.tokens.redeem(ctx, p, g, form); err != nil {
		return fmt.Errorf("getting a token: %w", err)
	}
	return nil
}
