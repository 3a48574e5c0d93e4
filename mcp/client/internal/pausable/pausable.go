// Package pausable has timeouts whose clock can be stopped from further down the
// call chain. The client times a server with them, and signing in stops the clock,
// since the time that a user spends in a browser says nothing about the server.
package pausable

import (
	"context"
	"errors"
	"sync"
	"time"
)

type timeoutKey struct{}

type timeout struct {
	context.Context // The parent, which has the values and any deadline.

	ended context.Context

	mu      sync.Mutex
	pauses  int
	left    time.Duration // As of started.
	started time.Time
	timer   *time.Timer
}

// WithTimeout is like [context.WithTimeout], but time spent in [Pause] does not
// count, and Deadline reports only the parent's.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ended, cancel := context.WithCancelCause(parent)
	t := &timeout{Context: parent, ended: ended, left: d, started: time.Now()}
	t.timer = time.AfterFunc(d, func() { cancel(errExpired) })
	return t, func() {
		cancel(nil)
		t.timer.Stop()
	}
}

var errExpired = errors.New("expired")

func (t *timeout) Done() <-chan struct{} { return t.ended.Done() }

func (t *timeout) Err() error {
	err := t.ended.Err()
	if err != nil && errors.Is(context.Cause(t.ended), errExpired) {
		return context.DeadlineExceeded
	}
	return err
}

func (t *timeout) Value(key any) any {
	if key == (timeoutKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// Pause stops the clock of every timeout of this package that ctx descends from,
// until resume is called. Pauses may overlap.
func Pause(ctx context.Context) (resume func()) {
	t, ok := ctx.Value(timeoutKey{}).(*timeout)
	if !ok {
		return func() {}
	}
	resumeOuter := Pause(t.Context)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses++
	if t.pauses == 1 {
		t.timer.Stop()
		t.left -= time.Since(t.started)
	}
	return func() {
		resumeOuter()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.pauses--
		if t.pauses == 0 && t.ended.Err() == nil {
			t.started = time.Now()
			t.timer.Reset(t.left)
		}
	}
}
