package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/url"
)

// HTTP is the [Endpoint] of a server at a URL. The client tries Streamable HTTP,
// and then the HTTP+SSE transport of 2024-11-05.
type HTTP struct {
	URL string
	// Header is sent with every request, such as an Authorization.
	Header http.Header
	// Client sends the requests. Its Timeout would also cut streams, so prefer
	// contexts. The default has connections of its own. Without a Jar, each session
	// keeps its own cookies. CheckRedirect is not used: a redirect is followed only
	// while connecting, and only within the URL's origin.
	Client *http.Client
	// SSE goes straight to HTTP+SSE.
	SSE bool
	// Rules ban tools and set timeouts.
	Rules Rules
}

func (h HTTP) asHTTP() HTTP { return h }

func (h HTTP) open(ctx context.Context, opts linkOptions) (link, error) {
	target, err := url.Parse(h.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the URL must start with http:// or https:// and name a host")
	}
	w := &web{header: h.Header, client: *cmp.Or(h.Client, &http.Client{}), limit: opts.limit}
	w.url.Store(target)
	if w.client.Jar == nil { // A load balancer may keep a session on its server by cookie.
		w.client.Jar, _ = cookiejar.New(nil) // It has no error to give.
	}
	w.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if shared, ok := http.DefaultTransport.(*http.Transport); ok && h.Client == nil {
		w.pool = shared.Clone()
		w.pool.MaxIdleConnsPerHost = w.pool.MaxIdleConns // The default of 2 makes concurrent calls dial anew.
		w.client.Transport = w.pool
	}
	if h.SSE {
		return openLegacySSE(ctx, w, opts)
	}
	return newHTTPLink(w, opts), nil
}
