package mcp_test

import (
	"context"
	"fmt"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func ExampleConfirm() {
	srv := mcp.NewServer("mail", "1.0.0", nil)
	info := mcp.ToolInfo{Name: "empty_trash", Confirms: mcp.ConfirmsByFormOrModel}
	srv.AddTools(mcp.NewTool(info, func(ctx context.Context, _ struct{}) (string, error) {
		if err := mcp.Confirm(ctx, "sure", "Empty the trash?"); err != nil {
			return "", err
		}
		return "The trash is empty.", nil
	}))

	ctx := context.Background()
	c, err := client.Connect(ctx, client.InMemory(ctx, srv), &client.Options{
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}},
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			return protocol.ElicitResult{Action: protocol.ActionDecline}, nil
		},
	})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	result, err := c.CallTool(ctx, "empty_trash", nil, nil)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Content[0].Text)
	// Output: question "sure": the user declined
}
