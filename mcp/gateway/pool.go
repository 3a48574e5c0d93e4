package gateway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// errStarting is pick's answer until the upstream has shown whether it keeps state.
var errStarting = errors.New("it is starting")

// errCostsState is pick's answer to a list that could get room only by closing a connection
// which has served a call.
var errCostsState = errors.New("another caller would lose its state")

// A need is what a connection is wanted for.
type need int

const (
	needUse      need = iota // A call, or a subscription.
	needList                 // The caller's own list.
	needLentList             // A list through nobody's connection.
)

// conn returns the connection for the caller of ctx, and keeps it open until ctx ends.
func (u *upstream) conn(ctx context.Context) (*conn, error) {
	for {
		c, err := u.pick(ctx, needUse)
		if !errors.Is(err, errStarting) {
			return c, err
		}
		select {
		case <-c.tried:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// listConn is conn for reading a list, and waits only StartTimeout. With lend, a caller that
// is refused a connection gets nobody's, so that a list of several upstreams is whole.
func (u *upstream) listConn(ctx context.Context, lend bool) (*conn, error) {
	for why := needList; ; {
		switch c, err := u.pick(ctx, why); {
		case errors.Is(err, errCostsState), lend && (errors.Is(err, errProxied) || errors.Is(err, errFull)):
			why = needLentList
		case !errors.Is(err, errStarting):
			return c, err
		default:
			if err := u.g.awaitFirst(ctx, c.tried, c.began); err != nil && (ctx.Err() != nil || u.giveUpOn(c)) {
				return nil, err
			}
		}
	}
}

// giveUpOn notes that a caller does without an upstream, unless it has just connected.
func (u *upstream) giveUpOn(spare *conn) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if spare.up.Load() != nil {
		return false
	}
	u.missed = true
	return true
}

// pick finds or opens a connection for the caller of ctx. With errStarting, it returns the
// connection to wait for.
func (u *upstream) pick(ctx context.Context, why need) (*conn, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	common := u.common
	shares := common != nil && common.is(roleShared)
	if shares && len(u.conns) == 0 {
		return common, nil
	}
	o := nobody
	if why != needLentList {
		o = ownerOf(ctx)
	}
	refused := o == nobody && why != needLentList
	switch c := u.conns[o]; {
	case ctx.Err() != nil: // Its session may have ended, and then nothing would close the connection.
		return nil, ctx.Err()
	case u.ctx.Err() != nil:
		return nil, errDown
	case c != nil && !refused:
		c.holdLocked(ctx)
		return c, nil
	case shares:
		return common, nil
	case common != nil && !isClosed(common.tried):
		return common, errStarting
	case common != nil && common.up.Load() == nil:
		u.missed = true
		return nil, errDown
	case refused:
		u.reconsider()
		return nil, errProxied
	}
	return u.open(ctx, o, why)
}

// open gives an owner a connection. The caller holds the lock.
func (u *upstream) open(ctx context.Context, o owner, why need) (*conn, error) {
	if o != nobody && u.callers() >= u.MaxConnections {
		victim := u.leastNeeded(o.identity)
		if victim == nil {
			if time.Since(u.warnedFull) > time.Minute { // A subscription that waits for room asks every few seconds.
				u.warnedFull = time.Now()
				u.log.WarnContext(ctx, "gateway: a caller was refused, as all connections are taken", "max", u.MaxConnections)
			}
			u.reconsider()
			return nil, errFull
		}
		if why == needList && victim.lease.calls > 0 {
			return nil, errCostsState
		}
		victim.evictLocked()
	}
	leaving := u.takePlace(o)
	c, req := u.common, requestOf(ctx)
	if u.common = nil; c != nil && !c.suits(req) {
		c.stop()
		c, leaving = nil, c.stopped
	}
	if c == nil {
		c = u.newConn(roleOwn, req)
		defer c.dial(leaving)
	}
	c.lease = newLease(o, req, u.IdleTimeout)
	if uris := u.inherited[o]; uris != nil && o != nobody {
		delete(u.inherited, o)
		c.following.resume(uris)
		go c.catchUp() // A spare has subscribed already.
	}
	c.role.Store(int32(roleOwn))
	u.conns[o] = c
	c.holdLocked(ctx)
	return c, nil
}

// takePlace returns what a new connection waits for, or nil. A process counts toward
// MaxConnections until it has exited. The caller holds the lock.
func (u *upstream) takePlace(o owner) (leaving <-chan struct{}) {
	u.exiting = slices.DeleteFunc(u.exiting, isClosed)
	if o != nobody && len(u.exiting) > 0 && u.callers()+len(u.exiting) >= u.MaxConnections {
		leaving, u.exiting = u.exiting[0], u.exiting[1:]
	}
	return leaving
}

// callers counts the connections that MaxConnections bounds. The caller holds the lock.
func (u *upstream) callers() int {
	if u.conns[nobody] != nil {
		return len(u.conns) - 1
	}
	return len(u.conns)
}

// suits reports whether a spare can become a caller's. A legacy upstream learns only in
// the handshake which questions it may ask.
func (c *conn) suits(req *mcp.Request) bool {
	cl := c.up.Load()
	return !c.u.takesQuestions(req) || cl != nil && cl.Server().Version.Has(protocol.Stateless)
}

// dialCommon opens the connection that has no owner. The caller holds the lock.
func (u *upstream) dialCommon(after <-chan struct{}) {
	if u.Shared {
		u.common = u.newConn(roleShared, nil)
		u.common.following.resume(u.inherited[nobody])
	} else {
		u.common = u.newConn(roleSpare, nil)
	}
	u.common.dial(after)
}

// spareLife is the least time between the new sessions that refusals cause.
const spareLife = 3 * time.Second

// reconsider finds out whether an upstream over HTTP still keeps state, since a caller
// that is refused opens no connection which would show it. The caller holds the lock.
func (u *upstream) reconsider() {
	switch {
	case u.isLocal():
	case u.common == nil:
		u.dialCommon(nil)
	case time.Since(u.common.began) > spareLife: // Its old session may outlive a restart.
		u.common.stop()
		u.dialCommon(u.common.stopped)
	}
}

// check decides, for each new session of a connection, whether callers may share it. It
// runs before any request is sent, since a restart can turn a server into one that keeps state.
func (c *conn) check(server client.Server) error {
	u := c.u
	if u.Shared {
		return nil
	}
	// A legacy upstream's question does not say whom it is for.
	canShare := !server.Stateful && (!u.Relay || server.Version.Has(protocol.Stateless))
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case c.ctx.Err() != nil && !c.is(roleOwn):
		return errOutgrown
	case c.is(roleSpare) && canShare:
		c.following.resume(u.inherited[nobody])
		delete(u.inherited, nobody)
		c.role.Store(int32(roleShared))
	case c.is(roleOwn) && canShare && u.common == nil && u.ctx.Err() == nil:
		u.dialCommon(nil)
	case c.is(roleShared) && !canShare:
		c.outgrown.Store(true)
		c.stop()
		u.missed = true
		u.dialCommon(nil)
		u.remind(c.following.all()...)
		return errOutgrown
	}
	return nil
}

// existingConn returns the connection that serves the caller, or nil if it has none.
func (u *upstream) existingConn(ctx context.Context) *conn {
	o := ownerOf(ctx)
	u.mu.Lock()
	defer u.mu.Unlock()
	if c := u.conns[o]; c != nil {
		return c
	}
	if u.common != nil && u.common.is(roleShared) {
		return u.common
	}
	return u.conns[nobody]
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
