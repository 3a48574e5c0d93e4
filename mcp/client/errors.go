package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// ErrSessionExpired reports that a legacy server no longer knows the session. The
// call did not run and is not sent again; the next one starts a new session.
//
// A connection that could not be made or was lost is [jsonrpc.ErrClosed], and a
// message over [Options.MaxMessageBytes] is [jsonrpc.ErrTooLarge].
var ErrSessionExpired = errors.New("the session has expired")

// ErrEndlessList reports a list that repeats a cursor, or that has more than
// [Options.MaxPages] pages. The entries before it are good.
var ErrEndlessList = errors.New("the list never ends")

var errClosed = lost(errors.New("the client was closed"))

// errUnreachable is a gateway's report that it could not reach the server that has a task.
var errUnreachable = errors.New("the task cannot be reached")

// An Error is a server's refusal: a JSON-RPC error, an HTTP error status, or
// both. It is no [*jsonrpc.Error], so a handler that returns one does not pass
// another server's code for its own.
type Error struct {
	Code    int // Zero if there was only an HTTP status.
	Message string
	Data    json.RawMessage // It is not in the error's text, which logs get.
	// Status and Header are the HTTP response's, if its status was not 2xx. Header
	// may hold WWW-Authenticate, Retry-After or Location.
	Status int
	Header http.Header
}

// Error returns the server's message, with the code or the status.
func (e *Error) Error() string {
	if e.Code == 0 && e.Status != 0 {
		return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message)
	}
	return fmt.Sprintf("%s (code %d)", e.Message, e.Code)
}

func serverError(e *jsonrpc.Error) *Error {
	return &Error{Code: e.Code, Message: e.Message, Data: e.Data}
}

// supported returns the revisions that an unsupported-version error lists.
func supported(err error) []protocol.Version {
	var data protocol.UnsupportedVersionData
	if e, ok := errors.AsType[*Error](err); ok && e.Code == protocol.CodeUnsupportedVersion {
		_ = jsonx.Unmarshal(e.Data, &data) // Without it, nothing is offered.
	}
	return data.Supported
}

// modern reports whether only a modern server refuses like this.
func (e *Error) modern() bool {
	return e.Code == protocol.CodeHeaderMismatch || e.Code == protocol.CodeMissingCapability || len(supported(e)) > 0
}

// hidesEra reports a refusal that came before the request was looked at, so that
// falling back would take a modern server for a legacy one.
func (e *Error) hidesEra() bool {
	switch e.Status {
	case http.StatusUnauthorized, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusForbidden:
		return e.Header.Get("WWW-Authenticate") != "" // The token lacks a scope.
	}
	return e.Status/100 == 3
}

// An InputRequiredError reports that the server wants the call again, with
// answers and its state in [CallOptions.Input].
type InputRequiredError struct {
	Result *protocol.InputRequiredResult
	// EmptyState reports that the server sent a state, and that it is empty.
	EmptyState bool
}

// Error says how to go on.
func (e *InputRequiredError) Error() string {
	if e.Result != nil && len(e.Result.InputRequests) == 0 {
		return "the server wants the request again, and Options.MaxRounds allows no more"
	}
	return "the server needs input, and Options.Answer or Options.MaxRounds allow no more"
}

// A TaskError reports that a call goes on as a task; see [Client.WaitTask].
type TaskError struct{ Task *protocol.Task }

// Error names the task and its status.
func (e *TaskError) Error() string {
	return fmt.Sprintf("the call has no result: its task %.100q is %.20s", e.Task.TaskID, e.Task.Status)
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w: the limit is %d bytes (MaxMessageBytes)", jsonrpc.ErrTooLarge, limit)
}

func lost(cause error) error { return fmt.Errorf("%w: %w", jsonrpc.ErrClosed, cause) }
