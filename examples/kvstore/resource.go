package main

import (
	"context"
	"net/url"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type valueResource struct{ db *store }

func (valueResource) Info() mcp.ResourceInfo {
	return mcp.ResourceInfo{URI: "kv://{key}", Name: "value", Description: "The value of a key.", MIMEType: "text/plain"}
}

func (r valueResource) Read(_ context.Context, _ string, vars map[string]string) (*protocol.ReadResourceResult, error) {
	e, err := r.db.get(vars["key"])
	if err != nil {
		return nil, err
	}
	return &protocol.ReadResourceResult{Contents: []protocol.ResourceContents{{Text: e.value}}}, nil
}

// Complete makes it an mcp.Completer. The server sends the first 100 keys.
func (r valueResource) Complete(_ context.Context, arg protocol.CompleteArgument, _ map[string]string) (protocol.Completion, error) {
	return protocol.Completion{Values: r.db.keys(arg.Value)}, nil
}

// uriOf expands the template as a client does, so that updates reach subscribers.
func uriOf(key string) string {
	return "kv://" + strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
}
