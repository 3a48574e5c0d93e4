package gateway

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/mcp/internal/wait"
)

// A queue sends the requests for one list of an upstream, on all of its connections. All who
// wait for the same page on one connection share the next request for it.
type queue[T any] struct {
	opts  *Options
	sent  atomic.Int64 // The number of the last request. It changes under mu.
	bytes atomic.Int64 // Of the first page, when it was last read.

	mu      sync.Mutex
	waiters []*waiter[T] // Oldest first.
	traffic traffic
}

func queueOf[T any](r *remote) *queue[T] {
	q, _ := r.queues.LoadOrStore((*T)(nil), &queue[T]{opts: r.opts, traffic: traffic{opts: r.opts}})
	return q.(*queue[T])
}

// A want is a page that somebody waits for.
type want struct {
	ask
	after   int64 // Only a request with a higher number will do.
	patient bool  // It waits even for an upstream that is late.
}

// A reader is how a waiter gets its page.
type reader[T any] struct {
	line *line
	read func(ctx context.Context, a ask, number int64) (*page[T], error)
	// shared, if set, gets the page under the queue's lock. If it no longer holds seen, another
	// waiter has just got a page, which may do.
	shared *atomic.Pointer[page[T]]
	seen   *page[T]
}

type waiter[T any] struct {
	lane
	want   want
	caller owner
	by     reader[T]

	done chan struct{}
	page *page[T]
	err  error
}

func (w *waiter[T]) takes(f *flight) bool { return f.lane == w.lane && f.number > w.want.after }

// get returns a page, or errSlow once the upstream is late. For a page that is late already, only
// a caller that asks again waits, and briefly.
func (q *queue[T]) get(ctx context.Context, wanted want, by reader[T]) (*page[T], error) {
	w := &waiter[T]{lane: lane{by.line, wanted.ask}, want: wanted, caller: owner{identity: identityOf(ctx)}, by: by, done: make(chan struct{})}
	if w.caller.identity == everyone {
		w.caller.host = peerHost(requestOf(ctx))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if by.shared != nil {
		if p := by.shared.Load(); p != nil && p != by.seen && p.ask == w.ask && p.number > wanted.after {
			return p, nil
		}
	}
	wasLate := !wanted.patient && q.traffic.isLate(w.lane)
	if wasLate && !q.traffic.hasRoom(w.lane, w.caller, wanted) {
		return nil, errSlow
	}
	q.waiters = append(q.waiters, w)
	defer func() { q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter[T]) bool { return other == w }) }()
	came := time.Now()
	q.sendIfDue(w)
	look := time.NewTicker(max(q.opts.ListTimeout/10, time.Millisecond))
	defer look.Stop()
	for {
		q.mu.Unlock()
		select {
		case <-w.done:
		case <-look.C:
		case <-ctx.Done():
		}
		q.mu.Lock()
		switch {
		case isClosed(w.done):
			return w.page, w.err
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case wasLate, !wanted.patient && q.traffic.giveUp(w.lane, w.caller, came):
			return nil, errSlow
		}
		q.sendIfDue(w)
	}
}

func (q *queue[T]) sendIfDue(w *waiter[T]) {
	if !q.traffic.hasRoom(w.lane, w.caller, w.want) {
		return
	}
	ctx, cancel := context.WithCancelCause(w.line.ctx)
	f := &flight{lane: w.lane, number: q.sent.Add(1), caller: w.caller, cancel: cancel}
	q.traffic.add(f)
	go q.expire(ctx, f)
	go func() {
		defer cancel(nil)
		p, err := w.by.read(ctx, f.ask, f.number)
		q.land(f, p, err)
	}()
}

// expire cancels a request that the upstream has left unanswered for long. ctx is the request's.
func (q *queue[T]) expire(ctx context.Context, f *flight) {
	limit := max(patience, q.opts.longestListWait())
	for left := limit; left > 0; {
		if wait.For(ctx, left) != nil {
			return
		}
		q.mu.Lock()
		left = limit - time.Since(f.since)
		q.mu.Unlock()
	}
	f.cancel(errSlow)
}

// land gives a request's outcome to its waiters, and makes room for the others. The newest go
// first, so that a newcomer at the same address does not wait behind a flood.
func (q *queue[T]) land(f *flight, p *page[T], err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.traffic.remove(f, err == nil) {
		return
	}
	q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter[T]) bool {
		if w.takes(f) {
			if w.page, w.err = p, err; err == nil && w.by.shared != nil {
				w.by.shared.Store(p)
			}
			close(w.done)
		}
		return w.takes(f)
	})
	for _, w := range slices.Backward(q.waiters) {
		q.sendIfDue(w)
	}
}

// passTime returns how long one request reads on in the list.
func (q *queue[T]) passTime() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return min(6*q.traffic.allowance(), q.opts.longestListWait())
}
