package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/jsonrpc"
)

// StreamOptions configure [ServeStream].
type StreamOptions struct {
	// DrainTimeout is how long calls may go on after the client has stopped
	// sending, before they are cancelled. The default is 30 s; a negative value
	// waits for as long as they take.
	DrainTimeout time.Duration
	// Peer is the client's network address, if it has one. Handlers see it, and
	// rate limits tell anonymous clients apart by it.
	Peer string
}

const (
	maxIdleWorkers = 16                    // Kept for reuse, since their stacks have grown.
	slowWrite      = 20 * time.Millisecond // After this, reading goes on beside the write.
	cancelGrace    = time.Second           // For cancelled calls to write their replies.
)

// ServeStream serves one client over a two-way stream, which it closes. Messages
// take effect in order, and calls run concurrently. While 4 MiB or 256 messages wait for
// the client to read them, no request is started; answers and cancellations are
// still taken, from behind up to 8 MiB of requests.
//
// It returns nil once the client has stopped sending, or the server has shut
// down, and the replies are written. If ctx ends, calls are cancelled and it
// returns ctx's error. A client that the server has no room for is sent the
// refusal, which is also the error. opts may be nil.
func ServeStream(ctx context.Context, h Handler, stream jsonrpc.Stream, opts *StreamOptions) error {
	o := *cmp.Or(opts, &StreamOptions{})
	c := &conn{
		handler: h,
		peer:    o.Peer,
		stream:  stream,
		opened:  make(chan string, 1),
		turn:    make(chan struct{}),
	}
	var cancelCalls context.CancelFunc
	c.calls, cancelCalls = context.WithCancel(ctx)
	defer cancelCalls()
	c.open, c.end = context.WithCancelCause(ctx)
	defer c.end(nil)
	c.inbox = inbox{stream: stream, unsent: &c.unsent, closed: c.open.Done()}

	ended := make(chan Outcome, 1)
	c.active.Go(func() { // It drains with the calls, to send what they cause.
		ended <- h.Handle(c.open, &Exchange{Op: OpConnect, Peer: c.peer, Sender: c})
		c.end(io.EOF)
	})
	select {
	case c.id = <-c.opened:
	case out := <-ended:
		if len(c.opened) == 0 {
			_ = c.Send(Event{Data: out.Reply}) // The refusal is the error to report.
			return errors.Join(fmt.Errorf("the server refused the connection: %s", out.Reply), stream.Close())
		}
		c.id = <-c.opened // It was opened, and ended at once.
	}
	go c.work()
	<-c.open.Done()

	err := context.Cause(c.open)
	finished := c.stopAccepting()
	if errors.Is(err, io.EOF) {
		err = nil
		awaitFor(ctx, finished, cmp.Or(o.DrainTimeout, 30*time.Second))
	}
	cancelCalls()
	awaitFor(context.WithoutCancel(ctx), finished, cancelGrace)
	return cmp.Or(err, stream.Close())
}

func awaitFor(ctx context.Context, done <-chan struct{}, limit time.Duration) {
	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	select {
	case <-done:
	case <-expired:
	case <-ctx.Done():
	}
}

// A conn is served by workers that take turns to read. The one that reads a
// message also handles it, and passes the turn on only if the Handler releases it.
type conn struct {
	handler Handler
	stream  jsonrpc.Stream
	peer    string
	id      string
	opened  chan string
	calls   context.Context // Outlives open, while calls drain.
	open    context.Context
	end     context.CancelCauseFunc

	turn   chan struct{}
	idle   atomic.Int32
	inbox  inbox // It belongs to the worker whose turn it is.
	unsent budget.Window

	mu      sync.Mutex
	stopped bool
	active  sync.WaitGroup
}

func (c *conn) Send(e Event) error {
	if e.Conn != "" {
		c.opened <- e.Conn
	}
	if len(e.Data) == 0 {
		return nil
	}
	c.unsent.Add(len(e.Data))
	defer c.unsent.Done(len(e.Data))
	err := c.stream.Write(e.Data)
	if err != nil {
		c.end(fmt.Errorf("writing to the client: %w", err))
	}
	return err
}

func (c *conn) work() {
	var released bool
	release := func() {
		released = true
		c.passTurn()
	}
	for !released || c.awaitTurn() {
		released = false
		body, err := c.inbox.next()
		if err != nil && !errors.Is(err, jsonrpc.ErrTooLarge) {
			c.end(err)
			return
		}
		if !c.accept() {
			return
		}
		buf := getBuffer()
		out := c.handler.Handle(c.calls, &Exchange{
			Body: body, Err: err, Conn: c.id, Peer: c.peer, Sender: c, Release: release, Buffer: buf.bytes, AfterReply: buf.afterReply,
		})
		var slow *time.Timer
		if !released && out.Reply != nil { // A client that does not read must still be heard.
			slow = time.AfterFunc(slowWrite, c.passTurn)
		}
		_ = c.Send(Event{Data: out.Reply}) // A failure ends the connection.
		released = released || slow != nil && !slow.Stop()
		buf.keep(out.Reply)
		buf.done()
		c.active.Done()
	}
}

func (c *conn) passTurn() {
	select {
	case c.turn <- struct{}{}:
	default:
		go c.work()
	}
}

func (c *conn) awaitTurn() bool {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdleWorkers {
		return false
	}
	select {
	case <-c.turn:
		return true
	case <-c.open.Done():
		return false
	}
}

func (c *conn) accept() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped {
		c.active.Add(1)
	}
	return !c.stopped
}

// stopAccepting returns a channel that is closed when the last reply is written.
func (c *conn) stopAccepting() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	finished := make(chan struct{})
	go func() {
		c.active.Wait()
		close(finished)
	}()
	return finished
}
