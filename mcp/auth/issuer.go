package auth

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"

	"github.com/tenon/tenon/internal/oauthx/jwks"
)

const (
	keysFresh    = 5 * time.Minute  // Older keys are fetched again before use.
	keysUsable   = time.Hour        // Older keys are not used, even in an outage.
	fetchPause   = 5 * time.Second  // The least time between fetches.
	fetchTimeout = 10 * time.Second // For discovery and the keys together.
)

var errIssuerDown = errors.New("the issuer's keys cannot be fetched")

// An issuer keeps the signing keys of one authorization server.
type issuer struct {
	source *keySource
	log    *slog.Logger
	state  atomic.Pointer[keyState]
	flight singleflight.Group
}

// A keyState is what is known after a fetch. It never changes.
type keyState struct {
	keys           []jwks.Key
	fetched, tried time.Time
	down           bool // The last try failed.
}

func (i *issuer) current() *keyState {
	if s := i.state.Load(); s != nil {
		return s
	}
	return &keyState{}
}

// checkSignature takes a tenant if the issuer is a template, and else "".
func (i *issuer) checkSignature(ctx context.Context, token *jwt.JSONWebToken, tenant string) error {
	known := i.current()
	fresh := time.Since(known.fetched) < keysFresh
	if (fresh || known.down) && known.verifies(token, tenant) {
		if !fresh && known.mayFetch() {
			i.refresh() // In an outage, a known key does not wait for each try.
		}
		return nil
	}
	select {
	case <-i.refresh():
	case <-ctx.Done():
		return ctx.Err()
	}
	latest := i.current()
	kid := token.Headers[0].KeyID
	switch {
	case latest != known && latest.verifies(token, tenant):
		return nil
	case latest.down && !slices.ContainsFunc(latest.usable(), func(k jwks.Key) bool { return kid != "" && k.ID == kid }):
		return errIssuerDown
	}
	return invalid("the token's signature fits none of the issuer's keys")
}

// refresh starts or joins a fetch, unless one has just ended. The fetch belongs
// to no request, so that one that is cancelled does not fail the others.
func (i *issuer) refresh() <-chan singleflight.Result {
	return i.flight.DoChan("", func() (any, error) {
		next := *i.current()
		if !next.mayFetch() {
			return nil, nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		keys, err := i.source.fetch(ctx)
		next.tried, next.down = time.Now(), err != nil
		if err != nil {
			i.log.Error("auth: "+errIssuerDown.Error(), "issuer", i.source.issuer, "error", err)
		}
		if err == nil || errors.Is(err, jwks.ErrNoKeys) { // An issuer may withdraw its last key.
			next.keys, next.fetched = keys, next.tried
		}
		i.state.Store(&next)
		return nil, nil
	})
}

func (s *keyState) mayFetch() bool { return time.Since(s.tried) >= fetchPause }

func (s *keyState) usable() []jwks.Key {
	if time.Since(s.fetched) >= keysUsable {
		return nil
	}
	return s.keys
}

// verifies picks the keys itself: the library would try only the first with the
// token's id, and does not look at a key's "alg".
func (s *keyState) verifies(token *jwt.JSONWebToken, tenant string) bool {
	header := &token.Headers[0]
	return slices.ContainsFunc(s.usable(), func(key jwks.Key) bool {
		return (header.KeyID == "" || key.ID == header.KeyID) &&
			(key.Algorithm == "" || key.Algorithm == header.Algorithm) &&
			servesTenant(key, tenant) &&
			token.Claims(key.Public) == nil
	})
}
