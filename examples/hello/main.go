// Hello serves one typed tool over stdio.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
)

type greetIn struct {
	Name string `json:"name" jsonschema:"who to greet" minLength:"1"`
}

func greet(_ context.Context, in greetIn) (string, error) {
	return "Hello, " + in.Name + "!", nil
}

func newServer() *mcp.Server {
	srv := mcp.NewServer("hello", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "greet", Description: "Greet someone."}, greet))
	return srv
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newServer().Run(ctx, nil); err != nil {
		log.Fatal(err)
	}
}
