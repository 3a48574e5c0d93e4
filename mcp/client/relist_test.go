package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestHeadersAreLearnedFromARefusal(t *testing.T) {
	var runs atomic.Int32
	srv := newServer(mcp.Options{})
	mirrorIn := func(header string) {
		schema := `{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"` + header + `"}}}`
		tool := mcp.NewTool(mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(schema)}, func(context.Context, map[string]any) (string, error) {
			runs.Add(1)
			return "done", nil
		})
		if err := srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "t"}}, Tools: []mcp.Tool{tool}}); err != nil {
			t.Fatal(err)
		}
	}
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	t.Cleanup(web.Close)
	c, args := connect(t, client.HTTP{URL: web.URL}, client.Options{}), map[string]string{"a": "x"}
	for i, header := range []string{"Unlisted", "Changed"} {
		mirrorIn(header)
		if got := text(t, c, "t", args); got != "done" || int(runs.Load()) != i+1 {
			t.Errorf("%s: got %q after %d runs", header, got, runs.Load())
		}
	}
}

func TestRefusalsForHeadersThatStand(t *testing.T) {
	const mirrors = `{"tools":[{"name":"t","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A"}}}}]}`
	for name, tc := range map[string]struct {
		list                         string
		status, rounds, lists, calls int
	}{
		"refused again":    {mirrors, 400, 0, 1, 2},
		"nothing to learn": {`{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`, 400, 0, 1, 1},
		"not listed":       {`{"tools":[]}`, 400, 0, 1, 1},
		"it may have run":  {mirrors, 200, 0, 0, 1},
		"never sent again": {mirrors, 400, -1, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c, s := scripted(t, modern, client.Options{MaxRounds: tc.rounds}, fake.Script{
				"tools/list": fake.Replies(tc.list),
				"tools/call": func(r *fake.Request) { r.Fail(tc.status, protocol.CodeHeaderMismatch, "no") },
			})
			_, err := c.CallTool(t.Context(), "t", map[string]string{"a": "x"}, nil)
			if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != protocol.CodeHeaderMismatch {
				t.Errorf("got %v", err)
			}
			wantCount(t, s, "tools/list", tc.lists)
			wantCount(t, s, "tools/call", tc.calls)
		})
	}
}
