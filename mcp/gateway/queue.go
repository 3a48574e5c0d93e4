package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxFlights bounds the requests for one list that a connection has open. There is more than
	// one only while the others are late.
	maxFlights = 3
	// admissionPause is the time between attempts to pass [pace.enter].
	admissionPause = 10 * time.Millisecond
)

// A queue sends the requests for one list on one connection, one at a time. All who wait for
// the same page share the next request for it, and callers take turns.
type queue[T any] struct {
	line  *line
	pace  *pace
	owner func() identity // Of the connection.
	read  func(ctx context.Context, a ask, number int64) (*page[T], error)
	sent  atomic.Int64 // The number of the last request. It changes under mu.

	mu      sync.Mutex
	waiters []*waiter[T] // The next request is for the first.
	flights []*flight    // Oldest first.
	silence time.Time    // When the first request since the last reply was sent, or zero.
	wake    *time.Timer
}

// A flight is a request that has been sent. It outlives its waiters, so that the gateway
// learns how long the upstream takes.
type flight struct {
	ask
	number int64
	sent   time.Time
	cancel context.CancelFunc
}

// A want is a page that somebody waits for.
type want struct {
	ask
	after   int64 // Only a request with a higher number will do.
	patient bool  // It waits even for an upstream that is late.
}

func (w want) takes(f *flight) bool { return f.ask == w.ask && f.number > w.after }

type waiter[T any] struct {
	want
	came    time.Time
	caller  owner // With no session.
	session string

	done chan struct{}
	page *page[T]
	err  error
}

// get returns a page, or errSlow once the upstream is late. Time spent behind requests that
// are being answered does not make it late.
func (q *queue[T]) get(ctx context.Context, wanted want) (*page[T], error) {
	w := &waiter[T]{want: wanted, came: time.Now(), done: make(chan struct{})}
	if w.caller.identity, w.session = identityOf(ctx), requestOf(ctx).Session; wanted.isPlain() {
		w.caller, w.session = gatewayItself, "" // One request serves all of these, so they have a turn of their own.
	} else if w.caller.identity == everyone {
		w.caller.host = peerHost(requestOf(ctx))
	}
	q.change(func() { q.waiters = append(q.waiters, w) })
	defer q.change(func() { q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter[T]) bool { return other == w }) })
	for !isClosed(w.done) {
		var look <-chan time.Time
		if !w.patient {
			left := time.Until(q.deadline(w))
			if left <= 0 && !isClosed(w.done) {
				return nil, errSlow
			}
			look = time.After(min(left, q.pace.opts.ListTimeout)) // The deadline moves.
		}
		select {
		case <-w.done:
		case <-look:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return w.page, w.err
}

func (q *queue[T]) deadline(w *waiter[T]) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	at, allowance := w.came.Add(q.pace.opts.longestListWait()), q.pace.allowance()
	if i := slices.IndexFunc(q.flights, w.takes); i >= 0 {
		at = q.flights[i].sent.Add(allowance)
	}
	if silent := q.silence.Add(allowance); !q.silence.IsZero() && silent.Before(at) {
		return silent
	}
	return at
}

// change runs f under the lock, and then sends the next request if it is due.
func (q *queue[T]) change(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if f(); q.wake != nil {
		q.wake.Stop()
	}
	if len(q.waiters) == 0 {
		return
	}
	pause, who := q.untilNext(), q.owner()
	if pause <= 0 && q.pace.enter(who) {
		q.send(who)
		pause = q.untilNext()
	} else if pause <= 0 {
		pause = admissionPause
	}
	q.wake = time.AfterFunc(pause, func() { q.change(func() {}) })
}

// untilNext returns how long the requests in flight hold up the next. A reply may have been
// lost, so the second request goes just before lists would give up. Later ones wait longer,
// since a slow upstream may work through them all.
func (q *queue[T]) untilNext() time.Duration {
	if len(q.flights) == 0 {
		return 0
	}
	gap := q.pace.allowance() / 10 * 9
	if len(q.flights) > 1 {
		gap *= 4
	}
	return gap - time.Since(q.flights[len(q.flights)-1].sent)
}

// send makes the first waiter's request. Its session, and then its caller, go to the back.
func (q *queue[T]) send(who identity) {
	first := q.waiters[0]
	q.waiters = toBack(q.waiters, func(w *waiter[T]) bool { return w.caller == first.caller && w.session == first.session })
	q.waiters = toBack(q.waiters, func(w *waiter[T]) bool { return w.caller == first.caller })
	if len(q.flights) == maxFlights { // The oldest stay, or a slow upstream would never finish one.
		q.flights[maxFlights-1].cancel()
		q.flights = q.flights[:maxFlights-1]
	}
	ctx, cancel := context.WithCancel(q.line.ctx)
	f := &flight{first.ask, q.sent.Add(1), time.Now(), cancel}
	if q.flights = append(q.flights, f); q.silence.IsZero() {
		q.silence = f.sent
	}
	go func() {
		defer cancel()
		p, err := q.read(ctx, f.ask, f.number)
		q.pace.leave(who)
		q.change(func() { q.land(f, p, err) })
	}()
}

// land gives a request's outcome to its waiters, and cancels the requests that it makes needless.
func (q *queue[T]) land(f *flight, p *page[T], err error) {
	if !slices.Contains(q.flights, f) {
		return
	}
	if err == nil {
		q.pace.note(time.Since(f.sent), f.cursor == "")
	}
	q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter[T]) bool {
		if w.takes(f) {
			w.page, w.err = p, err
			close(w.done)
		}
		return w.takes(f)
	})
	q.flights = slices.DeleteFunc(q.flights, func(other *flight) bool {
		needless := other == f || err == nil && other.ask == f.ask && !slices.ContainsFunc(q.waiters, func(w *waiter[T]) bool { return w.takes(other) })
		if needless {
			other.cancel()
		}
		return needless
	})
	if !errors.Is(err, errSlow) || len(q.flights) == 0 {
		q.silence = time.Time{}
	}
}

// toBack moves some elements behind the others, and keeps the order of each group.
func toBack[E any](all []E, moves func(E) bool) []E {
	moved := slices.DeleteFunc(slices.Clone(all), func(e E) bool { return !moves(e) })
	return append(slices.DeleteFunc(all, moves), moved...)
}
