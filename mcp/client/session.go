package client

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A session is one connection to the server, with the revision settled on it.
type session struct {
	lifetime
	opts     *Options
	composer *composer
	inbox    *inbox
	link     link
	server   Server // Fixed before any call uses the session.
	expiry   expiry

	watching sync.Mutex
	watchers map[string]int // Subscriptions to each legacy URI.
}

func (s *session) isStreamable() bool {
	_, ok := s.link.(*httpLink)
	return ok
}

// vet completes what is known of the server, and ends the session if Options.Check refuses it.
func (s *session) vet() (err error) {
	s.server.Stateful = s.link.stateful()
	if check := s.opts.Check; check != nil {
		if err = check(s.server); err != nil {
			s.end(err)
		}
	}
	return err
}

// request sends one request, with the _meta that revision v calls for.
func (s *session) request(ctx context.Context, v protocol.Version, id jsonrpc.ID, method string, params []byte, opts *CallOptions) (json.RawMessage, error) {
	params, err := s.composer.decorate(v, id, params, opts)
	if err != nil {
		return nil, err
	}
	if opts.OnProgress != nil {
		stop := s.inbox.followProgress(id, opts.OnProgress)
		defer stop()
	}
	result, err := s.link.send(ctx, v, &jsonrpc.Message{ID: id, Method: method, Params: params})
	if err != nil && errors.Is(err, context.Canceled) && ctx.Err() == nil && s.closed.Err() != nil {
		err = context.Cause(s.closed)
	}
	return result, err
}

// exchange sends one of the client's own requests. result may be nil.
func (s *session) exchange(ctx context.Context, v protocol.Version, method string, params, result any) error {
	encoded, err := jsonx.Marshal(params)
	if err != nil {
		return err
	}
	raw, err := s.request(ctx, v, s.composer.newID(), method, encoded, &CallOptions{})
	if err != nil {
		return err
	}
	return decode(method, raw, result)
}

// awaitListening returns once what the server sends outside any call arrives.
func (s *session) awaitListening(ctx context.Context) {
	select {
	case <-s.link.listen():
	case <-ctx.Done():
	}
}
