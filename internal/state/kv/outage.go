package kv

import (
	"context"
	"crypto/rand"
	"time"
)

// BreakerOpen reports whether the Store failed less than BreakerPause ago.
func (db *DB) BreakerOpen() bool {
	db.health.mu.Lock()
	defer db.health.mu.Unlock()
	return time.Since(db.health.trippedAt) < BreakerPause
}

// NoteInterruption records that the subscription has broken. That may be the only sign
// of a Store that restarted at once, and empty.
func (db *DB) NoteInterruption() {
	db.health.mu.Lock()
	defer db.health.mu.Unlock()
	db.health.interruptedAt = time.Now()
}

// AwaitSubscribers returns once the last interruption is resubscribeTime old. It fails
// without that wait if the Store is still down.
func (db *DB) AwaitSubscribers(ctx context.Context) error {
	if db.sinceInterruption() >= resubscribeTime {
		return nil
	}
	if _, err := db.Get(ctx, db.Key("probe", "up")); err != nil {
		return err
	}
	select {
	case <-time.After(resubscribeTime - db.sinceInterruption()):
		return nil
	case <-ctx.Done():
		return Unreachable()
	}
}

func (db *DB) sinceInterruption() time.Duration {
	db.health.mu.Lock()
	defer db.health.mu.Unlock()
	return time.Since(db.health.interruptedAt)
}

// MayHaveLost reports whether a record that its owner writes in each period may be
// missing only because the Store was down or restarted.
func (db *DB) MayHaveLost(period time.Duration) bool {
	h, within := &db.health, RecoveryGrace+period
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.outageWithin(within) || time.Since(h.interruptedAt) < within
}

// Recovering reports whether this replica saw an outage less than RecoveryGrace ago.
// A short one does not count, so that an unsteady Store cannot keep a dead task alive.
func (db *DB) Recovering() bool {
	db.health.mu.Lock()
	defer db.health.mu.Unlock()
	return db.health.outageWithin(RecoveryGrace)
}

func (h *health) outageWithin(d time.Duration) bool {
	return time.Since(h.upAt) < d || h.down && time.Since(h.failedAt) < d
}

// Abandoned reports whether the owner of a missing record, who writes it every 3
// seconds, has stopped. It reports false when in doubt.
//
// A replica that only reads may not know that writes were refused until a moment
// ago. So Abandoned tries a write, and looks again once the Store has taken writes
// for renewalWait. A replica that has been writing all along does not wait.
func (db *DB) Abandoned(ctx context.Context, key string) bool {
	if !db.shared {
		return true
	}
	if db.Recovering() {
		return false
	}
	if _, err := db.Swap(ctx, db.Key("probe", rand.Text()), nil, []byte{Format, '{', '}'}, time.Second); err != nil || db.Recovering() {
		return false
	}
	select {
	case <-time.After(renewalWait - db.health.writableFor()):
	case <-ctx.Done():
		return false
	}
	value, err := db.Get(ctx, key)
	return err == nil && value == nil && !db.Recovering()
}
