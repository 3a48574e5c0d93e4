package auth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tenon/tenon/internal/oauthx/discovery"
	"github.com/tenon/tenon/internal/oauthx/jwks"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

const maxRedirects = 5

// A keySource fetches an issuer's keys. Every URL comes from the options or from
// the issuer, never from a token.
type keySource struct {
	issuer    string
	locations []string // Where its metadata may be.
	client    http.Client
}

// newKeySource looks for the metadata at location alone, unless that is empty.
func newKeySource(issuer, location string, web *http.Client) *keySource {
	s := &keySource{issuer: issuer, client: *cmp.Or(web, http.DefaultClient)}
	s.locations = discovery.Locations(forTenant(issuer, anyTenant))
	if location != "" {
		s.locations = []string{location}
	}
	own := s.client.CheckRedirect
	s.client.CheckRedirect = func(r *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		if err := checkIssuerURL(issuer, r.URL); err != nil || own == nil {
			return err
		}
		return own(r, via)
	}
	return s
}

// checkIssuerURL allows plain HTTP only to an issuer that is itself plain, on loopback.
func checkIssuerURL(issuer string, u *url.URL) error {
	return oauthurl.CheckSecure(u, strings.HasPrefix(issuer, "http:"))
}

// fetch discovers the key set anew each time, since it may move.
func (s *keySource) fetch(ctx context.Context) ([]jwks.Key, error) {
	location, err := s.discover(ctx)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	if err := checkIssuerURL(s.issuer, u); err != nil {
		return nil, err
	}
	return jwks.Fetch(ctx, &s.client, location)
}

// discover returns the URL of the key set.
func (s *keySource) discover(ctx context.Context) (string, error) {
	type metadata struct {
		Keys string `json:"jwks_uri"`
	}
	search := discovery.Search{Get: discovery.Via(&s.client), Locations: s.locations}
	issuer := discovery.Issuer{Name: s.issuer, Hint: ", which Options.Issuers must match exactly"}
	found, err := discovery.Metadata(ctx, search, issuer, func(m *metadata) error {
		if m.Keys == "" {
			return errors.New("has no jwks_uri")
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return found.Keys, nil
}
