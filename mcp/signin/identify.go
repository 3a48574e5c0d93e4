package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/fetch"
	"github.com/tenon/tenon/internal/oauthx/jwks"
)

// identify asks the provider whom a grant's token stands for. The nonce is empty
// except at sign-in.
func (p *provider) identify(ctx context.Context, g *grant, nonce string) (*User, error) {
	var user *User
	var err error
	if p.User != nil {
		user, err = p.User(ctx, p.clientFor(g.Token.Access))
	} else {
		user, err = p.openIDUser(ctx, g, nonce)
	}
	if err != nil {
		return nil, err
	}
	if user == nil || user.Subject == "" {
		return nil, errors.New("the user has no Subject")
	}
	named := *user
	named.Claims = maps.Clone(user.Claims)
	delete(named.Claims, "email") // A rule must not find an unverified address here.
	if encoded, err := jsonx.Marshal(&named); err != nil || len(encoded) > maxUserBytes {
		return nil, fmt.Errorf("the user's claims are not JSON of at most %d KiB", maxUserBytes>>10)
	}
	return &named, nil
}

// openIDUser joins the claims of the latest ID token with those of the UserInfo
// endpoint, which win. It moves a new ID token's claims to g.IDClaims.
func (p *provider) openIDUser(ctx context.Context, g *grant, nonce string) (*User, error) {
	e, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	fresh := g.Token.ID != ""
	switch {
	case fresh:
		if g.IDClaims, err = p.checkIDToken(ctx, e, g.Token.ID, nonce); err != nil {
			return nil, fmt.Errorf("its ID token: %w", err)
		}
		g.Token.ID = ""
	case nonce != "":
		return nil, errors.New("it sent no ID token")
	case e.userInfo == "" && g.Token.isStale():
		return nil, errTokenRefused
	}
	var info map[string]any
	if e.userInfo != "" {
		err := fetch.JSON(ctx, p.clientFor(g.Token.Access), e.userInfo, fetch.MediaJSON, &info)
		failed, _ := errors.AsType[*fetch.StatusError](err)
		forbidden := failed != nil && failed.Status == http.StatusForbidden
		switch {
		case fresh && !g.HasUserInfo && (forbidden || errors.Is(err, errTokenRefused)):
			// A token for another API, as Entra issues them, is no good at this endpoint.
		case forbidden && !fresh: // With a fresh ID token the grant is alive, and a 403 is an outage.
			return nil, errTokenRefused
		case err != nil:
			return nil, err
		case textOf(info, "sub") != textOf(g.IDClaims, "sub"):
			return nil, errors.New("its UserInfo endpoint and its ID token name different users")
		default:
			g.HasUserInfo = true
		}
	}
	claims := maps.Clone(g.IDClaims)
	maps.Copy(claims, info)
	return &User{
		Subject: textOf(claims, "sub"), Email: verifiedEmail(g.IDClaims, info),
		Name: cmp.Or(textOf(claims, "name"), textOf(claims, "preferred_username")), Claims: claims,
	}, nil
}

// verifiedEmail takes the word that an address is verified only from a source that
// names the same address.
func verifiedEmail(idToken, userInfo map[string]any) string {
	email := cmp.Or(textOf(userInfo, "email"), textOf(idToken, "email"))
	for _, source := range []map[string]any{userInfo, idToken} {
		for _, name := range []string{"email_verified", "xms_edov"} { // Entra has only the second.
			if verdict := source[name]; verdict != nil && lowerASCII(textOf(source, "email")) == lowerASCII(email) {
				if verdict == true || verdict == "true" || verdict == "1" { // Cognito and Entra may send a string.
					return email
				}
				return ""
			}
		}
	}
	return ""
}

func textOf(claims map[string]any, name string) string {
	text, _ := claims[name].(string)
	return text
}

// checkIDToken returns an ID token's claims about the user.
func (p *provider) checkIDToken(ctx context.Context, e *endpoints, text, nonce string) (map[string]any, error) {
	token, err := jwt.ParseSigned(text, jwks.Algorithms())
	if err != nil {
		return nil, fmt.Errorf("it must be a JWT signed with an asymmetric key: %w", err)
	}
	// The keys are fetched each time. That is about once an hour for a client, and
	// leaves no cache to go stale.
	keys, err := jwks.Fetch(ctx, &p.web, e.keys)
	if err != nil {
		return nil, err
	}
	var standard jwt.Claims
	var claims map[string]any
	signed := slices.ContainsFunc(keys, func(key jwks.Key) bool { return token.Claims(key.Public, &standard, &claims) == nil })
	switch party := textOf(claims, "azp"); {
	case !signed:
		return nil, errors.New("its signature fits none of the provider's keys, or its claims are malformed")
	case standard.Issuer != e.issuer && (e.issuer != googleIssuer || "https://"+standard.Issuer != googleIssuer):
		return nil, fmt.Errorf("its issuer is %.200q", standard.Issuer)
	case !standard.Audience.Contains(p.ClientID) || party != "" && party != p.ClientID:
		return nil, errors.New("it is for another client")
	case standard.Expiry == nil || time.Since(standard.Expiry.Time()) > time.Minute:
		return nil, errors.New("it has expired")
	case nonce != "" && textOf(claims, "nonce") != nonce:
		return nil, errors.New("its nonce is not that of this sign-in")
	}
	for _, name := range []string{"aud", "azp", "exp", "iat", "nbf", "jti", "nonce", "at_hash", "c_hash", "sid"} {
		delete(claims, name) // These describe the token.
	}
	return claims, nil
}
