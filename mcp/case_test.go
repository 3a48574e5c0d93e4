package mcp_test

import (
	"context"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

// An exactSource compares URIs as they are.
type exactSource []mcp.Resource

func (s exactSource) List(context.Context) iter.Seq2[mcp.Resource, error] {
	return func(yield func(mcp.Resource, error) bool) {
		for _, r := range s {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (s exactSource) Find(_ context.Context, uri string) (mcp.Resource, error) {
	for _, r := range s {
		template, _ := uritmpl.Parse(r.Info().URI)
		if _, fits := template.Match(uri); fits || r.Info().URI == uri {
			return r, nil
		}
	}
	return nil, mcp.ErrNotFound
}

// directlyAndBySource runs a test with both ways to add resources.
func directlyAndBySource(t *testing.T, body func(t *testing.T, v protocol.Version, add func(*mcp.Server, ...mcp.Resource))) {
	for name, add := range map[string]func(*mcp.Server, ...mcp.Resource){
		"direct": (*mcp.Server).AddResources,
		"source": func(srv *mcp.Server, all ...mcp.Resource) { srv.AddResourceSource(exactSource(all)) },
	} {
		t.Run(name, func(t *testing.T) { inEras(t, func(t *testing.T, v protocol.Version) { body(t, v, add) }) })
	}
}

func TestSchemeAndHostIgnoreCase(t *testing.T) {
	directlyAndBySource(t, func(t *testing.T, v protocol.Version, add func(*mcp.Server, ...mcp.Resource)) {
		srv := quietServer(mcp.Options{})
		var all []mcp.Resource
		for _, uri := range []string{
			"docs://Handbook/intro", "docs://Handbook/p/{n}", "low://host/a", "users://{name}", "s://{tenant}.Example/x",
			"two://A", "two://a", "two://T/{n}", "two://t/{n}", "urn:Isbn:1", "db://Ann@Host",
		} {
			all = append(all, echoResource(uri))
		}
		add(srv, all...)
		srv.AddResourceSource(mcp.NewFS(fstest.MapFS{"A.txt": {Data: []byte("file")}}, &mcp.FSOptions{Prefix: "fs://Top/"}))
		p := visit(t, srv, v)
		for sent, want := range map[string]string{
			"DOCS://handbook/intro":     "docs://Handbook/intro docs://Handbook/intro",
			"docs://%68andbook/%69ntro": "docs://Handbook/intro docs://Handbook/intro",
			"Docs://HANDBOOK/p/X":       "docs://Handbook/p/X map[n:X]",
			"LOW://Host/a":              "low://host/a low://host/a",
			"USERS://Bob":               "users://Bob map[name:Bob]",
			"s://Acme.example/x":        "s://Acme.Example/x map[tenant:Acme]",
			"two://A":                   "two://A two://A",
			"two://a":                   "two://a two://a",
			"two://T/1":                 "two://T/{n} two://T/1",
			"two://t/1":                 "two://t/{n} two://t/1",
			"URN:Isbn:1":                "urn:Isbn:1 urn:Isbn:1",
			"db://Ann@host":             "db://Ann@Host db://Ann@Host",
			"FS://top/A.txt":            "file",
		} {
			if strings.Contains(sent, "%") && strings.Contains(t.Name(), "source") {
				continue // A Source decodes for itself.
			}
			p.Read(sent).OK(want, `"uri":"`+sent+`"`)
		}
		for _, uri := range []string{"docs://Handbook/Intro", "DOCS://handbook/P/1", "urn:isbn:1", "db://ann@Host", "fs://Top/a.txt", "DOCS://handbook/p/{n}"} {
			p.Read(uri).WantNotFound(v)
		}
		p.Do("completion/complete", `"ref":{"type":"ref/resource","uri":"DOCS://handbook/p/{n}"},"argument":{"name":"n","value":""}`).OK()
	})
}

func TestRulesSeeTheDeclaredCase(t *testing.T) {
	directlyAndBySource(t, func(t *testing.T, v protocol.Version, add func(*mcp.Server, ...mcp.Resource)) {
		var audited []string
		srv := quietServer(mcp.Options{
			Visible: func(_ context.Context, item mcp.Item) bool {
				return strings.HasPrefix(item.Name, "d://Book/") && !strings.HasSuffix(item.Name, "/hidden")
			},
			Audit: func(_ context.Context, r mcp.Record) { audited = append(audited, r.Name) },
		})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Name == "d://Book/blocked" || req.Name == "d://Book/p/blocked" {
					return nil, mcp.ErrUnauthorized
				}
				return next(ctx, req)
			}
		})
		add(srv, namedResource("d://Book/open"), namedResource("d://Book/hidden"), namedResource("d://Book/blocked"),
			namedResource("d://Book/pay", "admin"), namedResource("d://Book/p/{n}"))
		p := visit(t, srv, v)
		p.Read("D://book/open").OK()
		p.Read("D://book/p/1").OK()
		p.Read("D://book/pay").Want(403, mcp.CodeForbidden)
		for _, uri := range []string{"D://book/hidden", "d://BOOK/p/hidden"} {
			wire.WantText(t, p.Read(uri).WantNotFound(v).Text, uri, "!Book")
		}
		for _, uri := range []string{"D://book/blocked", "d://BOOK/p/blocked"} {
			p.Read(uri).Want(401, mcp.CodeUnauthorized)
			if _, err := srv.ReadResource(t.Context(), uri); err == nil {
				t.Errorf("a nested read of %s got past the middleware", uri)
			}
		}
		synctest.Wait()
		for _, uri := range []string{"d://Book/open", "d://Book/p/1", "d://Book/pay", "d://Book/blocked"} {
			if !slices.Contains(audited, uri) {
				t.Errorf("no record of %s in %q", uri, audited)
			}
		}
	})
}

func TestNoCaseLeadsToAWiderTemplate(t *testing.T) {
	directlyAndBySource(t, func(t *testing.T, v protocol.Version, add func(*mcp.Server, ...mcp.Resource)) {
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "c://Pay/hidden" }})
		add(srv, namedResource("c://Pay/all", "admin"), namedResource("c://Pay/hidden"), echoResource("c://{host}/{name}"))
		p := visit(t, srv, v)
		p.Read("c://pay/all").Want(403, mcp.CodeForbidden)
		p.Read("c://pay/hidden").WantNotFound(v)
		p.Read("c://pay/other").OK("host:pay")
	})
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(namedResource("c://{+path}"), namedResource("c://Pay/all", "admin"), namedResource("c://Staff/{id}", "admin"))
		p := visit(t, srv, v)
		for _, uri := range []string{"c://pay/all", "c://pay%2Fall", "c://staff/1", "C://STAFF%2F1"} {
			p.Read(uri).Want(403, mcp.CodeForbidden)
		}
	})
}

func TestUpdatesIgnoreCase(t *testing.T) {
	directlyAndBySource(t, func(t *testing.T, v protocol.Version, add func(*mcp.Server, ...mcp.Resource)) {
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "d://Book/hidden" }})
		add(srv, namedResource("d://Book/{id}"), namedResource("users://{name}"))
		srv.AddResources(namedResource("two://A"), namedResource("two://a"))
		f := visit(t, srv, v).Follow("D://book/1", "d://Book/2", "D://book/hidden", "users://bob", "two://a")
		defer f.HangUp()
		for _, uri := range []string{"d://Book/1", "D://BOOK/2", "d://Book/hidden", "users://Bob", "two://A"} {
			srv.ResourceUpdated(uri)
		}
		wire.WantText(t, f.ReadyText(), `"uri":"D://book/1"`, `"uri":"d://Book/2"`, "!hidden", "!users", "!two")
	})
}

func TestUnsubscribeInAnotherSpelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(namedResource("d://Book/{id}"), namedResource("users://{name}"))
		p := visit(t, srv, protocol.V20251125)
		f := p.Follow("D://book/case", "d://Book/%65scape", "D://book/both", "d://Book/both", "users://bob")
		defer f.HangUp()
		ended := []string{"d://Book/case", "d://Book/escape", "d://Book/both", "users://Bob"}
		for _, uri := range ended {
			p.Do("resources/unsubscribe", `"uri":%q`, uri).OK()
		}
		synctest.Wait()
		for _, uri := range append(ended, "users://bob") {
			srv.ResourceUpdated(uri)
		}
		wire.WantText(t, f.ReadyText(), "!case", "!scape", "!d://Book/both", "D://book/both", "users://bob")
	})
}

// A stuckSource never ends its list.
type stuckSource struct{ exactSource }

func (stuckSource) List(ctx context.Context) iter.Seq2[mcp.Resource, error] {
	return func(yield func(mcp.Resource, error) bool) {
		<-ctx.Done()
		yield(nil, ctx.Err())
	}
}

func TestAReadWaitsLittleForASourcesList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(echoResource("users://{name}"))
		srv.AddResourceSource(stuckSource{})
		c := mcptest.Connect(t, srv, nil)
		for uri, want := range map[string]time.Duration{"users://bob": 0, "none://x": 2 * time.Second} {
			began := time.Now()
			if _, err := c.ReadResource(t.Context(), uri, nil); (err == nil) != (want == 0) || time.Since(began) != want {
				t.Errorf("%s took %v: %v", uri, time.Since(began), err)
			}
		}
	})
}
