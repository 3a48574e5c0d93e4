package mcp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestEscapesKeepTheScopesOfANarrowerTemplate(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(
			resourceOf(mcp.ResourceInfo{URI: "docs://{+path}", Cache: mcp.Cache{TTL: time.Minute, Public: true}}, "text", nil),
			namedResource("docs://admin/{+path}", "admin"), namedResource("docs://admin/open"), namedResource("file:///admin/{+path}", "admin"),
			namedResource("kv://{+path}", "admin"), namedResource("kv://open/{key}"),
		)
		srv.AddResourceSource(mcp.NewFS(fstest.MapFS{"admin/pay": {}}, nil))
		weak := visit(t, srv, v)
		for _, uri := range []string{
			"docs://%61dmin/pay", "docs://admin%2Fpay", "docs://%61dmin/5%25", "docs://%61dmin/a%0Ab", "file:///%61dmin/pay", "file:///%61dmin/missing",
		} {
			for method, params := range uses(v, mcp.Item{Kind: mcp.KindResource, Name: uri}) {
				f := weak.Start(method, "%s", params)
				wire.WantText(t, f.ReadyText(), `"scopes":["admin"]`)
				f.HangUp()
			}
		}
		for _, uri := range []string{"docs://%61ll/pay", "docs://%61dmin/open", "kv://open/a%2Fb"} {
			weak.Read(uri).OK()
		}
		strong := visit(t, srv, modernRev).As(&mcp.Caller{Subject: "ann", Scopes: []string{"admin"}})
		strong.Read("docs://%61dmin/pay").OK(`"private"`)
	})
}

func TestHiddenURIOfASourceIsAsIfAbsent(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return !strings.Contains(item.Name, "secret") }})
		srv.AddResourceSource(&listSource[mcp.Resource]{items: []mcp.Resource{
			records(mcp.ResourceInfo{URI: "kv://{key}"}, "secret"), records(mcp.ResourceInfo{URI: "vault://{key}", Scopes: []string{"vault"}}, "secret"),
		}})
		srv.AddResourceSource(mcp.NewFS(fstest.MapFS{"secret": {}}, &mcp.FSOptions{Scopes: []string{"files"}}))
		for _, prefix := range []string{"kv://", "vault://", "file:///"} {
			for method, params := range uses(v, mcp.Item{Kind: mcp.KindResource, Name: prefix + "secret"}) {
				var seen [2]string
				for i, key := range []string{"secret", "absent"} {
					f := visit(t, srv, v).Start(method, "%s", strings.ReplaceAll(params, "secret", key))
					srv.ResourceUpdated(prefix + "secret")
					if seen[i] = strings.ReplaceAll(f.ReadyText(), key, "KEY"); f.Ended() {
						seen[i] += fmt.Sprint(f.Status())
					}
					f.HangUp()
				}
				wantSame(t, method+" "+params, seen[0], seen[1])
			}
		}
	})
}
