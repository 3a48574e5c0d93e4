package auth_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	resource    = "https://mcp.example.com/mcp"
	metadataURL = "https://mcp.example.com/.well-known/oauth-protected-resource/mcp"
	issuerURL   = "https://login.example.com"
	apiKey      = "key-for-tests-only"
)

// A gate is a Guard whose every answer and log line is checked for the token.
type gate struct {
	*auth.Guard
	t   *testing.T
	log bytes.Buffer
}

func newGate(t *testing.T, opts auth.Options) *gate {
	t.Helper()
	g := &gate{t: t}
	opts.Logger = slog.New(slog.NewTextHandler(&g.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	if g.Guard, err = auth.New(opts); err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *gate) send(ctx context.Context, authorization ...string) (*mcp.Caller, *httptest.ResponseRecorder) {
	r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/mcp?access_token="+apiKey, nil), httptest.NewRecorder()
	r.Header["Authorization"] = authorization
	ctx, _ = g.Authenticate(w, r)
	return mcp.CallerFrom(ctx), w
}

// expect presents a token, and checks the status and a part of the refusal.
func (g *gate) expect(token string, status int, reason string) *mcp.Caller {
	g.t.Helper()
	caller, w := g.send(g.t.Context(), "Bearer "+token)
	if w.Code != status || (caller != nil) != (status == 200) || !strings.Contains(w.Body.String(), reason) {
		g.t.Errorf("got %d %s, caller %v; want %d %s", w.Code, w.Body, caller, status, reason)
	}
	if strings.Contains(w.Header().Get("WWW-Authenticate"), `error="invalid_token"`) != (status == 401) || (w.Header().Get("Retry-After") != "") != (status == 503) {
		g.t.Errorf("status %d with headers %v", w.Code, w.Header())
	}
	if all := fmt.Sprint(w.Header(), w.Body, &g.log); strings.Contains(all, token) || strings.Contains(all, url.QueryEscape(token)) {
		g.t.Errorf("the token shows in %s", all)
	}
	return caller
}

func TestNewRefuses(t *testing.T) {
	issuers, bot := []string{issuerURL}, mcp.Caller{Subject: "bot"}
	for want, opts := range map[string]auth.Options{
		"no caller could get in": {URL: resource},
		"set URL":                {Issuers: issuers},
		"not an https URL":       {URL: "mcp.example.com/mcp", Issuers: issuers},
		"no query, fragment":     {URL: resource + "#top", Issuers: issuers},
		"user name":              {URL: "https://a:secret@mcp.example.com", Issuers: issuers},
		"in Issuers":             {URL: resource, Issuers: []string{"http://login.example.com"}},
		"not one OAuth scope":    {URL: resource, Issuers: issuers, AdvertisedScopes: []string{"read write"}},
		"offline_access":         {URL: resource, Issuers: issuers, AdvertisedScopes: []string{"offline_access"}},
		"no Subject":             {Keys: map[string]mcp.Caller{apiKey: {}}},
		"has 0 characters":       {Keys: map[string]mcp.Caller{"": bot}},
		"needs 16":               {Keys: map[string]mcp.Caller{"secret": bot}},
		"line break":             {Keys: map[string]mcp.Caller{"secret-from-a-file\r\n": bot}},
		"byte order mark":        {Keys: map[string]mcp.Caller{"\ufeffsecret-from-a-file": bot}},
	} {
		if _, err := auth.New(opts); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAuthorizationHeader(t *testing.T) {
	g := newGate(t, auth.Options{Keys: map[string]mcp.Caller{apiKey: {Subject: "bot"}}})
	for _, tc := range []struct {
		header    []string
		status    int
		challenge string
	}{
		{[]string{"Bearer " + apiKey}, 200, ""},
		{[]string{"bearer   " + apiKey}, 200, ""},
		{nil, 401, `Bearer realm="mcp"`}, // The key in the query does not count.
		{[]string{"Basic " + apiKey}, 401, `Bearer realm="mcp"`},
		{[]string{apiKey}, 401, `Bearer realm="mcp"`},
		{[]string{"Bearer"}, 400, `Bearer error="invalid_request"`},
		{[]string{"Bearer Bearer " + apiKey}, 400, `Bearer error="invalid_request"`},
		{[]string{"Bearer " + apiKey, "Bearer " + apiKey}, 400, `Bearer error="invalid_request"`},
	} {
		caller, w := g.send(t.Context(), tc.header...)
		if w.Code != tc.status || (caller != nil) != (tc.status == 200) || !strings.HasPrefix(w.Header().Get("WWW-Authenticate"), tc.challenge) {
			t.Errorf("%q: %d %v", tc.header, w.Code, w.Header())
		}
	}
}

func TestAPIKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, auth.Options{
			Keys: map[string]mcp.Caller{
				apiKey:        {Subject: "bot", Scopes: []string{"admin"}, Claims: map[string]any{"team": "blue"}},
				apiKey + "-2": {Subject: "trial", Expires: time.Now().Add(time.Minute)},
			},
			Implies: map[string][]string{"admin": {"write"}, "write": {"read", "admin"}},
		})
		want := &mcp.Caller{Issuer: "api-key", Subject: "bot", Scopes: []string{"admin", "write", "read"}, Claims: map[string]any{"team": "blue"}}
		for range 2 {
			got := g.expect(apiKey, 200, "")
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			got.Scopes[0], got.Claims["team"] = "changed by a handler", "red"
		}
		g.expect(apiKey[:len(apiKey)-1], 401, "not valid")
		g.expect(apiKey+"-", 401, "not valid")
		g.expect(strings.Repeat("k", 32<<10+1), 401, "longer than 32 KiB")
		g.expect(apiKey+"-2", 200, "")
		time.Sleep(time.Minute)
		g.expect(apiKey+"-2", 401, "expired")
	})
}

func TestVerify(t *testing.T) {
	g := newGate(t, auth.Options{
		Keys: map[string]mcp.Caller{apiKey: {Subject: "bot"}},
		Verify: func(_ context.Context, token string) (*mcp.Caller, error) {
			switch token {
			case "t-good":
				return &mcp.Caller{Subject: "user-1"}, nil
			case "t-nameless":
				return &mcp.Caller{}, nil
			case "t-nil":
				return nil, nil
			case "t-down/+=":
				return nil, fmt.Errorf("looking up %s at ?token=%s: database down", token, url.QueryEscape(token))
			}
			return nil, fmt.Errorf("%s: %w", token, auth.ErrInvalidToken)
		},
	})
	if c := g.expect("t-good", 200, ""); c.Issuer != "verify" || c.Subject != "user-1" || c.Expires.IsZero() {
		t.Errorf("caller %+v", c)
	}
	g.expect(apiKey, 200, "")
	g.expect("t-unknown", 401, "not valid")
	g.expect("t-nil", 401, "not valid")
	g.expect("t-nameless", 503, "try again")
	g.expect("t-down/+=", 503, "try again")
	if log := g.log.String(); !strings.Contains(log, "database down") || !strings.Contains(log, "without a Subject") {
		t.Errorf("the log lacks the causes: %s", log)
	}
}

func TestVerifyHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, auth.Options{Verify: func(ctx context.Context, _ string) (*mcp.Caller, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		began := time.Now()
		g.expect("t-slow", 503, "try again")
		if took := time.Since(began); took != 10*time.Second || !strings.Contains(g.log.String(), "deadline exceeded") {
			t.Errorf("after %v: %s", took, &g.log)
		}
	})
}

func TestMetadata(t *testing.T) {
	const prefix = "/.well-known/oauth-protected-resource"
	for _, tc := range []struct{ url, resource, path string }{
		{resource, resource, prefix + "/mcp"},
		{"HTTPS://MCP.Example.com:443/", "https://mcp.example.com", prefix},
		{"https://mcp.example.com:8443/A/b%20c/", "https://mcp.example.com:8443/A/b%20c/", prefix + "/A/b%20c"},
		{"http://[::1]:8080/mcp", "http://[::1]:8080/mcp", prefix + "/mcp"},
	} {
		mux := http.NewServeMux()
		mux.Handle(newGate(t, auth.Options{URL: tc.url, Issuers: []string{issuerURL}, AdvertisedScopes: []string{"read"}}).Metadata())
		for method, status := range map[string]int{"GET": 200, "OPTIONS": 204, "POST": 405} {
			w := httptest.NewRecorder()
			mux.ServeHTTP(w, httptest.NewRequest(method, tc.path, nil))
			if w.Code != status || w.Header().Get("Access-Control-Allow-Origin") != "*" {
				t.Errorf("%s %s: %d %v", method, tc.path, w.Code, w.Header())
			}
			want := `{"resource":"` + tc.resource + `","authorization_servers":["` + issuerURL + `"],"scopes_supported":["read"],"bearer_methods_supported":["header"]}`
			if status == 200 && w.Body.String() != want {
				t.Errorf("got %s\nwant %s", w.Body, want)
			}
		}
	}

	path, handler := newGate(t, auth.Options{URL: resource, Keys: map[string]mcp.Caller{apiKey: {Subject: "bot"}}}).Metadata()
	w := httptest.NewRecorder()
	if handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil)); w.Code != 404 {
		t.Errorf("with no issuer: %d %s", w.Code, w.Body)
	}
}

func TestChallengeHoldsOnlyScopes(t *testing.T) {
	g := newGate(t, auth.Options{URL: resource, Issuers: []string{issuerURL}})
	got := g.Challenge([]string{"read", `a", error="x`, "b\r\nSet-Cookie: c", "offline_access", "write"})
	if want := `Bearer error="insufficient_scope", resource_metadata="` + metadataURL + `", scope="read write"`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestEveryRevisionOverHTTP(t *testing.T) {
	idp := newProvider(t, issuerURL)
	srv := mcp.NewServer("test", "1", nil)
	whoami := func(ctx context.Context, _ struct{}) (string, error) { return mcp.CallerFrom(ctx).Subject, nil }
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "read", Scopes: []string{"read"}}, whoami),
		mcp.NewTool(mcp.ToolInfo{Name: "write", Scopes: []string{"read", "write"}}, whoami),
	)
	web := httptest.NewServer(transport.NewHTTPHandler(srv, &transport.HTTPOptions{Auth: idp.gate().Guard}))
	defer web.Close()
	header := http.Header{"Authorization": {"Bearer " + idp.token(claims{"scope": "read"})}}

	for _, version := range protocol.Versions() {
		_, err := client.Connect(t.Context(), client.HTTP{URL: web.URL}, &client.Options{Version: version})
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != 401 || !strings.Contains(refusal.Header.Get("WWW-Authenticate"), metadataURL) {
			t.Errorf("%s with no token: %v", version, err)
		}
		c, err := client.Connect(t.Context(), client.HTTP{URL: web.URL, Header: header}, &client.Options{Version: version})
		if err != nil {
			t.Fatal(err)
		}
		result, err := c.CallTool(t.Context(), "read", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		if text, _ := result.MarshalJSON(); !strings.Contains(string(text), "user-1") {
			t.Errorf("%s: %s", version, text)
		}
		_, err = c.CallTool(t.Context(), "write", nil, nil)
		want := `Bearer error="insufficient_scope", resource_metadata="` + metadataURL + `", scope="read write"`
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != 403 || refusal.Header.Get("WWW-Authenticate") != want {
			t.Errorf("%s with too few scopes: %#v", version, err)
		}
		c.Close()
	}
}
