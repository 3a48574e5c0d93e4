package main

import (
	"context"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type explainPrompt struct{ db *store }

func (explainPrompt) Info() mcp.PromptInfo {
	return mcp.PromptInfo{
		Name:        "explain",
		Description: "Ask what the value of a key means.",
		Arguments:   []protocol.PromptArgument{{Name: "key", Description: "the key to explain", Required: true}},
	}
}

func (p explainPrompt) Get(_ context.Context, args map[string]string) (*protocol.GetPromptResult, error) {
	e, err := p.db.get(args["key"])
	if err != nil {
		return nil, err
	}
	// Embedding keeps the stored text apart from the instruction.
	value := protocol.ResourceContents{URI: uriOf(args["key"]), MIMEType: "text/plain", Text: e.value}
	return &protocol.GetPromptResult{Messages: []protocol.PromptMessage{
		{Role: protocol.RoleUser, Content: protocol.Text("Explain what this stored value means.")},
		{Role: protocol.RoleUser, Content: protocol.Embed(value)},
	}}, nil
}

func (p explainPrompt) Complete(ctx context.Context, arg protocol.CompleteArgument, filled map[string]string) (protocol.Completion, error) {
	return valueResource(p).Complete(ctx, arg, filled)
}
