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
	if db.tryWrite(ctx) != nil || db.Recovering() {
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

// Probe tries a write, unless one has just succeeded. A replica that does so every second has
// been writing all along, as [DB.Abandoned] wants.
func (db *DB) Probe(ctx context.Context) {
	db.health.mu.Lock()
	idle := time.Since(db.health.wroteAt) >= time.Second
	db.health.mu.Unlock()
	if idle && db.shared {
		_ = db.tryWrite(ctx) // The outcome is noted in db.health.
	}
}

func (db *DB) tryWrite(ctx context.Context) error {
	_, err := db.Swap(ctx, db.Key("probe", rand.Text()), nil, []byte{Format, '{', '}'}, time.Second)
	return err
}
