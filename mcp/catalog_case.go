package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/internal/uritmpl"
)

// declaredCase returns a URI in the case of what is known to be listed. early is as for [uricase.Source].
func (c *catalog) declaredCase(ctx context.Context, uri string, early bool) string {
	if len(uri) > c.limits.MaxURIBytes || c.get(Item{KindResource, uri}) != nil {
		return uri
	}
	v := c.view(KindResource)
	if len(v.sources) == 0 && !v.capitals && uritmpl.IsLower(uri) {
		return uri
	}
	return uritmpl.Choose(uri, func(choice *uritmpl.Choice) {
		for _, e := range c.fixedInAnyCase(choice.URI()) {
			choice.Fixed(e.Name)
		}
		for _, e := range v.matchers {
			choice.Template(e.template)
		}
		for _, src := range v.sources {
			src.cases().OfferCase(ctx, choice, early)
		}
	})
}

// isSettled reports whether a URI has its declared case, and no source could show another.
func (c *catalog) isSettled(ctx context.Context, uri string) bool {
	if len(c.view(KindResource).sources) > 0 {
		return c.get(Item{KindResource, uri}) != nil
	}
	return c.declaredCase(ctx, uri, true) == uri
}

// isMiss reports whether an error of find says that the item is missing, and not hidden.
func isMiss(err error) bool { return errors.Is(err, ErrNotFound) && !errors.Is(err, errHidden) }

// A listedCases is the [uricase.Source] for a Source that has only its list to tell of its case.
type listedCases struct {
	uritmpl.Listed
	reading   chan struct{} // Holds a token while the list is read, and guards the times.
	last, due time.Time
}

func (l *listedCases) OfferCase(_ context.Context, choice *uritmpl.Choice, _ bool) { l.Offer(choice) }

// For URIs that are not found, a list is read once a missPause, after a burst of missBurst.
// For others it is read once a doubtPause.
const (
	missPause  = time.Second
	missBurst  = 3
	doubtPause = time.Minute
)

// refresh waits for a read that is under way, and then calls read if it is time to.
func (l *listedCases) refresh(ctx context.Context, missed bool, read func()) {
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
