package budget

import (
	"context"
	"sync"
)

// Grow waits until h holds the bytes of a Want, whose Holder is h's. A released Hold stays empty.
//
// Holds that all wait to grow would wait for each other. So one Hold of each holder may
// overdraw until it is released. Overdrafts lie outside the pool, so they take nobody's room.
// They add up to a quarter of the pool, apart from one that may have any size.
func (h *Hold) Grow(ctx context.Context, want Want) error {
	p := h.pool
	p.mu.Lock()
	if p.tryGrow(h, want.Bytes) {
		p.mu.Unlock()
		return nil
	}
	_, err := p.await(ctx, &waiter{Want: want, grows: h})
	return err
}

func (p *Pool) tryGrow(h *Hold, bytes int) bool {
	more := p.grant(bytes) - h.bytes
	if more <= 0 || h.bytes == 0 {
		return true
	}
	wanted := Want{Holder: h.holder, Bytes: more}
	if p.isLarge(wanted) { // It leaves some of its holder's share for small ones.
		wanted.Bytes += p.limit / 16
	}
	if p.fits(wanted) {
		h.bytes += more
		p.count(h.holder, func(u *usage) { u.held += more })
		return true
	}
	own := p.wholes[h.holder.Whole()]
	if own.overdrawn != nil && own.overdrawn != h {
		return false
	}
	if largest := p.overdrawn; largest != h && p.overdrafts+more > p.limit/4+largest.overdraft() {
		if largest != nil {
			return false
		}
		p.overdrawn = h
	}
	own.overdrawn, h.bytes, h.over, p.overdrafts = h, h.bytes+more, h.over+more, p.overdrafts+more
	return true
}

func (h *Hold) overdraft() int {
	if h == nil {
		return 0
	}
	return h.over
}

// A Room is the memory of one piece of work that learns its size as it goes. The zero
// Room holds nothing. Its methods are safe for concurrent use.
type Room struct {
	mu     sync.Mutex
	hold   *Hold
	taking chan struct{} // Set while the first bytes are taken, and closed after that.
	closed bool
}

// Reserve makes the room at least as large as a Want. It calls take for its first bytes.
// Bytes that are Parked are in memory already, so a room that has some does not wait for them.
func (r *Room) Reserve(ctx context.Context, want Want, take func() (*Hold, error)) error {
	r.mu.Lock()
	for r.taking != nil { // A second Hold could not overdraw, and so might wait for the first.
		taking := r.taking
		r.mu.Unlock()
		select {
		case <-taking:
		case <-ctx.Done():
			return ctx.Err()
		}
		r.mu.Lock()
	}
	hold := r.hold
	switch {
	case r.closed:
		r.mu.Unlock()
		return nil
	case hold != nil:
		if want.Parked && !hold.Covers(want.Bytes) {
			hold.Resize(want.Bytes)
		}
		r.mu.Unlock()
		return hold.Grow(ctx, want)
	}
	r.taking = make(chan struct{})
	r.mu.Unlock()

	hold, err := take()
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.taking)
	if r.taking = nil; r.closed {
		hold.Release()
	} else {
		r.hold = hold
	}
	return err
}

// Shrink gives back what the room holds beyond so many bytes.
func (r *Room) Shrink(bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hold.Covers(bytes) {
		r.hold.Resize(r.hold.pool.grant(bytes))
	}
	if bytes == 0 { // A released Hold cannot grow.
		r.hold = nil
	}
}

// Close returns what the room holds, or nil, for the caller to release. The room takes no more.
func (r *Room) Close() *Hold {
	r.mu.Lock()
	defer r.mu.Unlock()
	hold := r.hold
	r.hold, r.closed = nil, true
	return hold
}
