package mcp_test

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// heardOn returns the notifications that a stream gets within a minute, sorted.
func heardOn(stream *wire.Exchange) string {
	time.Sleep(time.Minute)
	var heard []string
	for _, m := range stream.Ready() {
		heard = append(heard, strings.TrimPrefix(m.Get("method"), "notifications/"))
	}
	slices.Sort(heard)
	return strings.Join(slices.Compact(heard), " ")
}

// reconnect opens a session's stream, and closes it once it has been quiet.
func reconnect(c *wire.Client, to *replicaNode) (heard string) {
	stream := c.At(to.site).Send(http.MethodGet, "").WantStatus(http.StatusOK)
	defer func() {
		stream.HangUp()
		time.Sleep(time.Second)
	}()
	return heardOn(stream)
}

func TestALegacyClientThatReconnectsMissesNoUpdate(t *testing.T) {
	for _, v := range protocol.Versions()[1:] {
		for name, meanwhile := range map[string]func(*replicaFleet) *replicaNode{
			"same replica":  func(f *replicaFleet) *replicaNode { f.a.ResourceUpdated(replicaURI); return f.a },
			"other replica": func(f *replicaFleet) *replicaNode { f.a.ResourceUpdated(replicaURI); return f.b },
			"new replica":   func(f *replicaFleet) *replicaNode { f.a.ResourceUpdated(replicaURI); return f.add() },
			"a day later": func(f *replicaFleet) *replicaNode {
				time.Sleep(25 * time.Hour)
				f.a.ResourceUpdated(replicaURI)
				return f.a
			},
		} {
			if name == "a day later" && v != legacyRev { // The replicas tick twice a second.
				continue
			}
			t.Run(string(v)+"/"+name, func(t *testing.T) {
				replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
					c := replicaLegacy(f.a, v)
					c.Do("resources/subscribe", replicaURIParams).OK()
					wantSame(t, "with no change", reconnect(c, f.a), "")
					wantSame(t, "after a change", reconnect(c, meanwhile(f)), "resources/updated")
				})
			})
		}
	}
}

func TestALegacyClientThatReconnectsMissesNoChangeOfAList(t *testing.T) {
	const tools = "tools/list_changed"
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, legacyRev)
		wantSame(t, "after a deploy of the same", reconnect(c, f.add()), "")
		next := f.add()
		next.AddTools(namedTool("new"))
		wantSame(t, "after a deploy with a new tool", reconnect(c, next), tools)
		wantSame(t, "after its rollback", reconnect(c, f.add()), tools)
	})
	replicaTest(t, mcp.Options{Visible: func(context.Context, mcp.Item) bool { return true }}, func(t *testing.T, f *replicaFleet) {
		time.Sleep(time.Minute)
		c, other := replicaLegacy(f.a, legacyRev), replicaLegacy(f.a, legacyRev)
		wantSame(t, "with no change", reconnect(c, f.b), "")
		f.a.ListChanged(mcp.KindTool)
		wantSame(t, "after a rule has changed", reconnect(c, f.b), tools)
		wire.WantText(t, reconnect(other, f.add()), tools) // It started after the notice.
	})
}

func TestANewReplicaIsSilentUnlessItsListsDiffer(t *testing.T) {
	const tools = "tools/list_changed"
	numbered := func(srv *mcp.Server, numbers ...int) {
		for _, n := range numbers {
			srv.AddTools(namedTool("t" + strconv.Itoa(n)))
			time.Sleep(2 * time.Second) // Loading may be slow.
		}
	}
	for name, tt := range map[string]struct {
		equip           func(*mcp.Server)
		before, serving string
	}{
		"the same":         {func(srv *mcp.Server) { numbered(srv, 1, 2) }, "", ""},
		"in another order": {func(srv *mcp.Server) { numbered(srv, 2, 1) }, "", ""},
		"one more":         {func(srv *mcp.Server) { numbered(srv, 1, 2, 3) }, tools, tools},
		"one less":         {func(srv *mcp.Server) { numbered(srv, 1) }, "", tools},
		"other scopes":     {func(srv *mcp.Server) { srv.AddTools(namedTool("t1"), namedTool("t2", "s")) }, tools, tools},
		"another description": {func(srv *mcp.Server) {
			srv.AddTools(namedTool("t1"), toolTaking[struct{}](mcp.ToolInfo{Name: "t2", Description: "New."}))
		}, tools, tools},
	} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				source := &listSource[mcp.Resource]{}
				for _, n := range f.nodes {
					numbered(n.Server, 1, 2)
					n.AddResourceSource(source)
				}
				time.Sleep(time.Minute)
				streams := []*wire.Exchange{f.a.site.Join(modernRev, nil).Follow(), f.a.site.Join(legacyRev, nil).Follow()}
				wantHeard := func(when, want string) {
					t.Helper()
					for _, stream := range streams {
						wantSame(t, when, heardOn(stream), want)
					}
				}
				next := f.add()
				tt.equip(next.Server)
				next.AddResourceSource(source)
				wantHeard("before it serves", tt.before)
				replicaModern().At(next.site).Do("tools/list", "").OK()
				wantHeard("once it serves", tt.serving)
				next.AddTools(namedTool("later"))
				wantHeard("after a later change", tools)
			})
		})
	}
}
