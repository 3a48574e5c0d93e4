// Tenon serves the benchmark's application with default options.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"strings"

	"github.com/tenon/tenon/internal/test/interop/bench/app"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

func main() {
	stdio := flag.Bool("stdio", false, "serve stdio rather than HTTP")
	filter := flag.Bool("filter", false, "show each caller about half of the tools")
	flag.Parse()

	var opts mcp.Options
	if *filter {
		opts.Visible = func(ctx context.Context, item mcp.Item) bool {
			return !strings.ContainsAny(item.Name[len(item.Name)-1:], mcp.CallerFrom(ctx).Subject)
		}
	}
	srv := mcp.NewServer("bench", "1.0.0", &opts)
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "add", Description: app.AddText}, app.Add),
		mcp.NewTool(mcp.ToolInfo{Name: "echo", Description: app.EchoText}, app.Echo),
		mcp.NewTool(mcp.ToolInfo{Name: "search", Description: app.SearchText}, app.Search),
	)
	for i := range app.Fillers {
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: app.FillerName(i), Description: app.SearchText}, app.Search))
	}

	h := transport.NewHTTPHandler(srv, nil)
	switch {
	case *stdio:
		if err := transport.ServeStdio(context.Background(), srv, nil); err != nil {
			log.Fatal(err)
		}
	case *filter:
		app.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(w, r.WithContext(mcp.ContextWithCaller(r.Context(), &mcp.Caller{Subject: r.Header.Get("X-User")})))
		}))
	default:
		app.Serve(h)
	}
}
