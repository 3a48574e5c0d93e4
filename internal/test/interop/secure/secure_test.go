// Package secure_test runs Tenon behind nginx, with oidc-provider as its
// authorization server and the TypeScript SDKs as its clients.
package secure_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/transport"
)

const read, write = "tickets:read", "tickets:write"

type provider struct {
	*harness.Process
	issuer, secret string
}

func startProvider(t *testing.T) provider {
	addr, secret := harness.FreeAddr(t), rand.Text()
	process := harness.Start(t, harness.Command{
		Path: harness.Node(t), Args: []string{"provider.mjs", addr}, Env: []string{"CLIENT_SECRET=" + secret}, Addr: addr,
	})
	return provider{process, "http://" + addr, secret}
}

// token gets a token by the client-credentials grant.
func (p provider) token(t *testing.T, client, resource string) string {
	t.Helper()
	form := url.Values{"grant_type": {"client_credentials"}, "resource": {resource}, "scope": {read}}
	basic := base64.StdEncoding.EncodeToString([]byte(client + ":" + p.secret))
	status, _, body := post(t, p.issuer+"/token", "Basic "+basic, "application/x-www-form-urlencoded", form.Encode())
	var granted struct {
		Token string `json:"access_token"`
	}
	if json.Unmarshal([]byte(body), &granted) != nil || granted.Token == "" {
		t.Fatalf("no token: %d %s", status, body)
	}
	return granted.Token
}

func post(t *testing.T, target, authorization, contentType, body string) (status int, challenge, reply string) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, target, strings.NewReader(body))
	req.Header = http.Header{"Authorization": {authorization}, "Content-Type": {contentType}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return res.StatusCode, res.Header.Get("WWW-Authenticate"), string(text)
}

func callTool(t *testing.T, target, token, name string) (status int, challenge, reply string) {
	t.Helper()
	return post(t, target, "Bearer "+token, "application/json", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+name+`"}}`)
}

func newServer() *mcp.Server {
	whoami := func(ctx context.Context, _ struct{}) (string, error) {
		caller := mcp.CallerFrom(ctx)
		return fmt.Sprint(caller.Subject, " ", slices.Sorted(slices.Values(caller.Scopes)), " ", mcp.RequestFrom(ctx).Version), nil
	}
	// Each step waits until the client has seen the one before and called "next", so
	// the call can end only if the proxy holds nothing back.
	next := make(chan struct{}, 3)
	steps := func(ctx context.Context, _ struct{}) (string, error) {
		for i := range 3 {
			mcp.Progress(ctx, float64(i+1), 3, "")
			select {
			case <-next:
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
		return "done", nil
	}
	srv := mcp.NewServer("secure", "1.0.0", nil)
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "read", Scopes: []string{read}}, whoami),
		mcp.NewTool(mcp.ToolInfo{Name: "write", Scopes: []string{read, write}}, whoami),
		mcp.NewTool(mcp.ToolInfo{Name: "steps"}, steps),
		mcp.NewTool(mcp.ToolInfo{Name: "next"}, func(context.Context, struct{}) (string, error) {
			next <- struct{}{}
			return "ok", nil
		}),
	)
	return srv
}

// startServer returns the public URL of a new server behind nginx. Over HTTP/1.0,
// Debian's default, nginx holds back a response that does not tell it otherwise.
func startServer(t *testing.T, issuer string) string {
	mux, srv := http.NewServeMux(), newServer()
	web := httptest.NewServer(mux)
	t.Cleanup(func() {
		_ = srv.Shutdown(t.Context()) // That has ended, so calls are cancelled at once.
		web.Close()
	})
	addr := harness.FreeAddr(t)
	config := fmt.Sprintf("server { listen %s; location / { proxy_pass %s; proxy_http_version 1.0; } }", addr, web.URL)
	public := harness.StartNginxConfig(t, addr, config).URL()
	guard, err := auth.New(auth.Options{URL: public, Issuers: []string{issuer}, AdvertisedScopes: []string{read}})
	if err != nil {
		t.Fatal(err)
	}
	mux.Handle(guard.Metadata())
	mux.Handle("/mcp", transport.NewHTTPHandler(srv, &transport.HTTPOptions{Auth: guard}))
	return public
}

func TestSignInProgressAndStepUp(t *testing.T) {
	idp := startProvider(t)
	for client, revision := range map[string]string{"sdk": "2025-11-25", "client-legacy": "2025-11-25", "client-auto": "2026-07-28"} {
		t.Run(client, func(t *testing.T) {
			var seen struct {
				Asked              []string
				Progress           []float64
				Read, Steps, Write string
			}
			if err := json.Unmarshal(harness.RunNode(t, "signin.mjs", client, startServer(t, idp.issuer)), &seen); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(seen.Asked, []string{read, read + " " + write}) {
				t.Errorf("the client asked for the scopes %q", seen.Asked)
			}
			if seen.Read != "user-1 [tickets:read] "+revision || seen.Write != "user-1 [tickets:read tickets:write] "+revision {
				t.Errorf("the tools saw %q and %q", seen.Read, seen.Write)
			}
			if seen.Steps != "done" || !slices.Equal(seen.Progress, []float64{1, 2, 3}) {
				t.Errorf("progress %v, then %q", seen.Progress, seen.Steps)
			}
		})
	}
}

func TestBadTokensAreRefused(t *testing.T) {
	idp, stranger := startProvider(t), startProvider(t)
	public := startServer(t, idp.issuer)
	good, foreign := idp.token(t, "service", public), stranger.token(t, "service", public)
	if status, _, reply := callTool(t, public, good, "read"); status != 200 || !strings.Contains(reply, "service [tickets:read]") {
		t.Fatalf("a good token: %d %s", status, reply)
	}
	parts := strings.Split(good, ".")
	for name, tc := range map[string]struct{ token, reason string }{
		"expired":         {idp.token(t, "late", public), "expired"},
		"wrong audience":  {idp.token(t, "service", public+"/other"), "audience"},
		"wrong issuer":    {foreign, "issuer (iss)"},
		"unsigned":        {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", "not signed"},
		"wrong signature": {parts[0] + "." + parts[1] + "." + strings.Split(foreign, ".")[2], "signature"},
	} {
		status, challenge, reply := callTool(t, public, tc.token, "read")
		if status != 401 || !strings.HasPrefix(challenge, `Bearer error="invalid_token", resource_metadata=`) || !strings.Contains(challenge, tc.reason) {
			t.Errorf("%s: %d, %s, %s", name, status, challenge, reply)
		}
	}
}

func TestIssuerDown(t *testing.T) {
	idp := startProvider(t)
	warm, cold := startServer(t, idp.issuer), startServer(t, idp.issuer)
	tokens := map[string]string{warm: idp.token(t, "service", warm), cold: idp.token(t, "service", cold)}
	callTool(t, warm, tokens[warm], "read")
	idp.Kill()
	for public, want := range map[string]int{warm: 200, cold: 503} {
		if status, challenge, reply := callTool(t, public, tokens[public], "read"); status != want || challenge != "" {
			t.Errorf("got %d, %s, %s; want %d", status, challenge, reply, want)
		}
	}
}

func TestEmbeddedExample(t *testing.T) {
	idp := startProvider(t)
	service := harness.Serve(t, "examples/embedded", nil, "-issuer", idp.issuer)
	token := idp.token(t, "service", service.URL())
	for tool, want := range map[string]int{"search_tickets": 200, "create_ticket": 403} {
		if status, _, reply := callTool(t, service.URL(), token, tool); status != want {
			t.Errorf("%s: %d %s", tool, status, reply)
		}
	}
	if err := service.Stop(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
	if log := service.Output(); !strings.Contains(log, "tools/call search_tickets") || strings.Contains(log, token) {
		t.Errorf("the log should hold the span and not the token: %s", log)
	}
}
