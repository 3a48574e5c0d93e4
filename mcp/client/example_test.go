package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func Example() {
	type Terms struct{ A, B int }
	srv := mcp.NewServer("sums", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "add"}, func(_ context.Context, in Terms) (string, error) {
		return fmt.Sprint(in.A + in.B), nil
	}))

	ctx := context.Background()
	c, err := client.Connect(ctx, client.InMemory(ctx, srv), nil) // Or a client.HTTP, or a client.Command.
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	for tool, err := range c.Tools(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(c.Server().Version, tool.Name)
	}
	result, err := c.CallTool(ctx, "add", Terms{2, 3}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Content[0].Text)
	// Output:
	// 2026-07-28 add
	// 5
}

func ExampleOptions_answer() {
	type Form struct{ City string }
	srv := mcp.NewServer("travel", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "book"}, func(ctx context.Context, _ struct{}) (string, error) {
		form, err := mcp.Elicit[Form](ctx, "city", "Where to?")
		return "booked " + form.City, err
	}))

	ctx := context.Background()
	c, err := client.Connect(ctx, client.InMemory(ctx, srv), &client.Options{
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}},
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			return protocol.ElicitResult{Action: protocol.ActionAccept, Content: json.RawMessage(`{"City":"Oslo"}`)}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	result, err := c.CallTool(ctx, "book", nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Content[0].Text)
	// Output: booked Oslo
}
