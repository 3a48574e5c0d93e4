package client

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// An httpSession is the session that a legacy server keeps over Streamable HTTP. It sends
// answers and cancellations, and opens streams. With a modern server it stays empty.
type httpSession struct {
	web  *web
	life lifetime
	log  *slog.Logger

	checkExpiry func(ctx context.Context, method string, err error) error

	header    atomic.Pointer[http.Header] // The session id and revision, after a handshake.
	farewells sync.RWMutex                // Held for reading while a cancellation is being sent.
}

func (s *httpSession) hasID() bool { return s.header.Load().Get(protocol.HeaderSession) != "" }

// remember adds a header, during the handshake, to all later requests.
func (s *httpSession) remember(name, value string) {
	if value != "" {
		h := s.header.Load().Clone()
		h.Set(name, value)
		s.header.Store(&h)
	}
}

// get opens a legacy stream, after the event lastID if that is set.
func (s *httpSession) get(ctx context.Context, lastID string) (*http.Response, error) {
	header := s.header.Load().Clone()
	if lastID != "" {
		header.Set("Last-Event-ID", lastID)
	}
	return s.web.openStream(ctx, header)
}

// tell sends a legacy server a message that has no reply.
func (s *httpSession) tell(ctx context.Context, method string, message []byte) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	if resp, err := s.web.do(ctx, method, s.web.url.Load(), *s.header.Load(), message); err == nil {
		_ = resp.Body.Close()
	} else if method == http.MethodPost && s.life.ctx.Err() == nil {
		s.log.Warn("mcp client: could not deliver an answer or a cancellation", "error", err)
	}
}

// cancel stops a legacy call, which hanging up does not.
func (s *httpSession) cancel(id jsonrpc.ID) {
	params, _ := jsonx.Marshal(protocol.CancelledParams{RequestID: id})
	message, _ := (&jsonrpc.Message{Method: protocol.NotifyCancelled, Params: params}).Append(nil)
	if s.farewells.TryRLock() {
		go func() {
			defer s.farewells.RUnlock()
			s.tell(context.Background(), http.MethodPost, message)
		}()
	}
}

// close waits for the cancellations, and then ends the session at the server.
func (s *httpSession) close() {
	s.farewells.Lock()
	defer s.farewells.Unlock()
	if s.hasID() && !errors.Is(context.Cause(s.life.ctx), ErrSessionExpired) {
		s.tell(context.Background(), http.MethodDelete, nil)
	}
}
