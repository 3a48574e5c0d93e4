package notify

import (
	"context"
	"time"
)

// A Feed says what one stream does with its listener's notices. Only Send is required.
type Feed struct {
	// Send ends the stream if it fails.
	Send func(Notice) error
	// Closing Stop or Closed ends the stream once the queued notices are sent.
	Stop, Closed <-chan struct{}
	// Expires ends the stream at once at that time.
	Expires time.Time
	// Tick is called every Period.
	Tick   func()
	Period time.Duration
	// Steps are run between notices. One that fails ends the stream.
	Steps <-chan func() error
}

// Run feeds a stream until it ends, or ctx does. It calls the Feed's functions on
// this goroutine, and holds no lock while it does.
func (l *Listener) Run(ctx context.Context, f Feed) {
	var ticks, expired <-chan time.Time
	if f.Tick != nil {
		ticks = time.Tick(f.Period)
	}
	if !f.Expires.IsZero() {
		expired = time.After(time.Until(f.Expires))
	}
	for stopping := false; !stopping; {
		select {
		case <-l.wake:
		case <-ticks:
			f.Tick()
		case step := <-f.Steps:
			if step() != nil {
				return
			}
		case <-f.Stop:
			stopping = true
		case <-f.Closed:
			stopping = true
		case <-l.displaced:
			return
		case <-expired:
			return
		case <-ctx.Done():
			return
		}
		for _, n := range l.take() {
			if f.Send(n) != nil {
				return
			}
		}
	}
}
