package openapi

import (
	"context"
	"encoding/json"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A tool calls one operation. It holds no part of the parsed document.
type tool struct {
	info    mcp.ToolInfo
	route   *route
	sender  *sender
	results *resultMaker
}

func (t *tool) Info() mcp.ToolInfo { return t.info }

func (t *tool) Call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	bindings, err := t.route.bind(ctx, value(args))
	if err != nil {
		return nil, err
	}
	resp, err := t.sender.send(ctx, t.route, bindings)
	if err != nil {
		return nil, err
	}
	defer resp.clock.stop()
	defer resp.Body.Close()
	result, err := t.results.result(ctx, resp)
	return result, resp.secrets.redactError(err)
}

func (t *tool) restriction() restriction {
	fixes := t.route.arguments.find(func(a *argument) bool { return a.fixed != nil }) != nil
	return restriction{scopes: t.info.Scopes, closed: fixes || t.results.trims()}
}
