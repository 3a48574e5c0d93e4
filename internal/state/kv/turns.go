package kv

import (
	"context"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/rpcerr"
)

// A client can make a record large, with a task's answers or a session's subscriptions.
// Each small request that loads it then costs several times its size, so they take turns.
const (
	// largeRecordBytes bounds the large records that are decoded or changed at once.
	largeRecordBytes = 16 << 20
	// A task's run may wait twice between two renewals of its lease, which lasts 15 s.
	maxTurnWait = 5 * time.Second
)

// turns holds a queue for each large record that is in use. A request waits for its
// record first and for memory second, so one busy record cannot starve the others.
type turns struct {
	memory *budget.Pool

	mu     sync.RWMutex
	queues map[string]*queue
}

type queue struct {
	token chan struct{} // Full during a turn.
	// The lock of turns guards these.
	users, bytes int
}

// A turn is the right to hold one large record. Small records need none.
type turn struct {
	turns    *turns
	key      string
	queue    *queue
	hasToken bool
	memory   *budget.Hold
}

// outOfTurn is the context key of loads that may happen during another record's turn,
// and could deadlock if they waited.
type outOfTurn struct{}

// fetch returns a record's bytes, and a turn, perhaps nil, that the caller must end.
func (db *DB) fetch(ctx context.Context, key string) ([]byte, *turn, error) {
	var t *turn
	if size := db.turns.sizeInUse(key); size > 0 && ctx.Value(outOfTurn{}) == nil {
		t = db.turns.join(key, size)
	} else {
		value, err := db.Get(ctx, key)
		if len(value) <= budget.Free || ctx.Value(outOfTurn{}) != nil {
			return value, nil, err
		}
		if t = db.turns.join(key, len(value)); t.tryStart(len(value)) {
			return value, t, nil
		}
	}
	if !t.await(ctx) { // It holds no copy of the record meanwhile.
		t.end()
		return nil, nil, rpcerr.Unavailable("too many requests use a large stored record at once")
	}
	value, err := db.Get(ctx, key)
	db.turns.mu.Lock()
	defer db.turns.mu.Unlock()
	t.queue.bytes = max(len(value), 1)
	return value, t, err
}

// sizeInUse returns 0 unless the record has a queue.
func (ts *turns) sizeInUse(key string) int {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	if q := ts.queues[key]; q != nil {
		return q.bytes
	}
	return 0
}

func (ts *turns) join(key string, size int) *turn {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	q := ts.queues[key]
	if q == nil {
		q = &queue{token: make(chan struct{}, 1), bytes: size}
		ts.queues[key] = q
	}
	q.users++
	return &turn{turns: ts, key: key, queue: q}
}

func (t *turn) tryStart(size int) bool {
	select {
	case t.queue.token <- struct{}{}:
		t.hasToken, t.memory = true, t.turns.memory.TryTake(budget.Want{Bytes: size})
	default:
	}
	return t.memory != nil
}

func (t *turn) await(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	if !t.hasToken {
		select {
		case t.queue.token <- struct{}{}:
			t.hasToken = true
		case <-ctx.Done():
			return false
		}
	}
	t.memory, _ = t.turns.memory.Take(ctx, budget.Want{Bytes: t.turns.sizeInUse(t.key), Patience: maxTurnWait})
	return t.memory != nil
}

// end does nothing to a nil turn.
func (t *turn) end() {
	if t == nil {
		return
	}
	t.memory.Release()
	if t.hasToken {
		<-t.queue.token
	}
	t.turns.mu.Lock()
	defer t.turns.mu.Unlock()
	if t.queue.users--; t.queue.users == 0 {
		delete(t.turns.queues, t.key)
	}
}
