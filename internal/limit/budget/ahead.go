package budget

import (
	"context"
	"time"

	"github.com/tenon/tenon/internal/limit/share"
)

// A reply that stalls keeps its memory, and nothing tells it from a healthy one before it is read.
// So a reply that comes while others are stuck gets a slot of a spare pool, which is enough for a
// modest one. Like an overdraft, the spare pool lies outside the others.
const (
	spareSlots = 8
	// stuckAfter keeps a burst of replies that all stall from taking the slots.
	stuckAfter = 500 * time.Millisecond
	// slotPatience is how long to wait while no slot comes free.
	slotPatience = time.Second
)

func newSpare(replies *Pool) *Pool {
	spare := NewPool(replies.limit/4, replies.share)
	spare.isSpare = true
	return spare
}

// TakeAhead returns a slot for a reply that would wait behind stuck ones, or nil. The slots are shared out
// by source, and then by target, such as a tool's name. A [Room] that outgrows its slot waits for Replies.
func (b Budget) TakeAhead(ctx context.Context, want Want, target string) *Hold {
	slot := Want{Holder: share.Holder{Conn: "from " + want.Source, Tag: target}, Bytes: b.spare.limit / spareSlots, Patience: slotPatience}
	switch {
	case want.Bytes > slot.Bytes || !b.Replies.mayOvertake(want):
		return nil
	case want.Parked: // It must be counted while it waits.
		return b.spare.TryTake(slot)
	}
	hold, _ := b.spare.Take(ctx, slot) // Without one, it waits for its turn.
	return hold
}

// mayOvertake reports whether a reply could not grow, and those in front of it are stuck or of other sources.
func (p *Pool) mayOvertake(want Want) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.holders[want.Holder]
	ownWait := u != nil && u.waiting > 0
	if p.total.waiting == 0 || !ownWait && p.fits(Want{Holder: want.Holder, Bytes: p.limit / 6}) {
		return false
	}
	for element := p.waiters.Front(); element != nil; element = element.Next() {
		if w := element.Value.(*waiter); w.Source == want.Source && (!ownWait || w.Holder == want.Holder) {
			return time.Since(w.since) >= stuckAfter
		}
	}
	return true
}
