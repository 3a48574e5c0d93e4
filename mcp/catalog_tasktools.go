package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// A server's own tool keeps its name, and the built-in one then has this prefix.
const taskToolPrefix = "tenon_"

const taskToolSchema = `{"type":"object","properties":{"` + interim.Argument + `":{"type":"string","description":"The task's id, from the result that said it is still running."}},` +
	`"required":["` + interim.Argument + `"],"additionalProperties":false}`

// prepareTaskTools returns the tools with which a client without the extension follows a task,
// under both of their names.
func (pr *preparer) prepareTaskTools() map[string]*entry {
	entries := map[string]*entry{}
	for _, info := range []ToolInfo{{
		Name: interim.WaitTool, Title: "Wait for a task",
		Description: "Wait for the work of a tool that said it is still running, and get that tool's result. " +
			"If the work is not done yet, this says so with its progress; then call it again.",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)},
	}, {
		Name: interim.CancelTool, Title: "Cancel a task",
		Description: "Stop the work of a tool that said it is still running. What it has done so far is not undone.",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(false), DestructiveHint: new(true), IdempotentHint: new(true), OpenWorldHint: new(false)},
	}} {
		role := info.Name
		info.InputSchema, info.Meta = json.RawMessage(taskToolSchema), protocol.Fields{interim.Key: interim.Mark(role)}
		for _, info.Name = range []string{role, taskToolPrefix + role} {
			e, err := pr.prepareTool(nil, info)
			must(err)
			e.role, entries[e.Name] = role, e
		}
	}
	return entries
}

// taskTool returns the built-in tool that has a role, under the name that it has for this caller.
func (c *catalog) taskTool(ctx context.Context, role string) *entry {
	if _, _, err := c.lookUp(ctx, Item{KindTool, role}); err == nil {
		return c.taskTools()[taskToolPrefix+role]
	}
	return c.taskTools()[role]
}

// findTaskTool returns the built-in tool of a name, or nil. No rule hides one, since a caller
// could then start work and never get its result. The task's own access check applies.
func (c *catalog) findTaskTool(ctx context.Context, name string) *entry {
	role := strings.TrimPrefix(name, taskToolPrefix)
	if role != interim.WaitTool && role != interim.CancelTool || !c.offered().waits {
		return nil
	}
	if _, _, err := c.lookUp(ctx, Item{KindTool, name}); !errors.Is(err, ErrNotFound) {
		return nil
	}
	return c.taskTools()[name]
}

// taskToolsFor returns the built-in tools that end a client's list. sourced says that a Source has
// listed a tool that needs them.
func (c *catalog) taskToolsFor(ctx context.Context, r *request, v *view, sourced bool) []*entry {
	if !sourced && !slices.ContainsFunc(v.tasked, c.answersEarly) {
		return nil
	}
	r.out.shape.Private = true // The list depends on the client.
	if r.wire.era.takesTasks(r.wire) {
		return nil
	}
	if !sourced && !slices.ContainsFunc(v.tasked, func(e *entry) bool { return c.answersEarly(e) && c.shown(ctx, e) }) {
		return nil
	}
	return []*entry{c.taskTool(ctx, interim.WaitTool), c.taskTool(ctx, interim.CancelTool)}
}
