package mcp_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
)

func TestRunNamesItsPath(t *testing.T) {
	urls := make(urlWatcher, 1)
	srv := quietServer(mcp.Options{Logger: slog.New(slog.NewTextHandler(urls, nil))})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := inBackground(func() error { return srv.Run(ctx, &mcp.RunOptions{Addr: ":0"}) })
	base := strings.TrimSuffix(<-urls, "/mcp")
	for _, path := range []string{"/", "/sse", "/mcp/x"} {
		resp, err := http.Get(base + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		wantSame(t, path, resp.StatusCode, http.StatusNotFound)
		wire.WantText(t, body, "the MCP endpoint is /mcp")
	}
	stop()
	wantSame(t, "error", <-done, nil)
}
