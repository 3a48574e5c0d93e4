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

func (s tools) List(ctx context.Context) iter.Seq2[mcp.Tool, error] { return fromTop(ctx, s) }

func (s tools) ListAfter(ctx context.Context, cursor string, yield func(mcp.Tool, string) bool) error {
	showsApps, nested := showsApps(ctx), requestOf(ctx).Nested()
	return listAfter(ctx, s.view, toolsOf, cursor, func(u *upstream, c *conn, d *definition, cursor string) bool {
		// The gateway has told this upstream that it shows Apps, but this caller would
		// give a view's own tool to its model.
		if !showsApps && !d.app.forModel && c.declared.Extensions[extensionApps] != nil && d.legacy {
			return true
		}
		if nested && !d.app.forModel { // A tool search would offer it to the model.
			return true
		}
		t := s.wrap(u, d)
		if s.viewIsTaken(ctx, u, d.app.view) {
			t.info.Meta = withView(d.Meta, u.audience.aliases.alias(d.app.view))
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
	visible := s.opts.Server.Visible
	return visible == nil || visible(ctx, mcp.Item{Kind: mcp.KindTool, Name: u.Name + separator + own})
}

func (s tools) wrap(u *upstream, d *definition) *tool {
	name := d.scopedName
	if s.prefixed {
		name = u.Name + separator + d.prefixedName
	}
	return &tool{forwarder: s.forwarder, upstream: u, name: d.Name, info: mcp.ToolInfo{
		Name: name, Title: d.Title, Description: d.Description, InputSchema: d.input, OutputSchema: d.output,
		Annotations: d.Annotations, Icons: d.Icons, Meta: d.Meta, Extra: d.Extra, SkipValidation: true, Timeout: u.Timeout,
	}}
}

type tool struct {
	forwarder   *forwarder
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
	t.upstream.links.addContent(ctx, result.Content...)
	return result, nil
}

func (t *tool) call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	u := t.upstream
	if t.info.Tasks != mcp.TasksNever {
		input := mcp.RequestFrom(ctx).Input()
		if id, ok := strings.CutPrefix(input.RequestState, taskState); ok {
			return t.forwarder.relayTask(ctx, u, id, input.InputResponses)
		}
	}
	result, err := forward[*protocol.CallToolResult](ctx, t.forwarder, u, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (protocol.Result, error) {
		return c.CallTool(ctx, t.name, args, opts)
	})
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		return t.forwarder.relayTask(ctx, u, started.Task.TaskID, nil)
	}
	return result, err
}
