package gateway_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

// searching returns a function that calls a tool through one of a tool search's own.
func searching(t *testing.T, srv *mcp.Server) func(through, name string) string {
	if err := toolsearch.Install(srv, nil); err != nil {
		t.Fatal(err)
	}
	c := callerOf(t, srv, "ada")
	return func(through, name string) string {
		return said(t.Context(), c, through, map[string]string{"name": name})
	}
}

// editLists has middleware change each list of tools.
func editLists(srv *mcp.Server, edit func(*mcp.Request, []*protocol.Tool) []*protocol.Tool) {
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			result, err := next(ctx, req)
			if list, ok := result.(*protocol.ListToolsResult); ok {
				return &protocol.ListToolsResult{Tools: edit(req, list.Tools)}, nil
			}
			return result, err
		}
	})
}

func reader(name string, readOnly bool) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Annotations: &protocol.ToolAnnotations{ReadOnlyHint: &readOnly}},
		func(context.Context, struct{}) (string, error) { return "ran", nil })
}

func TestACallThroughASearchListsOneToolAndAsksForNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, modern, protocol.MethodListTools, serially(t, 0))
		up.srv.AddTools(reader("look", true), reader("hidden", true))
		g := start(t, gateway.Options{}, up.Upstream)
		var longest int
		editLists(g.Server(), func(_ *mcp.Request, tools []*protocol.Tool) (kept []*protocol.Tool) {
			longest = max(longest, len(tools))
			for _, tool := range tools {
				if tool.Name != "up__hidden" {
					kept = append(kept, tool)
				}
			}
			return kept
		})
		call := searching(t, g.Server())
		wantEqual(t, call("call_readonly_tool", "up__look"), "ran")
		up.reads.Store(0)
		longest = 0
		for range 20 {
			wantEqual(t, call("call_tool", "up__wipe")+" "+call("call_readonly_tool", "up__look"), "wiped ran")
		}
		if up.reads.Load() > 0 || longest > 2 {
			t.Errorf("the calls cost %d reads, and lists of %d", up.reads.Load(), longest)
		}
		for _, name := range []string{"up__hidden", "up__none", "up__other", "none"} {
			wantPrefix(t, call("call_tool", name), "isError: unknown tool")
			wantPrefix(t, call("call_readonly_tool", name), "isError: unknown tool")
		}
		wantEqual(t, fmt.Sprint(up.reads.Load()), "1")

		if err := up.srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "look"}}, Tools: []mcp.Tool{reader("look", false)}}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		wantPrefix(t, call("call_readonly_tool", "up__look"), `isError: tool "up__look" is not marked read-only`)
	})
}

func TestAToolThatMiddlewareRenamesIsFound(t *testing.T) {
	up := newLister(t, modern, protocol.MethodListTools, serially(t, 0))
	g := start(t, gateway.Options{}, up.Upstream)
	editLists(g.Server(), func(_ *mcp.Request, tools []*protocol.Tool) (renamed []*protocol.Tool) {
		for _, tool := range tools {
			renamed = append(renamed, &protocol.Tool{Name: strings.TrimPrefix(tool.Name, "up__")})
		}
		return renamed
	})
	for range 3 {
		if tool, err := g.Server().FindTool(t.Context(), "wipe"); err != nil || tool.Name != "wipe" {
			t.Errorf("got %v, %v", tool, err)
		}
	}
	wantEqual(t, fmt.Sprint(up.reads.Load()), "1")
}

func TestAReadOnlyHintIsReadAgainIfChangesAreNotReported(t *testing.T) {
	var writes atomic.Bool
	s := fake.Start(t, modern, fake.Script{"tools/call": fake.Replies(done), "tools/list": func(r *fake.Request) {
		r.Reply(fmt.Sprintf(`{"tools":[{"name":"t","annotations":{"readOnlyHint":%t}}]}`, !writes.Load()))
	}})
	call := searching(t, start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}}).Server())
	wantEqual(t, call("call_readonly_tool", "up__t"), "done")
	writes.Store(true)
	wantPrefix(t, call("call_readonly_tool", "up__t"), `isError: tool "up__t" is not marked read-only`)
}
