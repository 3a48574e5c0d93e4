package taskstore

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/state/due"
	"github.com/tenon/tenon/internal/state/kv"
)

const (
	// A run has stopped once its lease is gone.
	leaseTTL = 15 * time.Second
	// LeaseRenewal is how often a run should renew its lease.
	LeaseRenewal = leaseTTL / 5
	// LeaseTrust is how long after a renewal no other run can have the task.
	LeaseTrust = leaseTTL - LeaseRenewal

	// A watched run keeps an entry in the queue that is due at most reminderLead from now, and
	// moves it once less than reminderSlack is left. So the entry comes due only if the run
	// stalls, and then well before the lease is gone.
	reminderLead  = 3 * LeaseRenewal
	reminderSlack = LeaseRenewal * 3 / 2
)

// A Status is what a lease holds, so that progress does not rewrite the task.
type Status struct {
	Message string    `json:"message,omitzero"`
	Updated time.Time `json:"updated"`
}

func leaseKey(db *kv.DB, run string) string { return db.Key("lease", run) }

// A Lease shows that one run of a task is alive. It is safe for concurrent use.
type Lease struct {
	// Run is the value of Task.Run while this run has the task.
	Run string

	db      *kv.DB
	queue   *due.Queue
	task    string
	expires time.Time

	mu       sync.Mutex // Held while the entry moves.
	reminder due.Entry  // Zero unless the run is watched.
}

func newLease(db *kv.DB, queue *due.Queue, t *Task) *Lease {
	return &Lease{Run: rand.Text(), db: db, queue: queue, task: t.ID, expires: t.Expires}
}

// Renew takes or extends the lease.
func (l *Lease) Renew(ctx context.Context, status Status) error {
	err := kv.Put(ctx, l.db, leaseKey(l.db, l.Run), &status, leaseTTL)
	if err == nil {
		_ = l.remind(ctx, false) // The old entry does as well, at the cost of more looks.
	}
	return err
}

// Extend renews the lease as it is. If that fails, it can be tried again well within its life.
func (l *Lease) Extend(ctx context.Context) {
	_, _ = kv.Update(ctx, l.db, leaseKey(l.db, l.Run), func(s *Status) (*Status, time.Duration, error) { return s, leaseTTL, nil })
}

// Watch makes sure that some replica notices if the run stops, even if nobody polls.
func (l *Lease) Watch(ctx context.Context) error { return l.remind(ctx, true) }

func (l *Lease) remind(ctx context.Context, begin bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	watched := l.reminder.ID != ""
	if !watched && !begin || time.Until(l.reminder.At) > reminderSlack {
		return nil
	}
	next := due.Entry{At: time.Now().Add(reminderLead), ID: l.task, Turn: l.Run}
	if err := l.queue.Put(ctx, next, l.expires); err != nil {
		return err
	}
	if watched {
		l.queue.Delete(ctx, l.reminder)
	}
	l.queue.Start()
	l.reminder = next
	return nil
}

// Release deletes the lease of a run that has ended. If that fails, the lease expires. The
// entry in the queue stays, and stands in for one that the run's end may have failed to add.
func (l *Lease) Release(ctx context.Context) {
	_ = kv.Put[Status](ctx, l.db, leaseKey(l.db, l.Run), nil, 0)
}
