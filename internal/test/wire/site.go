package wire

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

// A Site is a real HTTP server, which stops when the test ends.
type Site struct {
	T      *testing.T
	URL    string
	Server *http.Server
	HTTP   *http.Client // It reaches only this site.

	inMemory bool
	auth     tokenAuth
}

// Serve serves an MCP server in memory, for a test in a synctest bubble. Unless
// opts has its own Auth, each request has the Caller of the Client that sent it.
func Serve(t *testing.T, h transport.Handler, opts transport.HTTPOptions) *Site {
	auth := tokenAuth{new(sync.Map)}
	if opts.Auth == nil {
		opts.Auth = auth
	}
	s := ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(h, &opts)})
	s.auth = auth
	return s
}

// ServeHTTP runs srv in memory, for a test in a synctest bubble.
func ServeHTTP(t *testing.T, srv *http.Server) *Site {
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	s := &Site{T: t, URL: "http://localhost/mcp", Server: srv, inMemory: true, HTTP: &http.Client{
		Transport:     &http.Transport{DialContext: l.dial, Protocols: srv.Protocols},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	go srv.Serve(l) //nolint:errcheck // It fails when it is closed.
	t.Cleanup(func() {
		_ = srv.Close()
		s.HTTP.CloseIdleConnections()
	})
	return s
}

// ServeLoopback serves h on a loopback port, for a test outside a bubble.
func ServeLoopback(t *testing.T, h http.Handler) *Site {
	srv := httptest.NewServer(h)
	t.Cleanup(srv.Close)
	return &Site{T: t, URL: srv.URL, Server: srv.Config, HTTP: srv.Client()}
}

// NewRequest returns a request that has MCP's Content-Type and Accept, and then headers.
func (s *Site) NewRequest(ctx context.Context, method string, body io.Reader, headers ...string) *http.Request {
	s.T.Helper()
	req, err := http.NewRequestWithContext(ctx, method, s.URL, body)
	must(s.T, err)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
		if headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	req.Host = req.Header.Get("Host")
	return req
}

// RoundTrip sends a request, and waits for the headers of its response.
func (s *Site) RoundTrip(req *http.Request) *Response {
	s.T.Helper()
	res, err := s.HTTP.Do(req)
	must(s.T, err)
	s.T.Cleanup(func() { _ = res.Body.Close() })
	return newResponse(s.T, res)
}

// Fetch is RoundTrip of a new request.
func (s *Site) Fetch(method, body string, headers ...string) *Response {
	s.T.Helper()
	return s.RoundTrip(s.NewRequest(s.T.Context(), method, strings.NewReader(body), headers...))
}

// Post is Fetch with POST.
func (s *Site) Post(body string, headers ...string) *Response {
	s.T.Helper()
	return s.Fetch(http.MethodPost, body, headers...)
}

// A pipeListener accepts connections in memory, which a bubble can wait on.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// A tokenAuth knows the tokens that Clients made up. Any other request is anonymous.
type tokenAuth struct {
	callers *sync.Map // By Authorization header.
}

func (a tokenAuth) Authenticate(_ http.ResponseWriter, r *http.Request) (context.Context, bool) {
	if caller, ok := a.callers.Load(r.Header.Get("Authorization")); ok {
		return mcp.ContextWithCaller(r.Context(), caller.(*mcp.Caller)), true
	}
	return r.Context(), true
}

func (tokenAuth) Challenge(scopes []string) string { return "Bearer " + strings.Join(scopes, " ") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
