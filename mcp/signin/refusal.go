package signin

import (
	"fmt"
	"net/http"
	"strings"
)

// A refusal is an OAuth error that a client or a user may read. Any other error is
// logged, and shown as an outage.
type refusal struct {
	status int
	Code   string `json:"error"`
	Reason string `json:"error_description"`
}

func (e *refusal) Error() string { return e.Reason }

func refuse(code, format string, args ...any) *refusal {
	// RFC 6749 allows a description printable ASCII only, without " and \.
	reason := strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			return '\''
		case r < ' ' || r > '~' || r == '\\':
			return '?'
		}
		return r
	}, fmt.Sprintf(format, args...))
	return &refusal{http.StatusBadRequest, code, reason}
}

func (e *refusal) withStatus(status int) *refusal {
	e.status = status
	return e
}

func errOtherBrowser() error {
	return refuse("access_denied", "this sign-in has expired, is already finished, or was started in another browser; it needs cookies").
		withStatus(http.StatusForbidden)
}
