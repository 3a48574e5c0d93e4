package gateway

import (
	"context"
	"time"
)

// A firstTry is the first attempt to connect, which is the only one that requests wait for.
type firstTry struct {
	began   time.Time
	timeout time.Duration // Of lists, from began.
	ended   chan struct{}
}

func newFirstTry(timeout time.Duration) firstTry {
	return firstTry{time.Now(), timeout, make(chan struct{})}
}

// await waits for the attempt to end, or fails once its timeout has passed.
func (f firstTry) await(ctx context.Context) error {
	if isClosed(f.ended) {
		return nil
	}
	select {
	case <-f.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(f.timeout - time.Since(f.began)):
		return errSlow
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
