package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/mcp/internal/wait"
)

const (
	// lockTTL is how long a replica that dies while renewing holds up the others. It
	// outlasts a renewal: a read, the provider's answer, and a write.
	lockTTL     = providerTimeout + 2*kv.Timeout
	lockWait    = lockTTL + 2*time.Second
	maxLockPoll = 250 * time.Millisecond
)

// errNotRenewed holds none of the provider's words, since a tool may hand it to its caller.
var errNotRenewed = errors.New("signin: the provider did not renew the user's token; the server has logged why")

// A renewer replaces the provider's token in a grant.
type renewer struct {
	provider *provider
	grants   *grants
	log      *slog.Logger
}

// renew returns the grant with a newer provider token than the one in seen. All
// replicas take turns, and only the first asks the provider: many providers revoke
// a grant whose refresh token comes twice.
func (r *renewer) renew(ctx context.Context, seen *grant) (*grant, error) {
	endpoints, err := r.provider.discover(ctx)
	if err != nil {
		return nil, err
	}
	unlock, err := r.grants.lock(ctx, seen.ID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// From here the work outlives its request, or a rotated token would be lost.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTTL)
	defer cancel()
	g, err := r.grants.load(ctx, seen.ID)
	if err != nil || !g.Token.Renewed.Equal(seen.Token.Renewed) {
		return g, err
	}
	token, err := r.provider.refresh(ctx, endpoints, &g.Token)
	if errors.Is(err, errTokenRefused) {
		return nil, r.grants.end(ctx, g, err)
	} else if err != nil {
		r.log.ErrorContext(ctx, "signin: the provider's token could not be renewed", "subject", g.User.Subject, "error", err)
		return nil, errNotRenewed
	}
	for {
		g, err = r.grants.update(ctx, seen.ID, func(g *grant) error {
			g.Token = *token
			return nil
		})
		if err == nil || errors.Is(err, errGrantEnded) || wait.For(ctx, maxLockPoll) != nil {
			return g, err
		}
	}
}

// loadSettled loads a grant at a moment when nobody is renewing its token.
func (s *grants) loadSettled(ctx context.Context, id string) (*grant, error) {
	unlock, err := s.lock(ctx, id)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.load(ctx, id)
}

// lock waits for a grant's lock. The Store expires it, so replicas' clocks need not agree.
func (s *grants) lock(ctx context.Context, id string) (unlock func(), err error) {
	key, owner := s.db.Key(recordLock, id), []byte(string(kv.Format)+rand.Text())
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	ctx = context.WithoutCancel(ctx) // A write that is cut short could leave the lock to nobody.
	for delay := 5 * time.Millisecond; ; delay = min(2*delay, maxLockPoll) {
		taken, err := s.db.Swap(ctx, key, nil, owner, lockTTL)
		switch {
		case err != nil:
			return nil, err
		case taken:
			return func() { _, _ = s.db.Swap(ctx, key, owner, nil, 0) }, nil // If that fails, the lock expires.
		case wait.For(waiting, delay) != nil:
			return nil, errors.New("another request is still renewing the provider's token")
		}
	}
}
