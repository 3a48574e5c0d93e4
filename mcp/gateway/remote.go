package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// separator joins an upstream's name and the name of its tool or prompt.
const separator = "__"

// A remote is an upstream apart from its connections: how it is configured, and what all
// of those connections have learned of it.
type remote struct {
	Upstream
	opts     *Options
	self     protocol.Implementation // How the gateway introduces itself.
	log      *slog.Logger
	warnings warnings
	links    links
	queues   sync.Map // Those of queueOf, by the type of their entries.

	hasTaskTools atomic.Bool // It has listed a wait tool or a cancel tool.
}

func newRemote(spec Upstream, opts *Options, self protocol.Implementation) *remote {
	spec.MaxConnections = cmp.Or(spec.MaxConnections, 32)
	spec.takeCallTimeout()
	log := opts.Server.Logger.With("upstream", spec.Name)
	return &remote{Upstream: spec, opts: opts, self: self, log: log, warnings: warnings{log: log}}
}

// admits reports whether the caller may use the upstream at all.
func (r *remote) admits(ctx context.Context) bool {
	return r.opts.AllowUpstream == nil || r.opts.AllowUpstream(ctx, r.Name)
}

// allows reports whether the caller may use an item, given its name at the upstream.
func (r *remote) allows(ctx context.Context, kind mcp.Kind, name string) bool {
	return r.admits(ctx) && (r.opts.Allow == nil || r.opts.Allow(ctx, r.Name, mcp.Item{Kind: kind, Name: name}))
}

// showsResource asks Options.Server.Visible about a URI.
func (r *remote) showsResource(ctx context.Context, uri string) bool {
	visible := r.opts.Server.Visible
	return visible == nil || visible(ctx, mcp.Item{Kind: mcp.KindResource, Name: uri})
}

// leastWait is the least time limit of a wait, which takes an upstream 45 s by default.
const leastWait = 2 * time.Minute

// waitTimeout returns the Timeout of the upstream's wait tool.
func (r *remote) waitTimeout() time.Duration {
	if limit := cmp.Or(r.Timeout, r.opts.Server.Limits.HandlerTimeout); limit > 0 {
		return max(limit, leastWait)
	}
	return r.Timeout
}

// web returns the upstream's endpoint if it is a URL. takeCallTimeout has left no pointer to one.
func (r *remote) web() (_ client.HTTP, ok bool) {
	web, ok := r.Endpoint.(client.HTTP)
	return web, ok
}

// isLocal reports whether connecting may start a process.
func (r *remote) isLocal() bool {
	_, ok := r.web()
	return !ok
}
