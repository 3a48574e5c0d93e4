package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenon/tenon/mcp"
)

const defaultIdleTimeout = 30 * time.Minute

// A lease is the use of one caller's connection. The upstream's lock guards it.
type lease struct {
	owner   owner
	program [2]string     // The client's name and address, which tell anonymous callers apart a little.
	limit   time.Duration // Of idleness, or negative.

	holders map[<-chan struct{}]bool // The Done channel of each request that uses it.
	calls   int                      // Ever sent. Without any, the upstream has no state to lose.
	tasks   int                      // Being relayed.
	ended   bool                     // The owner's session is over.
	hungUp  bool                     // A stream of that session has closed since the last request.
	used    time.Time
	idle    *time.Timer
}

func newLease(o owner, first *mcp.Request, limit time.Duration) lease {
	if limit == 0 && first.Session != "" && first.Header == nil && first.Peer == "" {
		limit = -1 // The end of a client on stdio is never missed.
	}
	return lease{
		owner: o, program: [2]string{first.Client().Name, peerHost(first)}, limit: cmp.Or(limit, defaultIdleTimeout),
		holders: map[<-chan struct{}]bool{},
	}
}

func (l *lease) isHeld() bool {
	for done := range l.holders {
		if !isClosed(done) {
			return true
		}
	}
	return false
}

// leastNeeded returns the idle connection to close for a new one, or nil. It spares another
// identity's only connection, unless that has served no call. It takes one that has only listed,
// or else from whoever has the most, and there a session of one call first: many clients open one
// for each call, and never end it. Anonymous callers may be different people, so one does not
// close another's session of several calls, unless its client has left.
func (u *upstream) leastNeeded(newcomer identity) *conn {
	byIdentity, byProgram := map[identity]int{newcomer: 1}, map[[2]string]int{}
	for o, c := range u.conns {
		if o != nobody {
			byIdentity[o.identity]++
			byProgram[c.lease.program]++
		}
	}
	var idle []*conn
	for o, c := range u.conns {
		strangers := o.identity == identity{} && newcomer == identity{} && c.lease.calls > 1 && !c.isDeserted()
		if o != nobody && !c.lease.isHeld() && !strangers && (byIdentity[o.identity] > 1 || c.lease.calls == 0) {
			idle = append(idle, c)
		}
	}
	if len(idle) == 0 {
		return nil
	}
	worth := func(c *conn) []int {
		l, follows := &c.lease, min(c.following.count(), 1)
		return []int{min(l.calls+follows, 1), -byIdentity[l.owner.identity], follows, min(l.calls, 1), -byProgram[l.program], min(l.calls, 2)}
	}
	return slices.MinFunc(idle, func(a, b *conn) int {
		return cmp.Or(slices.Compare(worth(a), worth(b)), a.lease.used.Compare(b.lease.used))
	})
}

// isDeserted reports whether the owner's client has closed its stream, and not come back. The
// TypeScript client leaves in that way, with no DELETE. The caller holds the upstream's lock.
func (c *conn) isDeserted() bool {
	return c.lease.hungUp && !c.u.g.streams.has(c.lease.owner)
}

// withLease runs f under the upstream's lock, if the connection is a caller's own.
func (c *conn) withLease(f func(*lease)) {
	if c.is(roleOwn) {
		c.u.mu.Lock()
		defer c.u.mu.Unlock()
		f(&c.lease)
	}
}

// hold keeps a caller's own connection open until ctx ends.
func (c *conn) hold(ctx context.Context) { c.withLease(func(*lease) { c.holdLocked(ctx) }) }

func (c *conn) holdLocked(ctx context.Context) {
	l, done := &c.lease, ctx.Done()
	l.hungUp = false
	if done != nil && !l.holders[done] {
		l.holders[done] = true
		context.AfterFunc(ctx, func() {
			c.withLease(func(l *lease) {
				delete(l.holders, done)
				c.touch()
			})
		})
	}
	c.touch()
}

// holdForTask keeps a caller's own connection open until release, even past its session.
func (c *conn) holdForTask() (release func()) {
	running, done := context.WithCancel(context.Background())
	c.hold(running)
	c.withLease(func(l *lease) { l.tasks++ })
	return func() {
		done()
		c.withLease(func(l *lease) {
			if l.tasks--; l.ended && l.tasks == 0 {
				c.closeLocked()
			}
		})
	}
}

// touch starts the idle time anew. The caller holds the upstream's lock.
func (c *conn) touch() {
	l := &c.lease
	switch l.used = time.Now(); {
	case l.limit < 0 || c.ctx.Err() != nil:
	case l.idle != nil:
		l.idle.Reset(l.limit)
	default:
		idle := time.AfterFunc(l.limit, func() { c.withLease(c.closeIfIdle) })
		context.AfterFunc(c.ctx, func() { idle.Stop() })
		l.idle = idle
	}
}

func (c *conn) closeIfIdle(l *lease) {
	switch {
	case c.ctx.Err() != nil || len(l.holders) > 0 || time.Since(l.used) < l.limit:
	case c.u.g.listeners.has(l.owner):
		c.touch()
	default:
		c.evictLocked()
		c.u.keepWatch(c)
	}
}

// sessionEnded closes the connections of a session, which no request can use again.
func (v *view) sessionEnded(session string) {
	for _, u := range v.upstreams() {
		u.mu.Lock()
		for o, c := range u.conns {
			if o.session != session {
				continue
			}
			if c.lease.ended = true; c.lease.tasks == 0 {
				c.closeLocked()
			}
		}
		for o := range u.inherited {
			if o.session == session {
				delete(u.inherited, o)
			}
		}
		u.mu.Unlock()
	}
	if also := v.g.opts.Server.OnSessionEnd; also != nil {
		also(session)
	}
}

// streamOpened notes a legacy session's stream while it lasts.
func (v *view) streamOpened(session string) (closed func()) {
	var also func()
	if opened := v.g.opts.Server.OnSessionStream; opened != nil {
		also = opened(session)
	}
	anonymous := owner{session: session}
	v.g.streams.add(anonymous, +1)
	return func() {
		v.g.streams.add(anonymous, -1)
		for _, u := range v.upstreams() {
			u.mu.Lock()
			if c := u.conns[anonymous]; c != nil {
				c.lease.hungUp = true
			}
			u.mu.Unlock()
		}
		if also != nil {
			also()
		}
	}
}

// closeLocked ends a connection whose owner has left. The caller holds the upstream's lock.
func (c *conn) closeLocked() {
	if c.ctx.Err() == nil {
		c.removeLocked()
		c.u.keepWatch(c)
	}
}

func (c *conn) removeLocked() {
	delete(c.u.conns, c.lease.owner)
	c.stop()
	c.u.exiting = append(c.u.exiting, c.stopped)
}

// evictLocked ends a connection whose owner may come back, or may have a stream open. That
// stream is told to read again, which opens a new connection and holds it.
func (c *conn) evictLocked() {
	u := c.u
	c.removeLocked()
	uris := c.following.all()
	if len(uris) == 0 {
		return
	}
	for o := range u.inherited {
		if len(u.inherited)/4 < u.MaxConnections {
			break
		}
		delete(u.inherited, o) // It resumes when its stream opens again.
	}
	u.inherited[c.lease.owner] = uris
	u.remind(uris...)
}

// keepWatch follows the last connection to an upstream that is down with a spare, since
// nothing else would see it come back. The caller holds the lock.
func (u *upstream) keepWatch(closed *conn) {
	if len(u.conns) == 0 && u.common == nil && u.status.State != StateUp {
		u.dialCommon(closed.stopped)
	}
}
