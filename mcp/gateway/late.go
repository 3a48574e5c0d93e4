package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/mcp/internal/wait"
)

// The pause before a list that has failed is asked for again, and the longest before it is announced.
const firstRetry, longestDelay = time.Second, 10 * time.Minute

// noteMissed follows a list that went without some entries. The gateway then asks until the
// upstream gives them, and tells callers to list again.
func (d *directory[T]) noteMissed(ctx context.Context, cause error) {
	switch {
	case errors.Is(cause, errEndless), errors.Is(cause, errLongWinded): // The next list would end in the same way.
	case errors.Is(cause, errDown), !isClosed(d.line.first.ended): // The supervisor tells when it has connected.
	case d.missed.Swap(new(d.capabilitiesOf(ctx))) == nil:
		go d.announceWhenReadable(cause)
	}
}

func (d *directory[T]) announceWhenReadable(err error) {
	// A miss soon after an announcement may have come of it, as at a rate limit.
	if time.Since(d.announced) < 2*d.remote.opts.longestListWait() {
		d.delay = min(max(2*d.delay, firstRetry), longestDelay)
	} else {
		d.delay = 0
	}
	for pause := firstRetry; err != nil && !errors.Is(err, errDown); pause *= 2 {
		pause = min(pause, d.remote.opts.MaxBackoff)
		if !errors.Is(err, errSlow) && wait.For(d.line.ctx, pause) != nil {
			break
		}
		err = d.readThrough(*d.missed.Load())
	}
	if err == nil {
		err = wait.For(d.line.ctx, d.delay)
		d.announced = time.Now()
	}
	if d.missed.Store(nil); err == nil {
		d.audience.announce(d.hearers(), d.kind)
	}
}

// readThrough reads a list to its end. It takes over a request that is late.
func (d *directory[T]) readThrough(capabilities string) error {
	first, err := d.get(d.line.ctx, want{ask: ask{capabilities: capabilities}, patient: true})
	for p := first; err == nil && first.index.unfinished() != nil; {
		p, err = d.next(d.line.ctx, first.index, p, true)
	}
	return err
}
