package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type tools struct{ *view }

// maxTools is low, since callers get all tools in one page.
const maxTools = 10_000

func toolList() list[definition] {
	return list[definition]{
		kind: mcp.KindTool, method: protocol.MethodListTools, member: "tools", maxEntries: maxTools,
		offered: func(c protocol.ServerCapabilities) bool { return c.Tools != nil },
		key:     func(d *definition) string { return d.Name },
		aliases: func(d *definition) []string { return []string{d.scopedName, d.prefixedName} },
		pages:   toolPages,
		prepare: define,
	}
}

// toolPages lists tools as the client's own type, from which it learns how to call them.
func toolPages(ctx context.Context, cl *client.Client, cursor string, opts *client.CallOptions) iter.Seq2[*client.Page[definition], error] {
	return func(yield func(*client.Page[definition], error) bool) {
		for got, err := range client.Pages[protocol.Tool](ctx, cl, protocol.MethodListTools, "tools", cursor, opts) {
			p := new(client.Page[definition])
			if err == nil {
				p.Next, p.Bytes = got.Next, got.Bytes
				for _, t := range got.Entries {
					p.Entries = append(p.Entries, &definition{Tool: t})
				}
			}
			if !yield(p, err) {
				return
			}
		}
	}
}

func toolsOf(c *conn) *directory[definition] { return &c.tools }

func (s tools) List(ctx context.Context) iter.Seq2[mcp.Tool, error] { return fromTop(ctx, s) }

func (s tools) ListAfter(ctx context.Context, cursor string, yield func(mcp.Tool, string) bool) error {
	showsApps, nested := showsApps(ctx), requestOf(ctx).Nested()
	return listAfter(ctx, s.view, toolsOf, cursor, func(c *conn, d *definition, cursor string) bool {
		// The gateway has told this upstream that it shows Apps, but this caller would
		// give a view's own tool to its model.
		if !showsApps && !d.app.forModel && c.declared.Extensions[extensionApps] != nil && d.legacy {
			return true
		}
		if nested && !d.app.forModel { // A tool search would offer it to the model.
			return true
		}
		t := s.wrap(c.u, d)
		if s.viewIsTaken(ctx, c.u, d.app.view) {
			t.info.Meta = withView(d.Meta, c.u.viewAlias(d.app.view))
		}
		return yield(t, cursor)
	})
}

func (s tools) Find(ctx context.Context, name string) (mcp.Tool, error) {
	u, own, err := s.route(ctx, mcp.KindTool, name)
	if err != nil {
		return nil, err
	}
	d, err := find(ctx, u, toolsOf, own)
	switch {
	case errors.Is(err, mcp.ErrNotFound):
		return nil, err
	case err != nil:
		return &tool{unreachable: err, info: mcp.ToolInfo{Name: name, SkipValidation: true}}, nil
	case d.Name != own, name != s.prefix(u)+own && !s.isVisible(ctx, u, own): // The rules may have seen only an alias.
		return nil, mcp.ErrNotFound
	}
	t := s.wrap(u, d)
	if !d.app.forModel || d.app.view != "" && showsApps(ctx) {
		t.info.Tags = []string{appTag}
	}
	if u.relaysTasks(requestOf(ctx)) {
		t.info.Tasks = mcp.TasksOptional
	}
	return t, nil
}

func (s tools) isVisible(ctx context.Context, u *upstream, own string) bool {
	visible := s.g.opts.Server.Visible
	return visible == nil || visible(ctx, mcp.Item{Kind: mcp.KindTool, Name: u.Name + separator + own})
}

func (s tools) wrap(u *upstream, d *definition) *tool {
	name := d.scopedName
	if s.prefixed {
		name = u.Name + separator + d.prefixedName
	}
	return &tool{upstream: u, name: d.Name, info: mcp.ToolInfo{
		Name: name, Title: d.Title, Description: d.Description, InputSchema: d.input, OutputSchema: d.output,
		Annotations: d.Annotations, Icons: d.Icons, Meta: d.Meta, Extra: d.Extra, SkipValidation: true, Timeout: u.Timeout,
	}}
}

type tool struct {
	upstream    *upstream
	name        string
	info        mcp.ToolInfo
	unreachable error // Given by Call, so that the model reads it.
}

func (t *tool) Info() mcp.ToolInfo { return t.info }

func (t *tool) Call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	if t.unreachable != nil {
		return nil, t.unreachable
	}
	result, err := t.call(ctx, args)
	if err != nil {
		return nil, err
	}
	strip(&result.ResultBase)
	if t.info.OutputSchema == nil && jsonx.IsAbsent(result.StructuredContent) {
		result.StructuredContent = nil
	}
	t.upstream.noteLinks(ctx, result.Content...)
	return result, nil
}

func (t *tool) call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	u := t.upstream
	if t.info.Tasks != mcp.TasksNever {
		input := mcp.RequestFrom(ctx).Input()
		if id, ok := strings.CutPrefix(input.RequestState, taskState); ok {
			return u.relayTask(ctx, id, input.InputResponses)
		}
	}
	result, err := forward[*protocol.CallToolResult](ctx, u, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (protocol.Result, error) {
		return c.CallTool(ctx, t.name, args, opts)
	})
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		return u.relayTask(ctx, started.Task.TaskID, nil)
	}
	return result, err
}
