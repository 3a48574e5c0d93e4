package signin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// callback takes the browser back from the provider. Only the browser in which the
// user chose Allow has the cookie that the state names.
func (f *browserFlow) callback(w http.ResponseWriter, r *http.Request) error {
	params, err := readParams(r)
	if err != nil {
		return err
	}
	state := params.Get("state")
	a, _ := attempts.open(f.sealer, state, f.cookies.get(r, attemptCookie+state))
	if a == nil {
		return errOtherBrowser()
	}
	// A copy of the cookie must not send the provider's code again, which could make
	// the provider revoke its tokens.
	if _, err := f.grants.load(r.Context(), a.Grant); err == nil {
		return errOtherBrowser()
	} else if !errors.Is(err, errGrantEnded) {
		return err // The cookie stays, so that reloading the page tries again.
	}
	f.cookies.set(w, attemptCookie+state, "")
	if err := f.signIn(r.Context(), a, params); err != nil {
		return f.returnError(w, r, &a.Request, err)
	}
	issued := &code{Grant: a.Grant, Challenge: a.Request.Challenge, Redirect: digest(a.Request.Redirect)}
	return f.returnToClient(w, &a.Request, url.Values{"code": {codes.seal(f.sealer, a.Request.Client, issued, time.Now().Add(codeTTL))}})
}

// signIn stores a grant, if the provider names a user whom the rule allows.
func (f *browserFlow) signIn(ctx context.Context, a *attempt, params url.Values) error {
	token, err := f.provider.exchange(ctx, a, params)
	if err != nil {
		return err
	}
	g := &grant{ID: a.Grant, Client: a.Request.Client, Token: *token, Granted: a.Request.Scopes, Expires: time.Now().Add(f.maxAge)}
	if err := f.reviewer.review(ctx, g, a.Nonce); errors.Is(err, ErrDenied) {
		f.log.InfoContext(ctx, "signin: a user was refused", "subject", g.User.Subject, "reason", err)
		return refuse("access_denied", "this account may not sign in to %s", f.resource.name)
	} else if err != nil {
		return err
	}
	g.Granted = g.Scopes
	if err := f.grants.create(ctx, g); err != nil {
		return err
	}
	f.log.InfoContext(ctx, "signin: a user signed in", "subject", g.User.Subject, "scopes", g.Scopes)
	if token.Refresh == "" && !token.Stale.IsZero() {
		f.log.WarnContext(ctx, "signin: the provider gave no refresh token, so this sign-in ends with its access token; some providers need prompt=consent in Provider.Params")
	}
	return nil
}
