// Conformer is the client that the conformance suite runs. It uses all that the
// server at its one argument lists, through mcp/client with default detection,
// and signs in through mcp/client/oauth.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type toolCall struct {
	Name      string
	Arguments json.RawMessage
}

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string) error {
	web, err := signingIn(url)
	if err != nil {
		return err
	}
	c, err := client.Connect(ctx, client.HTTP{URL: url, Client: web}, &client.Options{
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}, Sampling: protocol.Fields{}, Roots: protocol.Fields{}},
		MaxRounds:    3,
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			return protocol.ElicitResult{Action: protocol.ActionAccept, Content: json.RawMessage(`{}`)}, nil
		},
	})
	if err != nil {
		return err
	}
	defer c.Close()
	if check, ok := strings.CutPrefix(os.Getenv("MCP_CONFORMANCE_SCENARIO"), "sep-2640-client-"); ok {
		return useSkills(ctx, c, check != "no-prefetch")
	}
	calls, err := plan(ctx, c)
	if err != nil {
		return err
	}
	for _, call := range calls {
		if _, err := c.CallTool(ctx, call.Name, call.Arguments, nil); err != nil {
			return err
		}
	}
	if c.Server().Capabilities.Resources != nil {
		for r, err := range c.Resources(ctx) {
			if err == nil {
				_, err = c.ReadResource(ctx, r.URI, nil)
			}
			if err != nil {
				return err
			}
		}
	}
	if c.Server().Capabilities.Prompts != nil {
		for p, err := range c.Prompts(ctx) {
			if err == nil {
				_, err = c.GetPrompt(ctx, p.Name, nil, nil)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// plan lists the tools, and returns the calls that the scenario expects.
func plan(ctx context.Context, c *client.Client) ([]toolCall, error) {
	var calls []toolCall
	schemas := map[string]json.RawMessage{}
	for tool, err := range c.Tools(ctx) {
		if err != nil {
			return nil, err
		}
		calls = append(calls, toolCall{tool.Name, json.RawMessage(`{"a":2,"b":3}`)})
		schemas[tool.Name] = tool.InputSchema
	}
	switch os.Getenv("MCP_CONFORMANCE_SCENARIO") {
	case "json-schema-ref-no-deref":
		return nil, nil
	case "json-schema-2020-12-preservation":
		args, err := json.Marshal(map[string]any{"schema": schemas["json_schema_2020_12_tool"]})
		return []toolCall{{"json_schema_echo", args}}, err
	case "http-custom-headers":
		var given struct{ ToolCalls []toolCall }
		err := json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given)
		return given.ToolCalls, err
	}
	return calls, nil
}
