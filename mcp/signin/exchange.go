package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// errTokenRefused says that the provider no longer honours a token, as against
// being down or refusing this server's own secret.
var errTokenRefused = errors.New("the provider refuses the user's token")

// A providerToken never leaves the server.
type providerToken struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitempty"`
	// ID is the ID token that came with them, until it has been checked.
	ID string `json:"id,omitempty"`
	// Stale is a little before Access expires, or zero if the provider did not say.
	Stale time.Time `json:"stale,omitzero"`
	// Renewed is zero for the token of the sign-in.
	Renewed time.Time `json:"renewed,omitzero"`
}

func newProviderToken(from *oauth2.Token) *providerToken {
	token := &providerToken{Access: from.AccessToken, Refresh: from.RefreshToken}
	token.ID, _ = from.Extra("id_token").(string)
	if !from.Expiry.IsZero() {
		token.Stale = from.Expiry.Add(-min(time.Until(from.Expiry)/10, 30*time.Second))
	}
	return token
}

func (t *providerToken) isStale() bool { return !t.Stale.IsZero() && time.Now().After(t.Stale) }

func (p *provider) authURL(e *endpoints, state string, a *attempt) string {
	params := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(a.Verifier)}
	if p.Issuer != "" {
		params = append(params, oauth2.SetAuthURLParam("nonce", a.Nonce))
	}
	for name, value := range p.Params {
		params = append(params, oauth2.SetAuthURLParam(name, value))
	}
	return e.oauth.AuthCodeURL(state, params...)
}

// exchange turns the parameters of the provider's redirect into its tokens.
func (p *provider) exchange(ctx context.Context, a *attempt, params url.Values) (*providerToken, error) {
	e, err := p.discover(ctx)
	switch iss, failure := params.Get("iss"), params.Get("error"); {
	case err != nil:
		return nil, err
	case iss != "" && e.issuer != "" && iss != e.issuer:
		return nil, refuse("access_denied", "the answer came from another issuer than the provider")
	case failure == "access_denied":
		return nil, refuse("access_denied", "the request was denied at the provider")
	case failure != "" || params.Get("code") == "":
		return nil, fmt.Errorf("the provider sent no code, but %.100q: %.300q", failure, params.Get("error_description"))
	}
	ctx, cancel := p.oauthContext(ctx)
	defer cancel()
	token, err := e.oauth.Exchange(ctx, params.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return nil, tokenError(err, p.ClientSecret, params.Get("code"), a.Verifier)
	}
	return newProviderToken(token), nil
}

func (p *provider) refresh(ctx context.Context, e *endpoints, old *providerToken) (*providerToken, error) {
	ctx, cancel := p.oauthContext(ctx)
	defer cancel()
	fresh, err := e.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: old.Refresh}).Token()
	if err != nil {
		return nil, tokenError(err, p.ClientSecret, old.Refresh, old.Access)
	}
	token := newProviderToken(fresh)
	token.Refresh = cmp.Or(token.Refresh, old.Refresh)
	token.Renewed = time.Now()
	if !token.Renewed.After(old.Renewed) { // It orders a grant's tokens, whatever the replicas' clocks say.
		token.Renewed = old.Renewed.Add(time.Nanosecond)
	}
	return token, nil
}

func (p *provider) oauthContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, &p.web), providerTimeout)
}

// tokenError leaves out the response's body, which the library's error would print,
// and the secrets that some providers quote in a description.
func tokenError(err error, secrets ...string) error {
	failed, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("asking the provider for a token: %w", err)
	}
	status := failed.Response.StatusCode
	err = fmt.Errorf("the provider's token endpoint answered %d, %.100q: %.300q", status,
		oauthurl.Redact(failed.ErrorCode, secrets...), oauthurl.Redact(failed.ErrorDescription, secrets...))
	// After the standard code come GitHub's, Gitea's and Entra's.
	ended := []string{"invalid_grant", "bad_refresh_token", "unauthorized_client", "interaction_required"}
	if status < 500 && slices.Contains(ended, failed.ErrorCode) && !oauthurl.RefusesClient(status, failed.ErrorCode) {
		return fmt.Errorf("%w: %w", errTokenRefused, err)
	}
	return err
}
