package client

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// Tools lists the server's tools, asking for each page when it is reached. An
// error is the last thing yielded. Over modern HTTP it remembers which arguments
// go in headers, and leaves out, with a warning, a tool that breaks those rules.
func (c *Client) Tools(ctx context.Context) iter.Seq2[*protocol.Tool, error] {
	return List[protocol.Tool](ctx, c, protocol.MethodListTools, "tools", nil)
}

// Resources lists the server's resources, as [Client.Tools] does its tools.
func (c *Client) Resources(ctx context.Context) iter.Seq2[*protocol.Resource, error] {
	return List[protocol.Resource](ctx, c, protocol.MethodListResources, "resources", nil)
}

// Templates lists the server's resource templates.
func (c *Client) Templates(ctx context.Context) iter.Seq2[*protocol.ResourceTemplate, error] {
	return List[protocol.ResourceTemplate](ctx, c, protocol.MethodListTemplates, "resourceTemplates", nil)
}

// Prompts lists the server's prompts.
func (c *Client) Prompts(ctx context.Context) iter.Seq2[*protocol.Prompt, error] {
	return List[protocol.Prompt](ctx, c, protocol.MethodListPrompts, "prompts", nil)
}

// List lists anything that is paged by cursor, such as an extension's
// "skills/list", whose results hold the entries under key. A malformed entry is
// left out with a warning. opts apply to each page, and may be nil.
func List[T any](ctx context.Context, c *Client, method, key string, opts *CallOptions) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for page, err := range Pages[T](ctx, c, method, key, "", opts) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, entry := range page.Entries {
				if !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// A Page is one reply to a list request.
type Page[T any] struct {
	Entries []*T
	// Cursor is what the page was asked for with. It is empty for the first page.
	Cursor string
	// Next is the cursor of the page that follows, if More is set. A modern server
	// may give an empty one.
	Next string
	More bool
	// Bytes is the size of the reply.
	Bytes int
}

// Pages is [List] a page at a time. It starts at the Cursor or Next of an earlier
// Page, or at the top if cursor is empty.
func Pages[T any](ctx context.Context, c *Client, method, key, cursor string, opts *CallOptions) iter.Seq2[*Page[T], error] {
	return func(yield func(*Page[T], error) bool) {
		var firstEntries []byte
		at, seen, tools := cursor, map[string]bool{}, map[string]*knownTool{}
		for {
			params := []byte("{}")
			if at != "" || len(seen) > 0 {
				params, _ = jsonx.Marshal(map[string]string{"cursor": at})
			}
			raw, err := c.rounds(ctx, method, params, opts)
			if err != nil {
				yield(nil, err)
				return
			}
			listed := jsonx.Member(raw, key)
			if len(seen) == 0 {
				firstEntries = listed
			} else if at == "" && bytes.Equal(listed, firstEntries) {
				return // The server meant the empty cursor as the end, and has started over.
			}
			page := &Page[T]{Entries: decodeEntries[T](c, method, listed), Cursor: at, Bytes: len(raw)}
			next, more := jsonx.String(jsonx.Member(raw, "nextCursor"))
			if next == "" { // It is a cursor like any other only in the modern era.
				more = more && !seen[next] && c.Server().Version.Has(protocol.Stateless)
			}
			page.Next, page.More = next, more
			if page, ok := any(page).(*Page[protocol.Tool]); ok && method == protocol.MethodListTools {
				s := c.current.Load()
				page.Entries = c.tools.learn(page.Entries, tools, s.server, s.isStreamable())
				if !more && cursor == "" {
					c.tools.replace(tools)
				}
			}
			switch {
			case !yield(page, nil) || !more:
				return
			case seen[next] || next == cursor && cursor != "":
				yield(nil, fmt.Errorf("%s: %w: the cursor %.100q came twice", method, ErrEndlessList, next))
				return
			case len(seen)+1 == c.opts.MaxPages:
				yield(nil, fmt.Errorf("%s: %w: it has more than %d pages (MaxPages)", method, ErrEndlessList, c.opts.MaxPages))
				return
			}
			at, seen[next] = next, true
		}
	}
}

// decodeEntries decodes an array, in which one malformed entry hides no other.
func decodeEntries[T any](c *Client, method string, array []byte) (entries []*T) {
	for _, element := range jsonx.Elements(array) {
		entry := new(T)
		if err := decode(method, element, entry); err != nil || jsonx.IsAbsent(element) {
			c.opts.Logger.Warn("mcp client: left out a malformed entry", "method", method, "error", err)
			continue
		}
		entries = append(entries, entry)
	}
	return entries
}
