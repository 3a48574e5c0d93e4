// Official serves the benchmark's application on the official Go SDK, stateless
// and with JSON replies.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tenon/tenon/internal/test/interop/bench/app"
)

func add[In, Out any](srv *mcp.Server, name, description string, f func(context.Context, In) (Out, error)) {
	mcp.AddTool(srv, &mcp.Tool{Name: name, Description: description}, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		out, err := f(ctx, in)
		return nil, out, err
	})
}

func main() {
	stdio := flag.Bool("stdio", false, "serve stdio rather than HTTP")
	flag.Parse()

	srv := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1.0.0"}, nil)
	add(srv, "add", app.AddText, app.Add)
	add(srv, "echo", app.EchoText, app.Echo)
	add(srv, "search", app.SearchText, app.Search)
	for i := range app.Fillers {
		add(srv, app.FillerName(i), app.SearchText, app.Search)
	}
	if !*stdio {
		app.Serve(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return srv }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	}
	if err := srv.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
