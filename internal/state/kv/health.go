package kv

import (
	"log/slog"
	"sync"
	"time"
)

const (
	// BreakerPause is how long steps that a request can do without are skipped after
	// a failure.
	BreakerPause = 2 * time.Second
	// RecoveryGrace is how long the owner of an expiring record has to write it
	// again after an outage.
	RecoveryGrace = 10 * time.Second

	// outageGap is the longest pause between two failures of one outage. A cluster
	// that has lost a shard fails some operations and serves others.
	outageGap = 5 * time.Second
	// renewalWait is longer than the time between two renewals of a lease.
	renewalWait = 4 * time.Second
	warnEvery   = time.Minute
)

// health is what a replica has seen of its Store. An outage ends with the next
// success, but once a write has failed, only a write ends it: a Store that is full
// or read-only still serves reads.
type health struct {
	log *slog.Logger

	mu          sync.Mutex
	down        bool
	writeFailed bool
	downAt      time.Time // The start of the latest outage.
	upAt        time.Time // The end of the latest outage that outlasted Timeout.
	failedAt    time.Time
	succeededAt time.Time
	wroteAt     time.Time
	writableAt  time.Time // Writes have succeeded since then, with no failure or long pause.
	trippedAt   time.Time // When the breaker opened; zero after any success.
	loggedAt    time.Time // When a failure was last logged.
	fullAt      time.Time // When a full memory store was last logged.
	loggedDown  bool      // The last line in the log is a failure.

	interruption interruption
}

// noteFailure records the failure of an operation that started at began.
func (h *health) noteFailure(err error, began time.Time, write bool) {
	h.mu.Lock()
	now := time.Now()
	newOutage := !h.down && now.Sub(h.failedAt) > outageGap
	if newOutage {
		h.downAt = now
	}
	h.failedAt, h.trippedAt, h.writableAt = now, now, time.Time{}
	// An operation that hung may fail after the Store is back. If others succeeded
	// meanwhile, it shows only that the outage lasted until it began.
	if overtaken := began.Before(h.wroteAt) || !write && began.Before(h.succeededAt); !overtaken {
		h.down, h.writeFailed = true, h.writeFailed || write
	} else if began.After(h.upAt) && began.Sub(h.downAt) >= Timeout {
		h.upAt = began
	}
	report := !h.loggedDown && (newOutage || now.Sub(h.loggedAt) > outageGap)
	if report {
		h.loggedDown, h.loggedAt = true, now
	}
	h.mu.Unlock()
	if report {
		h.log.Error("mcp: the store failed", "error", err)
	}
}

func (h *health) noteSuccess() {
	h.mu.Lock()
	now := time.Now()
	if h.down && (!h.writeFailed || h.succeededAt.Before(h.failedAt)) && now.Sub(h.downAt) >= Timeout {
		h.upAt = now
	}
	if h.interruption.ongoing {
		h.interruption = interruption{returnedAt: now}
	}
	h.succeededAt, h.trippedAt, h.down = now, time.Time{}, h.writeFailed
	report := h.loggedDown && !h.down
	h.loggedDown = h.loggedDown && h.down
	h.mu.Unlock()
	if report {
		h.log.Info("mcp: the store works again")
	}
}

// noteFull logs that the memory store has refused a value, at most once a minute.
func (h *health) noteFull() {
	h.mu.Lock()
	report := time.Since(h.fullAt) >= warnEvery
	if report {
		h.fullAt = time.Now()
	}
	h.mu.Unlock()
	if report {
		h.log.Warn("mcp: " + errFull.Error())
	}
}

// noteWrite records that the Store has taken a value.
func (h *health) noteWrite() {
	h.mu.Lock()
	now := time.Now()
	if h.writableAt.IsZero() || now.Sub(h.wroteAt) > outageGap {
		h.writableAt = now
	}
	h.wroteAt, h.writeFailed = now, false
	h.mu.Unlock()
	h.noteSuccess()
}

// allowStep reports whether to try the Store. After a failure it allows one step
// in each BreakerPause, until an operation succeeds.
func (h *health) allowStep() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.trippedAt.IsZero() {
		return true
	}
	if time.Since(h.trippedAt) < BreakerPause {
		return false
	}
	h.trippedAt = time.Now()
	return true
}

// writableFor returns for how long the Store is known to have taken writes.
func (h *health) writableFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.writableAt.IsZero() {
		return 0
	}
	return time.Since(h.writableAt)
}
