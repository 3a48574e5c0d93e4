package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/state/seal"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// A view is the upstreams that one of the gateway's servers has, and the names that they have there.
type view struct {
	srv       *mcp.Server
	members   atomic.Pointer[[]*upstream]
	prefixed  bool
	opts      *Options
	sealer    *seal.Sealer
	forwarder *forwarder
}

func (v *view) upstreams() []*upstream { return *v.members.Load() }

func (v *view) named(name string) *upstream {
	for _, u := range v.upstreams() {
		if u.Name == name {
			return u
		}
	}
	return nil
}

// prefix returns what comes before the names of an upstream's tools and prompts.
func (v *view) prefix(u *upstream) string {
	if v.prefixed {
		return u.Name + separator
	}
	return ""
}

// split returns the upstream that a caller's name for a tool or prompt points to, or
// nil, and the rest of the name.
func (v *view) split(name string) (*upstream, string) {
	if all := v.upstreams(); !v.prefixed && len(all) > 0 {
		return all[0], name
	}
	prefix, rest, _ := strings.Cut(name, separator)
	if rest == "" {
		return nil, ""
	}
	return v.named(prefix), rest
}

// pin returns the upstream that a name points to, or nil. An update does not stop that
// upstream until the caller has lowered its routed count again.
func (v *view) pin(name string) *upstream {
	for {
		u, _ := v.split(name)
		if u == nil {
			return nil
		}
		u.routed.Add(1)
		if still, _ := v.split(name); still == u {
			return u
		}
		u.routed.Add(-1)
	}
}

// route returns an item's upstream and its own name there. It finds nothing that the
// caller is not allowed.
func (v *view) route(ctx context.Context, kind mcp.Kind, name string) (*upstream, string, error) {
	u, own := v.split(name)
	// The trace may be another gateway's, which has other options.
	if pinned := traceFrom(ctx).upstream.Load(); u != nil && pinned != nil && pinned.opts == v.opts && pinned.Name == u.Name {
		u = pinned
	}
	if u != nil && kind == mcp.KindTool && u.admits(ctx) {
		own = u.unalias(ctx, own)
	}
	if u == nil || !v.allows(ctx, u, kind, own) {
		return nil, "", mcp.ErrNotFound
	}
	return u, own, nil
}

// admitted returns the upstreams that the caller may use.
func (v *view) admitted(ctx context.Context) []*upstream {
	return slices.DeleteFunc(slices.Clone(v.upstreams()), func(u *upstream) bool { return !u.admits(ctx) })
}

// visible shows Options.Server.Visible one name for an item, whatever callers call it.
func (v *view) visible(ctx context.Context, item mcp.Item) bool {
	if item.Kind == mcp.KindResource {
		_, item.Name = v.unaliasView(item.Name)
	} else if u, own := v.split(item.Name); u != nil {
		if item.Kind == mcp.KindTool && u.admits(ctx) {
			own = u.unalias(ctx, own)
			return ctx.Value(probeKey{}) != nil || v.isVisible(ctx, u, own) || v.opensTaskTool(ctx, u, own)
		}
		item.Name = u.Name + separator + own
	}
	return v.opts.Server.Visible(ctx, item)
}

// isVisible asks Options.Server.Visible about an upstream's tool.
func (v *view) isVisible(ctx context.Context, u *upstream, own string) bool {
	visible := v.opts.Server.Visible
	return visible == nil || visible(ctx, mcp.Item{Kind: mcp.KindTool, Name: u.Name + separator + own})
}

// toolInfo returns an upstream's tool as callers get it.
func (v *view) toolInfo(u *upstream, d *definition) mcp.ToolInfo {
	info := mcp.ToolInfo{
		Name: d.scopedName, Title: d.Title, Description: d.Description, InputSchema: d.input, OutputSchema: d.output,
		Annotations: d.Annotations, Icons: d.Icons, Meta: d.Meta, Extra: d.Extra, SkipValidation: true, Timeout: u.Timeout,
	}
	if v.prefixed {
		info.Name = u.Name + separator + d.prefixedName
	}
	if d.task.role == interim.WaitTool {
		info.Timeout = u.waitTimeout()
	}
	return info
}

// unaliasView returns the upstream that an alias points to, or nil, and the URI to use there.
func (v *view) unaliasView(uri string) (*upstream, string) {
	if v.prefixed && strings.HasPrefix(uri, viewPrefix) {
		for _, u := range v.upstreams() {
			if rest, ok := strings.CutPrefix(uri, string(u.audience.aliases)); ok {
				return u, viewPrefix + rest
			}
		}
	}
	return nil, uri
}

// viewIsTaken reports whether a URI leads the caller to the view of an upstream before u.
func (v *view) viewIsTaken(ctx context.Context, u *upstream, uri string) bool {
	return strings.HasPrefix(uri, viewPrefix) && slices.ContainsFunc(v.upstreams(), func(earlier *upstream) bool {
		if earlier.rank >= u.rank || !earlier.allows(ctx, mcp.KindResource, uri) {
			return false
		}
		c, err := earlier.pool.listConn(ctx, true)
		return err == nil && (c.catalog.hasView(ctx, uri) || c.catalog.resources.known().get(uri) != nil)
	})
}

// describe adds what the upstreams say of themselves to what the server does.
func (v *view) describe(ctx context.Context, capabilities *protocol.ServerCapabilities, instructions *string) {
	if !v.prefixed && v.upstreams()[0].admits(ctx) {
		u := v.upstreams()[0]
		_ = u.health.first.await(ctx) // A caller can do without.
		if theirs := u.health.current().Server.Instructions; theirs != "" && *instructions != "" {
			*instructions += "\n\n" + theirs
		} else if theirs != "" {
			*instructions = theirs
		}
	}
	extensions := map[string]protocol.Fields{}
	for _, name := range []string{extensionApps, extensionSkills, callertag.Key} {
		if settings := v.commonSettings(name); settings != nil {
			extensions[name] = settings
		}
	}
	if len(extensions) > 0 {
		maps.Copy(extensions, capabilities.Extensions)
		capabilities.Extensions = extensions
	}
}

// commonSettings returns the settings that all upstreams with an extension agree on, or
// nil if none has it. One that is still starting may have it, and a caller asks only once.
func (v *view) commonSettings(extension string) (common protocol.Fields) {
	var unknown bool
	for _, u := range v.upstreams() {
		status := u.health.current()
		unknown = unknown || status.State == StateStarting
		theirs := status.Server.Capabilities.Extensions[extension]
		if common == nil {
			common = maps.Clone(theirs)
		}
		for key, value := range common {
			if theirs != nil && string(theirs[key]) != string(value) {
				delete(common, key)
			}
		}
	}
	if common == nil && unknown {
		return protocol.Fields{}
	}
	return common
}
