package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tenon/tenon/internal/oauthx/fetch"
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

func newKeySource(issuer string, opts *Options) *keySource {
	s := &keySource{issuer: issuer, client: *cmp.Or(opts.Client, http.DefaultClient)}
	s.locations = oauthurl.MetadataLocations(forTenant(issuer, anyTenant))
	if location := opts.MetadataURLs[issuer]; location != "" {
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

// discover returns the URL of the key set, trying the specification's places in
// its order.
func (s *keySource) discover(ctx context.Context) (string, error) {
	var faults []error
	for _, location := range s.locations {
		var found struct {
			Issuer string `json:"issuer"`
			Keys   string `json:"jwks_uri"`
		}
		err := fetch.JSON(ctx, &s.client, location, fetch.MediaJSON, &found)
		switch {
		case err != nil:
		case found.Issuer != s.issuer:
			err = fmt.Errorf("%s names the issuer %.200q, which Options.Issuers must match exactly", location, found.Issuer)
		case found.Keys == "":
			err = fmt.Errorf("%s has no jwks_uri", location)
		default:
			return found.Keys, nil
		}
		faults = append(faults, err)
	}
	return "", errors.Join(faults...)
}
