package mcp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestSubscriptions(t *testing.T) {
	onWires(t, 0, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools()
		srv.AddPrompts()
		srv.AddResources(namedResource("kv://{key}"))
		sub, err := dial(srv, client.Options{}).Subscribe(t.Context(), protocol.SubscriptionFilter{
			ToolsListChanged: true, ResourcesListChanged: true, ResourceSubscriptions: []string{"kv://a"},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer sub.Close()
		for i, tt := range []struct {
			change func()
			want   string
		}{
			{func() { srv.AddTools(namedTool("t")) }, protocol.NotifyToolsChanged},
			{func() { _ = srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "t"}}}) }, protocol.NotifyToolsChanged},
			{func() { _ = srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "t"}}}) }, ""},
			{func() { _ = srv.Update(mcp.Changes{Tools: []mcp.Tool{namedTool("")}}) }, ""},
			{func() { srv.AddToolSource(&listSource[mcp.Tool]{}) }, protocol.NotifyToolsChanged},
			{func() { srv.ListChanged(mcp.KindResource) }, protocol.NotifyResourcesChanged},
			{func() { srv.AddPrompts(namedPrompt("p")) }, ""},
			{func() { srv.ResourceUpdated("kv://a") }, protocol.NotifyResourceUpdated + "kv://a"},
			{func() { srv.ResourceUpdated("kv://b") }, ""},
		} {
			tt.change()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			change, _ := sub.Next(ctx)
			cancel()
			wantSame(t, fmt.Sprint("change ", i), change.Method+change.URI, tt.want)
		}
	})
}

func TestListen(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddTools()
		srv.AddResources(namedResource("a://r"))
		p := visit(t, srv, modernRev)
		f := p.start("subscriptions/listen", `"notifications":{"promptsListChanged":true,"resourceSubscriptions":["a://r","a://none","a://r"]}`)
		tag := fmt.Sprintf(`%q:%d`, protocol.MetaSubscriptionID, f.id)
		wantText(t, f.news(), tag, `"notifications":{"resourceSubscriptions":["a://r"]}`)
		srv.ListChanged(mcp.KindTool)
		srv.AddPrompts(namedPrompt("p"))
		wantSame(t, "what was not agreed", f.news(), "")
		wantSame(t, "error", srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindResource, Name: "a://r"}}}), nil)
		srv.ResourceUpdated("a://r")
		wantText(t, f.news(), tag, protocol.NotifyResourceUpdated, "!list_changed")

		p.do("subscriptions/listen", "").want(200, -32602, "notifications")
		p.do("subscriptions/listen", `"notifications":{"toolsListChanged":1}`).want(200, -32602)
		p.with("Accept", "application/json").do("subscriptions/listen", `"notifications":{}`).want(200, -32600, "text/event-stream")
		p.do("resources/subscribe", `"uri":"a://r"`).want(404, -32601)
	})
}

func TestSessionSubscriptions(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(namedResource("kv://{key}"))
		p := visit(t, srv, legacyRev)
		first, stranger := p.follow("kv://before"), p.join(legacyRev, nil).follow()
		second := p.follow()
		p.do("resources/subscribe", `"uri":"kv://after"`).ok()
		update := func() string {
			srv.ResourceUpdated("kv://before")
			srv.ResourceUpdated("kv://after")
			return first.news() + second.news()
		}
		wantSame(t, "updates on two streams", strings.Count(update(), "kv://"), 2)
		second.hangUp()
		synctest.Wait()
		p.do("resources/unsubscribe", `"uri":"kv://before"`).ok()
		wantText(t, update(), "kv://after", "!kv://before")
		time.Sleep(72 * time.Hour)
		first.hangUp()
		first = p.follow()
		wantText(t, update(), "kv://after")
		srv.ListChanged(mcp.KindTool) // Never advertised.
		wantSame(t, "another session", stranger.news(), "")

		p.do("resources/subscribe", `"uri":"b://none"`).notFound(legacyRev)
		p.do("resources/unsubscribe", `"uri":"kv://never"`).ok()
		p.do("resources/unsubscribe", "").want(200, -32602, "uri")
		p.with(protocol.HeaderSession, "").do("resources/subscribe", `"uri":"kv://a"`).want(200, -32600, "needs a session")
	})
}
