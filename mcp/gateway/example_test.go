package gateway_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
)

func Example() {
	ctx := context.Background()
	clock := mcp.NewServer("clock", "1.0.0", nil)
	clock.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "now"}, func(context.Context, struct{}) (string, error) { return "noon", nil }))

	g, err := gateway.New("office", "1.0.0", []gateway.Upstream{
		{Name: "clock", Endpoint: client.InMemory(ctx, clock)}, // Or a client.HTTP, or a client.Command.
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = g.Shutdown(ctx) }()

	// Each is an ordinary server, to hand to any transport.
	for _, srv := range []*mcp.Server{g.Server(), g.Scoped("clock")} {
		c, err := client.Connect(ctx, client.InMemory(ctx, srv), nil)
		if err != nil {
			log.Fatal(err)
		}
		for tool, err := range c.Tools(ctx) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(tool.Name)
		}
		c.Close()
	}
	// Output:
	// clock__now
	// now
}
