package jsonrpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
)

// read dispatches until the stream ends. A peer that only stopped sending still
// gets the replies to what it sent.
func (c *Conn) read() {
	defer close(c.done)
	defer c.stopHandlers()
	for reading := true; reading && !c.closed.Load(); {
		data, err := c.stream.Read()
		switch {
		case err != nil && !errors.Is(err, ErrTooLarge):
			c.fail(err)
			reading = false
		case c.ctx.Err() != nil:
			// The stream is closing, and waits for the peer to read. A peer that is
			// closing too waits likewise, so its messages are read and dropped.
		case err != nil:
			c.write(refusal(ID{}, Errorf(CodeInvalidRequest, "%v", err)))
		default:
			c.dispatch(c.handlers, data)
		}
	}
	c.served.Wait()
	_ = c.closeStream()
}

func (c *Conn) write(data []byte) {
	if err := c.stream.Write(data); err != nil {
		c.fail(err)
		_ = c.closeStream()
	}
}

func (c *Conn) fail(err error) {
	c.end(fmt.Errorf("%w: %w", ErrClosed, err))
	if !errors.Is(err, io.EOF) {
		c.stopHandlers()
	}
}

func (c *Conn) dispatch(ctx context.Context, data []byte) {
	elements, err := SplitBatch(data, c.opts.Limits)
	if err != nil {
		c.write(refusal(ID{}, err))
		return
	}
	if elements == nil {
		c.accept(ctx, data, &c.served, c.write)
		return
	}
	var batch sync.WaitGroup
	replies := make([][]byte, len(elements))
	for i, element := range elements {
		c.accept(ctx, element, &batch, func(reply []byte) { replies[i] = reply })
	}
	c.served.Go(func() {
		batch.Wait()
		if replies = slices.DeleteFunc(replies, func(r []byte) bool { return r == nil }); len(replies) > 0 {
			c.write(jsonx.Array(replies))
		}
	})
}

// accept takes one message, and calls reply at most once, now or within group.
func (c *Conn) accept(ctx context.Context, data []byte, group *sync.WaitGroup, reply func([]byte)) {
	m, fault := Parse(data, c.opts.Limits)
	switch {
	case m.IsResponse():
		if fault != nil {
			m.Error = fault // Its caller would otherwise wait in vain.
		}
		c.deliver(m)
	case fault != nil:
		if m.WantsReply() {
			reply(refusal(m.ID, fault))
		}
	case !m.WantsReply() && m.Method == c.opts.CancelMethod:
		c.cancelIncoming(ID{string(m.Param(c.opts.CancelParam))})
	case !m.WantsReply():
		_, _ = c.handle(ctx, m)
	default:
		ctx, cancel := context.WithCancel(ctx)
		if !c.track(m, cancel) {
			cancel()
			reply(refusal(m.ID, Errorf(CodeInternalError, "too many requests at once: the limit is %d", c.opts.MaxCalls)))
			return
		}
		group.Go(func() {
			defer c.untrack(m)
			reply(c.respond(ctx, m))
		})
	}
}

func (c *Conn) deliver(m *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wait := c.outgoing[m.ID]
	if wait == nil {
		if n, ok := jsonx.Integer(m.ID.raw); ok {
			wait = c.outgoing[IntID(n)]
		}
	}
	select {
	case wait <- m:
	default: // Unknown, abandoned or answered twice.
	}
}

func (c *Conn) track(m *Message, cancel context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.incoming) == c.opts.MaxCalls {
		return false
	}
	c.incoming[m] = cancel
	return true
}

func (c *Conn) untrack(m *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.incoming[m]()
	delete(c.incoming, m)
}

func (c *Conn) cancelIncoming(id ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m, cancel := range c.incoming {
		if m.ID == id {
			cancel()
		}
	}
}

func (c *Conn) handle(ctx context.Context, m *Message) (result json.RawMessage, err error) {
	if c.opts.Handler == nil {
		return nil, Errorf(CodeMethodNotFound, "method not found: %.100q", m.Method)
	}
	defer func() {
		if recover() != nil {
			err = errors.New("internal error")
		}
	}()
	return c.opts.Handler(ctx, m)
}

func (c *Conn) respond(ctx context.Context, m *Message) []byte {
	result, err := c.handle(ctx, m)
	if failure, ok := err.(*Error); ok && failure != nil { //nolint:errorlint // A wrapped one is some other call's.
		return refusal(m.ID, failure)
	}
	if err == nil {
		if len(result) == 0 {
			result = json.RawMessage("null")
		}
		var reply []byte
		if reply, err = (&Message{ID: m.ID, Result: result}).Append(nil); err == nil {
			return reply
		}
	}
	return refusal(m.ID, Errorf(CodeInternalError, "%v", err))
}

func refusal(id ID, failure *Error) []byte {
	reply, err := (&Message{ID: cmp.Or(id, NullID()), Error: failure}).Append(nil)
	if err != nil {
		return refusal(id, &Error{Code: failure.Code, Message: failure.Message})
	}
	return reply
}
