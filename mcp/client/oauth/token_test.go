package oauth_test

import (
	"crypto/ed25519"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp/client/oauth"
)

func TestTokensInEveryShape(t *testing.T) {
	for name, page := range map[string]http.HandlerFunc{
		"a form":       labelled(200, "application/x-www-form-urlencoded", "access_token=access-1&token_type=bearer&expires_in=3600"),
		"JSON as text": labelled(200, "text/plain", `{"access_token":"access-1","expires_in":"3600"}`),
		"a fraction":   answer(200, object{"access_token": "access-1", "expires_in": 3599.9, "error": nil}),
		"Slack":        answer(200, object{"ok": true, "access_token": "access-1", "token_type": "user", "expires_in": 3600}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newRemoteWorld(t)
				w.access["access-1"] = "read"
				w.serve(w.issuer+"/token", page)
				c := w.connect(w.service())
				for range 2 {
					time.Sleep(30 * time.Minute)
					w.call(c, "read")
				}
				w.expect("/token", "scope", "read", "read")
			})
		})
	}
}

func TestEachRequestAuthenticatesInOneWay(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	for method, tc := range map[string]struct {
		opts oauth.Options
		want string
	}{
		"none":                {oauth.Options{}, "client_id"},
		"client_secret_basic": {oauth.Options{ClientSecret: clientSecret}, "Authorization"},
		"client_secret_post":  {oauth.Options{ClientSecret: clientSecret}, "client_id client_secret"},
		"private_key_jwt":     {oauth.Options{Key: key}, "client_assertion client_assertion_type client_id"},
	} {
		w := newWorld(t)
		w.metadata["token_endpoint_auth_methods_supported"] = []string{method}
		tc.opts.Issuer, tc.opts.ClientID = w.issuer, "app"
		tr := w.transport(tc.opts)
		c := must(w.tryConnect(tr, nil))
		w.expireTokens()
		w.call(c, "read")
		if err := tr.SignOut(t.Context()); err != nil {
			t.Error(err)
		}
		var got []string
		for _, r := range slices.Concat(w.requests(w.issuer+"/token"), w.requests(w.issuer+"/revoke")) {
			names := slices.Concat(slices.Sorted(maps.Keys(r.Header)), slices.Sorted(maps.Keys(r.Form)))
			names = slices.DeleteFunc(names, func(name string) bool { return name != "Authorization" && !strings.HasPrefix(name, "client_") })
			got = append(got, strings.Join(names, " "))
		}
		if !slices.Equal(got, []string{tc.want, tc.want, tc.want}) {
			t.Errorf("%s: the exchange, the refresh and the revocation have %q", method, got)
		}
	}
}

func TestARevocationRefusedInA200IsReported(t *testing.T) {
	w := newRemoteWorld(t)
	tr := w.transport(w.service())
	must(w.tryConnect(tr, nil))
	w.serve(w.issuer+"/revoke", func(rw http.ResponseWriter, r *http.Request) {
		answer(200, object{"ok": false, "error": "internal_error", "error_description": "for " + r.Form.Get("token")})(rw, r)
	})
	expectError(t, tr.SignOut(t.Context()), `not revoked: the authorization server answered "internal_error": "for [secret]"`)
}
