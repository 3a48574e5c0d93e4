package transport_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/transport"
)

func onLoopback(t *testing.T, opts *transport.HTTPOptions) *wire.Site {
	return wire.ServeLoopback(t, transport.NewHTTPHandler(newServer(t), opts))
}

func TestHosts(t *testing.T) {
	for _, c := range []struct{ list, served, refused string }{
		{"", "localhost LOCALHOST:1 127.0.0.1 127.9.9.9:80 [::1]:8080", "example.com localhost.example.com 127.0.0.1.example.com 0.0.0.0 192.0.2.1"},
		{"MCP.example.com [2001:db8::1]", "mcp.example.com mcp.EXAMPLE.com:8443 [2001:db8::1]:1 localhost", "example.com a.mcp.example.com"},
		{"example.com:8443", "example.com:8443", "example.com example.com:443"},
		{"*", "example.com 192.0.2.1", ""},
	} {
		s := onLoopback(t, &transport.HTTPOptions{AllowedHosts: strings.Fields(c.list)})
		for host := range strings.FieldsSeq(c.served) {
			s.Post(ping, "Host", host).WantBody(200, pong)
		}
		for host := range strings.FieldsSeq(c.refused) {
			for _, method := range []string{"POST", "GET", "DELETE", "OPTIONS"} {
				s.Fetch(method, ping, "Host", host, "Origin", "http://"+host, "X-Forwarded-Host", "localhost").WantBody(403, host, "AllowedHosts")
			}
		}
	}
}

func TestHostsOffLoopback(t *testing.T) {
	overHTTP(t, nil, func(_ *testing.T, _ *server, s *wire.Site) { s.Post(ping, "Host", "example.com").WantBody(200) })
	overHTTP(t, &transport.HTTPOptions{AllowedHosts: []string{"example.org"}}, func(_ *testing.T, _ *server, s *wire.Site) {
		s.Post(ping, "Host", "example.com").WantBody(403)
	})
}

func TestOrigins(t *testing.T) {
	const allow = "Access-Control-Allow-Origin"
	s := onLoopback(t, &transport.HTTPOptions{AllowedHosts: []string{"example.com"}, AllowedOrigins: []string{"https://App.example.com:443/", "vscode-file://editor"}})
	for _, origin := range []string{"https://app.example.com", "vscode-file://editor"} {
		s.Post(ping, "Origin", origin).WantBody(200).WantHeader(allow, origin).WantHeader("Vary", "Origin").
			WantHeader("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
	}
	s.Post(ping, "Origin", s.URL).WantBody(200).WantHeader(allow, "")
	s.Post(ping, "Origin", "https://example.com", "Host", "example.com:443").WantBody(200)
	for _, origin := range []string{
		"null", "*", "http://app.example.com", "https://app.example.com:8443", "https://app.example.com.example.org",
		"https://app.example.com@example.org", "https://app.example.com/path", "http://127.0.0.1:1",
	} {
		s.Post(ping, "Origin", origin).WantBody(403, "AllowedOrigins").WantHeader(allow, "")
	}
	twice := s.NewRequest(t.Context(), "POST", strings.NewReader(ping), "Origin", s.URL)
	twice.Header.Add("Origin", "https://example.org")
	s.RoundTrip(twice).WantBody(403)

	onLoopback(t, &transport.HTTPOptions{AllowedOrigins: []string{"*"}}).Post(ping, "Origin", "https://example.org").
		WantBody(200).WantHeader(allow, "https://example.org").WantHeader("Access-Control-Allow-Credentials", "")
}

type refuseAll struct{}

func (refuseAll) Authenticate(w http.ResponseWriter, _ *http.Request) (context.Context, bool) {
	w.WriteHeader(http.StatusUnauthorized)
	return nil, false
}

func (refuseAll) Challenge([]string) string { return "" }

func TestPreflightComesBeforeAuthentication(t *testing.T) {
	const origin, asked = "https://app.example.com", "authorization,mcp-param-region"
	s := onLoopback(t, &transport.HTTPOptions{AllowedOrigins: []string{origin}, Auth: refuseAll{}})
	s.Fetch("OPTIONS", "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", asked).WantBody(204).
		WantHeader("Access-Control-Allow-Origin", origin).
		WantHeader("Access-Control-Allow-Methods", "GET, POST, DELETE, OPTIONS").
		WantHeader("Access-Control-Allow-Headers", asked)
	s.Fetch("OPTIONS", "", "Origin", "https://example.org").WantBody(403)
	for _, method := range []string{"POST", "GET", "DELETE"} {
		s.Fetch(method, ping, "Origin", origin).WantBody(401).WantHeader("Access-Control-Allow-Origin", origin)
	}
}

func TestMalformedListsPanic(t *testing.T) {
	wantPanic := func(opts transport.HTTPOptions, texts ...string) {
		defer func() { wire.WantText(t, fmt.Sprint(recover()), texts...) }()
		transport.NewHTTPHandler(nil, &opts)
	}
	for _, host := range []string{"", "https://example.com", "*.example.com", "example.com,example.org"} {
		wantPanic(transport.HTTPOptions{AllowedHosts: []string{host}}, "AllowedHosts", host)
	}
	for _, origin := range []string{"", "example.com", "localhost:3000", "https://*.example.com", "https://example.com/app", "https://example.com,example.org"} {
		wantPanic(transport.HTTPOptions{AllowedOrigins: []string{origin}}, "AllowedOrigins", origin)
	}
}
