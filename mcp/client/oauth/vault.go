package oauth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

const (
	grantFormat = 1
	// storeTimeout leaves time for another process's refresh, and then for our own.
	storeTimeout = 4 * requestTimeout
)

// A grant is all that is kept for one server, in the form that is stored. It does
// not change once it is shared. The zero grant is signed out.
type grant struct {
	Format      int           `json:"format"`
	Issuer      string        `json:"issuer"`
	MetadataURL string        `json:"resource_metadata,omitzero"`
	Client      *registration `json:"client,omitzero"`         // Set if the client registered itself.
	Scopes      []string      `json:"scopes,omitempty"`        // As requested.
	Wanted      []string      `json:"wanted_scopes,omitempty"` // Lacked by calls that could not ask the user.

	AccessToken  string           `json:"access_token,omitzero"`
	RefreshToken string           `json:"refresh_token,omitzero"`
	RenewAt      time.Time        `json:"renew_at,omitzero"`
	ProofKey     *jose.JSONWebKey `json:"dpop_key,omitzero"`
	Bound        bool             `json:"dpop_bound,omitzero"` // The access token needs a proof.

	// asked are the scopes that this process has requested. They are not stored, so
	// a scope that was refused is asked for again on the next run, and not before.
	asked  []string
	origin tokenOrigin
}

// A tokenOrigin says how this process came by an access token.
type tokenOrigin int

const (
	fromStore tokenOrigin = iota // Its age is unknown, so a refusal may only mean that it is old.
	fromRefresh
	fromAuthorization
)

// due reports whether the access token has expired, or soon will.
func (g *grant) due() bool { return !g.RenewAt.IsZero() && !time.Now().Before(g.RenewAt) }

// supersedes reports whether g has a token that is worth trying after stale's. An
// issuer may answer a refresh with the same token, so grants are compared.
func (g *grant) supersedes(stale *grant) bool { return g != stale && g.AccessToken != "" && !g.due() }

// wanting returns g with other wanted scopes. A copy's token is not a new one, so
// a refusal of it may still be mended by a refresh.
func (g *grant) wanting(scopes []string) *grant {
	if slices.Equal(g.Wanted, scopes) {
		return g
	}
	next := *g
	next.Wanted, next.origin = scopes, fromStore
	return &next
}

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

func (g grant) encode() ([]byte, error) {
	if g.Issuer == "" {
		return nil, nil
	}
	g.Format = grantFormat
	return jsonx.Marshal(g)
}

type storeError struct{ cause error }

func (e *storeError) Error() string { return "the token store: " + e.cause.Error() }
func (e *storeError) Unwrap() error { return e.cause }
