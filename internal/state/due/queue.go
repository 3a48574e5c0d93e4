package due

import (
	"context"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

const (
	// scanEvery is how often a replica reads the list. An entry that it has put there itself
	// is found sooner, but scans are at least minScanGap apart.
	scanEvery  = time.Second
	minScanGap = 20 * time.Millisecond
	// The first page is small, since most scans stop at its first entry.
	firstPage, laterPages = 16, 512
	// stopPatience is how long Stop waits for work whose context has ended.
	stopPatience = time.Second
)

// A Queue hands the entries that are due to a function. It is safe for concurrent use.
type Queue struct {
	db      *kv.DB
	list    string
	work    func(context.Context, Entry)
	wake    chan struct{}
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	lanes   lanes

	mu      sync.Mutex
	started time.Time // Zero while nothing scans.
	wanted  bool      // Start was called since the scan began.
}

// New returns the Queue of the named list. work gets an entry at each scan until the entry is
// deleted, and on this replica never has two of one ID at once.
func New(db *kv.DB, name string, work func(context.Context, Entry)) *Queue {
	q := &Queue{db: db, list: db.Key("due", name), work: work, wake: make(chan struct{}, 1)}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	return q
}

// Start begins scanning. If no other replica shares the Store, scanning ends once the list is
// empty, so call Start after each Put that adds work.
func (q *Queue) Start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.wanted = true; q.started.IsZero() && q.ctx.Err() == nil {
		q.started = time.Now()
		q.running.Go(q.watch)
	}
}

// Scanning returns for how long the Queue has been scanning.
func (q *Queue) Scanning() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.started.IsZero() {
		return 0
	}
	return time.Since(q.started)
}

// Close ends scanning for good, and cancels the work. The returned channel is closed once that
// has returned, or after a second.
func (q *Queue) Close() <-chan struct{} {
	q.mu.Lock()
	q.cancel()
	q.mu.Unlock()
	stopped, done := context.WithTimeout(context.Background(), stopPatience)
	go func() {
		defer done()
		q.running.Wait()
	}()
	return stopped.Done()
}

func (q *Queue) watch() {
	for q.ctx.Err() == nil {
		began := time.Now()
		if empty := q.scan(); empty && !q.db.Shared() && q.pause() {
			return
		}
		next := time.After(scanEvery - time.Since(began))
		select {
		case <-time.After(max(minScanGap, time.Since(began))): // A long backlog is read at most half the time.
		case <-q.ctx.Done():
		}
		select {
		case <-next:
		case <-q.wake:
		case <-q.ctx.Done():
		}
	}
}

// pause reports whether scanning may end, since nothing was put during the last scan.
func (q *Queue) pause() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.wanted {
		q.started = time.Time{}
	}
	return !q.wanted
}

// scan hands out all that is due, and reports whether the list is empty.
func (q *Queue) scan() (empty bool) {
	q.mu.Lock()
	q.wanted = false
	q.mu.Unlock()
	found, now := map[string]backlog{}, time.Now()
	defer q.handOut(found)
	for after, limit := "", firstPage; ; limit = laterPages {
		page, err := q.db.List(q.ctx, q.list, after, limit, 0)
		for _, stored := range page {
			switch e, ok := parse(stored); {
			case !ok: // It is a later release's.
			case e.At.After(now):
				return false
			case found[e.Lane] == nil:
				found[e.Lane] = backlog{e.Owner: {e}}
			case len(found[e.Lane][e.Owner]) < ownerBacklog:
				found[e.Lane][e.Owner] = append(found[e.Lane][e.Owner], e)
			}
			after = stored.Name
		}
		if len(page) < limit {
			return err == nil && after == ""
		}
	}
}

func (q *Queue) handOut(found map[string]backlog) {
	for name, entries := range found {
		for range q.lanes.refill(name, entries) {
			q.running.Go(func() {
				for e := q.lanes.next(name, nil); e != nil && q.ctx.Err() == nil; e = q.lanes.next(name, e) {
					q.work(q.ctx, *e)
				}
			})
		}
	}
}
