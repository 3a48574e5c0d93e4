package signin

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

// maxRecentGenerations bounds grant.Issued. An older refresh token gets no grace.
const maxRecentGenerations = 32

// refresh moves a grant to its next generation. Of several requests with one token,
// one does that, and the others get tokens of the generation that it began.
func (s *Server) refresh(ctx context.Context, client, text string) (*grant, error) {
	arrived := time.Now()
	token, _ := refreshTokens.open(s.sealer, client, text)
	if token == nil {
		return nil, refuse("invalid_grant", "the refresh token has expired, or was not issued to this client")
	}
	g, err := s.grants.load(ctx, token.Grant)
	switch {
	case err != nil:
		return nil, err
	case token.Generation < g.Generation && !g.inGrace(token.Generation, arrived):
		return nil, s.grants.end(ctx, g, errors.New("a refresh token was used again after its grace"))
	case token.Generation < g.Generation:
		return g, nil
	}
	reviewed, err := s.reviewAgain(ctx, g)
	if err != nil {
		return nil, err
	}
	return s.grants.update(ctx, g.ID, func(g *grant) error {
		if token.Generation < g.Generation {
			return kv.ErrUnchanged
		}
		g.User, g.IDClaims, g.HasUserInfo, g.Scopes = reviewed.User, reviewed.IDClaims, reviewed.HasUserInfo, reviewed.Scopes
		if g.Token.Access == reviewed.Token.Access {
			g.Token.ID = reviewed.Token.ID
		}
		g.Generation = token.Generation // It is ahead if the Store has lost a write.
		g.advance()
		return nil
	})
}

// reviewAgain renews the provider's token, which shows whether the provider still
// honours the grant and brings fresh claims. It then asks the rule.
func (s *Server) reviewAgain(ctx context.Context, g *grant) (*grant, error) {
	generation := g.Generation
	// A token that has just been renewed is tried first, so that a race renews once.
	renew := g.Token.Refresh != "" && time.Since(g.Token.Renewed) >= reuseGrace
	for {
		var err error
		if renew {
			if g, err = s.renew(ctx, g); err != nil {
				return nil, err
			}
		}
		if g.Generation > generation { // Another request has done the review.
			return g, nil
		}
		verdict := s.review(ctx, g, "")
		denied := errors.Is(verdict, ErrDenied)
		if !denied && !errors.Is(verdict, errTokenRefused) {
			return g, verdict
		}
		// Renewing may void the old token at once, and a rule may take the 401 for a no.
		// So a verdict is final only if the token is still the grant's once a renewal
		// under way has ended. The provider's refusal must also be of a new token.
		latest, err := s.grants.loadSettled(ctx, g.ID)
		if err != nil {
			return nil, err
		}
		replaced := latest.Token.Renewed.After(g.Token.Renewed)
		if !replaced && (denied || renew || g.Token.Refresh == "") {
			return nil, s.grants.end(ctx, g, verdict)
		}
		g, renew = latest, !replaced
	}
}

func (g *grant) advance() {
	g.Generation++
	g.Issued = append(g.Issued[max(0, len(g.Issued)+1-maxRecentGenerations):], time.Now())
}

// inGrace reports whether an earlier generation was replaced less than reuseGrace ago.
func (g *grant) inGrace(generation int, now time.Time) bool {
	successor := len(g.Issued) - (g.Generation - generation)
	return successor >= 0 && now.Sub(g.Issued[successor]) < reuseGrace
}
