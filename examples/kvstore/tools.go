package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// The server checks arguments against a tool's schema before Call sees them.
const (
	keyProperty = `"key":{"type":"string","minLength":1,"maxLength":256}`
	keySchema   = `{"type":"object","properties":{` + keyProperty + `},"required":["key"],"additionalProperties":false}`
)

func text(s string) *protocol.CallToolResult {
	return &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(s)}}
}

type getTool struct{ db *store }

func (getTool) Info() mcp.ToolInfo {
	return mcp.ToolInfo{
		Name:        "get",
		Description: "Get the value of a key.",
		InputSchema: json.RawMessage(keySchema),
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true)},
	}
}

func (t getTool) Call(_ context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	var in struct{ Key string }
	if err := json.Unmarshal(args, &in); err != nil {
		return nil, err
	}
	e, err := t.db.get(in.Key)
	if err != nil {
		return nil, err
	}
	return text(e.value), nil
}

type setTool struct{ db *store }

func (setTool) Info() mcp.ToolInfo {
	return mcp.ToolInfo{
		Name:        "set",
		Description: "Set a key to a value, replacing any that it has.",
		InputSchema: json.RawMessage(`{"type":"object",
			"properties":{` + keyProperty + `,"value":{"type":"string","maxLength":16384}},
			"required":["key","value"],"additionalProperties":false}`),
		Annotations: &protocol.ToolAnnotations{IdempotentHint: new(true)},
	}
}

func (t setTool) Call(_ context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	var in struct{ Key, Value string }
	if err := json.Unmarshal(args, &in); err != nil {
		return nil, err
	}
	if err := t.db.set(in.Key, in.Value); err != nil {
		return nil, err
	}
	return text(fmt.Sprintf("Set %q.", in.Key)), nil
}

const pageSize = 200

type listTool struct{ db *store }

type page struct {
	Keys []string `json:"keys"`
	More bool     `json:"more"`
}

func (listTool) Info() mcp.ToolInfo {
	return mcp.ToolInfo{
		Name:        "list",
		Description: "List keys in order. If more is true, call again with after set to the last key.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{
			"prefix":{"type":"string","description":"only keys that start with this"},
			"after":{"type":"string","description":"only keys that sort after this"}},
			"additionalProperties":false}`),
		OutputSchema: json.RawMessage(`{"type":"object",
			"properties":{"keys":{"type":"array","items":{"type":"string"}},"more":{"type":"boolean"}},
			"required":["keys","more"]}`),
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true)},
	}
}

func (t listTool) Call(_ context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	var in struct{ Prefix, After string }
	if err := json.Unmarshal(args, &in); err != nil {
		return nil, err
	}
	keys := slices.DeleteFunc(t.db.keys(in.Prefix), func(key string) bool { return key <= in.After })
	encoded, err := json.Marshal(page{keys[:min(len(keys), pageSize)], len(keys) > pageSize})
	if err != nil {
		return nil, err
	}
	result := text(string(encoded)) // For clients that read no structured content.
	result.StructuredContent = encoded
	return result, nil
}

type deleteTool struct{ db *store }

func (deleteTool) Info() mcp.ToolInfo {
	return mcp.ToolInfo{
		Name:        "delete",
		Description: "Delete a key, once the user has confirmed it.",
		InputSchema: json.RawMessage(keySchema),
		Annotations: &protocol.ToolAnnotations{DestructiveHint: new(true)},
		Confirms:    mcp.ConfirmsByFormOrModel, // With a client that has no forms, the model asks.
	}
}

// Call runs once to ask, and again from the top with the answer, in every revision.
func (t deleteTool) Call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	var in struct{ Key string }
	if err := json.Unmarshal(args, &in); err != nil {
		return nil, err
	}
	e, err := t.db.get(in.Key)
	if err != nil {
		return nil, err
	}
	// With the version in it, the question is asked anew if the value changes meanwhile.
	question := fmt.Sprintf("Delete %q? Its value (version %d) starts with %.60q.", in.Key, e.version, e.value)
	if err = mcp.Confirm(ctx, "confirm", question); err == nil {
		err = t.db.delete(in.Key, e.version)
	}
	if err != nil { // That includes mcp.ErrPending, which may be wrapped.
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	return text(fmt.Sprintf("Deleted %q.", in.Key)), nil
}
