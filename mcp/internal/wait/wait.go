// Package wait pauses work that a context may end.
package wait

import (
	"context"
	"time"
)

// BeforeRound pauses before a request is served again with only its state, which a server
// asks for when it is busy. The pause doubles with each earlier round, from 50 to 500 ms.
func BeforeRound(ctx context.Context, earlier int) error {
	return For(ctx, min(50*time.Millisecond<<min(earlier, 4), 500*time.Millisecond))
}

// For waits for d, or returns the error of ctx if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
