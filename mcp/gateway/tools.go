package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/confirm"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/mcp/internal/results"
	"github.com/tenon/tenon/protocol"
)

type tools struct{ *view }

var (
	_ results.Relay   = tools{}
	_ results.Relayed = (*tool)(nil)
)

func (s tools) List(ctx context.Context) iter.Seq2[mcp.Tool, error] { return fromTop(ctx, s) }

func (s tools) ListAfter(ctx context.Context, cursor string, yield func(mcp.Tool, string) bool) error {
	showsApps, nested := showsApps(ctx), requestOf(ctx).Nested()
	return listTools(ctx, s.view, cursor, func(u *upstream, c *conn, d *definition, cursor string) bool {
		// The gateway has told this upstream that it shows Apps, but this caller would
		// give a view's own tool to its model.
		if !showsApps && !d.app.forModel && c.declared.Extensions[extensionApps] != nil && d.legacy {
			return true
		}
		if nested && !d.app.forModel { // A tool search would offer it to the model.
			return true
		}
		if d.task.role != "" && !d.task.forAll && takesTasks(requestOf(ctx)) {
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
	if reached, ok := ctx.Value(probeKey{}).(*bool); ok {
		*reached = true
		return nil, mcp.ErrNotFound
	}
	u, own, err := s.route(ctx, mcp.KindTool, name)
	if err != nil {
		return nil, err
	}
	if interim.UsualRole(own) != "" { // The caller may have no connection but its task's.
		if id, _, err := ownTaskID(jsonx.Member(requestOf(ctx).Params, "arguments"), s.prefix(u)); err == nil {
			ctx = context.WithValue(ctx, taskIDKey{}, id)
		}
	}
	d, err := find(ctx, u, toolsOf, own)
	switch {
	case errors.Is(err, mcp.ErrNotFound):
		return nil, err
	case err != nil:
		return &tool{unreachable: err, upstream: u, role: interim.UsualRole(own), info: mcp.ToolInfo{Name: name, SkipValidation: true}}, nil
	case d.Name != own, name != s.prefix(u)+own && !s.isVisible(ctx, u, own) && !s.opensTaskTool(ctx, u, own): // The rules may have seen only an alias.
		return nil, mcp.ErrNotFound
	}
	t := s.wrap(u, d)
	if !d.app.forModel || d.app.view != "" && showsApps(ctx) {
		t.info.Tags = []string{appTag}
	}
	if d.task.role == "" && u.relaysTasks(requestOf(ctx)) {
		t.info.Tasks = mcp.TasksOptional
	}
	return t, nil
}

// ToolIsRemoved holds for a tool of a removed upstream, and for one that is missing from a list
// which all callers share. On a caller's own connection, the upstream may be hiding it.
func (s tools) ToolIsRemoved(ctx context.Context, name, own string) bool {
	u, _ := s.split(name)
	if u == nil { // The rules need only its name.
		server, _, _ := strings.Cut(name, separator)
		former := &upstream{remote: &remote{Upstream: Upstream{Name: server}, opts: s.opts}}
		return former.allows(ctx, mcp.KindTool, own) && s.isVisible(ctx, former, own)
	}
	if !u.allows(ctx, mcp.KindTool, own) || !s.isVisible(ctx, u, own) {
		return false
	}
	c, err := u.conn(ctx)
	if err != nil || !c.is(roleShared) {
		return false
	}
	d, err := c.catalog.tools.find(ctx, own)
	return d == nil && err == nil
}

func (s tools) wrap(u *upstream, d *definition) *tool {
	return &tool{forwarder: s.forwarder, upstream: u, name: d.Name, prefix: s.prefix(u), role: d.task.role, info: s.toolInfo(u, d)}
}

type tool struct {
	forwarder   *forwarder
	upstream    *upstream
	name        string
	prefix      string // Of the caller's name for it.
	role        string // If it is a task tool.
	info        mcp.ToolInfo
	unreachable error // Given by Call, so that the model reads it.
}

func (t *tool) Info() mcp.ToolInfo { return t.info }

func (t *tool) UpstreamName() string { return t.name }

func (t *tool) Call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	call := t.call
	if t.role != "" {
		call = t.callForTask
	}
	result, err := call(ctx, args)
	if err != nil {
		return toolFailure(err)
	}
	strip(&result.ResultBase)
	if t.info.OutputSchema == nil && jsonx.IsAbsent(result.StructuredContent) {
		result.StructuredContent = nil
	}
	t.upstream.links.addContent(ctx, result.Content...)
	for i, block := range result.Content {
		result.Content[i] = conform(block)
	}
	return result, nil
}

// callForTask calls a wait tool or a cancel tool.
func (t *tool) callForTask(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	if t.unreachable != nil {
		return unreached(ctx, t.unreachable)
	}
	sent, _ := jsonx.String(jsonx.Member(args, interim.Argument))
	id, args, err := ownTaskID(args, t.prefix)
	if err != nil {
		return nil, err
	}
	result, err := t.call(context.WithValue(ctx, taskIDKey{}, id), args)
	if err != nil {
		return unreached(ctx, err)
	}
	if interim.ReadMiss(result) != "" {
		requote(result, id, sent)
	}
	if !goesOn(result) && interim.ReadMiss(result) != interim.Unreachable && !interim.HadEnded(result) {
		t.upstream.pool.releaseTask(ctx, id)
		t.upstream.forgetLongCall(ctx, id)
	}
	return result, nil
}

func (t *tool) call(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	if t.unreachable != nil {
		return nil, t.unreachable
	}
	u := t.upstream
	if t.info.Tasks != mcp.TasksNever {
		input := mcp.RequestFrom(ctx).Input()
		if id, ok := strings.CutPrefix(input.RequestState, taskState); ok {
			return u.relayTask(ctx, t.name, id, input.InputResponses)
		}
		var end func()
		ctx, end = mayStart(ctx, t.name)
		defer end()
	}
	result, err := forward[*protocol.CallToolResult](ctx, t.forwarder, u, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (protocol.Result, error) {
		if schema, _ := t.info.InputSchema.(json.RawMessage); confirm.Offered(schema) { // The tool may have come after the handshake.
			opts.Meta[callertag.Key] = callerTag(ctx)
		}
		result, err := c.CallTool(ctx, t.name, args, opts)
		if err == nil {
			t.passNotice(ctx, result)
		}
		return result, err
	})
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		return u.relayTask(ctx, t.name, started.Task.TaskID, nil)
	}
	return result, err
}

// passNotice prepares a result for the caller, if it is an interim one.
func (t *tool) passNotice(ctx context.Context, result *protocol.CallToolResult) {
	n := interim.Read(result)
	if n == nil {
		return
	}
	if !n.Task.Status.Done() {
		t.upstream.pool.keepForTask(ctx, n.Task)
		if t.role == "" {
			t.upstream.noteLongCall(ctx, n)
		}
	}
	rename(result, n, t.prefix)
}
