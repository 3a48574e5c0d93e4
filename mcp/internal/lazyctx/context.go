// Package lazyctx has a context that costs nothing until something waits on it.
// The channel, the timer and the entry in its parent that a standard context makes
// at once are much of the cost of a quick call.
package lazyctx

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Context behaves as the standard one that it stands for, and makes that one
// when it is first needed. If by then both its parent and its deadline have ended
// it, the parent counts as first. It is safe for concurrent use.
type Context struct {
	parent   context.Context
	deadline time.Time
	ended    atomic.Bool

	mu       sync.Mutex
	standard atomic.Pointer[standard]
}

type standard struct {
	context.Context
	cancel context.CancelCauseFunc
}

// Init makes a zero Context what context.WithCancelCause returns; it must be cancelled.
func (c *Context) Init(parent context.Context) { c.parent = parent }

// WithTimeout is context.WithTimeout; the result must be cancelled, and keeps no cause.
func WithTimeout(parent context.Context, d time.Duration) *Context {
	return &Context{parent: parent, deadline: time.Now().Add(d)}
}

// Cancel ends the context. Only the first cause counts.
func (c *Context) Cancel(cause error) {
	if cause != nil || c.Err() != nil { // An earlier end stands, though nothing has seen it.
		c.force().cancel(cause)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended.Store(true)
	if s := c.standard.Load(); s != nil {
		s.cancel(nil)
	}
}

func (c *Context) force() *standard {
	if s := c.standard.Load(); s != nil {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.standard.Load(); s != nil {
		return s
	}
	s := new(standard)
	switch {
	case c.ended.Load(): // Nothing that has happened since is its cause.
		s.Context, s.cancel = context.WithCancelCause(context.WithoutCancel(c.parent))
		s.cancel(nil)
	case c.deadline.IsZero():
		s.Context, s.cancel = context.WithCancelCause(c.parent)
	default:
		parent := new(link)
		parent.to.Store(&c.parent)
		timed, stop := context.WithDeadline(parent, c.deadline)
		s.Context, s.cancel = timed, func(error) {
			stop()
			parent.to.Store(nil)
		}
	}
	c.standard.Store(s)
	return s
}

// Deadline returns the earlier of its own and its parent's.
func (c *Context) Deadline() (time.Time, bool) {
	if inherited, ok := c.parent.Deadline(); c.deadline.IsZero() || ok && inherited.Before(c.deadline) {
		return inherited, ok
	}
	return c.deadline, true
}

// Done returns a channel that is closed when the context ends.
func (c *Context) Done() <-chan struct{} { return c.force().Done() }

// Err returns nil until the context ends.
func (c *Context) Err() error {
	if c.standard.Load() == nil && !c.ended.Load() && c.parent.Err() == nil && !c.Expired() {
		return nil
	}
	return c.force().Err()
}

// Expired reports whether the time given to WithTimeout has passed. Unlike Err, it does not
// depend on a timer, which can fire after that of another context with the same deadline.
func (c *Context) Expired() bool { return !c.deadline.IsZero() && time.Until(c.deadline) <= 0 }

// Value returns its parent's values. It also lets package context find the standard
// one, so that children need no goroutine and context.Cause works.
func (c *Context) Value(key any) any {
	if s := c.standard.Load(); s != nil {
		if value := s.Value(key); value != nil || c.deadline.IsZero() {
			return value
		}
	}
	return c.parent.Value(key)
}

// A link is a parent that can be let go. The runtime keeps a stopped timer for a while,
// and a context's timer would keep the whole request and its result in memory.
type link struct {
	to atomic.Pointer[context.Context]
}

func (l *link) get() context.Context {
	if to := l.to.Load(); to != nil {
		return *to
	}
	return letGo{context.Background()}
}

// letGo has an error, since package context may ask for that after it has seen Done.
type letGo struct{ context.Context }

func (letGo) Err() error { return context.Canceled }

func (l *link) Deadline() (time.Time, bool) { return l.get().Deadline() }
func (l *link) Done() <-chan struct{}       { return l.get().Done() }
func (l *link) Err() error                  { return l.get().Err() }
func (l *link) Value(key any) any           { return l.get().Value(key) }
