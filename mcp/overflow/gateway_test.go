package overflow_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// front puts a gateway before a server, as the upstream "up", and one other.
func front(t *testing.T, srv *mcp.Server, v protocol.Version) *gateway.Gateway {
	other := install(t, mcp.NewServer("other", "1", nil), overflow.Options{})
	g, err := gateway.New("gateway", "1", []gateway.Upstream{
		{Name: "other", Endpoint: client.InMemory(context.Background(), other)},
		{Name: "up", Endpoint: client.InMemory(context.Background(), srv), Version: v, Relay: v == modern},
	}, &gateway.Options{Server: mcp.Options{Logger: quiet}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return g
}

func inPairsOfRevisions(t *testing.T, body func(t *testing.T, caller, upstream protocol.Version)) {
	for _, upstream := range []protocol.Version{modern, protocol.V20250618, protocol.V20241105} {
		t.Run("upstream "+string(upstream), func(t *testing.T) {
			inRevisions(t, func(t *testing.T, v protocol.Version) { body(t, v, upstream) })
		})
	}
}

func TestGatewayKeepsResultsForEachCaller(t *testing.T) {
	inPairsOfRevisions(t, func(t *testing.T, v, upstream protocol.Version) {
		srv := mcp.NewServer("test", "1", nil)
		srv.AddTools(returning(mcp.ToolInfo{Name: "list"}, tickets(500)))
		g := front(t, srv, upstream)
		for tool, fronting := range map[string]*mcp.Server{"up__list": g.Server(), "list": g.Scoped("up")} {
			c := visit(t, install(t, fronting, overflow.Options{Budget: budget}), v)
			got := c.call(tool, `{}`)
			if upstream.Has(protocol.StructuredOutput) {
				c.wantValid(tool, got)
			}
			c.wantKept(got.uri(), encoded(tickets(500)))
			reader{c.Join(v, bob), budget}.wantGone(got.uri())
		}
	})
}

func TestUpstreamResultIsReadThroughAGateway(t *testing.T) {
	inPairsOfRevisions(t, func(t *testing.T, v, upstream protocol.Version) {
		g := front(t, newServer(t, mcp.Options{}, logTool()), upstream)
		c := visit(t, g.Server(), v)
		uri := c.call("up__log", `{}`).uri()
		wantSame(t, "the resource", c.Read(uri).OK().Result("contents.0.text"), longLog())
		wire.WantText(t, c.call("up__read_result", encoded(query{URI: uri, Pattern: "step 600"})).text(), "line 600")
		visit(t, g.Scoped("up"), v).wantKept(uri, longLog())
		for _, other := range []*mcp.Caller{bob, nil} {
			reader{visit(t, g.Scoped("up"), v).Join(v, other), budget}.wantGone(uri)
		}
	})
}

func TestGatewayWithABudgetReadsItsUpstreamsResults(t *testing.T) {
	inPairsOfRevisions(t, func(t *testing.T, v, upstream protocol.Version) {
		g := front(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "list"}, tickets(500))), upstream)
		for tool, fronting := range map[string]*mcp.Server{"up__list": g.Server(), "list": g.Scoped("up")} {
			c := reader{visit(t, install(t, fronting, overflow.Options{Budget: 2 * budget}), v).Client, 2 * budget}
			uri := c.call(tool, `{}`).uri()
			wire.WantText(t, uri, "result://test/")
			c.wantKept(uri, encoded(tickets(500)))
			wantSame(t, "a pointer", c.joined(query{URI: uri, Pointer: "/total"}), "500")
			reader{c.Join(v, bob), 2 * budget}.wantGone(uri)
			time.Sleep(2 * time.Hour)
			c.wantGone(uri)
		}
	})
}

func TestGatewayWithASmallerBudgetLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", nil)
		srv.AddTools(logTool())
		g := front(t, install(t, srv, overflow.Options{Budget: 3 * budget}), modern)
		c := visit(t, install(t, g.Server(), overflow.Options{Budget: budget}), modern)
		got := c.call("up__log", `{}`)
		// The gateway has kept the upstream's preview, whose notice leads to the whole.
		found := noticedURI.FindStringSubmatch(c.joined(query{URI: got.uri()}))
		if found == nil {
			t.Fatalf("the upstream's notice is lost: %s", got.text())
		}
		c.wantKept(found[1], longLog())
	})
}

func TestGatewayKeepsTheResultOfARelayedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", nil)
		defer func() { _ = srv.Shutdown(t.Context()) }()
		srv.AddTools(slowTool())
		c := visit(t, install(t, front(t, srv, modern).Server(), overflow.Options{Budget: budget}), modern)
		c.Capabilities = takesTasks
		id := c.StartTask("up__slow")
		time.Sleep(2 * time.Minute)
		c.wantKept(c.check(c.WantTask(id, "completed").JSON("result")).uri(), encoded(tickets(500)))
	})
}

func TestCallersStayApartThroughTwoGateways(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		inner := front(t, newServer(t, mcp.Options{}, logTool()), v)
		c := visit(t, front(t, inner.Scoped("up"), v).Scoped("up"), v)
		uri := c.call("log", `{}`).uri()
		c.wantKept(uri, longLog())
		reader{c.Join(v, bob), budget}.wantGone(uri)
	})
}

func TestGatewayCallerCannotSendAnothersTag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tag json.RawMessage
		g := front(t, newServer(t, mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "log"}, func(ctx context.Context, _ struct{}) (string, error) {
			tag = mcp.RequestFrom(ctx).Meta(callertag.Key)
			return longLog(), nil
		})), modern)
		c := visit(t, g.Server(), protocol.V20251125)
		uri := c.call("up__log", `{}`).uri()
		c.Join(c.Version, bob).Do("resources/read", `"uri":%q,"_meta":{%q:%s}`, uri, callertag.Key, tag).WantNotFound(c.Version)
	})
}

func TestUpstreamTaskThatAskedKeepsItsResultForOneCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "log", Tasks: mcp.TasksOptional},
			func(ctx context.Context, _ struct{}) (_ string, err error) {
				if ctx, err = mcp.Detach(ctx); err == nil {
					_, err = mcp.Roots(ctx, "roots")
				}
				return longLog(), err
			}))
		defer func() { _ = srv.Shutdown(t.Context()) }()
		c := visit(t, front(t, srv, modern).Scoped("up"), modern)
		c.Capabilities = `{"roots":{},` + takesTasks[1:]
		id := c.StartTask("log")
		time.Sleep(time.Minute)
		c.WantTask(id, "input_required")
		c.Do("tasks/update", `"taskId":%q,"inputResponses":{"roots":{"roots":[]}}`, id).OK()
		time.Sleep(time.Minute)
		uri := c.check(c.WantTask(id, "completed").JSON("result")).uri()
		c.wantKept(uri, longLog())
		reader{c.As(bob), budget}.wantGone(uri)
	})
}
