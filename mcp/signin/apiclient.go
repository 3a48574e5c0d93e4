package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
	"github.com/tenon/tenon/mcp"
)

// Client returns an HTTP client that calls the provider's API as the caller of each
// request's context, or else as the caller of ctx. So a tool can pass its own ctx,
// and one client made with context.Background can serve all callers.
//
// The client renews the provider's token when needed. If the provider has revoked
// the grant, its error wraps [mcp.ErrUnauthorized]: a handler that returns that
// error gives a 401, and the MCP client signs in again.
//
// It refuses a request to any origin but the provider's and Provider.APIs, and
// follows a redirect to another origin without the token.
func (s *Server) Client(ctx context.Context) *http.Client {
	return s.provider.client(func(req *http.Request) (*http.Response, error) {
		caller := mcp.CallerFrom(req.Context())
		if caller == nil {
			caller = mcp.CallerFrom(ctx)
		}
		g, err := s.grantOf(req.Context(), caller)
		if err != nil {
			closeBody(req)
			return nil, err
		}
		res, err := s.provider.send(req, g.Token.Access)
		if err != nil || res.StatusCode != http.StatusUnauthorized {
			return res, err
		}
		return s.afterUnauthorized(req, res, g)
	})
}

// grantOf returns a caller's grant, with a provider token that is not about to expire.
func (s *Server) grantOf(ctx context.Context, caller *mcp.Caller) (*grant, error) {
	if caller == nil || textOf(caller.Claims, grantClaim) == "" {
		return nil, errors.New("signin: the context has no caller who signed in here")
	}
	g, err := s.grants.load(ctx, textOf(caller.Claims, grantClaim))
	switch {
	case err != nil:
		return nil, err
	case caller.Issuer != s.provider.issuer || caller.Subject != g.User.Subject:
		return nil, errGrantEnded
	case g.Token.isStale() && g.Token.Refresh != "":
		return s.renew(ctx, g)
	}
	return g, nil
}

// afterUnauthorized finds out whether a 401 means a revoked grant. It may instead
// mean a token that expired early, or an endpoint that takes no such token.
func (s *Server) afterUnauthorized(req *http.Request, refused *http.Response, g *grant) (*http.Response, error) {
	ctx := req.Context()
	if g.Token.Refresh == "" {
		check, cancel := context.WithTimeout(ctx, providerTimeout)
		defer cancel()
		if _, err := s.provider.identify(check, g, ""); errors.Is(err, errTokenRefused) {
			refused.Body.Close()
			return nil, s.grants.end(ctx, g, err)
		}
		return refused, nil
	}
	g, err := s.renew(ctx, g)
	hasBody := req.Body != nil && req.Body != http.NoBody
	if err == nil && hasBody && req.GetBody == nil {
		return refused, nil // The body cannot be sent again.
	}
	refused.Body.Close()
	again := req.Clone(ctx)
	if err == nil && hasBody {
		again.Body, err = req.GetBody()
	}
	if err != nil {
		return nil, err
	}
	return s.provider.send(again, g.Token.Access)
}

// clientFor returns the client of a rule or of Provider.User.
func (p *provider) clientFor(token string) *http.Client {
	return p.client(func(req *http.Request) (*http.Response, error) {
		res, err := p.send(req, token)
		if err == nil && res.StatusCode == http.StatusUnauthorized {
			res.Body.Close()
			return nil, errTokenRefused
		}
		return res, err
	})
}

// client returns a client that hands withToken the requests that may have a token.
func (p *provider) client(withToken roundTripper) *http.Client {
	return &http.Client{Timeout: p.web.Timeout, Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		e, err := p.discover(req.Context())
		switch origin := oauthurl.Origin(req.URL); {
		case err != nil:
		case redirectedAway(req):
			return p.transport().RoundTrip(req)
		case slices.Contains(e.origins, origin):
			return withToken(req)
		default:
			err = fmt.Errorf("signin: the user's token is not sent to %s; if that is the provider's API, add it to Provider.APIs", origin)
		}
		closeBody(req)
		return nil, err
	})}
}

// redirectedAway reports whether a chain of redirects has ever changed origin.
func redirectedAway(req *http.Request) bool {
	for ; req.Response != nil; req = req.Response.Request {
		if req.Response.Request == nil || oauthurl.Origin(req.Response.Request.URL) != oauthurl.Origin(req.URL) {
			return true
		}
	}
	return false
}

func (p *provider) send(req *http.Request, token string) (*http.Response, error) {
	authorized := req.Clone(req.Context())
	authorized.Header.Set("Authorization", "Bearer "+token)
	res, err := p.transport().RoundTrip(authorized)
	if err == nil {
		res.Request = req // A handler that logs the response does not get the token.
	}
	return res, err
}

func (p *provider) transport() http.RoundTripper {
	if p.web.Transport != nil {
		return p.web.Transport
	}
	return http.DefaultTransport
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// closeBody does what a RoundTripper owes a request that it does not send.
func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}
