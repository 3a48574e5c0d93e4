package kv

import (
	"context"
	"sync"
	"time"
)

// resubscribeTime is how much later than this replica another may subscribe again. Each
// tries twice a second, and a driver may pause for a second between dials.
const resubscribeTime = 3 * time.Second

// An interruption is the latest break in a replica's subscription. That may be its only
// sign of a Store that restarted at once, and empty.
type interruption struct {
	mu         sync.Mutex
	ongoing    bool      // No operation has succeeded since the break.
	happened   bool      // There has been a break.
	returnedAt time.Time // The first success after the break, or the new subscription.
}

func (i *interruption) noteSuccess(subscribed bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.ongoing || subscribed && i.happened {
		i.ongoing, i.returnedAt = false, time.Now()
	}
}

// sinceReturn is 0 until the Store has returned.
func (i *interruption) sinceReturn() time.Duration {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.ongoing {
		return 0
	}
	return time.Since(i.returnedAt)
}

// NoteInterruption records that the subscription has broken.
func (db *DB) NoteInterruption() {
	i := &db.interruption
	i.mu.Lock()
	defer i.mu.Unlock()
	i.ongoing, i.happened = true, true
}

// MayHaveLost reports whether a record may be missing only because the Store was down or
// restarted. Its owner stores it again on the refresh that follows.
func (db *DB) MayHaveLost() bool {
	return db.interruption.sinceReturn() < RecoveryGrace || db.Recovering()
}

// AwaitSubscribers gives the other replicas time to subscribe again after an interruption,
// until hurry is closed. It fails without that wait if the Store is still down.
func (db *DB) AwaitSubscribers(ctx context.Context, hurry <-chan struct{}) error {
	if db.interruption.sinceReturn() >= resubscribeTime {
		return nil
	}
	if _, err := db.Get(ctx, db.Key("probe", "up")); err != nil {
		return err
	}
	select {
	case <-time.After(resubscribeTime - db.interruption.sinceReturn()):
	case <-hurry:
	case <-ctx.Done():
		return Unreachable()
	}
	return nil
}
