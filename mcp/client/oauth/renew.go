package oauth

import (
	"context"
	"sync"

	"github.com/tenon/tenon/mcp/client/internal/pausable"
)

// A renewal is one attempt to get a token, which concurrent requests share. It is
// cancelled when the last of them gives up.
type renewal struct {
	need    need
	waiters int // Guarded by renewer.mu.
	cancel  context.CancelFunc
	done    chan struct{}
	// These are set before done is closed.
	err       error
	abandoned bool
}

// A renewer runs one renewal at a time.
type renewer struct {
	vault  *vault
	source *tokenSource

	mu      sync.Mutex
	running *renewal
}

// renew replaces n.stale, unless another request has done so.
func (rn *renewer) renew(ctx context.Context, n need) error {
	defer pausable.Pause(ctx)()
	for ctx.Err() == nil {
		r := rn.join(ctx, n)
		if r == nil {
			return nil
		}
		select {
		case <-r.done:
			if !r.abandoned && r.need.sameAs(&n) {
				return r.err
			}
		case <-ctx.Done():
			rn.leave(r)
		}
	}
	return ctx.Err()
}

// join returns the renewal in progress or a new one, or nil if n is met.
func (rn *renewer) join(ctx context.Context, n need) *renewal {
	rn.mu.Lock()
	defer rn.mu.Unlock()
	if rn.vault.current.Load().supersedes(n.stale) {
		return nil
	}
	if rn.running == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		r := &renewal{need: n, cancel: cancel, done: make(chan struct{})}
		rn.running = r
		go func() {
			defer cancel()
			r.err = rn.source.obtain(ctx, n)
			rn.mu.Lock()
			defer rn.mu.Unlock()
			r.abandoned, rn.running = ctx.Err() != nil, nil
			close(r.done)
		}()
	}
	rn.running.waiters++
	return rn.running
}

func (rn *renewer) leave(r *renewal) {
	rn.mu.Lock()
	defer rn.mu.Unlock()
	r.waiters--
	if r.waiters == 0 {
		r.cancel()
	}
}
