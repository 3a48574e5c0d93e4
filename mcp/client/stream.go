package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// A Dialer is an [Endpoint] that opens a two-way stream, such as a socket framed
// by [jsonrpc.NewLineStream]. It is called again after the stream is lost. ctx
// bounds only the dialing.
type Dialer func(ctx context.Context) (jsonrpc.Stream, error)

func (d Dialer) open(ctx context.Context, opts linkOptions) (link, error) {
	stream, err := d(ctx)
	if err != nil {
		return nil, lost(err)
	}
	return newStreamLink(stream, &waitlist{log: opts.log}, opts), nil
}

// InMemory returns the endpoint of a server in this process, such as an
// *mcp.Server. Its handlers see the values of ctx, and stop when ctx ends.
func InMemory(ctx context.Context, server transport.Handler) Endpoint {
	return Dialer(func(context.Context) (jsonrpc.Stream, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return transport.Pipe(ctx, server, nil), nil
	})
}

// A streamLink carries every call on one stream.
type streamLink struct {
	jsonrpc.Stream
	life    lifetime
	inbox   *inbox
	limit   int
	conn    *jsonrpc.Conn
	waiting *waitlist
	unclean salvager
	paused  atomic.Pointer[chan struct{}] // Closed once the latest large reply has room.
}

func newStreamLink(stream jsonrpc.Stream, waiting *waitlist, opts linkOptions) *streamLink {
	l := &streamLink{
		Stream: stream, life: opts.life, inbox: opts.inbox, limit: opts.limit, waiting: waiting,
		unclean: salvager{waiting: waiting, limit: opts.limit, log: opts.log},
	}
	l.conn = l.inbox.serve(l)
	return l
}

// Read hides from the connection what a server should not have sent.
func (l *streamLink) Read() ([]byte, error) {
	for {
		if data := l.unclean.next(); data != nil {
			return data, nil
		}
		l.awaitRoom()
		data, err := l.Stream.Read()
		if l.limit > 0 && len(data) > l.limit {
			err = tooLarge(l.limit)
		}
		switch {
		case errors.Is(err, jsonrpc.ErrTooLarge):
			l.waiting.dropUnreadable(data, err)
		case err != nil:
			l.life.end(lost(err))
			return nil, err
		default:
			if message := cleanMessage(data); message != nil {
				l.unclean.interrupt()
				l.notice(message)
				return message, nil
			}
			l.unclean.salvage(data)
		}
	}
}

// Write drops a response to a modern server, which must get none.
func (l *streamLink) Write(message []byte) error {
	if jsonx.Member(message, "method") == nil {
		if l.inbox.modern.Load() {
			return nil
		}
		l.unclean.hasAnswered.Store(true)
	}
	return l.Stream.Write(message)
}

// notice acts on what the connection would drop: an error without an id, and a modern
// server's cancellation of a subscription.
func (l *streamLink) notice(data []byte) {
	if len(data) > 4<<10 || !bytes.Contains(data, []byte("cancelled")) && !bytes.Contains(data, []byte(`"error"`)) {
		return
	}
	var id jsonrpc.ID
	switch m, _ := jsonrpc.Parse(data, liftedLimits()); {
	case isUnaddressed(m):
		l.waiting.failUnread(m.Error)
	case m.Method == protocol.NotifyCancelled && id.UnmarshalJSON(m.Param("requestId")) == nil:
		l.inbox.cancelled(id)
	}
}

func (l *streamLink) send(ctx context.Context, _ protocol.Version, m *jsonrpc.Message) (json.RawMessage, error) {
	failed := make(chan error, 1)
	if m.WantsReply() && m.Method != protocol.MethodListen {
		l.waiting.calls.Store(m.ID, waiter{failed, len(m.Params)})
		defer l.waiting.calls.Delete(m.ID)
	}
	wire, cancel := context.WithCancel(ctx)
	defer cancel()
	if !cancellable(m) {
		wire = context.WithoutCancel(ctx)
	}
	var replies []*jsonrpc.Message
	sent := make(chan error, 1)
	go func() { // A server that does not read must not hold the caller past ctx.
		var err error
		replies, err = l.conn.Send(wire, m)
		sent <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-failed:
		return nil, err
	case err := <-sent:
		if err != nil && len(failed) > 0 {
			return nil, <-failed
		}
		if errors.Is(err, jsonrpc.ErrClosed) {
			l.life.end(err)
			return nil, context.Cause(l.life.ctx)
		}
		if err != nil || len(replies) == 0 {
			return nil, err
		}
		if err := intake.MeterOf(ctx).Admit(ctx, replies[0].Result, l.pause); err != nil {
			return nil, err
		}
		return outcome(replies[0])
	}
}

// pause leaves the next messages with the server until resume is called.
func (l *streamLink) pause() (resume func()) {
	resumed := make(chan struct{})
	l.paused.Store(&resumed)
	return func() { close(resumed) }
}

func (l *streamLink) awaitRoom() {
	if resumed := l.paused.Swap(nil); resumed != nil {
		select {
		case <-*resumed:
		case <-l.life.ctx.Done():
		}
	}
}

func (l *streamLink) listen() <-chan struct{} {
	open := make(chan struct{})
	close(open)
	return open
}

func (l *streamLink) stateful() bool { return true }

func (l *streamLink) close() { _ = l.conn.Close() }
