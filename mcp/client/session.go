package client

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/questionid"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// An Endpoint says where a server is: an [HTTP], a [Command], a [Dialer], or the
// result of [InMemory].
type Endpoint interface {
	open(ctx context.Context, s *session) (link, error)
}

// A link carries one session's messages.
type link interface {
	// send sends m once, and returns the result if m is a request.
	send(ctx context.Context, v protocol.Version, m *jsonrpc.Message) (json.RawMessage, error)
	// listen makes sure that what a legacy server sends outside any call arrives.
	// The channel is closed once it would.
	listen() <-chan struct{}
	close()
}

// A session is one connection to the server, with the revision settled on it.
type session struct {
	client *Client
	link   link
	server Server          // Fixed before any call uses the session.
	modern atomic.Bool     // A modern revision is settled, so the server may send no request.
	ctx    context.Context // Ends with the session, and holds why.
	end    context.CancelCauseFunc

	askedIn       sync.Map // The id of a legacy question, to the context of the call whose stream it came on.
	subscriptions sync.Map // jsonrpc.ID to *Subscription
	watching      sync.Mutex
	watchers      map[string]int // Subscriptions to each legacy URI, under watching.
}

// dial opens a session, which closes its link when it ends.
func (c *Client) dial(ctx context.Context, to Endpoint) (*session, error) {
	s := &session{client: c, watchers: map[string]int{}}
	s.ctx, s.end = context.WithCancelCause(c.ctx)
	var err error
	if s.link, err = to.open(ctx, s); err != nil {
		s.end(err)
		return nil, err
	}
	c.background.Go(func() {
		<-s.ctx.Done()
		s.link.close()
	})
	return s, nil
}

// vet completes what is known of the server, and ends the session if Options.Check refuses it.
func (s *session) vet() (err error) {
	web, streamable := s.link.(*httpLink)
	s.server.Stateful = !streamable || web.legacy.Load().Get(protocol.HeaderSession) != ""
	if check := s.client.opts.Check; check != nil {
		if err = check(s.server); err != nil {
			s.end(err)
		}
	}
	return err
}

// liftedLimits leaves size as the one limit on what a server sends.
func liftedLimits() jsonrpc.Limits { return jsonrpc.Limits{MaxDepth: -1, MaxBatch: -1} }

// serve answers the server's requests and takes its notifications.
func (s *session) serve(stream jsonrpc.Stream) *jsonrpc.Conn {
	return jsonrpc.NewConn(stream, &jsonrpc.ConnOptions{
		CancelMethod: protocol.NotifyCancelled,
		CancelParam:  "requestId",
		Limits:       liftedLimits(),
		Handler: func(ctx context.Context, m *jsonrpc.Message) (json.RawMessage, error) {
			switch {
			case !m.WantsReply():
				s.notified(ctx, m)
				return nil, nil
			case m.Method == protocol.MethodPing, s.modern.Load(): // The link drops a reply to a modern server.
				return json.RawMessage("{}"), nil
			}
			if call, ok := s.askedIn.LoadAndDelete(m.ID); ok {
				during, cancel := context.WithCancel(call.(context.Context))
				defer cancel()
				defer context.AfterFunc(ctx, cancel)()
				ctx = during
			}
			return s.client.answer(questionid.NewContext(ctx, m.ID), protocol.InputRequest{Method: m.Method, Params: m.Params}, nil)
		},
	})
}

func (s *session) notified(ctx context.Context, m *jsonrpc.Message) {
	switch m.Method {
	case protocol.NotifyProgress:
		var p protocol.ProgressParams
		if jsonx.Unmarshal(m.Params, &p) == nil {
			if sink, ok := s.client.progress.Load(p.ProgressToken); ok {
				sink.(*progressSink).report(&p)
			}
		}
	case protocol.NotifyLog:
		var p protocol.LogParams
		if onLog := s.client.opts.OnLog; onLog != nil && jsonx.Unmarshal(m.Params, &p) == nil {
			onLog(ctx, &p)
		}
	default:
		for _, sub := range s.subscriptions.Range {
			sub.(*Subscription).offer(m)
		}
	}
}

// A progressSink passes on progress until its call has returned.
type progressSink struct {
	mu sync.Mutex
	to func(*protocol.ProgressParams)
}

func (p *progressSink) report(progress *protocol.ProgressParams) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.to != nil {
		p.to(progress)
	}
}

func (p *progressSink) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to = nil
}

// request sends one request, with the _meta that revision v calls for.
func (s *session) request(ctx context.Context, v protocol.Version, id jsonrpc.ID, method string, params []byte, opts *CallOptions) (json.RawMessage, error) {
	c := s.client
	params, err := c.decorate(v, id, params, opts)
	if err != nil {
		return nil, err
	}
	if opts.OnProgress != nil {
		sink := &progressSink{to: opts.OnProgress}
		c.progress.Store(id, sink)
		defer c.progress.Delete(id)
		defer sink.stop()
	}
	result, err := s.link.send(ctx, v, &jsonrpc.Message{ID: id, Method: method, Params: params})
	if err != nil && errors.Is(err, context.Canceled) && ctx.Err() == nil && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	return result, err
}

// exchange sends one of the client's own requests. result may be nil.
func (s *session) exchange(ctx context.Context, v protocol.Version, method string, params, result any) error {
	encoded, err := jsonx.Marshal(params)
	if err != nil {
		return err
	}
	raw, err := s.request(ctx, v, s.client.newID(), method, encoded, &CallOptions{})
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
