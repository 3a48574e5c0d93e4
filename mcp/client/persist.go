package client

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/mcp/internal/wait"
)

// A request about a task is repeated until both of these are used up.
const (
	taskPatience = 2 * time.Minute
	taskAttempts = 5
)

// persist repeats a request that is safe to repeat, while its failure may pass.
// It waits at least interval, and at least as long as the server asks.
func (c *Client) persist(ctx context.Context, interval time.Duration, send func() error) error {
	var since time.Time
	for failures := 0; ; failures++ {
		err := send()
		if failures == 0 {
			since = time.Now()
		}
		asked, passing := retryAfter(err)
		if !passing || c.ctx.Err() != nil || failures+1 >= taskAttempts && time.Since(since) >= taskPatience {
			return err
		}
		if err := wait.For(ctx, max(asked, interval, min(interval<<min(failures, 10), taskPatience/4))); err != nil {
			return err
		}
	}
}

// retryAfter reports whether a failure may pass, and how long the server asks to
// be left alone, up to an hour.
func retryAfter(err error) (wait time.Duration, passing bool) {
	e, refused := errors.AsType[*Error](err)
	if !refused {
		return 0, errors.Is(err, jsonrpc.ErrClosed) || errors.Is(err, ErrSessionExpired) || errors.Is(err, errUnreachable) || errors.Is(err, intake.ErrNoRoom)
	}
	if e.Code == rpcerr.CodeSessionNotFound { // A Tenon server is closing the connection.
		return 0, true
	}
	header := e.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	// Without HTTP, a Tenon server says it in the error's data.
	ms, unsaid := strconv.ParseUint(string(jsonx.Member(e.Data, "retryAfterMs")), 10, 32)
	if unsaid == nil {
		wait = max(wait, time.Duration(ms)*time.Millisecond)
	}
	return min(wait, time.Hour), unsaid == nil || e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError
}
