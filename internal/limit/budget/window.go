package budget

import (
	"context"
	"sync"
	"time"
)

// A Window is full at either of these.
const (
	windowBytes    = 4 << 20
	windowMessages = 256
)

// slowLink is the rate, in bytes a second, at which a client still counts as reading.
const slowLink = 100_000

// A Window counts the messages that wait for one connection's client to read them.
// While it is full, the connection starts no more calls. The zero Window is ready,
// and safe for concurrent use.
type Window struct {
	mu              sync.Mutex
	messages, bytes int
	largest         int           // Of the messages since it was last empty.
	opened          chan struct{} // Nil unless it is full.
	moved           time.Time     // When it became full, or a message left since.
}

// Add counts a message, until Done is called with the same size.
func (w *Window) Add(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.messages, w.bytes = w.messages+1, w.bytes+bytes
	if w.messages == 1 || bytes > w.largest {
		w.largest = bytes
	}
	if w.opened == nil && w.isFull() {
		w.opened, w.moved = make(chan struct{}), time.Now()
	}
}

// Done undoes Add.
func (w *Window) Done(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.messages, w.bytes = w.messages-1, w.bytes-bytes
	switch {
	case w.opened == nil:
	case w.isFull():
		w.moved = time.Now()
	default:
		close(w.opened)
		w.opened = nil
	}
}

func (w *Window) isFull() bool { return w.messages >= windowMessages || w.bytes >= windowBytes }

// Full returns nil if the window has room. Otherwise it returns a channel that is
// closed once it has.
func (w *Window) Full() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.opened
}

// Await waits for room. It fails once no message has left for as long as patience, plus
// the time that the largest takes on a slow link. So it fails at once for a client that
// stopped reading earlier.
func (w *Window) Await(ctx context.Context, patience time.Duration) error {
	for {
		w.mu.Lock()
		opened, moved, largest := w.opened, w.moved, w.largest
		w.mu.Unlock()
		if opened == nil {
			return nil
		}
		left := patience + time.Duration(largest/slowLink)*time.Second - time.Since(moved)
		if left <= 0 {
			return ErrStalled
		}
		select {
		case <-opened:
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
