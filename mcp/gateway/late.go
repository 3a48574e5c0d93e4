package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/mcp/internal/wait"
)

// firstRetry is the pause before a list that has failed is asked for again.
const firstRetry = time.Second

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
	var slowest time.Duration
	opts := d.remote.opts
	for pause := firstRetry; err != nil && !errors.Is(err, errDown); pause *= 2 {
		pause = min(pause, opts.MaxBackoff)
		if !errors.Is(err, errSlow) && wait.For(d.line.ctx, pause) != nil {
			break
		}
		slowest, err = d.readThrough(*d.missed.Load())
	}
	d.missed.Store(nil)
	switch {
	case err != nil:
	case slowest > opts.longestListWait():
		d.remote.log.Warn("gateway: a page takes longer than any list waits; raise ListTimeout", "method", d.method, "took", slowest)
	default:
		d.audience.announce(d.hearers(), d.kind)
	}
}

// readThrough reads a list to its end, and returns how long the slowest page took. It takes over
// a request that is late.
func (d *directory[T]) readThrough(capabilities string) (slowest time.Duration, _ error) {
	first, err := d.queue.get(d.line.ctx, want{ask: ask{capabilities: capabilities}, patient: true})
	for p := first; err == nil; p, err = d.next(d.line.ctx, first.index, p, true) {
		if slowest = max(slowest, p.took); first.index.unfinished() == nil {
			break
		}
	}
	return slowest, err
}
