package openapi

import (
	"context"
	"fmt"
	"time"
)

// A clock keeps an http.Client's Timeout in its place, since the time for which a response
// waits for the server's memory is not the API's.
type clock struct {
	cancel context.CancelCauseFunc
	timer  *time.Timer // Nil if there is no limit.
	ends   time.Time
}

// startClock returns a context that ends after limit, if that is above zero.
func startClock(ctx context.Context, limit time.Duration) (context.Context, *clock) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{cancel: cancel, ends: time.Now().Add(limit)}
	if limit > 0 {
		c.timer = time.AfterFunc(limit, func() { cancel(fmt.Errorf("it took longer than %v", limit)) })
	}
	return ctx, c
}

// pause stops the clock until resume is called.
func (c *clock) pause() (resume func()) {
	if c.timer == nil || !c.timer.Stop() {
		return func() {}
	}
	left := time.Until(c.ends)
	return func() {
		c.ends = time.Now().Add(left)
		c.timer.Reset(left)
	}
}

func (c *clock) stop() {
	c.pause()
	c.cancel(nil)
}
