package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/state/access"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/wait"
)

// drainTimeout is how long calls may go on at an upstream that was changed or removed.
const drainTimeout = 30 * time.Second

// An upstream is a server, with the connections to it and the calls in flight there.
type upstream struct {
	*remote
	rank      int // Its place among the upstreams. It grows along their order.
	audience  *audience
	health    *health
	pool      *pool
	tasks     relayedTasks
	longCalls relayedTasks // Those that would outlast their caller's connection.
	shares    shares
	calls     atomic.Int32 // Sent, and not yet ended.
	routed    atomic.Int32 // Requests that name this upstream, sent or not.
}

func newUpstream(ctx context.Context, r *remote, a *audience, callers *presence) *upstream {
	h := newHealth(r.Name, r.opts.StartTimeout)
	return &upstream{remote: r, audience: a, health: h, shares: newShares(r.opts.Server.Limits), pool: newPool(ctx, r, a, h, callers)}
}

// succeed takes over the place and the subscriptions of the upstream that u replaces. It
// comes before the pool starts.
func (u *upstream) succeed(old *upstream) {
	u.rank, u.pool.inherited = old.rank, old.pool.followed()
	if !old.isBusy() { // Its process may hold a lock or a port that the new one needs.
		u.pool.predecessor = old.pool.stopped
	}
}

// retire stops the upstream once its calls have ended, or drainTimeout has passed.
func (u *upstream) retire(removed bool) {
	defer u.pool.stop()
	ctx, cancel := context.WithTimeout(u.pool.ctx, drainTimeout)
	defer cancel()
	if removed {
		_ = u.audience.scoped.Shutdown(ctx) // Calls that it cuts short get an error.
	}
	for u.isBusy() && wait.For(ctx, 50*time.Millisecond) == nil {
	}
}

// endAccess cancels some callers' tasks that no run follows, and closes their own connections.
func (u *upstream) endAccess(ctx context.Context, of access.Selection) {
	theirs := func(t relayed) bool {
		return t.caller != nil && identityOfCaller(t.caller).isAmong(of) && (of.SignIn == "" || t.caller.Claims["sid"] == of.SignIn)
	}
	for t, found := u.tasks.take(theirs); found; t, found = u.tasks.take(theirs) {
		t.conn.abandon(mcp.ContextWithCaller(ctx, t.caller), t.theirs)
	}
	for t, found := u.longCalls.take(theirs); found; t, found = u.longCalls.take(theirs) {
		u.cancelLongCall(mcp.ContextWithCaller(ctx, t.caller), t)
	}
	if of.SignIn == "" { // A user's sign-ins share a connection.
		u.pool.closeAll(of)
	}
}

func (u *upstream) isBusy() bool { return u.routed.Load() > 0 || u.calls.Load() > 0 }

func (u *upstream) status() Status {
	s := u.health.current()
	s.Connections, s.Calls = u.pool.size(), int(u.calls.Load())
	return s
}
