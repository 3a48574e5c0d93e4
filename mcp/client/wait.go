package client

import (
	"context"
	"time"

	"github.com/tenon/tenon/mcp/client/internal/pausable"
)

// farewellTimeout bounds a request that no caller waits for: a cancellation,
// an unsubscription or the end of a session.
const farewellTimeout = 5 * time.Second

// within limits ctx to a timeout, unless that is negative. The time that a user
// takes to sign in does not count.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout < 0 {
		return context.WithCancel(ctx)
	}
	return pausable.WithTimeout(ctx, timeout)
}
