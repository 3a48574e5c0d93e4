package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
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

// A pool holds the connections to one upstream, and decides which one serves a caller.
type pool struct {
	*remote
	audience    *audience
	health      *health
	presence    *presence
	predecessor <-chan struct{} // If set, no connection is made before it closes.

	ctx     context.Context
	stop    context.CancelFunc
	stopped chan struct{} // Closed once its connections are.
	running sync.WaitGroup

	mu     sync.Mutex
	leases map[owner]*lease
	common *conn // The shared connection, or a spare, or nil.
	// inherited holds the URIs that closed connections followed. A shared one's are nobody's.
	inherited  map[owner][]string
	exiting    []<-chan struct{} // The stopped channels of closed connections whose place nobody has taken.
	warnedFull time.Time
}

// newPool returns a pool to start. It stops when ctx ends, if not before.
func newPool(ctx context.Context, r *remote, a *audience, h *health, callers *presence) *pool {
	p := &pool{
		remote: r, audience: a, health: h, presence: callers,
		stopped: make(chan struct{}), leases: map[owner]*lease{}, inherited: map[owner][]string{},
	}
	p.ctx, p.stop = context.WithCancel(ctx)
	return p
}

// start opens the first connection. running counts the pool until all of its connections have closed.
func (p *pool) start(running *sync.WaitGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialCommon(nil)
	running.Go(func() {
		defer close(p.stopped)
		<-p.ctx.Done()
		p.mu.Lock() // No connection is added after this.
		clear(p.leases)
		p.mu.Unlock()
		p.running.Wait()
	})
}

// conn returns the connection for the caller of ctx, and keeps it open until ctx ends.
func (p *pool) conn(ctx context.Context) (*conn, error) {
	for {
		c, err := p.pick(ctx, needUse)
		if !errors.Is(err, errStarting) {
			return c, err
		}
		select {
		case <-c.first.ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// listConn is conn for reading a list, and waits only StartTimeout. With lend, a caller that
// is refused a connection gets nobody's, so that a list of several upstreams is whole.
func (p *pool) listConn(ctx context.Context, lend bool) (*conn, error) {
	for why := needList; ; {
		switch c, err := p.pick(ctx, why); {
		case errors.Is(err, errCostsState), lend && (errors.Is(err, errProxied) || errors.Is(err, errFull)):
			why = needLentList
		case !errors.Is(err, errStarting):
			return c, err
		default:
			if err := c.first.await(ctx); err != nil && (ctx.Err() != nil || p.health.giveUpOn(c.line)) {
				return nil, err
			}
		}
	}
}

// pick finds or opens a connection for the caller of ctx. With errStarting, it returns the
// connection to wait for.
func (p *pool) pick(ctx context.Context, why need) (*conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	common := p.common
	shares := common != nil && common.is(roleShared)
	if shares && len(p.leases) == 0 {
		return common, nil
	}
	o := nobody
	if why != needLentList {
		o = ownerOf(ctx)
	}
	refused := o == nobody && why != needLentList
	switch l := p.leases[o]; {
	case ctx.Err() != nil: // Its session may have ended, and then nothing would close the connection.
		return nil, ctx.Err()
	case p.ctx.Err() != nil:
		return nil, errDown
	case l != nil && !refused:
		p.holdLocked(ctx, l)
		return l.conn, nil
	case shares:
		return common, nil
	case common != nil && !isClosed(common.first.ended):
		return common, errStarting
	case common != nil && p.health.giveUpOn(common.line):
		return nil, errDown
	case refused:
		p.reconsider()
		return nil, errProxied
	}
	return p.open(ctx, o, why)
}

// open gives an owner a connection. The caller holds the lock.
func (p *pool) open(ctx context.Context, o owner, why need) (*conn, error) {
	if o != nobody && p.callers() >= p.MaxConnections {
		victim := leastNeeded(p.leases, o.identity, &p.presence.streams)
		if victim == nil {
			if time.Since(p.warnedFull) > time.Minute { // A subscription that waits for room asks every few seconds.
				p.warnedFull = time.Now()
				p.log.WarnContext(ctx, "gateway: a caller was refused, as all connections are taken", "max", p.MaxConnections)
			}
			p.reconsider()
			return nil, errFull
		}
		if why == needList && victim.calls() > 0 {
			return nil, errCostsState
		}
		p.evictLocked(victim)
	}
	leaving := p.takePlace(o)
	c, req := p.common, requestOf(ctx)
	if p.common = nil; c != nil && !c.suits(req) {
		c.stop()
		c, leaving = nil, c.stopped
	}
	if c == nil {
		c = newConn(p.ctx, p.remote, p.audience, req)
		defer p.dial(c, leaving)
	}
	c.owner = o
	if uris := p.inherited[o]; uris != nil && o != nobody {
		delete(p.inherited, o)
		c.following.resume(uris)
		go c.catchUp() // A spare has subscribed already.
	}
	c.become(roleOwn)
	p.leases[o] = newLease(c, req, p.IdleTimeout)
	p.holdLocked(ctx, p.leases[o])
	return c, nil
}

// takePlace returns what a new connection waits for, or nil. A process counts toward
// MaxConnections until it has exited. The caller holds the lock.
func (p *pool) takePlace(o owner) (leaving <-chan struct{}) {
	p.exiting = slices.DeleteFunc(p.exiting, isClosed)
	if o != nobody && len(p.exiting) > 0 && p.callers()+len(p.exiting) >= p.MaxConnections {
		leaving, p.exiting = p.exiting[0], p.exiting[1:]
	}
	return leaving
}

// callers counts the connections that MaxConnections bounds. The caller holds the lock.
func (p *pool) callers() int {
	if p.leases[nobody] != nil {
		return len(p.leases) - 1
	}
	return len(p.leases)
}

// existingConn returns the connection that serves the caller, or nil if it has none.
func (p *pool) existingConn(ctx context.Context) *conn {
	o := ownerOf(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.leases[o]; l != nil {
		return l.conn
	}
	if p.common != nil && p.common.is(roleShared) {
		return p.common
	}
	if l := p.leases[nobody]; l != nil {
		return l.conn
	}
	return nil
}

// size counts the connections that are open or being opened.
func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.common != nil {
		return len(p.leases) + 1
	}
	return len(p.leases)
}

// followed returns the URIs that are followed at the upstream, as inherited holds them.
func (p *pool) followed() map[owner][]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := maps.Clone(p.inherited)
	add := func(o owner, c *conn) {
		if uris := c.following.all(); len(uris) > 0 {
			all[o] = uris
		}
	}
	for o, l := range p.leases {
		add(o, l.conn)
	}
	if p.common != nil {
		add(nobody, p.common)
	}
	return all
}
