package uricase

import (
	"context"
	"time"

	"github.com/tenon/tenon/internal/uritmpl"
)

// A Listed is the [Source] for a source that has only its list to tell of its case.
type Listed struct {
	uritmpl.Listed
	reading   chan struct{} // Holds a token while the list is read, and guards the times.
	last, due time.Time
}

// OfferCase offers what has been listed.
func (l *Listed) OfferCase(_ context.Context, choice *uritmpl.Choice, _ bool) { l.Offer(choice) }

// For URIs that are not found, a list is read once a missPause, after a burst of missBurst.
// For others it is read once a doubtPause.
const (
	missPause  = time.Second
	missBurst  = 3
	doubtPause = time.Minute
)

// Refresh waits for a read that is under way, and then calls read if it is time to.
func (l *Listed) Refresh(ctx context.Context, missed bool, read func()) {
	select {
	case l.reading <- struct{}{}:
		defer func() { <-l.reading }()
	case <-ctx.Done():
		return
	}
	now := time.Now()
	if !missed && now.Sub(l.last) < doubtPause || l.due.Sub(now) > (missBurst-1)*missPause {
		return
	}
	read()
	l.last = time.Now()
	l.due = l.last.Add(max(l.due.Sub(now), 0) + missPause)
}
