package mcp_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A flakyRule allows everything while its database is up.
type flakyRule struct{ down atomic.Bool }

var errRuleDown = errors.New("cannot check access")

func (r *flakyRule) ask(ctx context.Context) bool {
	down := r.down.Load()
	if down {
		mcp.FailRequest(ctx, errors.Join(errRuleDown, &net.DNSError{Name: "db.internal"}))
	}
	return !down
}

func (r *flakyRule) visible(ctx context.Context, _ mcp.Item) bool          { return r.ask(ctx) }
func (r *flakyRule) visibleTool(ctx context.Context, _ *mcp.ToolInfo) bool { return r.ask(ctx) }

func TestARuleThatCannotDecideFailsTheRequest(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var rule flakyRule
		items, tools := quietServer(mcp.Options{Visible: rule.visible}), quietServer(mcp.Options{VisibleTool: rule.visibleTool})
		items.AddTools(namedTool("t"))
		items.AddResources(namedResource("a://{id}"))
		items.AddPrompts(namedPrompt("p"))
		items.AddMethod(mcp.MethodInfo{Name: "example/own"}, func(ctx context.Context, _ *mcp.Request) (protocol.Result, error) {
			rule.ask(ctx)
			return nil, nil
		})
		tools.AddToolSource(&listSource[mcp.Tool]{items: []mcp.Tool{namedTool("t")}})
		p, q := visit(t, items, v), visit(t, tools, v)
		for _, send := range []func() *wire.Reply{
			func() *wire.Reply { return p.Do("tools/list", "") },
			func() *wire.Reply { return p.Call("t", "{}") },
			func() *wire.Reply { return q.Do("tools/list", "") },
			func() *wire.Reply { return q.Call("t", "{}") },
			func() *wire.Reply { return p.Do("resources/templates/list", "") },
			func() *wire.Reply { return p.Read("a://1") },
			func() *wire.Reply { return p.Do("prompts/get", `"name":"p"`) },
			func() *wire.Reply { return p.Do("example/own", "") },
			func() *wire.Reply {
				return p.Do("completion/complete", `"ref":{"type":"ref/resource","uri":"a://{id}"},"argument":{"name":"id","value":""}`)
			},
		} {
			rule.down.Store(true)
			send().Want(200, -32603, errRuleDown.Error(), "!db.internal")
			rule.down.Store(false)
			send().OK()
		}
		rule.down.Store(true)
		if err := items.Authorize(t.Context(), mcp.Item{Kind: mcp.KindTool, Name: "t"}); !errors.Is(err, errRuleDown) {
			t.Errorf("Authorize: %v", err)
		}
	})
}

func TestARuleThatCannotDecideLosesNoUpdate(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var rule flakyRule
		srv := quietServer(mcp.Options{Visible: rule.visible})
		srv.AddResources(namedResource("a://r"))
		stream := visit(t, srv, v).Follow("a://r")
		stream.Ready()
		rule.down.Store(true)
		for range 3 {
			srv.ResourceUpdated("a://r")
			time.Sleep(time.Minute)
		}
		wantSame(t, "sent unchecked", stream.ReadyText(), "")
		rule.down.Store(false)
		stream.WantNext("params.uri", "a://r")
		time.Sleep(time.Minute)
		wantSame(t, "sent again", stream.ReadyText(), "")
	})
}

func TestARuleThatCannotDecideLosesNoTask(t *testing.T) {
	var rule flakyRule
	replicaTest(t, mcp.Options{VisibleTool: rule.visibleTool}, func(t *testing.T, f *replicaFleet) {
		c := taskClient().At(f.a.site)
		id := c.StartTask("long")
		stream := c.Listen(`{"taskIds":["` + id + `"]}`)
		stream.WantNext("params.status", "working")
		rule.down.Store(true)
		c.Task("get", id).WantNext("error.code", "-32603")
		time.Sleep(2 * taskLength)
		rule.down.Store(false)
		stream.WantNext("params.status", "completed")
	})
}
