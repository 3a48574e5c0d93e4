package budget

import (
	"context"
	"sync"

	"github.com/tenon/tenon/internal/limit/share"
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
	own := p.overdrawnOf(h.holder)
	if *own != nil && *own != h {
		return false
	}
	if largest := p.overdrawn; largest != h && p.overdrafts+more > p.limit/4+largest.overdraft() {
		if largest != nil {
			return false
		}
		p.overdrawn = h
	}
	*own, h.bytes, h.over, p.overdrafts = h, h.bytes+more, h.over+more, p.overdrafts+more
	return true
}

// overdrawnOf returns the place of the Hold that may overdraw for a holder, or nil if the holder has nothing.
// The tags of one caller have one together. Anonymous ones have one each, since they are no one caller.
func (p *Pool) overdrawnOf(holder share.Holder) **Hold {
	if u := p.holders[holder]; u != nil && holder.Whole() == (share.Holder{}) {
		return &u.overdrawn
	}
	if all := p.wholes[holder.Whole()]; all != nil {
		return &all.overdrawn
	}
	return nil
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

// Reserve makes the room at least as large as a Want. It calls take for its first bytes, and when it
// outgrows a spare slot.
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
	case hold != nil && hold.pool.isSpare:
		if want.Parked && hold.size() < want.Bytes {
			hold.Resize(want.Bytes)
		}
		if hold.size() >= want.Bytes {
			r.mu.Unlock()
			return nil
		}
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
	} else if hold != nil {
		r.hold.Release()
		r.hold = hold
	}
	return err
}

// Size returns how many bytes the room holds.
func (r *Room) Size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hold.size()
}

func (h *Hold) size() int {
	if h == nil {
		return 0
	}
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	return h.bytes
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
