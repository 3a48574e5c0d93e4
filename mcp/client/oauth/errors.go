package oauth

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/client"
)

// ErrSignInRequired reports that the user must sign in, and [Options.NoPrompt]
// forbids asking.
var ErrSignInRequired = errors.New("the user must sign in")

// An Error is an authorization server's refusal.
type Error struct {
	// Code is OAuth's, such as "access_denied" or "invalid_client". It is empty if
	// there was only a status.
	Code        string `json:"error"`
	Description string `json:"error_description"`
	// Status is the HTTP status, or zero for a refusal that came through the browser.
	Status int `json:"-"`
}

// Error quotes the server's words, so that they are safe to print.
func (e *Error) Error() string {
	switch {
	case e.Code == "":
		return fmt.Sprintf("the authorization server answered %d", e.Status)
	case e.Description == "":
		return fmt.Sprintf("the authorization server answered %.100q", e.Code)
	}
	return fmt.Sprintf("the authorization server answered %.100q: %.300q", e.Code, e.Description)
}

func refusal(status int, reply []byte) *Error {
	e := &Error{Status: status}
	_ = jsonx.Unmarshal(reply, e) // The status is enough without it.
	return e
}

// endsGrant reports whether err says that a refresh token will never work again.
// An outage must not sign the user out.
func endsGrant(err error) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Status >= http.StatusInternalServerError || e.Status == http.StatusTooManyRequests {
		return false
	}
	switch e.Code {
	case "server_error", "temporarily_unavailable", "slow_down", useNonce:
		return false
	case "":
		return e.Status == http.StatusBadRequest || e.Status == http.StatusUnauthorized
	}
	return true
}

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// An unauthorizedError says why a 401 or 403 could not be resolved. It holds that
// response as a *client.Error, so that the client knows that the request was
// refused and does not try it in another revision.
type unauthorizedError struct {
	cause    error
	response *client.Error
}

func unauthorized(res *http.Response, cause error) error {
	return &unauthorizedError{cause, &client.Error{Status: res.StatusCode, Header: res.Header, Message: cause.Error()}}
}

func (e *unauthorizedError) Error() string   { return "oauth: " + e.cause.Error() }
func (e *unauthorizedError) Unwrap() []error { return []error{e.cause, e.response} }
