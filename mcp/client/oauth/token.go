package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
	"github.com/tenon/tenon/internal/oauthx/reply"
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
	var via http.RoundTripper = p.network
	if g.ProofKey != nil {
		via = provingTransport{p.network, g.ProofKey, &c.nonce}
	}
	request := func() (reply.Fields, error) {
		if err := c.identity.addClientAssertion(form, p, client); err != nil {
			return nil, err
		}
		return postForm(ctx, via, p.TokenURL, client, form, "access_token")
	}
	r, err := request()
	if hasCode(err, useNonce) && g.ProofKey != nil {
		r, err = request()
	}
	// Entra can refuse in a refresh the resource that it took at sign-in. The grant's scopes name it too.
	if e, ok := errors.AsType[*Error](err); ok && form.Has("refresh_token") && strings.HasPrefix(e.Description, "AADSTS9010010:") {
		form.Del("resource")
		r, err = request()
	}
	if err != nil {
		return err
	}
	token, kind := r.Text("access_token"), strings.ToLower(r.Text("token_type"))
	g.Bound = kind == "dpop" && g.ProofKey != nil
	if !g.Bound && !slices.Contains([]string{"", "bearer", "user"}, kind) { // "user" is Slack's bearer token.
		return fmt.Errorf("the token has the unsupported type %.50q", kind)
	}
	if !oauthurl.IsVisibleASCII(token) {
		return errors.New("the access token has characters that a header cannot hold")
	}
	g.AccessToken, g.RefreshToken, g.RenewAt = token, cmp.Or(r.Text("refresh_token"), g.RefreshToken), time.Time{}
	if life := r.Lifetime(); life > 0 {
		// Round drops the monotonic clock, which stands still while a laptop sleeps.
		g.RenewAt = time.Now().Add(life - min(renewMargin, life/4)).Round(0)
	}
	return nil
}

// revoke revokes one of the tokens of g (RFC 7009).
func (c *tokenClient) revoke(ctx context.Context, p *provider, g *grant, token string) error {
	client, form := c.identity.clientOf(p, g), url.Values{"token": {token}}
	if err := c.identity.addClientAssertion(form, p, client); err != nil {
		return err
	}
	_, err := postForm(ctx, p.network, p.RevocationURL, client, form, "")
	return err
}

// postForm sends form as client. A response is an [*Error] if it is no 2xx, names an
// error, or lacks the required field, if there is one.
func postForm(ctx context.Context, via http.RoundTripper, endpoint string, client *registration, form url.Values, required string) (reply.Fields, error) {
	form = maps.Clone(form)
	// A request has one method of authentication. Okta counts a client_id beside Basic as a second.
	if client.AuthMethod != authBasic && client.ID != "" {
		form.Set("client_id", client.ID)
	}
	if client.AuthMethod == authPost && client.Secret != "" {
		form.Set("client_secret", client.Secret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, fmt.Errorf("%.200q is not a URL", endpoint)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if client.AuthMethod == authBasic {
		req.SetBasicAuth(url.QueryEscape(client.ID), url.QueryEscape(client.Secret))
	}
	status, body, err := exchange(via, req)
	if err != nil {
		return nil, err
	}
	r := reply.Parse(body)
	refused := refusal(status, r, client.Secret, form.Get("refresh_token"), form.Get("token"), form.Get("assertion"),
		form.Get("subject_token"), form.Get("client_assertion"), form.Get("code_verifier"))
	if status/100 != 2 || refused.Code != "" || required != "" && r.Text(required) == "" {
		return nil, refused
	}
	return r, nil
}
