package gateway

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
)

// The failures whose text a caller may read.
var (
	errDown = errors.New("it is unavailable; try again later")
	errSlow = errors.New("it is too slow to answer; try again later")
	errFull = errors.New("it has as many callers as it may have; try again later, or have the gateway's operator " +
		"raise MaxConnections, shorten IdleTimeout, or set Shared if all callers may see the same state")
	errProxied = errors.New("it keeps state for each caller, and anonymous requests through a proxy cannot be told apart; " +
		"authenticate, use a session (a revision before 2026-07-28), or have the gateway's operator set Shared " +
		"if all callers may see the same state")
	errOutgrown = errors.New("it has started to keep state for each caller; the request was not run, and can be sent again")
)

// errNotFoundYet is ErrNotFound while an upstream that could have the URI does not answer.
var errNotFoundYet = fmt.Errorf("%w", mcp.ErrNotFound)

func isOutage(err error) bool {
	return errors.Is(err, errDown) || errors.Is(err, errSlow) || errors.Is(err, errNotFoundYet)
}

func refusedWith(err error, code int) bool {
	e, ok := errors.AsType[*client.Error](err)
	return ok && e.Code == code
}
