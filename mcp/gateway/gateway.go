package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/state/seal"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// drainTimeout is how long calls may go on at an upstream that was changed or removed.
const drainTimeout = 30 * time.Second

// A Gateway holds the connections to its upstreams, and the servers in front of
// them. It is safe for concurrent use.
type Gateway struct {
	opts    Options
	self    protocol.Implementation
	sealer  *seal.Sealer
	all     *view
	parked  sync.Map // Each *exchange that waits for its caller's answers, by id.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	began     time.Time
	served    atomic.Bool // A request has come.
	listeners listeners   // The listens for changes of lists, which need their owner's connections open.
	streams   listeners   // The GET streams of legacy sessions, by session alone.

	updating sync.Mutex
	lastRank int  // Under updating.
	closed   bool // Under updating.
}

// New starts connecting to the upstreams, and waits neither for them nor for a Store
// that hangs. name and version are as for [mcp.NewServer]. opts may be nil.
func New(name, version string, upstreams []Upstream, opts *Options) (*Gateway, error) {
	o, err := cmp.Or(opts, &Options{}).withDefaults()
	if err = cmp.Or(err, check(upstreams)); err != nil {
		return nil, fmt.Errorf("gateway: %w", err)
	}
	g := &Gateway{opts: o, self: protocol.Implementation{Name: name, Version: version}, began: time.Now()}
	if g.sealer, err = seal.New(name, o.Server.Keys); err != nil {
		return nil, fmt.Errorf("gateway: Server.Keys: %w", err)
	}
	g.all = newView(g, "")
	g.all.setUp()
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.apply(Changes{Set: upstreams})
	return g, nil
}

// Server returns the server that has every upstream. Tools of its own may be added.
func (g *Gateway) Server() *mcp.Server { return g.all.srv }

// Scoped returns the server that has one upstream under its original names, or
// nil if there is no such upstream. It stays the same until the upstream is removed.
func (g *Gateway) Scoped(upstream string) *mcp.Server {
	if u := g.all.named(upstream); u != nil {
		return u.scoped.srv
	}
	return nil
}

// Changes are what [Gateway.Update] does to the upstreams.
type Changes struct {
	// Set adds upstreams after the others. One whose name is taken replaces that
	// upstream in its place, and connects anew.
	Set []Upstream
	// Remove names upstreams to take away. Their scoped servers shut down.
	Remove []string
}

// Update makes all of the changes, or none if there is a mistake in one. It leaves the
// other upstreams alone, and tells callers that the lists have changed, unless the gateway
// has only just started and has served no request. Calls in flight
// at an upstream that is replaced or removed have 30 s to finish; Update waits neither
// for them nor for a new connection.
func (g *Gateway) Update(c Changes) error {
	g.updating.Lock()
	defer g.updating.Unlock()
	err := check(c.Set)
	for _, name := range c.Remove {
		if g.all.named(name) == nil {
			err = fmt.Errorf("there is no upstream %q to remove", name)
		} else if slices.ContainsFunc(c.Set, func(u Upstream) bool { return u.Name == name }) {
			err = fmt.Errorf("upstream %q is both set and removed", name)
		}
	}
	if g.closed {
		err = errors.New("it has been shut down")
	}
	if err != nil {
		return fmt.Errorf("gateway: %w", err)
	}
	g.apply(c)
	return nil
}

// apply makes changes that have been checked.
func (g *Gateway) apply(c Changes) {
	before := g.all.upstreams()
	after := slices.DeleteFunc(slices.Clone(before), func(u *upstream) bool { return slices.Contains(c.Remove, u.Name) })
	var building sync.WaitGroup // Each new server may wait a moment for the Store.
	for _, spec := range c.Set {
		u := newUpstream(g, spec)
		if i := slices.IndexFunc(after, func(old *upstream) bool { return old.Name == u.Name }); i >= 0 {
			u.rank, u.scoped, u.inherited = after[i].rank, after[i].scoped, after[i].followed()
			if !after[i].isBusy() { // Its process may hold a lock or a port that the new one needs.
				u.predecessor = after[i].stopped
			}
			after[i] = u
			continue
		}
		g.lastRank++
		u.rank, after = g.lastRank, append(after, u)
		building.Go(func() { u.scoped = newView(g, u.Name) })
	}
	building.Wait()
	for _, u := range after {
		if len(u.scoped.upstreams()) == 0 {
			u.scoped.setUp()
		}
	}
	for _, u := range after {
		if !slices.Contains(before, u) {
			u.start()
			u.scoped.members.Store(&[]*upstream{u})
		}
	}
	g.all.members.Store(&after)
	for _, u := range before {
		if !slices.Contains(after, u) {
			for _, uris := range u.followed() { // Each stream resumes its own at the new upstream.
				u.remind(uris...)
			}
			removed := slices.Contains(c.Remove, u.Name)
			g.running.Go(func() { u.retire(removed) })
		}
	}
	quiet := g.isNew()
	for _, u := range slices.Concat(before, after) {
		if !quiet && slices.Contains(before, u) != slices.Contains(after, u) {
			u.announce(allKinds...)
		}
	}
}

// isNew reports whether the gateway is still being set up, so that no client knows its lists.
// The time counts too, since a legacy client can open its stream without a request.
func (g *Gateway) isNew() bool { return !g.served.Load() && time.Since(g.began) < g.opts.StartTimeout }

// Shutdown shuts down the servers as [mcp.Server.Shutdown] does, and then closes
// the connections and stops the subprocesses.
func (g *Gateway) Shutdown(ctx context.Context) error {
	g.updating.Lock()
	g.closed = true
	g.updating.Unlock()
	upstreams := g.all.upstreams()
	outcomes := make(chan error, len(upstreams))
	for _, u := range upstreams {
		go func() { outcomes <- u.scoped.srv.Shutdown(ctx) }()
	}
	err := g.all.srv.Shutdown(ctx)
	for range upstreams {
		err = cmp.Or(err, <-outcomes)
	}
	g.stop()
	g.running.Wait()
	return err
}
