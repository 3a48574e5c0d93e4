package mcp_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

// echoResource answers with its own URI, and the URI and variables that it is given.
func echoResource(uri string) mcp.Resource {
	return mcp.NewResource(mcp.ResourceInfo{URI: uri}, func(_ context.Context, given string, vars map[string]string) (string, error) {
		return fmt.Sprint(uri, " ", given, " ", vars), nil
	})
}

func TestURIsAsClientsSpellThem(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		for _, uri := range []string{
			"doc://é/{id}", "doc://é/all", "doc://my%20notes", "doc://100%", "doc://c++", "two://é", "two://%C3%A9", "seg://a%2Fb", "seg://{x}/{y}",
			"tree://{path*}", "find://x{?q}", "get://report{.ext}", "mail://{address}", "mail://{user}@{host}",
		} {
			srv.AddResources(echoResource(uri))
		}
		p := visit(t, srv, v)
		for sent, want := range map[string]string{
			"doc://%C3%A9/1":      "doc://é/{id} doc://%C3%A9/1 map[id:1]",
			"doc://é/5%":          "doc://é/{id} doc://é/5% map[id:5%]",
			"doc://%c3%a9/all":    "doc://é/all doc://é/all map[]",
			"doc://my notes":      "doc://my%20notes doc://my%20notes map[]",
			"doc://100%25":        "doc://100% doc://100% map[]",
			"doc://c%2B%2B":       "doc://c++ doc://c++ map[]",
			"two://é":             "two://é two://é map[]",
			"two://%C3%A9":        "two://%C3%A9 two://%C3%A9 map[]",
			"seg://a%2fb":         "seg://a%2Fb seg://a%2Fb map[]",
			"seg://a/b":           "seg://{x}/{y} seg://a/b map[x:a y:b]",
			"tree://a/b/c":        "map[path:a/b/c]",
			"find://x?q=c++":      "map[q:c++]",
			"find://x?q=a;b":      "map[q:a;b]",
			"get://report.tar.gz": "map[ext:tar.gz]",
			"mail://a%40b":        "map[address:a@b]",
			"mail://a@b":          "map[host:b user:a]",
		} {
			p.Read(sent).OK(want, `"uri":"`+sent+`"`)
		}
		for _, uri := range []string{"doc://my%2520notes", "doc://é%2F1", "doc://e/1"} {
			p.Read(uri).WantNotFound(v)
		}
		if err := srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindResource, Name: "doc://my%20notes"}}}); err != nil {
			t.Fatal(err)
		}
		p.Read("doc://my notes").WantNotFound(v)
	})
}

func TestEverySpellingKeepsTheRules(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		hidden := []string{"a://é", "a://%C3%BC", "b://%C3%A9/secret", "c://my%20notes/x"}
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return !slices.Contains(hidden, item.Name) }})
		srv.AddResources(
			namedResource("a://é"), namedResource("a://%C3%BC"), namedResource("b://%C3%A9/{id}"),
			namedResource("c://{+path}"), namedResource("c://my%20notes/x"), namedResource("c://my%20notes/pay", "admin"),
			namedResource("c://c%2B%2B/{id}", "admin"), namedResource("c://é/{id}", "admin"),
		)
		p := visit(t, srv, v)
		for _, uri := range []string{"a://%C3%A9", "a://ü", "b://é/secret", "b://%c3%a9/%73ecret", "c://my notes/x", "c://my notes%2Fx"} {
			p.Read(uri).WantNotFound(v)
		}
		for _, uri := range []string{"c://my notes/pay", "c://my%20notes%2Fpay", "c://c++/1", "c://%C3%A9/1", "c://%C3%A9%2F1"} {
			p.Read(uri).Want(403, mcp.CodeForbidden, `"scopes":["admin"]`)
		}
		p.Read("b://é/open").OK()
	})
}

func TestUpdatesComeAsTheClientSpelledThem(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(namedResource("doc://é/{+id}"))
		f := visit(t, srv, v).Follow("doc://%C3%A9/1", "doc://é/2", "doc://é/a/b")
		defer f.HangUp()
		for _, uri := range []string{"doc://é/1", "doc://%c3%a9/2", "doc://é/a%2Fb"} {
			srv.ResourceUpdated(uri)
		}
		wire.WantText(t, f.ReadyText(), `"uri":"doc://%C3%A9/1"`, `"uri":"doc://é/2"`, "!doc://é/1", "!doc://é/a")
	})
}

func TestResourceMetaIsOnItsContents(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		meta := protocol.Fields{"a": []byte("1"), "b": []byte("1")}
		own := &protocol.ReadResourceResult{Contents: []protocol.ResourceContents{
			{Text: "own", Meta: protocol.Fields{"b": []byte("2")}}, {URI: "m://other", Text: "other"},
		}}
		srv := quietServer(mcp.Options{})
		srv.AddResources(
			resourceOf(mcp.ResourceInfo{URI: "m://t/{id}", Meta: meta}, "text", nil),
			resourceOf(mcp.ResourceInfo{URI: "m://own", Meta: meta}, own, nil),
		)
		c := mcptest.Connect(t, srv, &mcptest.Options{Version: v})
		for uri, want := range map[string]string{"m://t/1": "[map[a:1 b:1]]", "m://own": "[map[a:1 b:2] map[]]"} {
			read, err := c.ReadResource(t.Context(), uri, nil)
			if err != nil {
				t.Fatal(err)
			}
			var got []protocol.Fields
			for _, contents := range read.Contents {
				got = append(got, contents.Meta)
			}
			wantSame(t, uri, fmt.Sprintf("%s", got), want)
		}
		wantSame(t, "keys in the handler's own value", len(own.Contents[0].Meta), 1)
	})
}
