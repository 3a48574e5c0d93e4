package toolsearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// callSchema says that arguments is open, since some hosts close an object that does not.
const callSchema = `{
	"type": "object",
	"properties": {
		"name": {"type": "string", "description": "The tool's name, from search_tools."},
		"arguments": {"type": "object", "properties": {}, "additionalProperties": true,
			"description": "Arguments that fit the tool's input schema."}
	},
	"required": ["name"],
	"additionalProperties": false
}`

type callArguments struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func callTool(srv *mcp.Server) mcp.Tool {
	return forwardingTool(srv, mcp.ToolInfo{
		Name: callName, Title: "Call a tool",
		Description: "Run any tool that " + searchName + " found, including one that changes or deletes data. " +
			"For a tool that only reads, use " + callReadOnlyName + ".",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(false), DestructiveHint: new(true)},
	})
}

func callReadOnlyTool(srv *mcp.Server) mcp.Tool {
	return forwardingTool(srv, mcp.ToolInfo{
		Name: callReadOnlyName, Title: "Call a read-only tool",
		Description: "Run a read-only tool that " + searchName + " found. Any other tool is refused.",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true)},
	})
}

func forwardingTool(srv *mcp.Server, info mcp.ToolInfo) mcp.Tool {
	info.InputSchema, info.Tags = json.RawMessage(callSchema), []string{Tag, overflow.ForwardTag}
	info.Tasks, info.Restartable, info.Timeout = mcp.TasksNested, true, -1 // The inner tool's settings decide.
	return mcp.NewTool(info, func(ctx context.Context, in callArguments) (*protocol.CallToolResult, error) {
		tool, err := findListed(ctx, srv, in.Name)
		if err != nil {
			return nil, err
		}
		if *info.Annotations.ReadOnlyHint && !isReadOnly(tool) {
			return nil, fmt.Errorf("tool %q is not marked read-only, and was not run; use %s", in.Name, callName)
		}
		return srv.CallTool(ctx, in.Name, in.Arguments)
	})
}

// findListed returns a tool as this caller would list it. The list is the authority,
// since middleware can hide tools and change their annotations.
func findListed(ctx context.Context, srv *mcp.Server, name string) (*protocol.Tool, error) {
	if tool, err := srv.FindTool(ctx, name); !errors.Is(err, mcp.ErrNotFound) {
		return tool, err
	}
	// A missing scope is refused as in a direct call, so that the client can step up.
	if err := srv.Authorize(ctx, mcp.Item{Kind: mcp.KindTool, Name: name}); err != nil && !errors.Is(err, mcp.ErrNotFound) {
		return nil, err
	}
	return nil, fmt.Errorf("unknown tool %.200q; use %s to find one", name, searchName)
}

func isReadOnly(t *protocol.Tool) bool {
	return t.Annotations != nil && t.Annotations.ReadOnlyHint != nil && *t.Annotations.ReadOnlyHint
}
