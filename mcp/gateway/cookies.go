package gateway

import (
	"cmp"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
)

// maxJars is how many of the most recent callers are sure to keep their cookies.
const maxJars = 4096

// callerCookies is the transport of a connection that callers may come to share. An upstream
// without sessions can still keep state by cookie, so each caller has a jar of its own.
type callerCookies struct {
	tenancy *tenancy
	base    http.RoundTripper

	mu           sync.Mutex
	newer, older map[owner]http.CookieJar
}

// gatewayItself owns the cookies of requests that are no caller's.
var gatewayItself = owner{host: "(gateway)"}

// keepingCookiesApart returns the endpoint for a spare. A Jar that the program has set is one of
// the upstream's credentials.
func keepingCookiesApart(to client.HTTP, t *tenancy) client.HTTP {
	if web := *cmp.Or(to.Client, &http.Client{}); web.Jar == nil {
		web.Transport, web.Jar = &callerCookies{tenancy: t, base: cmp.Or(web.Transport, http.DefaultTransport)}, noJar{}
		to.Client = &web
	}
	return to
}

func (t *callerCookies) RoundTrip(req *http.Request) (*http.Response, error) {
	o := gatewayItself
	if t.tenancy.is(roleShared) && mcp.RequestFrom(req.Context()) != nil {
		o = ownerOf(req.Context())
	}
	if jar := t.jar(o, false); jar != nil {
		req = req.Clone(req.Context())
		for _, cookie := range jar.Cookies(req.URL) {
			req.AddCookie(cookie)
		}
	}
	resp, err := t.base.RoundTrip(req)
	if err == nil && o != nobody && len(resp.Header["Set-Cookie"]) > 0 {
		t.jar(o, true).SetCookies(req.URL, resp.Cookies())
	}
	return resp, err
}

// jar returns nil for an owner that has none, unless create is set.
func (t *callerCookies) jar(o owner, create bool) http.CookieJar {
	t.mu.Lock()
	defer t.mu.Unlock()
	if jar := t.newer[o]; jar != nil {
		return jar
	}
	jar := t.older[o]
	if jar == nil && !create {
		return nil
	} else if jar == nil {
		jar, _ = cookiejar.New(nil) // It has no error to give.
	}
	if t.newer == nil || len(t.newer) == maxJars {
		t.newer, t.older = map[owner]http.CookieJar{}, t.newer
	}
	t.newer[o] = jar
	return jar
}

// noJar keeps the client from making one jar for all callers.
type noJar struct{}

func (noJar) SetCookies(*url.URL, []*http.Cookie) {}

func (noJar) Cookies(*url.URL) []*http.Cookie { return nil }
