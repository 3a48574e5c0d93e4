package oauth

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

var challenges = map[string]challenge{
	`Bearer`: {},
	`bearer Resource_Metadata = "https://a.example/m", scope="a  b a"`: {metadataURL: "https://a.example/m", scopes: []string{"a", "b"}},
	`Bearer resource_metadata=https://a.example/m?x=1 error=e`:         {metadataURL: "https://a.example/m?x=1", errors: []string{"e"}},
	`Basic realm="x", scope="no", Negotiate YQ==, Bearer scope="a"`:    {scopes: []string{"a"}},
	`Bearer error_description="use \", scope=\"no\"", scope="a"`:       {scopes: []string{"a"}},
	`Bearer error="a", DPoP error="b", algs="ES256"`:                   {errors: []string{"a", "b"}, dpop: true},
	"Bearer scope=\"a\"\nDPoP scope=\"b é\"":                           {scopes: []string{"a", "b"}, dpop: true},
	`Bearer scope="a`: {scopes: []string{"a"}},
}

func parseLines(text string) challenge {
	return parseChallenge(http.Header{"Www-Authenticate": strings.Split(text, "\n")})
}

func TestParseChallenge(t *testing.T) {
	for text, want := range challenges {
		if diff := cmp.Diff(want, parseLines(text), cmp.AllowUnexported(challenge{})); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func FuzzParseChallenge(f *testing.F) {
	for text := range challenges {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if scopes := parseLines(text).scopes; len(scopes) > maxScopes+1 || slices.ContainsFunc(scopes, func(s string) bool { return !oauthurl.IsScope(s) }) {
			t.Errorf("got the scopes %q", scopes)
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		got := parseChallenge(http.Header{"Www-Authenticate": {`Bearer error="` + quoted + `"`}})
		if diff := cmp.Diff(challenge{errors: []string{text}}, got, cmp.AllowUnexported(challenge{})); diff != "" {
			t.Errorf("a quoted value did not stay text:\n%s", diff)
		}
	})
}

// A name may resolve to a private address, which only the dialer can see.
func TestTheDialerRefusesPrivateAddresses(t *testing.T) {
	own := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	defer own.Close()
	n := newNetwork(&url.URL{Scheme: "https", Host: "mcp.example.com"}, &Options{})
	defer n.closeIdle()
	if _, err := (&http.Client{Transport: n.publicOnly}).Get(own.URL); !errors.Is(err, oauthurl.ErrNotPublic) { //nolint:bodyclose // There is no response.
		t.Errorf("got %v", err)
	}

	// Another host's name goes through that dialer. Here it resolves to the test's own server.
	dial := n.publicOnly.DialContext
	n.base, n.publicOnly.Proxy = http.NewFileTransportFS(fstest.MapFS{}), nil
	n.publicOnly.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dial(ctx, network, own.Listener.Addr().String())
	}
	if _, _, err := n.fetch(t.Context(), "https://login.example.com/", nil); !errors.Is(err, errPrivate) {
		t.Errorf("got %v", err)
	}
}

func FuzzRedirectBack(f *testing.F) {
	const issuer = "https://login.example.com"
	f.Add("state=s&code=c&iss=" + issuer)
	f.Add("state=s&error=e&iss=" + issuer + "&iss=" + issuer)
	f.Add("state=t&state=s&code=c;")
	f.Fuzz(func(t *testing.T, query string) {
		c := &callback{path: "/", state: "s", provider: &provider{Issuer: issuer, SendsIssuer: true}, result: make(chan callbackResult, 1)}
		req := httptest.NewRequest(http.MethodGet, "/", nil)
		req.URL.RawQuery = query
		c.ServeHTTP(httptest.NewRecorder(), req)
		if len(c.result) == 0 {
			return
		}
		got, params := <-c.result, req.URL.Query()
		_, refused := errors.AsType[*Error](got.err)
		if params.Get("state") != "s" || (got.code != "" || refused) && !slices.Equal(params["iss"], []string{issuer}) {
			t.Errorf("got %+v", got)
		}
	})
}
