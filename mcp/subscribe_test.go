package mcp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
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
		f := p.Start("subscriptions/listen", `"notifications":{"promptsListChanged":true,"resourceSubscriptions":["a://r","a://none","a://r"]}`)
		tag := fmt.Sprintf(`%q:%d`, protocol.MetaSubscriptionID, f.ID)
		wire.WantText(t, f.ReadyText(), tag, `"notifications":{"resourceSubscriptions":["a://r"]}`)
		srv.ListChanged(mcp.KindTool)
		srv.AddPrompts(namedPrompt("p"))
		wantSame(t, "what was not agreed", f.ReadyText(), "")
		wantSame(t, "error", srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindResource, Name: "a://r"}}}), nil)
		srv.ResourceUpdated("a://r")
		wire.WantText(t, f.ReadyText(), tag, protocol.NotifyResourceUpdated, "!list_changed")

		p.Do("subscriptions/listen", "").Want(200, -32602, "notifications")
		p.Do("subscriptions/listen", `"notifications":{"toolsListChanged":1}`).Want(200, -32602)
		p.With("Accept", "application/json").Do("subscriptions/listen", `"notifications":{}`).Want(200, -32600, "text/event-stream")
		p.Do("resources/subscribe", `"uri":"a://r"`).Want(404, -32601)
	})
}

func TestSessionSubscriptions(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(namedResource("kv://{key}"))
		p := visit(t, srv, legacyRev)
		first, stranger := p.Follow("kv://before"), p.Join(legacyRev, nil).Follow()
		second := p.Follow()
		p.Do("resources/subscribe", `"uri":"kv://after"`).OK()
		update := func() string {
			srv.ResourceUpdated("kv://before")
			srv.ResourceUpdated("kv://after")
			return first.ReadyText() + second.ReadyText()
		}
		wantSame(t, "updates on two streams", strings.Count(update(), "kv://"), 2)
		second.HangUp()
		synctest.Wait()
		p.Do("resources/unsubscribe", `"uri":"kv://before"`).OK()
		wire.WantText(t, update(), "kv://after", "!kv://before")
		time.Sleep(72 * time.Hour)
		first.HangUp()
		first = p.Follow()
		wire.WantText(t, update(), "kv://after")
		srv.ListChanged(mcp.KindTool) // Never advertised.
		wantSame(t, "another session", stranger.ReadyText(), "")

		p.Do("resources/subscribe", `"uri":"b://none"`).WantNotFound(legacyRev)
		p.Do("resources/unsubscribe", `"uri":"kv://never"`).OK()
		p.Do("resources/unsubscribe", "").Want(200, -32602, "uri")
		p.With(protocol.HeaderSession, "").Do("resources/subscribe", `"uri":"kv://a"`).Want(200, -32600, "needs a session")
	})
}
