package client

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// Tools lists the server's tools, asking for each page when it is reached. An
// error is the last thing yielded. Over modern HTTP it remembers which arguments
// go in headers, and leaves out, with a warning, a tool that breaks those rules.
func (c *Client) Tools(ctx context.Context) iter.Seq2[*protocol.Tool, error] {
	return func(yield func(*protocol.Tool, error) bool) {
		listed := map[string]protocol.HeaderBindings{}
		for page, err := range pages[protocol.Tool](ctx, c, protocol.MethodListTools, "tools") {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, tool := range c.bind(page, listed) {
				if !yield(tool, nil) {
					return
				}
			}
		}
		c.bindings.Store(&listed) // Forgets the tools that are gone.
	}
}

// bind adds a page's bindings to listed and to the client's, and returns the
// valid tools.
func (c *Client) bind(page []*protocol.Tool, listed map[string]protocol.HeaderBindings) []*protocol.Tool {
	s := c.current.Load()
	if _, hasHeaders := s.link.(*httpLink); !hasHeaders || !s.server.Version.Has(protocol.Stateless) {
		return page
	}
	valid := page[:0]
	for _, tool := range page {
		bindings, err := protocol.BindHeaders(tool.InputSchema)
		if err != nil {
			c.opts.Logger.Warn("mcp client: left out a tool with invalid header bindings", "tool", tool.Name, "error", err)
			continue
		}
		valid, listed[tool.Name] = append(valid, tool), bindings
	}
	for {
		old := c.bindings.Load()
		merged := maps.Clone(*old)
		for _, tool := range valid {
			merged[tool.Name] = listed[tool.Name]
		}
		if c.bindings.CompareAndSwap(old, &merged) {
			return valid
		}
	}
}

// Resources lists the server's resources, as [Client.Tools] does its tools.
func (c *Client) Resources(ctx context.Context) iter.Seq2[*protocol.Resource, error] {
	return entries(pages[protocol.Resource](ctx, c, protocol.MethodListResources, "resources"))
}

// Templates lists the server's resource templates.
func (c *Client) Templates(ctx context.Context) iter.Seq2[*protocol.ResourceTemplate, error] {
	return entries(pages[protocol.ResourceTemplate](ctx, c, protocol.MethodListTemplates, "resourceTemplates"))
}

// Prompts lists the server's prompts.
func (c *Client) Prompts(ctx context.Context) iter.Seq2[*protocol.Prompt, error] {
	return entries(pages[protocol.Prompt](ctx, c, protocol.MethodListPrompts, "prompts"))
}

func entries[T any](pages iter.Seq2[[]*T, error]) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for page, err := range pages {
			if err != nil {
				yield(nil, err)
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// pages yields each page of a list. One malformed entry hides no other.
func pages[T any](ctx context.Context, c *Client, method, key string) iter.Seq2[[]*T, error] {
	return func(yield func([]*T, error) bool) {
		var firstEntries []byte
		params, afterEmpty, seen := []byte("{}"), false, map[string]bool{}
		for {
			raw, err := c.rounds(ctx, method, params, nil)
			if err != nil {
				yield(nil, err)
				return
			}
			listed := jsonx.Member(raw, key)
			if len(seen) == 0 {
				firstEntries = listed
			} else if afterEmpty && bytes.Equal(listed, firstEntries) {
				return // The server meant the empty cursor as the end, and has started over.
			}
			var page []*T
			for _, element := range jsonx.Elements(listed) {
				entry := new(T)
				if err := jsonx.Unmarshal(element, entry); err != nil || jsonx.IsAbsent(element) {
					c.opts.Logger.Warn("mcp client: left out a malformed entry", "method", method, "error", err)
					continue
				}
				page = append(page, entry)
			}
			cursor, more := jsonx.String(jsonx.Member(raw, "nextCursor"))
			if cursor == "" { // It is a cursor like any other only in the modern era.
				more = more && !seen[cursor] && c.Server().Version.Has(protocol.Stateless)
			}
			switch {
			case !yield(page, nil) || !more:
				return
			case seen[cursor]:
				yield(nil, fmt.Errorf("%s never ends: the cursor %.100q came twice", method, cursor))
				return
			case len(seen)+1 == c.opts.MaxPages:
				yield(nil, fmt.Errorf("%s has more than %d pages (MaxPages)", method, c.opts.MaxPages))
				return
			}
			seen[cursor], afterEmpty = true, cursor == ""
			params, _ = jsonx.Marshal(map[string]string{"cursor": cursor})
		}
	}
}
