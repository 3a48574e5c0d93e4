package auth_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/transport"
)

const wellKnown = "/.well-known/oauth-protected-resource"

// fetch checks a response's status, and that its headers and body hold the parts.
func fetch(t *testing.T, method, target string, header http.Header, body string, status int, parts ...string) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body)))
	req.Header = header
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	all := string(must(httputil.DumpResponse(res, true)))
	for _, part := range parts {
		if res.StatusCode != status || !strings.Contains(all, part) {
			t.Errorf("%s %s: want %d with %q, got\n%s", method, target, status, part, all)
		}
	}
}

func TestBrowserThroughAProxyThatRewritesPaths(t *testing.T) {
	const app = "https://app.example.com"
	mux := http.NewServeMux()
	backend := httptest.NewServer(mux)
	defer backend.Close()
	routes, pass := http.NewServeMux(), httputil.NewSingleHostReverseProxy(must(url.Parse(backend.URL)))
	routes.Handle("/tickets/", http.StripPrefix("/tickets", pass))
	routes.Handle("/.well-known/", pass)
	proxy := httptest.NewServer(routes)
	defer proxy.Close()

	idp, public := newProvider(t, issuerURL), proxy.URL+"/tickets/mcp"
	opts := idp.options()
	opts.URL = public
	guard := must(auth.New(opts))
	srv := mcp.NewServer("test", "1", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "write", Scopes: []string{"write"}}, func(context.Context, struct{}) (string, error) { return "written", nil }))
	path, metadata := guard.Metadata()
	mux.Handle(path, metadata)
	mux.Handle(wellKnown, metadata)
	mux.Handle("/mcp", transport.NewHTTPHandler(srv, &transport.HTTPOptions{Auth: guard, AllowedOrigins: []string{app}}))

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write"}}`
	const allowed, exposed = "Access-Control-Allow-Origin: " + app, "Access-Control-Expose-Headers: Mcp-Session-Id, WWW-Authenticate"
	with := func(changes claims) http.Header {
		return http.Header{"Origin": {app}, "Content-Type": {"application/json"}, "Authorization": {"Bearer " + idp.token(changes)}}
	}
	preflight := http.Header{"Origin": {app}, "Access-Control-Request-Headers": {"authorization,mcp-protocol-version"}}
	document := proxy.URL + wellKnown + "/tickets/mcp"

	fetch(t, "OPTIONS", public, preflight, "", 204, allowed, "Allow-Headers: authorization,mcp-protocol-version")
	fetch(t, "POST", public, http.Header{"Origin": {app}}, call, 401, allowed, exposed, `resource_metadata="`+document+`"`)
	for _, place := range []string{document, proxy.URL + wellKnown} {
		fetch(t, "OPTIONS", place, preflight, "", 204, "Allow-Origin: *", "Allow-Headers: Authorization, *")
		fetch(t, "GET", place, http.Header{"Origin": {app}}, "", 200, "Allow-Origin: *", `"resource":"`+public+`"`)
	}
	fetch(t, "POST", public, with(claims{"aud": backend.URL + "/mcp"}), call, 401, allowed, "is not "+public)
	fetch(t, "POST", public, with(claims{"aud": public}), call, 403, allowed, exposed, "insufficient_scope", document)
	fetch(t, "POST", public, with(claims{"aud": public, "scope": "write"}), call, 200, allowed, "written")

	// HTTP+SSE is told where to post, and that must hold outside the proxy.
	header := http.Header{"Authorization": {"Bearer " + idp.token(claims{"aud": public, "scope": "write"})}}
	c := must(client.Connect(t.Context(), client.HTTP{URL: public, Header: header, SSE: true}, nil))
	defer c.Close()
	if _, err := c.CallTool(t.Context(), "write", nil, nil); err != nil {
		t.Error(err)
	}
}

func TestRunServesTheMetadata(t *testing.T) {
	logged, log := io.Pipe()
	srv := mcp.NewServer("test", "1", &mcp.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	guard := newProvider(t, issuerURL).gate().Guard
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- srv.Run(ctx, &mcp.RunOptions{Addr: ":0", HTTP: transport.HTTPOptions{Auth: guard}}) }()
	line := make([]byte, 512)
	origin := string(regexp.MustCompile(`http://[\d.:]+`).Find(line[:must(logged.Read(line))]))

	fetch(t, "POST", origin+"/mcp", nil, "", 401, metadataURL)
	fetch(t, "GET", origin+wellKnown+"/mcp", nil, "", 200, `"resource":"`+resource+`"`)
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
