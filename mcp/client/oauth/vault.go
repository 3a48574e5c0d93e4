package oauth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// storeTimeout leaves time for another process's refresh, and then for our own.
const storeTimeout = 4 * requestTimeout

// A vault keeps a server's grant in memory and in the Store.
type vault struct {
	store   Store
	key     string
	current atomic.Pointer[grant] // Nil until the Store has been read.

	lock   chan struct{} // Held during an update.
	stored []byte        // What the Store was last seen to hold.
}

// newVault keys the grant by all that makes it a different caller's.
func newVault(resource, query string, opts *Options) *vault {
	key := resource
	if query != "" {
		key += fmt.Sprintf("?%.8x", sha256.Sum256([]byte(query))) // It may hold a secret.
	}
	if id := cmp.Or(opts.ClientID, opts.MetadataURL); id != "" {
		key += " client=" + id
	}
	if opts.Issuer != "" {
		key += " issuer=" + opts.Issuer
	}
	if !opts.interactive() {
		key += " unattended"
	}
	return &vault{store: opts.Store, key: key, lock: make(chan struct{}, 1)}
}

// load returns the grant, and reads the Store only the first time.
func (v *vault) load(ctx context.Context) (*grant, error) {
	if g := v.current.Load(); g != nil {
		return g, nil
	}
	return v.reload(ctx)
}

func (v *vault) reload(ctx context.Context) (*grant, error) {
	err := v.update(ctx, func(g *grant) (*grant, error) { return g, nil })
	return v.current.Load(), err
}

// replace saves a new grant even if ctx has ended, since the user has given it.
func (v *vault) replace(ctx context.Context, next *grant) error {
	return v.update(context.WithoutCancel(ctx), func(*grant) (*grant, error) { return next, nil })
}

// update calls change with the newest grant, under the Store's lock. The end of
// ctx stops only the wait for the lock. If saving fails, the new grant is still
// used, and the next update saves it.
func (v *vault) update(ctx context.Context, change func(*grant) (*grant, error)) error {
	select {
	case v.lock <- struct{}{}:
		defer func() { <-v.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	storeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, cancel)
	defer stopWatching()

	var written []byte
	var changeErr error
	err := v.store.Update(storeCtx, v.key, func(old []byte) (_ []byte, err error) {
		if !stopWatching() && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err := v.adopt(old); err != nil {
			return nil, err
		}
		var next *grant
		if next, changeErr = change(v.current.Load()); changeErr != nil {
			return nil, changeErr
		}
		v.current.Store(next)
		written, err = next.encode()
		return written, err
	})
	if changeErr == nil && err != nil {
		return &storeError{err}
	}
	if err == nil {
		v.stored = written
	}
	return err
}

// adopt takes the Store's value if another process has changed it.
func (v *vault) adopt(value []byte) error {
	if v.current.Load() != nil && bytes.Equal(value, v.stored) {
		return nil
	}
	g := &grant{}
	if len(value) > 0 {
		// The decoder's error is not shown, since it could quote a token.
		if jsonx.Unmarshal(value, g) != nil || g.Bound && g.ProofKey == nil || !oauthurl.IsVisibleASCII(g.AccessToken) {
			return fmt.Errorf("the entry %q is damaged; remove it to sign in again", v.key)
		}
		if g.Format != grantFormat {
			return fmt.Errorf("the entry %q has format %d, and this version reads format %d", v.key, g.Format, grantFormat)
		}
	}
	v.stored = bytes.Clone(value)
	v.current.Store(g)
	return nil
}

type storeError struct{ cause error }

func (e *storeError) Error() string { return "the token store: " + e.cause.Error() }
func (e *storeError) Unwrap() error { return e.cause }
