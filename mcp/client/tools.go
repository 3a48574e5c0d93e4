package client

import (
	"cmp"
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
//
// A Tenon server answers a long call with an interim result that names a task. CallTool
// then waits as [Client.WaitTask] does, and cancels the task if ctx ends. A client that
// has declared [protocol.ExtensionTasks] gets a [*TaskError] instead.
func (c *Client) CallTool(ctx context.Context, name string, args any, opts *CallOptions) (*protocol.CallToolResult, error) {
	ctx, cancel := c.rules.limit(ctx, protocol.MethodCallTool)
	defer cancel()
	own := *cmp.Or(opts, &CallOptions{})
	progress := newProgressSeries(&own)
	if progress != nil {
		own.OnProgress = progress.ofCall
	}
	if w := c.pausedWait(name, &own, progress); w != nil {
		return c.followCall(ctx, w)
	}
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
		tool = c.lookUp(ctx, name, opts)
	}
	if tool != nil && tool.needsLegacyTask {
		params.Encoded("task", []byte("{}"))
		send = callAsLegacyTask
	}
	raw, _ := params.End()
	result, err := send(ctx, c, protocol.MethodCallTool, raw, &own)
	if err != nil {
		return nil, err
	}
	return c.afterNotice(ctx, name, c.withoutNull(result), &own, progress)
}

// withoutNull drops null structured content, which is a value only where a schema can allow it.
func (c *Client) withoutNull(result *protocol.CallToolResult) *protocol.CallToolResult {
	if jsonx.IsAbsent(result.StructuredContent) && !c.Server().Version.Has(protocol.AnySchema) {
		result.StructuredContent = nil
	}
	return result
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
