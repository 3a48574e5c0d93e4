package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/protocol"
)

// expiryTimeout bounds the request that tests a session. The refused call waits for it.
const expiryTimeout = 10 * time.Second

var (
	// aboutSession matches what may tell of a lost session or handshake, or of a tool's own session.
	// The last is all that the Python SDK says before a handshake.
	aboutSession = regexp.MustCompile(`(?i)session|initiali[sz](ed|ation)|^Invalid request parameters$`)
	// stockRefusal matches the fixed messages of transports. A tool's would name its session.
	stockRefusal = regexp.MustCompile(`(?i)No valid session ID provided|` +
		`^(Bad Request: )?((no valid|no such|invalid|unknown) session( ID)?|session (not found|expired)|server not initialized)$`)
)

// An expiry is what a client knows of whether the server still has a session.
type expiry struct {
	probes  singleflight.Group
	proof   atomic.Pointer[Error] // The refusal that showed the session to be lost.
	doubted atomic.Pointer[Error] // A refusal whose call returned before there was a verdict.
}

// checkExpiry takes the failure of a message, whose method is empty for a GET. If the server has
// lost the session, it ends the session and returns [ErrSessionExpired]. Otherwise it returns err.
//
// The specification has 404 for this, which the links handle. Servers also use 400, 401, 409,
// 410, 5xx and errors in a 200, all of which can be about one request alone.
func (s *session) checkExpiry(ctx context.Context, method string, err error) error {
	e, refused := errors.AsType[*Error](err)
	switch {
	case !refused || !e.mayBeExpiry():
		return err
	case s.needsNoProbe(method, e):
		s.expire(e)
	case !s.server.Version.Has(protocol.Handshake):
		return err
	default:
		if outcome := s.probeExpiry(ctx, e); !e.isLike(outcome) {
			if outcome != nil {
				s.expiry.doubted.Store(e)
			}
			return err
		}
		s.expire(e) // The probe may have been another refusal's.
	}
	return fmt.Errorf("%w: %s", ErrSessionExpired, e.Error()) // The code says nothing of the request.
}

// settleDoubt gives an earlier refusal one more probe, or waits for the one that still runs.
func (s *session) settleDoubt(ctx context.Context) {
	if e := s.expiry.doubted.Load(); e != nil {
		_ = s.probeExpiry(ctx, e) // It ends the session if that is lost.
		s.expiry.doubted.CompareAndSwap(e, nil)
	}
}

// needsNoProbe reports whether a refusal cannot be about the request.
func (s *session) needsNoProbe(method string, e *Error) bool {
	// Some servers give -32600 to a method that they lack. A tool's call is a valid request.
	if e.Code == jsonrpc.CodeInvalidRequest && method == protocol.MethodCallTool && s.isStreamable() && s.link.stateful() &&
		(e.Message == "Invalid Request" && e.Data == nil || stockRefusal.MatchString(e.Message)) {
		return true
	}
	return e.Status == http.StatusBadRequest && stockRefusal.MatchString(e.Message)
}

// probeExpiry returns the outcome of a harmless request, and ends the session if that is refused like e.
// Concurrent callers share the request, and it goes on when ctx ends.
func (s *session) probeExpiry(ctx context.Context, e *Error) error {
	shared := s.expiry.probes.DoChan("", func() (any, error) {
		if proof := s.expiry.proof.Load(); proof != nil {
			return nil, proof
		}
		ctx, cancel := context.WithTimeout(intake.Uncounted(context.WithoutCancel(ctx)), expiryTimeout)
		defer cancel()
		err := s.exchange(ctx, s.server.Version, offeredList(&s.server.Capabilities), protocol.RequestParams{}, nil)
		if e.isLike(err) {
			s.expire(e)
		} else if err == nil {
			s.expiry.doubted.Store(nil)
		}
		return nil, err
	})
	select {
	case outcome := <-shared:
		return outcome.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) expire(proof *Error) {
	s.expiry.proof.Store(proof)
	if s.isStreamable() {
		s.end(ErrSessionExpired)
	} else { // The stream's other calls fail with this, and they may have run.
		s.end(lost(errors.New("the server ended the session")))
	}
}

// offeredList returns a method that a server with a live session answers. A ping comes last,
// since servers allow it before a handshake.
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
	return aboutSession.MatchString(e.Message)
}

// isLike reports whether err is a refusal for the same cause.
func (e *Error) isLike(err error) bool {
	other, refused := errors.AsType[*Error](err)
	if !refused || other.Status != e.Status || !other.mayBeExpiry() {
		return false
	}
	return e.Status/100 == 4 || other.Code == e.Code && (other.Message == e.Message || aboutSession.MatchString(other.Message))
}
