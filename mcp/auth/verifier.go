package auth

import (
	"context"
	"time"

	"github.com/tenon/tenon/mcp"
)

// verifyTimeout bounds Options.Verify and MapCaller.
const verifyTimeout = 10 * time.Second

// A verifier returns the caller of a token that is not an API key.
type verifier func(ctx context.Context, token string) (*mcp.Caller, error)

func inTime(verify verifier) verifier {
	return func(ctx context.Context, token string) (*mcp.Caller, error) {
		ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
		defer cancel()
		return verify(ctx, token)
	}
}
