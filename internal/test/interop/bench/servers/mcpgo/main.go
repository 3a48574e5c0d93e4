// Mcpgo serves the benchmark's application on mcp-go, with input validation on.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tenon/tenon/internal/test/interop/bench/app"
)

func add[In, Out any](srv *server.MCPServer, name, description string, f func(context.Context, In) (Out, error)) {
	tool := mcp.NewTool(name, mcp.WithDescription(description), mcp.WithInputSchema[In](), mcp.WithOutputSchema[Out]())
	srv.AddTool(tool, mcp.NewStructuredToolHandler(func(ctx context.Context, _ mcp.CallToolRequest, in In) (Out, error) { return f(ctx, in) }))
}

func main() {
	stdio := flag.Bool("stdio", false, "serve stdio rather than HTTP")
	flag.Parse()

	srv := server.NewMCPServer("bench", "1.0.0", server.WithInputSchemaValidation())
	add(srv, "add", app.AddText, app.Add)
	add(srv, "echo", app.EchoText, app.Echo)
	add(srv, "search", app.SearchText, app.Search)
	for i := range app.Fillers {
		add(srv, app.FillerName(i), app.SearchText, app.Search)
	}
	if !*stdio {
		app.Serve(server.NewStreamableHTTPServer(srv))
	}
	if err := server.ServeStdio(srv); err != nil {
		log.Fatal(err)
	}
}
