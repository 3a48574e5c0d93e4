package gateway

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// hintLife is how long a tool counts as read-only without being listed again, if its upstream
// reports changes. It bounds the harm of a notification that is lost.
const hintLife = time.Minute

// readOnlyKey is in the context of a tool that is marked read-only.
type readOnlyKey struct{}

// noteReadOnly is tool middleware. A read-only tool that runs others, such as that of a tool
// search, relies on their annotations.
func noteReadOnly(next mcp.ToolHandler) mcp.ToolHandler {
	return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
		if a := tool.Annotations; a != nil && a.ReadOnlyHint != nil && *a.ReadOnlyHint {
			ctx = context.WithValue(ctx, readOnlyKey{}, true)
		}
		return next(ctx, tool, args)
	}
}

// listTools is listAfter for tools. The requests of [mcp.Server.FindTool] are part of a call, and
// so are answered from what routes calls.
func listTools(ctx context.Context, v *view, cursor string, yield func(*upstream, *conn, *definition, string) bool) error {
	l, req := newListing(v, toolsOf, yield), requestOf(ctx)
	switch {
	case !req.Nested() || req.Method != protocol.MethodListTools:
	case req.Name != "" && cursor == "":
		return seek(ctx, l, req.Name)
	case jsonx.Member(req.Params, "seeking") != nil:
		l.start = openKnown
	}
	return l.run(ctx, cursor)
}

// hasCurrentHints reports whether the gateway would have heard of a change to a tool, as this
// caller would list it.
func hasCurrentHints(ctx context.Context, d *directory[definition], tool *definition) bool {
	x := d.known()
	return x.get(tool.Name) == tool && d.line.reportsTools.Load() && time.Since(x.first.sent) < hintLife && x.first.capabilities == d.capabilitiesOf(ctx)
}

// openKnown starts the whole list, in which FindTool looks for a tool that middleware has renamed.
func openKnown(d *directory[definition], ctx context.Context, at place) (*page[definition], error) {
	if at.Cursor != "" {
		return d.open(ctx, at)
	}
	x, err := d.survey(ctx, func(x *index[definition]) bool {
		return x.isScanned() && (ctx.Value(readOnlyKey{}) == nil || x.isRecent())
	})
	if err != nil {
		return nil, err
	}
	return x.first, nil
}

// seek yields one tool. If its upstream fails, the caller is told so, and not that there is no
// such tool.
func seek(ctx context.Context, l *listing[definition], name string) error {
	u, own, err := l.route(ctx, mcp.KindTool, name)
	if err != nil {
		return nil //nolint:nilerr // The caller has no such tool.
	}
	l.start = func(d *directory[definition], ctx context.Context, _ place) (*page[definition], error) {
		switch found, err := d.find(ctx, own); {
		case found == nil:
			return &page[definition]{}, err
		case ctx.Value(readOnlyKey{}) != nil && !hasCurrentHints(ctx, d, found):
			return d.open(ctx, place{})
		default:
			return &page[definition]{entries: []*definition{found}}, nil
		}
	}
	o := l.open(ctx, u, place{})
	if o.err != nil {
		return u.explain(ctx, o.err)
	}
	_, err = l.walk(ctx, o)
	return err
}
