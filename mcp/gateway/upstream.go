package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
)

// The failures whose text a caller may read.
var (
	errDown = errors.New("it is unavailable; try again later")
	errSlow = errors.New("it is too slow to answer; try again later")
	errFull = errors.New("it has as many callers as it may have; try again later, or have the gateway's operator " +
		"raise MaxConnections, shorten IdleTimeout, or set Shared if all callers may see the same state")
	errProxied = errors.New("it keeps state for each caller, and anonymous requests through a proxy cannot be told apart; " +
		"authenticate, use a session (a revision before 2026-07-28), or have the gateway's operator set Shared " +
		"if all callers may see the same state")
	errOutgrown = errors.New("it has started to keep state for each caller; the request was not run, and can be sent again")
)

var readable = []error{errDown, errSlow, errFull, errProxied, errOutgrown, errFollowsTooMany}

var allKinds = []mcp.Kind{mcp.KindTool, mcp.KindPrompt, mcp.KindResource}

// An upstream is a server, with the connections to it.
type upstream struct {
	Upstream
	g           *Gateway
	log         *slog.Logger
	rank        int // Its place among the upstreams. It grows along their order.
	aliasPrefix string
	scoped      *view
	predecessor <-chan struct{} // If set, no connection is made before it closes.

	ctx     context.Context // Ends with the gateway, or after the upstream has been retired.
	stop    context.CancelFunc
	stopped chan struct{} // Closed once its connections are.
	began   time.Time
	tried   chan struct{} // Closed after the first attempt to connect.
	calls   atomic.Int32  // Sent, and not yet ended.
	routed  atomic.Int32  // Requests that name this upstream, sent or not.
	running sync.WaitGroup

	mu     sync.Mutex
	status Status
	conns  map[owner]*conn
	common *conn // The shared connection, or a spare, or nil.
	missed bool  // A caller did without the upstream, for want of any connection.
	// inherited holds the URIs that closed connections followed. A shared one's are nobody's.
	inherited  map[owner][]string
	exiting    []<-chan struct{} // The stopped channels of closed connections whose place nobody has taken.
	warnedFull time.Time

	links  links
	tasks  relayedTasks
	warned warnings
}

func newUpstream(g *Gateway, spec Upstream) *upstream {
	spec.MaxConnections = cmp.Or(spec.MaxConnections, 32)
	u := &upstream{
		Upstream: spec, g: g, log: g.opts.Server.Logger.With("upstream", spec.Name), began: time.Now(), aliasPrefix: aliasPrefix(g.self.Name, spec.Name),
		stopped: make(chan struct{}), tried: make(chan struct{}), conns: map[owner]*conn{}, inherited: map[owner][]string{},
	}
	u.status = Status{Name: u.Name, State: StateStarting, Since: u.began}
	u.ctx, u.stop = context.WithCancel(g.ctx)
	return u
}

func (u *upstream) start() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.dialCommon(nil)
	u.g.running.Go(func() {
		defer close(u.stopped)
		<-u.ctx.Done()
		u.mu.Lock() // No connection is added after this.
		clear(u.conns)
		u.mu.Unlock()
		u.running.Wait()
	})
}

// retire stops the upstream once its calls have ended, or drainTimeout has passed.
func (u *upstream) retire(removed bool) {
	defer u.stop()
	ctx, cancel := context.WithTimeout(u.ctx, drainTimeout)
	defer cancel()
	if removed {
		_ = u.scoped.srv.Shutdown(ctx) // Calls that it cuts short get an error.
	}
	for u.isBusy() && sleep(ctx, 50*time.Millisecond) {
	}
}

func (u *upstream) isBusy() bool { return u.routed.Load() > 0 || u.calls.Load() > 0 }

// web returns the upstream's endpoint if it is a URL.
func (u *upstream) web() (_ client.HTTP, ok bool) {
	if pointer, ok := u.Endpoint.(*client.HTTP); ok {
		return *pointer, true
	}
	web, ok := u.Endpoint.(client.HTTP)
	return web, ok
}

// isLocal reports whether connecting may start a process.
func (u *upstream) isLocal() bool {
	_, ok := u.web()
	return !ok
}

// explain turns the failure of a request into what its caller may read. What tells
// of the network or the process behind the gateway is only logged.
func (u *upstream) explain(ctx context.Context, err error) error {
	traceFrom(ctx).failed.Store(true)
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case slices.ContainsFunc(readable, func(ours error) bool { return errors.Is(err, ours) }), refused && refusal.Code != 0:
		return fmt.Errorf("server %q: %w", u.Name, err)
	}
	u.log.WarnContext(ctx, "gateway: a request failed", "error", err)
	switch {
	case refused:
		return fmt.Errorf("server %q answered with HTTP status %d", u.Name, refusal.Status)
	case errors.Is(err, jsonrpc.ErrTooLarge):
		return fmt.Errorf("server %q sent a message over the gateway's size limit", u.Name)
	case errors.Is(err, client.ErrSessionExpired):
		return fmt.Errorf("the gateway's session with server %q had expired; the request was not run, and can be sent again", u.Name)
	case errors.Is(err, jsonrpc.ErrClosed):
		return fmt.Errorf("the connection to server %q failed; the request may have taken effect, and was not sent again", u.Name)
	}
	return fmt.Errorf("server %q sent no usable reply", u.Name)
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
