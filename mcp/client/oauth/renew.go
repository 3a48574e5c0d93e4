package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
	"github.com/tenon/tenon/mcp/client/internal/pausable"
)

// A need is a request's reason to want another token.
type need struct {
	stale     *grant // What the request was sent with.
	challenge challenge
	early     bool // The token is about to expire, and no server has refused it.
	stepUp    bool // The response was a 403.
	wasNew    bool // The stale token was issued to this process during this request.
	optional  bool // No server has asked for a token.
	mayPrompt bool
}

// hopeless reports whether another token would fare no better.
func (n *need) hopeless() bool {
	justAsked := containsAll(n.stale.asked, n.challenge.scopes)
	if n.stepUp {
		return !slices.Contains(n.challenge.errors, "insufficient_scope") || justAsked
	}
	return n.wasNew && n.stale.origin == fromAuthorization && justAsked
}

// sameAs reports whether the failure of one need answers the other.
func (n *need) sameAs(other *need) bool {
	return n.early == other.early && n.stepUp == other.stepUp && n.mayPrompt == other.mayPrompt &&
		slices.Equal(n.challenge.scopes, other.challenge.scopes)
}

// A renewal is one attempt to get a token, which concurrent requests share. It is
// cancelled when the last of them gives up.
type renewal struct {
	need    need
	waiters int // Guarded by Transport.mu.
	cancel  context.CancelFunc
	done    chan struct{}
	// These are set before done is closed.
	err       error
	abandoned bool
}

// renew replaces n.stale, unless another request has done so.
func (t *Transport) renew(ctx context.Context, n need) error {
	defer pausable.Pause(ctx)()
	for ctx.Err() == nil {
		r := t.joinRenewal(ctx, n)
		if r == nil {
			return nil
		}
		select {
		case <-r.done:
			if !r.abandoned && r.need.sameAs(&n) {
				return r.err
			}
		case <-ctx.Done():
			t.leaveRenewal(r)
		}
	}
	return ctx.Err()
}

// joinRenewal returns the renewal in progress or a new one, or nil if n is met.
func (t *Transport) joinRenewal(ctx context.Context, n need) *renewal {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.vault.current.Load().supersedes(n.stale) {
		return nil
	}
	if t.renewal == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		r := &renewal{need: n, cancel: cancel, done: make(chan struct{})}
		t.renewal = r
		go func() {
			defer cancel()
			r.err = t.obtain(ctx, n)
			t.mu.Lock()
			defer t.mu.Unlock()
			r.abandoned, t.renewal = ctx.Err() != nil, nil
			close(r.done)
		}()
	}
	t.renewal.waiters++
	return t.renewal
}

func (t *Transport) leaveRenewal(r *renewal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r.waiters--
	if r.waiters == 0 {
		r.cancel()
	}
}

// obtain gets a token in the cheapest way that can work: from another process, by
// a refresh, or by a new authorization.
func (t *Transport) obtain(ctx context.Context, n need) error {
	held, err := t.vault.reload(ctx)
	if err != nil || held.supersedes(n.stale) {
		return err
	}
	mayAuthorize := n.mayPrompt || !t.opts.interactive()
	mayRefresh := !n.stepUp && !n.wasNew && held.RefreshToken != ""
	if !mayAuthorize && n.stepUp {
		return errors.Join(ErrSignInRequired, t.vault.update(ctx, func(g *grant) (*grant, error) {
			return g.wanting(union(g.Wanted, n.challenge.scopes)), nil
		}))
	}
	if !mayAuthorize && !mayRefresh {
		return ErrSignInRequired
	}
	// Discovery comes before a refresh, since the server may have changed its issuer.
	p, err := t.discover(ctx, cmp.Or(n.challenge.metadataURL, held.MetadataURL), held.Issuer)
	if err != nil || n.optional && p.guessed {
		return err
	}
	p.offersDPoP = p.offersDPoP || n.challenge.dpop || held.Bound
	if held.Issuer != "" && held.Issuer != p.Issuer && t.opts.ClientID != "" && t.opts.Issuer == "" {
		return fmt.Errorf("the server now uses the issuer %q, and ClientID belongs to %q; set Issuer, or sign out", p.Issuer, held.Issuer)
	}
	if mayRefresh {
		if held, err = t.refresh(ctx, p, n.stale); err != nil || held.supersedes(n.stale) {
			return err
		}
	}
	if held.Issuer != p.Issuer {
		held = &grant{} // Nothing from one issuer is shown to another.
	}
	if !mayAuthorize {
		return ErrSignInRequired
	}
	return t.authorize(ctx, p, held, n)
}

// refresh spends the refresh token under the Store's lock, so that no two
// processes spend the same one. It returns the grant that is then held.
func (t *Transport) refresh(ctx context.Context, p *provider, stale *grant) (*grant, error) {
	err := t.vault.update(ctx, func(held *grant) (*grant, error) {
		if held.supersedes(stale) || held.RefreshToken == "" || held.Issuer != p.Issuer {
			return held, nil
		}
		next := *held
		next.origin = fromRefresh
		// Once sent, the old token may be spent, so the reply is awaited whatever happens.
		err := t.redeem(context.WithoutCancel(ctx), p, &next, refreshForm(held.RefreshToken))
		// A mistyped ClientSecret says nothing of the grant, and would fail a sign-in too.
		refused, _ := errors.AsType[*Error](err)
		misconfigured := held.Client == nil && refused != nil && oauthurl.RefusesClient(refused.Status, refused.Code)
		if endsGrant(err) && !misconfigured {
			return &grant{Issuer: held.Issuer, Scopes: held.Scopes}, nil
		}
		if err != nil {
			return nil, fmt.Errorf("refreshing the token: %w", err)
		}
		return &next, nil
	})
	return t.vault.current.Load(), err
}

// authorize gets a new grant in place of held, which is of the same issuer or empty.
func (t *Transport) authorize(ctx context.Context, p *provider, held *grant, n need) (err error) {
	next := &grant{Issuer: p.Issuer, MetadataURL: p.metadataURL, origin: fromAuthorization}
	if next.Scopes, err = t.scopesFor(p, held, n); err != nil {
		return err
	}
	next.asked = next.Scopes
	if p.offersDPoP && slices.Contains(p.ProofAlgorithms, string(proofAlgorithm)) {
		if next.ProofKey, err = newProofKey(); err != nil {
			return err
		}
	}
	if n.stepUp {
		next.Client = held.Client // Only a working token shows that the issuer still knows the client.
	}
	if t.opts.interactive() {
		err = t.signInWithBrowser(ctx, p, next)
	} else {
		err = t.signInUnattended(ctx, p, next)
	}
	if hasCode(err, "invalid_scope") && !n.stepUp && len(held.Scopes) > 0 {
		// A remembered scope may have been withdrawn, so the next attempt starts without them.
		return errors.Join(err, t.vault.update(ctx, func(latest *grant) (*grant, error) {
			if latest != held { // Another process has signed in or out meanwhile.
				return latest, nil
			}
			return &grant{Issuer: p.Issuer}, nil
		}))
	}
	if err != nil {
		return err
	}
	return t.vault.replace(ctx, next)
}

// scopesFor adds what the server demands to what was asked for before, so that a
// step-up loses nothing.
func (t *Transport) scopesFor(p *provider, held *grant, n need) ([]string, error) {
	scopes := union(t.opts.Scopes, held.Scopes, n.challenge.scopes)
	if len(scopes) == 0 {
		scopes = union(p.resourceScopes)
	}
	if len(scopes) > maxScopes {
		return nil, fmt.Errorf("the server asks for more than %d scopes", maxScopes)
	}
	return scopes, nil
}
