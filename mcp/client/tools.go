package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// CallTool calls a tool. args is nil, raw JSON, or anything that encoding/json
// writes as an object. A tool's own failure is a result with IsError, not an
// error. The client lists the tools if it must, to learn which arguments go in
// headers, or that a tool needs the tasks of 2025-11-25. It runs such a tool as a
// task, and waits for it. opts may be nil.
func (c *Client) CallTool(ctx context.Context, name string, args any, opts *CallOptions) (*protocol.CallToolResult, error) {
	encoded, err := encode(args)
	if err != nil {
		return nil, fmt.Errorf("arguments of %q: %w", name, err)
	}
	params := jsonx.Begin(make([]byte, 0, len(name)+len(encoded)+32))
	params.String("name", name)
	params.Encoded("arguments", encoded)
	send := call[protocol.CallToolResult]
	tool := c.tools.get(name)
	if tool == nil && c.Server().hasLegacyTasks() { // Such servers have no one way to refuse a plain call.
		tool = c.lookUp(ctx, name)
	}
	if tool != nil && tool.needsLegacyTask {
		params.Encoded("task", []byte("{}"))
		send = callAsLegacyTask
	}
	raw, _ := params.End()
	result, err := send(ctx, c, protocol.MethodCallTool, raw, opts)
	if err == nil && jsonx.IsAbsent(result.StructuredContent) && !c.Server().Version.Has(protocol.AnySchema) {
		result.StructuredContent = nil // Null is a value only where a schema can allow it.
	}
	return result, err
}

// CheckResult reports how a tool's result breaks the output schema that the tool
// had in the last [Client.Tools]. It returns nil for a tool with no output schema,
// and for a result with IsError. A tool that has not been listed is an error.
func (c *Client) CheckResult(tool string, result *protocol.CallToolResult) error {
	known := c.tools.get(tool)
	switch {
	case known == nil:
		return fmt.Errorf("cannot check the result of %q: the tool has not been listed", tool)
	case known.output == nil || result.IsError:
		return nil
	}
	output, err := known.output()
	switch {
	case err != nil:
		return fmt.Errorf("cannot check the result of %q: %w", tool, err)
	case len(result.StructuredContent) == 0:
		err = errors.New("it has no structured content")
	default:
		err = output.Validate(result.StructuredContent)
	}
	if err != nil {
		return fmt.Errorf("the result of %q does not fit its output schema: %w", tool, err)
	}
	return nil
}
