package jsonrpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
)

// ErrClosed reports a call on a connection that has ended. It wraps the cause.
var ErrClosed = errors.New("connection closed")

// ConnOptions configure a [Conn].
type ConnOptions struct {
	// Handler serves the peer's requests, each on its own goroutine, and its
	// notifications, in order on the goroutine that reads: for a notification it
	// must not wait for a reply, and its result is dropped. Only an unwrapped
	// *Error picks the code of a failure; any other error, or a panic, is -32603.
	// Without a Handler every method is not found.
	Handler func(ctx context.Context, m *Message) (json.RawMessage, error)
	// CancelMethod names the notification that cancels a request, and CancelParam
	// its param that holds the id. The defaults are "$/cancelRequest" and "id".
	CancelMethod, CancelParam string
	// MaxCalls is the most requests of the peer that are served at once; more are
	// refused. The default is 1,024, and a negative value lifts it.
	MaxCalls int
	// Limits bound each message that is read.
	Limits Limits
}

// A Conn makes and serves calls over a Stream. It is safe for concurrent use.
type Conn struct {
	stream Stream
	opts   ConnOptions
	ctx    context.Context // Ends with the connection, and holds why.
	end    context.CancelCauseFunc
	closed atomic.Bool // The stream's Close has returned.
	lastID atomic.Int64
	served sync.WaitGroup
	done   chan struct{}

	handlers     context.Context // Outlives ctx when the peer only stops sending.
	stopHandlers context.CancelFunc

	mu       sync.Mutex
	outgoing map[ID]chan *Message
	incoming map[*Message]context.CancelFunc
}

// NewConn starts reading from stream. opts may be nil.
func NewConn(stream Stream, opts *ConnOptions) *Conn {
	c := &Conn{
		stream:   stream,
		opts:     *cmp.Or(opts, &ConnOptions{}),
		done:     make(chan struct{}),
		outgoing: map[ID]chan *Message{},
		incoming: map[*Message]context.CancelFunc{},
	}
	c.opts.CancelMethod = cmp.Or(c.opts.CancelMethod, "$/cancelRequest")
	c.opts.CancelParam = cmp.Or(c.opts.CancelParam, "id")
	c.opts.MaxCalls = cmp.Or(c.opts.MaxCalls, 1024)
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.handlers, c.stopHandlers = context.WithCancel(context.Background())
	go c.read()
	return c
}

// Call sends a request and returns its result. An error response is returned as
// an *Error. If ctx ends first, the peer is told to cancel.
func (c *Conn) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	replies, err := c.Send(ctx, &Message{ID: c.NewID(), Method: method, Params: params})
	if err != nil {
		return nil, err
	}
	if replies[0].Error != nil {
		return nil, replies[0].Error
	}
	return replies[0].Result, nil
}

// NewID returns an id that Call and NewID have not used.
func (c *Conn) NewID() ID { return IntID(c.lastID.Add(1)) }

// Send writes requests and notifications, as a batch if there are several, and
// returns the responses in the order of the requests. It does not wait for
// notifications. If ctx ends first, the peer is told to cancel what is left.
// A response may spell an integer id in another way, such as 2.0 or "2".
func (c *Conn) Send(ctx context.Context, messages ...*Message) ([]*Message, error) {
	if err := cmp.Or(ctx.Err(), context.Cause(c.ctx)); err != nil || len(messages) == 0 {
		return nil, err
	}
	var ids []ID
	var waits []chan *Message
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, id := range ids {
			delete(c.outgoing, id)
		}
	}()
	encoded := make([][]byte, len(messages))
	for i, m := range messages {
		var err error
		if encoded[i], err = m.Append(nil); err != nil {
			return nil, err
		}
		if m.WantsReply() {
			wait, err := c.expect(m.ID)
			if err != nil {
				return nil, err
			}
			ids, waits = append(ids, m.ID), append(waits, wait)
		}
	}
	data := encoded[0]
	if len(encoded) > 1 {
		data = jsonx.Array(encoded)
	}
	if err := c.stream.Write(data); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	replies := make([]*Message, len(ids))
	for i, wait := range waits {
		select {
		case replies[i] = <-wait:
		case <-ctx.Done():
			c.cancel(ids[i:])
			return nil, ctx.Err()
		case <-c.ctx.Done():
			if len(wait) == 0 {
				return nil, context.Cause(c.ctx)
			}
			replies[i] = <-wait
		}
	}
	return replies, nil
}

func (c *Conn) expect(id ID) (chan *Message, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outgoing[id] != nil {
		return nil, fmt.Errorf("request id %v is in use", id)
	}
	wait := make(chan *Message, 1)
	c.outgoing[id] = wait
	return wait, nil
}

func (c *Conn) cancel(ids []ID) {
	for _, id := range ids {
		params, _ := jsonx.Marshal(map[string]ID{c.opts.CancelParam: id})
		_, _ = c.Send(c.ctx, &Message{Method: c.opts.CancelMethod, Params: params})
	}
}

// Close fails the calls that are waiting, cancels the requests being served, and
// closes the stream.
func (c *Conn) Close() error {
	c.end(ErrClosed)
	c.stopHandlers()
	return c.closeStream()
}

func (c *Conn) closeStream() error {
	defer c.closed.Store(true)
	return c.stream.Close()
}

// Wait blocks until the connection has ended and its handlers have returned, and
// says why it ended: ErrClosed, wrapping io.EOF if the peer finished.
func (c *Conn) Wait() error {
	<-c.done
	return context.Cause(c.ctx)
}
