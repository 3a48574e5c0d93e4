package gatewaycmd

import (
	"context"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestAnAllowedToolCanBeWaitedForAndABanHolds(t *testing.T) {
	srv := mcp.NewServer("upstream", "1", &mcp.Options{Limits: mcp.Limits{TaskWait: 10 * time.Millisecond}})
	waited := make(chan struct{})
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "export", Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (string, error) {
		ctx, err := mcp.Detach(ctx)
		select {
		case <-waited:
		case <-ctx.Done():
		}
		return "exported", err
	}))
	finish := sync.OnceFunc(func() { close(waited) })
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Name == "wait_for_task" {
				finish()
			}
			return next(ctx, req)
		}
	})
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	t.Cleanup(web.Close)
	const key = "a-key-of-16-characters"
	g := startGateway(t, fmt.Sprintf(`{
		"mcpServers": {"a": {"url": %q, "includeTools": ["export"], "excludeTools": ["cancel_task"]}, "b": {"url": %[1]q}},
		"apiKeys": {"ci": {"key": %q, "allow": ["a__export", "b__other"]}}}`, web.URL, key))
	c := g.connect("/mcp", key)
	if got := toolNames(t, c); got != "a__export a__wait_for_task" {
		t.Errorf("listed %s", got)
	}
	if got := call(t, c, "a__export", nil); got != "exported" {
		t.Errorf("got %s", got)
	}
	g.lines.await(t, "name=a__export outcome=task", 1)
}
