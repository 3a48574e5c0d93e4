package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// opensTaskTool reports whether a tool is a task tool that the caller may use whatever the rules
// say of it. That is so if the caller may use another tool of the same server, since a list does
// not say which tools start tasks.
func (v *view) opensTaskTool(ctx context.Context, u *upstream, own string) bool {
	if interim.UsualRole(own) == "" || !u.admits(ctx) {
		return false
	}
	c, err := u.pool.listConn(ctx, true)
	var x *index[definition]
	if err == nil {
		x, err = c.catalog.tools.scanned(ctx)
	}
	if err != nil && requestOf(ctx).Method == protocol.MethodCallTool { // "Unknown tool" would end the caller's wait.
		mcp.FailRequest(ctx, rpcerr.Unavailable(u.explain(ctx, err).Error()))
	}
	if x == nil {
		return false
	}
	if d := x.get(own); d == nil || !d.task.usual || v.hasOwnTool(ctx, v.toolInfo(u, d).Name) {
		return false
	}
	others := x.filter(func(d *definition) bool { return d.task.role == "" && strings.HasPrefix(d.Name, interim.Prefix(own)) })
	usesOther := slices.ContainsFunc(others, func(d *definition) bool {
		visibleTool := v.opts.Server.VisibleTool
		return u.allows(ctx, mcp.KindTool, d.Name) && v.isVisible(ctx, u, d.Name) && (visibleTool == nil || visibleTool(ctx, new(v.toolInfo(u, d))))
	})
	return usesOther && (v.opts.AllowTaskTool == nil || v.opts.AllowTaskTool(ctx, u.Name, own))
}

// probeKey holds a *bool in the context of a lookup that skips the rules. The source sets it.
type probeKey struct{}

// hasOwnTool reports whether a tool that was added to the gateway's server has taken a name. The
// rules hold for that one.
func (v *view) hasOwnTool(ctx context.Context, name string) bool {
	var reachedSource bool
	_ = v.srv.Authorize(context.WithValue(ctx, probeKey{}, &reachedSource), mcp.Item{Kind: mcp.KindTool, Name: name})
	return !reachedSource
}

// allows is remote.allows, and also lets a task tool through.
func (v *view) allows(ctx context.Context, u *upstream, kind mcp.Kind, own string) bool {
	return u.allows(ctx, kind, own) || kind == mcp.KindTool && v.opensTaskTool(ctx, u, own)
}

// visibleTool is Options.Server.VisibleTool, and also lets a task tool through.
func (v *view) visibleTool(ctx context.Context, info *mcp.ToolInfo) bool {
	if ctx.Value(probeKey{}) != nil || v.opts.Server.VisibleTool(ctx, info) {
		return true
	}
	u, own := v.split(info.Name)
	return u != nil && interim.Role(info.Meta) != "" && v.opensTaskTool(ctx, u, u.unalias(ctx, own))
}
