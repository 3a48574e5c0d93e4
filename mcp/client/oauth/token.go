package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// renewMargin is how long before it expires a token is replaced. A token that
// lives under four margins is replaced after three quarters of its life.
const renewMargin = time.Minute

func refreshForm(token string) url.Values {
	return url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}
}

func setScope(form url.Values, scopes []string) {
	if len(scopes) > 0 {
		form.Set("scope", strings.Join(scopes, " "))
	}
}

// A tokenClient calls an authorization server's token and revocation endpoints.
type tokenClient struct {
	identity identity
	nonce    atomic.Pointer[string] // The issuer's, for DPoP.
}

// redeem exchanges the grant in form for tokens, and puts them in g.
func (c *tokenClient) redeem(ctx context.Context, p *provider, g *grant, form url.Values) error {
	form.Set("resource", p.resource)
	client := c.identity.clientOf(p, g)
	request := func() (*oauth2.Token, error) {
		form := maps.Clone(form)
		if client.AuthMethod == authKey {
			if err := c.identity.addClientAssertion(form, p, client.ID); err != nil {
				return nil, err
			}
		}
		return requestToken(ctx, tokenTransport{p.network, g.ProofKey, &c.nonce}, p.TokenURL, client, form)
	}
	token, err := request()
	if hasCode(err, useNonce) && g.ProofKey != nil {
		token, err = request()
	}
	if err != nil {
		return err
	}
	g.Bound = strings.EqualFold(token.TokenType, "DPoP") && g.ProofKey != nil
	if !g.Bound && token.Type() != "Bearer" {
		return fmt.Errorf("the token has the unsupported type %.50q", token.TokenType)
	}
	if !oauthurl.IsVisibleASCII(token.AccessToken) {
		return errors.New("the access token has characters that a header cannot hold")
	}
	g.AccessToken, g.RefreshToken, g.RenewAt = token.AccessToken, token.RefreshToken, time.Time{}
	if life := time.Until(token.Expiry); life > 0 {
		// Round drops the monotonic clock, which stands still while a laptop sleeps.
		g.RenewAt = token.Expiry.Add(-min(renewMargin, life/4)).Round(0)
	}
	return nil
}

// requestToken sends one token request. x/oauth2's client credentials take any
// grant_type, and unlike its refresh they can carry a resource.
func requestToken(ctx context.Context, via http.RoundTripper, endpoint string, client *registration, form url.Values) (*oauth2.Token, error) {
	// The style is always set, or x/oauth2 would send a failed request again in the other.
	config := clientcredentials.Config{TokenURL: endpoint, ClientID: client.ID, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	switch client.AuthMethod {
	case authBasic:
		config.ClientSecret, config.AuthStyle = client.Secret, oauth2.AuthStyleInHeader
	case authPost:
		config.ClientSecret = client.Secret
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, limitedClient(via)))
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, &Error{Code: redact(e.ErrorCode, client, form), Description: redact(e.ErrorDescription, client, form), Status: e.Response.StatusCode}
	}
	return token, withoutURL(err)
}

// redact removes the secrets that some servers quote in an error.
func redact(text string, client *registration, form url.Values) string {
	return oauthurl.Redact(text, client.Secret, form.Get("refresh_token"), form.Get("assertion"), form.Get("subject_token"),
		form.Get("client_assertion"), form.Get("code_verifier"))
}

// revoke revokes one of the tokens of g (RFC 7009).
func (c *tokenClient) revoke(ctx context.Context, p *provider, g *grant, token string) error {
	client := c.identity.clientOf(p, g)
	form := url.Values{"token": {token}, "client_id": {client.ID}}
	switch client.AuthMethod {
	case authPost:
		form.Set("client_secret", client.Secret)
	case authKey:
		if err := c.identity.addClientAssertion(form, p, client.ID); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if client.AuthMethod == authBasic {
		req.SetBasicAuth(url.QueryEscape(client.ID), url.QueryEscape(client.Secret))
	}
	status, reply, err := p.network.do(req)
	if err != nil || status/100 == 2 {
		return err
	}
	return &Error{Code: refusal(status, reply).Code, Status: status} // The description may quote the token.
}
