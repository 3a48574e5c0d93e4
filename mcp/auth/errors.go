package auth

import "errors"

// ErrInvalidToken is what Options.Verify or MapCaller returns, wrapped or not, for a
// token that it does not accept. The client is not shown the wrapping text.
var ErrInvalidToken = errors.New("the token is not valid")

// An invalid is an ErrInvalidToken with a reason that a client may read. It holds
// nothing from the token, and no quotes.
type invalid string

func (e invalid) Error() string { return string(e) }
func (e invalid) Unwrap() error { return ErrInvalidToken }

const errExpired = invalid("the token has expired")
