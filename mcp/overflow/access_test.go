package overflow_test

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/overflow"
)

func remove(t *testing.T, srv *mcp.Server, tool string) {
	t.Helper()
	if err := srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: tool}}}); err != nil {
		t.Fatal(err)
	}
}

func TestResultFollowsTheRulesOfItsToolEvenAfterItsRemoval(t *testing.T) {
	for _, state := range []string{"present", "removed", "missing on this replica"} {
		t.Run(state, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var byName, byTag atomic.Bool
				opts := sharing(mcp.NewMemoryStore())
				opts.Visible = func(_ context.Context, item mcp.Item) bool { return item.Name != "log" || !byName.Load() }
				opts.VisibleTool = func(_ context.Context, tool *mcp.ToolInfo) bool {
					return !slices.Contains(tool.Tags, "ops") || !byTag.Load()
				}
				srv := newServer(t, opts, returning(mcp.ToolInfo{Name: "log", Tags: []string{"ops"}, Scopes: []string{"logs"}}, longLog()))
				other := newServer(t, opts)
				defer func(first *mcp.Server) { _, _ = first.Shutdown(t.Context()), other.Shutdown(t.Context()) }(srv)
				scoped := &mcp.Caller{Subject: "ada", Scopes: []string{"logs"}}
				uri := reader{visit(t, srv, modern).As(scoped), budget}.call("log", `{}`).uri()
				switch state {
				case "removed":
					remove(t, srv, "log")
				case "missing on this replica":
					srv = other
				}
				narrow := visit(t, srv, modern)
				c := reader{narrow.As(scoped), budget}
				c.wantKept(uri, longLog())
				narrow.Read(uri).Want(403, mcp.CodeForbidden, "logs")
				narrow.Call(overflow.ToolName, encoded(query{URI: uri})).Want(403, mcp.CodeForbidden, "logs")
				for _, hidden := range []*atomic.Bool{&byName, &byTag} {
					hidden.Store(true)
					c.wantGone(uri)
					narrow.wantGone(uri)
					hidden.Store(false)
				}
			})
		})
	}
}

// A logSource has the tool "log", unless it has an error.
type logSource struct{ err atomic.Pointer[error] }

func (*logSource) List(context.Context) iter.Seq2[mcp.Tool, error] {
	return func(func(mcp.Tool, error) bool) {}
}

func (s *logSource) Find(_ context.Context, name string) (mcp.Tool, error) {
	if err := s.err.Load(); err != nil {
		return nil, *err
	}
	if name != "log" {
		return nil, mcp.ErrNotFound
	}
	return logTool(), nil
}

func TestSourceHidesAResultUnlessItSaysThatTheToolIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, source := newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "own"}, longLog())), new(logSource)
		srv.AddToolSource(source)
		c := visit(t, srv, modern)
		uri, own := c.call("log", `{}`).uri(), c.call("own", `{}`).uri()
		remove(t, srv, "own")
		source.err.Store(&mcp.ErrNotFound)
		c.wantGone(uri)
		c.wantKept(own, longLog())
		source.err.Store(&mcp.ErrRemoved)
		c.wantKept(uri, longLog())
	})
}

func TestGatewayKeepsAResultWhenItsUpstreamChanges(t *testing.T) {
	for _, change := range []string{"drops the tool", "is down", "is removed"} {
		t.Run(change, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := mcp.NewServer("test", "1", nil)
				srv.AddTools(logTool())
				var hidden atomic.Bool
				opts := &gateway.Options{Server: mcp.Options{Logger: quiet}}
				if change == "is removed" {
					opts.Server.Visible = func(_ context.Context, item mcp.Item) bool { return item.Name != "up__log" || !hidden.Load() }
				} else {
					opts.Allow = func(_ context.Context, _ string, item mcp.Item) bool { return item.Name != "log" || !hidden.Load() }
				}
				g, err := gateway.New("gateway", "1", []gateway.Upstream{{Name: "up", Endpoint: client.InMemory(context.Background(), srv)}}, opts)
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = g.Shutdown(t.Context()) }()
				c := visit(t, install(t, g.Server(), overflow.Options{Budget: budget}), modern)
				uri := c.call("up__log", `{}`).uri()
				switch change {
				case "drops the tool":
					remove(t, srv, "log")
				case "is down":
					err = srv.Shutdown(t.Context())
				default:
					err = g.Update(gateway.Changes{Remove: []string{"up"}})
				}
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(10 * time.Minute)
				c.wantKept(uri, longLog())
				hidden.Store(true)
				c.wantGone(uri)
			})
		})
	}
}
