package budget

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/limit/share"
)

// ErrStalled reports that no memory was given back for as long as a Want would wait.
var ErrStalled = errors.New("no memory came free")

const maxPatiences = 12

// maxCrowdedTags is how many tags of a holder that is over the limit may have bytes.
const maxCrowdedTags = 16

// A Pool hands out a limited number of bytes. It is safe for concurrent use.
type Pool struct {
	limit   int
	share   share.Percent
	isSpare bool // Its Holds do not grow.
	// crowded is set while more is held and parked than the limit.
	crowded atomic.Bool

	mu         sync.Mutex
	total      usage
	holders    map[share.Holder]*usage
	wholes     map[share.Holder]*whole
	tenants    map[string]int // The bytes that each holds.
	overdrafts int
	overdrawn  *Hold     // The one that may overdraw by any amount.
	waiters    list.List // Of *waiter, oldest first.
}

type usage struct {
	held      int
	parked    int // Of the waiting, what is in memory already.
	waiting   int // How many Wants wait,
	large     int // and how many of them are large.
	growing   int // How many Holds wait to grow. They go before the holder's new large Wants.
	released  time.Time
	overdrawn *Hold // Of an anonymous holder, the one that may overdraw.
	blocked   bool  // During wake: an older large Want of this holder is still waiting.
}

// A whole is what a holder has under all of its tags. Limits hold for it, so that more tags
// bring no more memory.
type whole struct {
	held, parked int
	tags         int   // How many have any bytes.
	overdrawn    *Hold // The one that may overdraw.
}

// A Want asks for bytes.
type Want struct {
	Holder share.Holder
	Bytes  int
	// Source names where a reply is read from, if that is another server.
	Source string
	// Parked says that about as many bytes are in memory while the Want waits.
	Parked bool
	// Patience is how long to wait while nothing is given back.
	Patience time.Duration
	// MaxWait bounds the whole wait. The default is maxPatiences times Patience.
	MaxWait time.Duration
}

type waiter struct {
	Want
	grows   *Hold // Nil if it waits for a new one.
	since   time.Time
	element *list.Element
	granted chan *Hold
}

// A Hold is bytes that were taken. Its methods are safe for concurrent use.
type Hold struct {
	pool   *Pool
	holder share.Holder
	bytes  int
	over   int // Of bytes, those that lie outside the pool.
}

// NewPool returns a Pool of limit bytes.
func NewPool(limit int, p share.Percent) *Pool {
	return &Pool{limit: max(limit, 8), share: p, holders: map[share.Holder]*usage{}, wholes: map[share.Holder]*whole{}, tenants: map[string]int{}}
}

// Limit returns the size of the pool.
func (p *Pool) Limit() int { return p.limit }

// Take waits for room. A Want that is larger than the pool is served as one of three
// quarters of it, so that no message within the other limits is refused for its size.
func (p *Pool) Take(ctx context.Context, want Want) (*Hold, error) {
	p.mu.Lock()
	if h := p.tryTake(want); h != nil {
		p.mu.Unlock()
		return h, nil
	}
	return p.await(ctx, &waiter{Want: want})
}

// await is called with mu held, and unlocks it.
func (p *Pool) await(ctx context.Context, w *waiter) (*Hold, error) {
	want := w.Want
	w.granted, w.since, w.element = make(chan *Hold, 1), time.Now(), p.waiters.PushBack(w)
	p.countWaiter(w, 1)
	p.mu.Unlock()

	giveUp := w.since.Add(cmp.Or(want.MaxWait, maxPatiences*want.Patience))
	for patience := want.Patience; patience > 0 && ctx.Err() == nil; {
		select {
		case h := <-w.granted:
			return h, nil
		case <-ctx.Done():
		case <-time.After(patience):
			patience = min(want.Patience-p.stalledFor(want.Holder), time.Until(giveUp))
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(w.granted) > 0 {
		return <-w.granted, nil
	}
	p.waiters.Remove(w.element)
	p.countWaiter(w, -1)
	p.wake()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, ErrStalled
}

// TryTake returns nil if Take would wait.
func (p *Pool) TryTake(want Want) *Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tryTake(want)
}

// Force counts bytes that are in memory already, even past the limit.
func (p *Pool) Force(holder share.Holder, bytes int) *Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hold(holder, bytes)
}

// AwaitDrain waits while a holder has more held and parked than the whole pool. New
// work would only add to that. The Want has no Bytes.
func (p *Pool) AwaitDrain(ctx context.Context, want Want) error {
	if !p.crowded.Load() {
		return nil
	}
	_, err := p.Take(ctx, want)
	return err
}

// Resize changes what is held, without waiting.
func (h *Hold) Resize(bytes int) {
	p := h.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	change := bytes - h.bytes
	repaid := min(h.over, max(-change, 0))
	h.bytes, h.over, p.overdrafts = bytes, h.over-repaid, p.overdrafts-repaid
	if own := p.overdrawnOf(h.holder); bytes == 0 && own != nil && *own == h {
		*own = nil
	}
	if bytes == 0 && p.overdrawn == h {
		p.overdrawn = nil
	}
	p.count(h.holder, func(u *usage) {
		u.held += change + repaid
		if change < 0 {
			u.released = time.Now()
		}
	})
	if change < 0 {
		p.wake()
	}
}

// Release gives all back. It may be called again, and on a nil Hold.
func (h *Hold) Release() {
	if h != nil {
		h.Resize(0)
	}
}

// Covers reports whether a Want of so many bytes would get no more than is held. A nil
// Hold covers nothing.
func (h *Hold) Covers(bytes int) bool {
	if h == nil {
		return false
	}
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	return h.bytes >= h.pool.grant(bytes)
}

// Move passes the bytes to a new Hold, which outlasts this one's Release. It returns nil
// for a nil Hold.
func (h *Hold) Move() *Hold {
	if h == nil {
		return nil
	}
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	moved := new(*h)
	h.bytes = 0
	return moved
}

func (p *Pool) grant(bytes int) int { return min(bytes, p.limit/4*3) }

// A large Want keeps its turn among its holder's, and leaves an eighth of the pool for
// smaller ones. So neither kind can starve the other.
func (p *Pool) isLarge(w Want) bool { return w.Bytes > p.limit/64 }

func (p *Pool) tryTake(w Want) *Hold {
	if u := p.holders[w.Holder]; u != nil && u.growing+u.large > 0 && p.isLarge(w) || !p.fits(w) {
		return nil
	}
	return p.hold(w.Holder, p.grant(w.Bytes))
}

func (p *Pool) fits(w Want) bool {
	var own usage
	if u := p.holders[w.Holder]; u != nil {
		own = *u
	}
	var all whole
	if found := p.wholes[w.Holder.Whole()]; found != nil {
		all = *found
	}
	if w.Bytes == 0 {
		return all.held+all.parked <= p.limit || w.Holder.Tag != "" && own.held+own.parked == 0 && all.tags < maxCrowdedTags
	}
	bytes := p.grant(w.Bytes)
	free := p.limit - p.total.held - bytes
	if free < 0 || p.isLarge(w) && free < p.limit/8 {
		return false
	}
	// A holder or a tenant that has nothing gets what it wants, whatever its share.
	if tenantHas := p.tenants[w.Holder.Tenant]; tenantHas > 0 {
		if free = p.share.LeftTo(w.Holder, tenantHas+bytes, free); free < 0 {
			return false
		}
	}
	if all.held > 0 && p.share.UsedUp(w.Holder.Whole(), all.held+bytes, free) {
		return false
	}
	return own.held == 0 || w.Holder.Tag == "" || !p.share.UsedUp(w.Holder, own.held+bytes, p.share.LeftToTags(w.Holder, all.held+bytes, free))
}

func (p *Pool) hold(holder share.Holder, bytes int) *Hold {
	p.count(holder, func(u *usage) { u.held += bytes })
	return &Hold{pool: p, holder: holder, bytes: bytes}
}

func (p *Pool) countWaiter(w *waiter, sign int) {
	p.count(w.Holder, func(u *usage) {
		u.waiting += sign
		if w.grows != nil {
			u.growing += sign
		} else if p.isLarge(w.Want) {
			u.large += sign
		}
		if w.Parked {
			u.parked += sign * w.Bytes
		}
	})
}

// count makes one change to a holder's usage and to the total.
func (p *Pool) count(holder share.Holder, change func(*usage)) {
	u := p.holders[holder]
	if u == nil {
		u = new(usage)
		p.holders[holder] = u
	}
	before := *u
	change(u)
	change(&p.total)
	p.countWhole(holder.Whole(), before, *u)
	if tenant := holder.Tenant; tenant != "" {
		if p.tenants[tenant] += u.held - before.held; p.tenants[tenant] == 0 {
			delete(p.tenants, tenant)
		}
	}
	if u.held == 0 && u.waiting == 0 {
		delete(p.holders, holder)
	}
	p.crowded.Store(p.total.held+p.total.parked > p.limit)
}

// countWhole follows a change to the usage of one of a holder's tags.
func (p *Pool) countWhole(holder share.Holder, before, after usage) {
	all := p.wholes[holder]
	if all == nil {
		all = new(whole)
		p.wholes[holder] = all
	}
	all.held += after.held - before.held
	all.parked += after.parked - before.parked
	if all.tags += min(after.held+after.parked, 1) - min(before.held+before.parked, 1); all.tags == 0 {
		delete(p.wholes, holder)
	}
}

// wake serves the waiters that fit: those that grow, and then the others, oldest first.
func (p *Pool) wake() {
	if p.total.growing > 0 {
		p.serve(func(w *waiter) *Hold {
			if w.grows != nil && p.tryGrow(w.grows, w.Bytes) {
				return w.grows
			}
			return nil
		})
	}
	var blocked []*usage
	p.serve(func(w *waiter) *Hold {
		switch u, large := p.holders[w.Holder], p.isLarge(w.Want); {
		case w.grows != nil, large && (u.blocked || u.growing > 0):
		case p.fits(w.Want):
			return p.hold(w.Holder, p.grant(w.Bytes))
		case large:
			u.blocked, blocked = true, append(blocked, u)
		}
		return nil
	})
	for _, u := range blocked {
		u.blocked = false
	}
}

// serve ends the wait of each waiter for which grant returns a Hold.
func (p *Pool) serve(grant func(*waiter) *Hold) {
	for element := p.waiters.Front(); element != nil; {
		w := element.Value.(*waiter)
		element = element.Next()
		if h := grant(w); h != nil {
			w.granted <- h
			p.waiters.Remove(w.element)
			p.countWaiter(w, -1)
		}
	}
}

// stalledFor returns how long ago a holder gave bytes back. For one that holds none,
// anyone's count.
func (p *Pool) stalledFor(holder share.Holder) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if u := p.holders[holder]; u != nil && u.held > 0 {
		return time.Since(u.released)
	}
	return time.Since(p.total.released)
}
