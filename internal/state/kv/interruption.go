package kv

import (
	"context"
	"time"
)

// resubscribeTime is how much later than this replica another may subscribe again. Each
// tries twice a second, and a driver may pause for a second between dials.
const resubscribeTime = 3 * time.Second

// An interruption is the latest break in a replica's subscription. That may be its only
// sign of a Store that restarted at once, and empty.
type interruption struct {
	ongoing    bool      // No operation has succeeded since the break.
	returnedAt time.Time // The first success after the break, or the new subscription.
}

// NoteInterruption records that the subscription has broken.
func (db *DB) NoteInterruption() {
	db.health.mu.Lock()
	defer db.health.mu.Unlock()
	db.health.interruption.ongoing = true
}

// noteSubscribed follows noteSuccess. The first subscription is no return.
func (h *health) noteSubscribed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.interruption.returnedAt.IsZero() {
		h.interruption.returnedAt = time.Now()
	}
}

// sinceReturn is 0 until the Store has returned.
func (h *health) sinceReturn() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.interruption.ongoing {
		return 0
	}
	return time.Since(h.interruption.returnedAt)
}

// MayHaveLost reports whether a record may be missing only because the Store was down or
// restarted. Its owner stores it again on the refresh that follows.
func (db *DB) MayHaveLost() bool {
	return db.health.sinceReturn() < RecoveryGrace || db.Recovering()
}

// AwaitSubscribers gives the other replicas time to subscribe again after an interruption,
// until hurry is closed. It fails without that wait if the Store is still down.
func (db *DB) AwaitSubscribers(ctx context.Context, hurry <-chan struct{}) error {
	if db.health.sinceReturn() >= resubscribeTime {
		return nil
	}
	if _, err := db.Get(ctx, db.Key("probe", "up")); err != nil {
		return err
	}
	select {
	case <-time.After(resubscribeTime - db.health.sinceReturn()):
	case <-hurry:
	case <-ctx.Done():
		return Unreachable()
	}
	return nil
}
