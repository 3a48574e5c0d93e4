package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

func TestASkillsEntryHasOnlyTheFilesThatTheCallerMayRead(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, ctx := newServer(upstream), t.Context()
		if _, err := skills.Install(srv, fstest.MapFS{
			"refunds/SKILL.md": {Data: []byte("---\nname: refunds\ndescription: Refund.\n---\n")},
			"refunds/email.md": {}, "refunds/denied.md": {}, "refunds/hidden.md": {},
		}, nil); err != nil {
			t.Fatal(err)
		}
		g := start(t, gateway.Options{
			Allow:  func(_ context.Context, _ string, item mcp.Item) bool { return !strings.Contains(item.Name, "denied") },
			Server: mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return !strings.Contains(item.Name, "hidden") }},
		}, gateway.Upstream{Name: "shop", Endpoint: overHTTP(t, srv)})
		for _, front := range []*mcp.Server{g.Server(), g.Scoped("shop")} {
			c := connect(t, overHTTP(t, front), host(caller))
			var files []string
			add := func(skill *skills.Skill, err error) bool {
				if err != nil {
					t.Fatal(err)
				}
				for _, file := range skill.Files {
					files = append(files, file.Path)
				}
				return true
			}
			add(skills.Get(ctx, c, "skill://refunds/SKILL.md"))
			skills.List(ctx, c)(add)
			wantEqual(t, strings.Join(files, " "), "SKILL.md email.md SKILL.md email.md")
		}
	})
}

// payroll has the skills "staff/pay", with one nested in it, and "staff/open".
func payroll(t *testing.T, version protocol.Version, listed bool) *mcp.Server {
	fsys := fstest.MapFS{"staff/pay/refs/rates.md": {}, "staff/open/notes.md": {}}
	for _, dir := range []string{"staff/pay", "staff/pay/inner", "staff/open"} {
		fsys[dir+"/SKILL.md"] = &fstest.MapFile{Data: []byte("---\nname: " + path.Base(dir) + "\ndescription: D.\n---\n")}
	}
	srv := newServer(version)
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if !listed && (req.Method == "skills/list" || req.Method == "resources/list") {
				return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: protocol.Fields{path.Dir(req.Method): []byte("[]")}}}, nil
			}
			return next(ctx, req)
		}
	})
	if _, err := skills.Install(srv, fsys, nil); err != nil {
		t.Fatal(err)
	}
	return srv
}

func wantPayHidden(t *testing.T, c *client.Client) {
	t.Helper()
	ctx := t.Context()
	for _, name := range []string{"staff/pay/refs/rates.md", "staff/p%61y/refs/rates.md", "staff%2Fpay%2Frefs%2Frates.md", "staff/pay/inner/SKILL.md"} {
		if _, err := c.ReadResource(ctx, "skill://"+name, nil); err == nil {
			t.Errorf("%s was read", name)
		}
	}
	if _, err := skills.Get(ctx, c, "skill://staff/pay/inner/SKILL.md"); err == nil {
		t.Error("got the nested skill")
	}
	if _, err := c.ReadResource(ctx, "skill://staff/open/notes.md", nil); err != nil {
		t.Error(err)
	}
	for _, dir := range []string{"skill://staff/pay", "skill://staff/pay/refs"} {
		if c.Call(ctx, "resources/directory/read", map[string]string{"uri": dir}, new(protocol.Fields), nil) == nil {
			t.Errorf("%s was listed", dir)
		}
	}
	for method, params := range map[string]map[string]string{"resources/list": {}, "skills/list": {}, "resources/directory/read": {"uri": "skill://staff"}} {
		var result json.RawMessage
		if err := c.Call(ctx, method, params, &result, nil); err != nil || strings.Contains(string(result), "pay") {
			t.Errorf("%s: %s, %v", method, result, err)
		}
	}
}

func TestHidingASkillHidesItsFolder(t *testing.T) {
	hide := func(_ context.Context, item mcp.Item) bool { return item.Name != "skill://staff/pay/SKILL.md" }
	allowOnly := func(_ context.Context, item mcp.Item) bool { // It refuses staff/SKILL.md, which does not exist.
		return item.Name == "skill://staff" || strings.HasPrefix(item.Name, "skill://staff/open")
	}
	for name, opts := range map[string]gateway.Options{
		"Visible":    {Server: mcp.Options{Visible: hide}},
		"Allow":      {Allow: func(ctx context.Context, _ string, item mcp.Item) bool { return hide(ctx, item) }},
		"allow list": {Server: mcp.Options{Visible: allowOnly}},
	} {
		for _, listed := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " listed=", listed), func(t *testing.T) {
				eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
					srv := payroll(t, upstream, listed)
					g := start(t, opts, gateway.Upstream{Name: "shop", Endpoint: overHTTP(t, srv)})
					for _, front := range []*mcp.Server{g.Server(), g.Scoped("shop")} {
						wantPayHidden(t, connect(t, overHTTP(t, front), host(caller)))
					}
				})
			})
		}
	}
}

func TestUpdatesEndWhenASkillIsHidden(t *testing.T) {
	const rates, notes = "skill://staff/pay/refs/rates.md", "skill://staff/open/notes.md"
	for _, caller := range []protocol.Version{modern, legacy} {
		for _, listed := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				var hidden atomic.Bool
				srv, ctx := payroll(t, modern, listed), t.Context()
				g := start(t, gateway.Options{Server: mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool {
					return !hidden.Load() || item.Name != "skill://staff/pay/SKILL.md"
				}}}, gateway.Upstream{Name: "shop", Endpoint: client.InMemory(ctx, srv), Shared: true})
				c := connect(t, client.InMemory(ctx, g.Server()), client.Options{Version: caller})
				heard := hearing(t, c, protocol.SubscriptionFilter{ResourceSubscriptions: []string{rates, notes}})
				srv.ResourceUpdated(rates)
				wantEqual(t, heard(), rates)
				hidden.Store(true)
				srv.ResourceUpdated(rates)
				srv.ResourceUpdated(notes)
				wantEqual(t, heard(), notes)
			})
		}
	}
}
