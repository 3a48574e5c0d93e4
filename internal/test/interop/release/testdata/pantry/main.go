// Pantry is a first server, with one of each thing that the manual teaches.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/tenon/tenon/mcp"
)

type stock struct {
	Item  string `json:"item" jsonschema:"what is on the shelf"`
	Count int    `json:"count" minimum:"1" default:"1"`
}

type confirm struct {
	Sure bool `json:"sure"`
}

func double(_ context.Context, in stock) (stock, error) { return stock{in.Item, 2 * in.Count}, nil }

func discard(ctx context.Context, in stock) (string, error) {
	answer, err := mcp.Elicit[confirm](ctx, "confirm", "Discard "+in.Item+"?")
	return fmt.Sprint("discarded: ", answer.Sure), err
}

func shelf(_ context.Context, _ string, vars map[string]string) (string, error) {
	return "a shelf of " + vars["item"], nil
}

func recipe(_ context.Context, in stock) (string, error) {
	return fmt.Sprintf("Cook %d %s.", in.Count, in.Item), nil
}

func main() {
	addr := flag.String("http", "", "serve HTTP at this address, not stdio")
	flag.Parse()
	srv := mcp.NewServer("pantry", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "double"}, double), mcp.NewTool(mcp.ToolInfo{Name: "discard"}, discard))
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "pantry://items/{item}"}, shelf))
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "recipe"}, recipe))
	if err := srv.Run(context.Background(), &mcp.RunOptions{Addr: *addr}); err != nil {
		log.Fatal(err)
	}
}
