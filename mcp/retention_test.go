package mcp_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// The runtime keeps a stopped timer for a while, and with it a handler's context.
func TestAContextThatOutlivesItsCallKeepsNoResult(t *testing.T) {
	const calls, size = 40, 1 << 20
	type out struct{ Text string }
	var contexts sync.Map
	srv := mcp.NewServer("test", "1", nil)
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "large"}, func(ctx context.Context, _ struct{}) (out, error) {
			contexts.Store(ctx, mcp.CallerFrom(ctx))
			return out{strings.Repeat("x", size)}, nil
		}),
		mcp.NewTool(mcp.ToolInfo{Name: "nested"}, func(ctx context.Context, _ struct{}) (*protocol.CallToolResult, error) {
			return srv.CallTool(ctx, "large", json.RawMessage("{}"))
		}),
	)
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	defer web.Close()
	c, err := client.Connect(t.Context(), client.HTTP{URL: web.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // Pools are emptied by the second.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, tool := range []string{"large", "nested"} {
		before := live()
		for range calls {
			if _, err := c.CallTool(t.Context(), tool, nil, nil); err != nil {
				t.Fatal(err)
			}
		}
		if kept := live() - before; kept > calls*size/2 {
			t.Errorf("%s: %d MiB are still in use", tool, kept>>20)
		}
	}
	runtime.KeepAlive(&contexts)
}
