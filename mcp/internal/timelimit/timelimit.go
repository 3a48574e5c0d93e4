// Package timelimit limits a handler's time without keeping its request in memory.
//
// The runtime keeps stopped timers until they are a quarter of all timers. The timer of
// context.WithTimeout reaches its parent, and so the request and its result. With many
// connections open, that would keep hundreds of megabytes of finished requests.
package timelimit

import (
	"context"
	"sync/atomic"
	"time"
)

// With is context.WithTimeout, except that the timer lets go of parent once stop is called.
func With(parent context.Context, d time.Duration) (_ context.Context, stop func()) {
	c, l := &limited{parent: parent}, new(link)
	l.to.Store(&c.parent)
	timed, cancel := context.WithTimeout(l, d)
	c.Context = timed
	return c, func() {
		cancel()
		l.to.Store(nil)
	}
}

// A limited context keeps its parent's values after the link is cut.
type limited struct {
	context.Context
	parent context.Context
}

func (c *limited) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.parent.Value(key)
}

// A link is a parent that can be cut.
type link struct {
	to atomic.Pointer[context.Context]
}

func (l *link) get() context.Context {
	if to := l.to.Load(); to != nil {
		return *to
	}
	return cut{context.Background()}
}

func (l *link) Deadline() (time.Time, bool) { return l.get().Deadline() }
func (l *link) Done() <-chan struct{}       { return l.get().Done() }
func (l *link) Err() error                  { return l.get().Err() }
func (l *link) Value(key any) any           { return l.get().Value(key) }

// A cut link has an error, since package context may ask for that after it has seen Done.
type cut struct{ context.Context }

func (cut) Err() error { return context.Canceled }
