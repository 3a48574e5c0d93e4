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

// Recovering reports whether this replica saw an outage less than RecoveryGrace
// ago. A missing record then does not prove that its owner has stopped.
func (db *DB) Recovering() bool {
	h := &db.health
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.upAt) < RecoveryGrace || h.down && time.Since(h.failedAt) < RecoveryGrace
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
