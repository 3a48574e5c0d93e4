package openapi_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

var cookieDocument = get("/x", "{name: theme, in: cookie}, {name: tenant, in: cookie}, {name: more, in: cookie}, {name: Cookie, in: header}")

func wantCookies(t *testing.T, opts *openapi.Options, want string) {
	t.Helper()
	c := connect(t, cookieDocument, opts)
	for _, args := range []string{
		`{"theme":"dark"}`, `{"theme":"dark","tenant":"other"}`, `{"tenant":["other","acme"],"theme":"dark"}`,
	} {
		c.Tool("op", args).Want("GET /x Cookie=" + want)
	}
}

func TestTheApplicationsCookiesJoinTheArguments(t *testing.T) {
	for name, add := range map[string]func(*http.Request){
		"Set":       func(req *http.Request) { req.Header.Set("Cookie", "tenant=acme") },
		"Add":       func(req *http.Request) { req.Header.Add("Cookie", "tenant=acme") },
		"AddCookie": func(req *http.Request) { req.AddCookie(&http.Cookie{Name: "tenant", Value: "acme"}) },
	} {
		t.Run(name, func(t *testing.T) {
			wantCookies(t, &openapi.Options{Prepare: func(req *http.Request) error { add(req); return nil }}, "tenant=acme; theme=dark")
		})
	}
	t.Run("Fix", func(t *testing.T) {
		wantCookies(t, &openapi.Options{Edit: func(op *openapi.Operation) { op.Fix("Cookie", "tenant=acme") }}, "tenant=acme; theme=dark")
	})
	t.Run("Jar", func(t *testing.T) {
		api := httptest.NewServer(http.HandlerFunc(echo))
		defer api.Close()
		jar, _ := cookiejar.New(nil)
		site, _ := url.Parse(api.URL)
		jar.SetCookies(site, []*http.Cookie{{Name: "tenant", Value: "acme"}})
		wantCookies(t, &openapi.Options{BaseURL: api.URL, Client: &http.Client{Jar: jar}}, "theme=dark; tenant=acme")
	})
}

func TestNoSpellingOfACookieReplacesTheApplications(t *testing.T) {
	c := connect(t, cookieDocument, &openapi.Options{Prepare: func(req *http.Request) error {
		req.Header.Set("Cookie", "user_id=1")
		return nil
	}})
	c.Tool("op", `{"more":{"User.ID":2,"user id":2,"user_id[a]":2,"b":3}}`).Want("GET /x Cookie=user_id=1; b=3")
}

func TestTheCookieStyle(t *testing.T) {
	doc := in32(get("/x", "{name: v, in: cookie, style: cookie, schema: {}}"))
	wantCalls(t, nil, []call{
		{"not escaped", doc, `{"v":"a%2C b!"}`, "GET /x Cookie=v=a%2C b!"},
		{"exploded by default", doc, `{"v":{"a!":1,"b":"Zg=="}}`, "GET /x Cookie=a!=1; b=Zg=="},
		{"semicolon", doc, `{"v":"a;b"}`, "!percent-encode"},
		{"cookie after a space", doc, `{"v":"a sid=1"}`, "!percent-encode"},
		{"line break", doc, `{"v":"a\nb"}`, "!percent-encode"},
		{"cookie in a name", doc, `{"v":{"sid=1; a":1}}`, "!percent-encode"},
	})
}
