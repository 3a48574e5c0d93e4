package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// separator joins an upstream's name and the name of its tool or prompt.
const separator = "__"

// A view is one of the gateway's servers, and the upstreams that it serves.
type view struct {
	g        *Gateway
	srv      *mcp.Server
	members  atomic.Pointer[[]*upstream]
	prefixed bool
}

// newView returns the view of one upstream, or of all for the empty name.
func newView(g *Gateway, upstreamName string) *view {
	v := &view{g: g, prefixed: upstreamName == ""}
	v.members.Store(new([]*upstream))
	name, opts := g.self.Name, g.opts.Server
	if !v.prefixed {
		name += "/" + upstreamName // A name of its own keeps its sessions, sealed state and tasks apart.
	}
	if opts.Visible != nil {
		opts.Visible = v.visible
	}
	opts.OnSessionEnd, opts.OnSessionStream = v.sessionEnded, v.streamOpened
	if opts.Store != nil {
		opts.Store = &impatientStore{Store: opts.Store}
	}
	v.srv = mcp.NewServer(name, g.self.Version, &opts)
	return v
}

// setUp gives the server its sources and middleware.
func (v *view) setUp() {
	v.srv.AddToolSource(tools{v})
	v.srv.AddPromptSource(prompts{v})
	v.srv.AddResourceSource(resources{v})
	if v.prefixed {
		v.srv.Use(v.nameAppTools)
	}
	v.srv.Use(v.observe)
	if v.g.opts.Setup != nil {
		v.g.opts.Setup(v.srv)
	}
	v.srv.Use(v.extend, v.relayCancellation, v.trackListens)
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
	if pinned := traceFrom(ctx).upstream.Load(); u != nil && pinned != nil && pinned.g == v.g && pinned.Name == u.Name {
		u = pinned
	}
	if u != nil && kind == mcp.KindTool && v.admits(ctx, u) {
		own = u.unalias(ctx, own)
	}
	if u == nil || !v.allows(ctx, u, kind, own) {
		return nil, "", mcp.ErrNotFound
	}
	return u, own, nil
}

func (v *view) allows(ctx context.Context, u *upstream, kind mcp.Kind, name string) bool {
	return v.admits(ctx, u) && (v.g.opts.Allow == nil || v.g.opts.Allow(ctx, u.Name, mcp.Item{Kind: kind, Name: name}))
}

// admits reports whether the caller may use an upstream at all.
func (v *view) admits(ctx context.Context, u *upstream) bool {
	return v.g.opts.AllowUpstream == nil || v.g.opts.AllowUpstream(ctx, u.Name)
}

// admitted returns the upstreams that the caller may use.
func (v *view) admitted(ctx context.Context) []*upstream {
	return slices.DeleteFunc(slices.Clone(v.upstreams()), func(u *upstream) bool { return !v.admits(ctx, u) })
}

// visible shows Options.Server.Visible one name for an item, whatever callers call it.
func (v *view) visible(ctx context.Context, item mcp.Item) bool {
	if item.Kind == mcp.KindResource {
		_, item.Name = v.unaliasView(item.Name)
	} else if u, own := v.split(item.Name); u != nil {
		if item.Kind == mcp.KindTool && v.admits(ctx, u) {
			own = u.unalias(ctx, own)
		}
		item.Name = u.Name + separator + own
	}
	return v.g.opts.Server.Visible(ctx, item)
}

// extend is middleware for what a Source cannot serve.
func (v *view) extend(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		if !v.g.served.Load() {
			v.g.served.Store(true)
		}
		result, err := next(ctx, req)
		switch r := result.(type) {
		case *protocol.InitializeResult:
			r = new(*r)
			v.describe(ctx, &r.Capabilities, &r.Instructions)
			return r, err
		case *protocol.DiscoverResult:
			r = new(*r)
			v.describe(ctx, &r.Capabilities, &r.Instructions)
			return r, err
		}
		if req.Method == protocol.NotifyRootsChanged {
			v.rootsChanged(ctx)
		}
		if serve := v.skillMethod(req.Method); serve != nil && isUnknownMethod(err) {
			return serve(ctx, req)
		}
		return result, err
	}
}

// describe adds what the upstreams say of themselves to what the server does.
func (v *view) describe(ctx context.Context, capabilities *protocol.ServerCapabilities, instructions *string) {
	if !v.prefixed && v.admits(ctx, v.upstreams()[0]) {
		u := v.upstreams()[0]
		_ = v.g.awaitFirst(ctx, u.tried, u.began) // A caller can do without.
		if theirs := u.snapshot().Server.Instructions; theirs != "" && *instructions != "" {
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
		status := u.snapshot()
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
