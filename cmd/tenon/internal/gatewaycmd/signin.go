package gatewaycmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenon/tenon/cmd/tenon/internal/login"
	"github.com/tenon/tenon/mcp/client/oauth"
)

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
func signIn(ctx context.Context, profile *login.Profile, s *settings, name string) error {
	sv, err := s.mustHave(name)
	if err != nil {
		return err
	}
	if sv.OAuth == nil {
		return sv.Entry.Errorf(`to sign in, a server needs "url" and "oauth": true`)
	}
	account, err := profile.Transport(sv.Server)
	if err != nil {
		return err
	}
	return account.SignIn(ctx)
}
