package gateway

import (
	"time"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// dial starts a connection once after, which may be nil, is closed. The caller holds the lock.
func (p *pool) dial(c *conn, after <-chan struct{}) {
	s := &supervisor{conn: c, to: p.Endpoint, health: p.health, check: func(server client.Server) error { return p.check(c, server) }}
	release := func() {}
	if web, ok := p.web(); ok {
		if web, release = withOwnTransport(web); c.is(roleSpare) {
			web = keepingCookiesApart(web, &c.tenancy)
		}
		s.to = web
	}
	p.running.Go(func() {
		defer release()
		defer close(c.stopped)
		for _, earlier := range []<-chan struct{}{p.predecessor, after} {
			if earlier != nil {
				<-earlier
			}
		}
		s.run()
	})
}

// dialCommon opens the connection that has no owner. The caller holds the lock.
func (p *pool) dialCommon(after <-chan struct{}) {
	p.common = newConn(p.ctx, p.remote, p.audience, nil)
	if p.Shared {
		p.common.become(roleShared)
		p.common.following.resume(p.inherited[nobody])
	}
	p.dial(p.common, after)
}

// spareLife is the least time between the new sessions that refusals cause.
const spareLife = 3 * time.Second

// reconsider finds out whether an upstream over HTTP still keeps state, since a caller
// that is refused opens no connection which would show it. The caller holds the lock.
func (p *pool) reconsider() {
	switch {
	case p.isLocal():
	case p.common == nil:
		p.dialCommon(nil)
	case time.Since(p.common.first.began) > spareLife: // Its old session may outlive a restart.
		p.common.stop()
		p.dialCommon(p.common.stopped)
	}
}

// check decides, for each new session of a connection, whether callers may share it. It
// runs before any request is sent, since a restart can turn a server into one that keeps state.
func (p *pool) check(c *conn, server client.Server) error {
	if p.Shared {
		return nil
	}
	// A legacy upstream's question does not say whom it is for.
	canShare := !server.Stateful && (!p.Relay || server.Version.Has(protocol.Stateless))
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case c.ctx.Err() != nil && !c.is(roleOwn):
		return errOutgrown
	case c.is(roleSpare) && canShare:
		c.following.resume(p.inherited[nobody])
		delete(p.inherited, nobody)
		c.become(roleShared)
	case c.is(roleOwn) && canShare && p.common == nil && p.ctx.Err() == nil:
		p.dialCommon(nil)
	case c.is(roleShared) && !canShare:
		c.outgrown.Store(true)
		c.stop()
		p.health.noteMissed()
		p.dialCommon(nil)
		p.audience.remind(everyone, c.following.all()...)
		return errOutgrown
	}
	return nil
}

// keepWatch follows the last connection to an upstream that is down with a spare, since
// nothing else would see it come back. The caller holds the lock.
func (p *pool) keepWatch(closed *conn) {
	if len(p.leases) == 0 && p.common == nil && p.health.current().State != StateUp {
		p.dialCommon(closed.stopped)
	}
}
