package uricase

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/uritmpl"
)

// A Listed is the [Source] for a source that has only its list to tell of its case.
type Listed struct {
	uritmpl.Listed
	reading chan struct{} // Holds a token while the list is read, and guards due.
	due     time.Time
	last    atomic.Pointer[time.Time] // When a read last ended, or nil.
}

// OfferCase offers what has been listed.
func (l *Listed) OfferCase(_ context.Context, choice *uritmpl.Choice, _ bool) { l.Offer(choice) }

// For URIs that are not found, a list is read once a missPause, after a burst of missBurst.
// For others it is read once a doubtPause.
const (
	missPause  = time.Second
	missBurst  = 3
	doubtPause = time.Minute
	// maxRefresh bounds what a request waits for a list that it did not ask for.
	maxRefresh = 2 * time.Second
)

// Refresh waits for a read that is under way, and then calls read if it is time to.
func (l *Listed) Refresh(ctx context.Context, missed bool, read func(context.Context)) {
	if !missed && l.isFresh() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, maxRefresh)
	defer cancel()
	select {
	case l.reading <- struct{}{}:
		defer func() { <-l.reading }()
	case <-ctx.Done():
		return
	}
	owed := max(time.Until(l.due), 0)
	if !missed && l.isFresh() || owed > (missBurst-1)*missPause {
		return
	}
	read(ctx)
	l.last.Store(new(time.Now()))
	l.due = time.Now().Add(owed + missPause)
}

func (l *Listed) isFresh() bool {
	last := l.last.Load()
	return last != nil && time.Since(*last) < doubtPause
}
