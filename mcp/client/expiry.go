package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// checkTimeout bounds the requests that test a session. The refused call waits for them.
const checkTimeout = 2 * time.Second

// lostWords matches how servers say that they lack a session or its handshake. A tool may say
// the same of a session of its own.
var lostWords = regexp.MustCompile(`(?i)\b(no (valid |active |such )?|(invalid|unknown|missing|expired) )(mcp.)?session(.?id)?\b|` +
	`\bsession\b.{0,60}\b(not found|expired|terminated)|` +
	`\b(server|session) (is )?not initiali[sz]ed|(before|during session) initiali[sz]ation|` +
	`^Invalid request parameters$`) // All that the Python SDK says before a handshake.

// checkExpiry takes the failure of a message. If the server has lost the session, it ends the
// session and returns [ErrSessionExpired]. Otherwise it returns err.
//
// The specification has 404 for this, which the links handle. Servers also use 400, 401, 409,
// 410, 5xx and errors in a 200, all of which can be about one request alone.
func (s *session) checkExpiry(ctx context.Context, err error) error {
	e, refused := errors.AsType[*Error](err)
	if !refused || !e.mayBeExpiry() || !s.hasExpired(ctx, e) {
		return err
	}
	if s.isStreamable() {
		s.end(ErrSessionExpired)
	} else { // The stream's other calls fail with this, and they may have run.
		s.end(lost(errors.New("the server ended the session")))
	}
	return fmt.Errorf("%w: %s", ErrSessionExpired, e.Error()) // The code says nothing of the request.
}

// hasExpired reports whether the server refuses harmless requests as it has refused with e.
func (s *session) hasExpired(ctx context.Context, e *Error) bool {
	saysSo := lostWords.MatchString(e.Message)
	if saysSo && e.Status == http.StatusBadRequest && e.Code != jsonrpc.CodeInvalidParams && e.Code != jsonrpc.CodeInternalError {
		return true
	}
	if !s.server.Version.Has(protocol.Handshake) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	ask := func(method string) error {
		return s.exchange(ctx, s.server.Version, method, protocol.RequestParams{}, nil)
	}
	// A ping is cheap, but a server may allow it before a handshake, or not know it.
	err := ask(protocol.MethodPing)
	if e.isLike(err) || err == nil && saysSo {
		return e.isLike(ask(offeredList(&s.server.Capabilities)))
	}
	// Without a verdict, the words decide for a request that cannot have run.
	return saysSo && (e.Status/100 == 4 || e.Code == jsonrpc.CodeInvalidRequest)
}

// offeredList returns a method that a server with a live session answers.
func offeredList(offers *protocol.ServerCapabilities) string {
	switch {
	case offers.Tools != nil:
		return protocol.MethodListTools
	case offers.Prompts != nil:
		return protocol.MethodListPrompts
	case offers.Resources != nil:
		return protocol.MethodListResources
	}
	return protocol.MethodPing
}

// mayBeExpiry reports whether a server could refuse like this for want of a session. An outage,
// a quota or a bad token refuses every request too, so other statuses and codes need the words.
func (e *Error) mayBeExpiry() bool {
	switch {
	case e.Header.Get("WWW-Authenticate") != "", e.Status == http.StatusTooManyRequests,
		e.Code == rpcerr.CodeSessionNotFound: // A Tenon server also stops running calls with it.
		return false
	case e.Status == http.StatusBadRequest, e.Status == http.StatusConflict, e.Status == http.StatusGone, e.Status == http.StatusUnprocessableEntity,
		e.Status == 0 && e.Code == jsonrpc.CodeInvalidRequest:
		return true
	}
	return lostWords.MatchString(e.Message)
}

// isLike reports whether err is a refusal for the same cause.
func (e *Error) isLike(err error) bool {
	other, refused := errors.AsType[*Error](err)
	if !refused || other.Status != e.Status || !other.mayBeExpiry() {
		return false
	}
	return e.Status/100 == 4 || other.Code == e.Code && (other.Message == e.Message || lostWords.MatchString(other.Message))
}
