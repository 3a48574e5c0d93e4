package overflow_test

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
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

func TestRemovalRevealsNoHiddenResult(t *testing.T) {
	plain := mcp.ToolInfo{Name: "log"}
	full := mcp.ToolInfo{
		Name: "log", Extra: protocol.Fields{"x-tier": []byte(`"admin"`)}, Unlisted: true, Timeout: time.Hour,
		InputSchema: json.RawMessage(`{"type":"object","title":"admin"}`), Tasks: mcp.TasksOptional,
		External: &mcp.External{Check: func(context.Context, string) (bool, string, error) { return true, "", nil }},
	}
	hidesFull := func(tool *mcp.ToolInfo) bool {
		return tool.Extra["x-tier"] != nil && tool.Unlisted && tool.Timeout == time.Hour && tool.External != nil &&
			tool.Tasks == mcp.TasksOptional && strings.Contains(encoded(tool.InputSchema), "admin")
	}
	for _, change := range []string{"another replica", "redefined", "redefined in a source", "given a scope"} {
		t.Run(change, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var demoted atomic.Bool
				opts := sharing(mcp.NewMemoryStore())
				opts.VisibleTool = func(_ context.Context, tool *mcp.ToolInfo) bool { return !demoted.Load() || !hidesFull(tool) }
				srv, other, source := newServer(t, opts), newServer(t, opts), new(logSource)
				defer func() { _, _ = srv.Shutdown(t.Context()), other.Shutdown(t.Context()) }()
				srv.AddToolSource(source)
				define := func(info *mcp.ToolInfo) {
					if remove(t, srv, "log"); change == "redefined in a source" {
						source.info.Store(info)
					} else if info != nil {
						srv.AddTools(returning(*info, longLog()))
					}
				}
				if define(&plain); change == "another replica" {
					define(&full)
				}
				c := visit(t, srv, modern)
				uri := c.call("log", `{}`).uri()
				if change == "given a scope" {
					define(&mcp.ToolInfo{Name: "log", Scopes: []string{"logs"}})
					define(nil)
					c.Read(uri).Want(403, mcp.CodeForbidden, "logs")
					return
				}
				define(&full)
				demoted.Store(true)
				c.wantHidden(uri)
				if define(nil); change == "another replica" {
					c = visit(t, other, modern)
				}
				c.wantHidden(uri)
				demoted.Store(false)
				c.wantKept(uri, longLog())
			})
		})
	}
}

func (r reader) wantHidden(uri string) {
	r.T.Helper()
	r.Read(uri).WantNotFound(r.Version)
	r.Call(overflow.ToolName, encoded(query{URI: uri})).WantToolError("may no longer use", "!expired")
}

// A logSource has the tool "log" while it has an info.
type logSource struct {
	info   atomic.Pointer[mcp.ToolInfo]
	allows func(context.Context) bool // If set, it is asked about a tool that is there.
}

func (*logSource) List(context.Context) iter.Seq2[mcp.Tool, error] {
	return func(func(mcp.Tool, error) bool) {}
}

func (s *logSource) Find(ctx context.Context, name string) (mcp.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // As for a database.
	defer cancel()
	info := s.info.Load()
	if name != "log" || info == nil || s.allows != nil && !s.allows(ctx) {
		return nil, mcp.ErrNotFound
	}
	return returning(*info, longLog()), nil
}

func TestSourceHidesAResultOnlyIfItAnswersByCaller(t *testing.T) {
	for _, kind := range []string{"the same for all", "by caller", "by caller later"} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var demoted atomic.Bool
				srv, source := newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "own"}, longLog())), new(logSource)
				source.allows = func(ctx context.Context) bool {
					asks := kind == "by caller" || kind == "by caller later" && demoted.Load()
					return !asks || mcp.CallerFrom(ctx).Subject != ada.Subject || !demoted.Load()
				}
				source.info.Store(&mcp.ToolInfo{Name: "log"})
				srv.AddToolSource(source)
				c := visit(t, srv, modern)
				uri, own := c.call("log", `{}`).uri(), c.call("own", `{}`).uri()
				remove(t, srv, "own")
				demoted.Store(true)
				c.wantKept(own, longLog())
				switch kind {
				case "the same for all":
					source.info.Store(nil)
					c.wantKept(uri, longLog())
				case "by caller":
					c.wantHidden(uri)
					source.info.Store(nil)
					c.wantHidden(uri)
				default:
					c.wantHidden(uri)
				}
			})
		})
	}
}

func TestGatewayKeepsAResultWhenItsUpstreamChanges(t *testing.T) {
	for _, change := range []string{"drops the tool", "drops it for one connection", "is down", "is removed"} {
		t.Run(change, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := mcp.NewServer("test", "1", nil)
				srv.AddTools(returning(mcp.ToolInfo{Name: "log", Title: "Log"}, longLog()))
				var byAllow, byUpstream, byName, byTitle atomic.Bool
				opts := &gateway.Options{
					Allow:         func(_ context.Context, _ string, item mcp.Item) bool { return item.Name != "log" || !byAllow.Load() },
					AllowUpstream: func(_ context.Context, name string) bool { return name != "up" || !byUpstream.Load() },
					Server: mcp.Options{
						Logger:      quiet,
						Visible:     func(_ context.Context, item mcp.Item) bool { return item.Name != "up__log" || !byName.Load() },
						VisibleTool: func(_ context.Context, tool *mcp.ToolInfo) bool { return tool.Title != "Log" || !byTitle.Load() },
					},
				}
				up := gateway.Upstream{Name: "up", Endpoint: client.InMemory(context.Background(), srv), Shared: change == "drops the tool"}
				g, err := gateway.New("gateway", "1", []gateway.Upstream{up}, opts)
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = g.Shutdown(t.Context()) }()
				g.Server().AddToolSource(new(logSource))
				c := visit(t, install(t, g.Server(), overflow.Options{Budget: budget}), modern)
				uri := c.call("up__log", `{}`).uri()
				switch change {
				case "is down":
					err = srv.Shutdown(t.Context())
				case "is removed":
					err = g.Update(gateway.Changes{Remove: []string{"up"}})
				default:
					remove(t, srv, "log")
				}
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(10 * time.Minute)
				if change == "drops it for one connection" {
					c.wantHidden(uri)
					return
				}
				c.wantKept(uri, longLog())
				for _, hidden := range []*atomic.Bool{&byAllow, &byUpstream, &byName, &byTitle} {
					hidden.Store(true)
					c.wantHidden(uri)
					hidden.Store(false)
				}
			})
		})
	}
}

func TestGatewayTellsThatItsUpstreamHidesAResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hidden atomic.Bool
		srv := newServer(t, mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "log" || !hidden.Load() }}, logTool())
		c := visit(t, install(t, front(t, srv, modern).Server(), overflow.Options{Budget: budget}), modern)
		uri := c.call("up__log", `{}`).uri()
		hidden.Store(true)
		c.wantHidden(uri)
	})
}
