package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/oauth"
)

// login returns what signs in to a server that has "oauth". It never opens a browser by
// itself, since the user of a call is not the one who should sign in.
func (p *program) login(sv *server) (*oauth.Transport, error) {
	opts := *sv.OAuth
	opts.Name, opts.NoPrompt, opts.Open = "Tenon gateway", true, p.openPage
	if !opts.ClientCredentials { // Those can get a new token at any time.
		path := p.tokens
		if path == "" {
			dir, err := os.UserConfigDir()
			if err != nil {
				return nil, fmt.Errorf("set -tokens to a file for the tokens of %q: %w", sv.Name, err)
			}
			path = filepath.Join(dir, "tenon", "gateway-tokens.json")
		}
		opts.Store = oauth.File(path)
	}
	return oauth.New(sv.Endpoint.(client.HTTP).URL, &opts)
}

// A hinting transport says how to sign in, when that is what a request lacks.
type hinting struct {
	*oauth.Transport
	server string
}

func (h hinting) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := h.Transport.RoundTrip(req)
	if errors.Is(err, oauth.ErrSignInRequired) {
		err = fmt.Errorf("%w; run the gateway with -login %s", err, h.server)
	}
	return res, err
}

// signIn gets tokens for one server. A gateway that is running picks them up.
func (p *program) signIn(ctx context.Context, s *settings, name string) error {
	sv, err := s.mustHave(name)
	if err != nil {
		return err
	}
	if sv.OAuth == nil {
		return sv.Entry.Errorf(`to sign in, a server needs "url" and "oauth": true`)
	}
	login, err := p.login(sv)
	if err != nil {
		return err
	}
	return login.SignIn(ctx)
}
