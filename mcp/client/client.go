package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A Client calls one server. It is safe for concurrent use.
type Client struct {
	endpoint           Endpoint
	opts               Options
	info, capabilities []byte          // Encoded once, for _meta.
	ctx                context.Context // Ends with Close.
	stop               context.CancelCauseFunc
	background         sync.WaitGroup // Sessions, until they are closed.

	lastID   atomic.Int64
	current  atomic.Pointer[session]
	dialing  chan struct{} // A lock that can be waited for with a context.
	progress sync.Map      // jsonrpc.ID to *progressSink
	tools    toolTable
}

// A Server is what a server says of itself.
type Server struct {
	Version      protocol.Version // The revision in use.
	Info         protocol.Implementation
	Capabilities protocol.ServerCapabilities
	Instructions string
	// Stateful says that the server can keep state for this client: it holds a connection,
	// as a subprocess does, or has issued a session id.
	Stateful bool
}

// Connect connects to a server and settles the revision. ctx bounds only that;
// the Client lasts until it is closed. opts may be nil.
func Connect(ctx context.Context, to Endpoint, opts *Options) (*Client, error) {
	c := &Client{endpoint: to, opts: cmp.Or(opts, &Options{}).withDefaults(), dialing: make(chan struct{}, 1)}
	if v := c.opts.Version; v != "" && !slices.Contains(protocol.Versions(), v) {
		return nil, fmt.Errorf("unknown revision %q: Options.Version is one of %q", v, protocol.Versions())
	}
	if _, ok := c.opts.LogLevel.Slog(); !ok && c.opts.LogLevel != "" {
		return nil, fmt.Errorf("unknown Options.LogLevel %q", c.opts.LogLevel)
	}
	var err error
	if c.capabilities, err = jsonx.Marshal(c.opts.Capabilities); err != nil {
		return nil, fmt.Errorf("encoding Options.Capabilities: %w", err)
	}
	c.info, _ = jsonx.Marshal(c.opts.Info) // It holds only strings.
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	if _, err := c.session(ctx); err != nil {
		c.stop(err)
		c.background.Wait()
		return nil, err
	}
	return c, nil
}

// Server returns what the server said when the client last connected.
func (c *Client) Server() Server { return c.current.Load().server }

// Close fails the calls in flight, ends the session, and waits for a subprocess
// to exit.
func (c *Client) Close() error {
	c.stop(lost(errors.New("the client was closed")))
	c.dialing <- struct{}{} // No session starts after this.
	<-c.dialing
	c.background.Wait()
	return nil
}

// session returns the current session, or a new one if that has ended.
func (c *Client) session(ctx context.Context) (*session, error) {
	if s := c.current.Load(); s != nil && s.ctx.Err() == nil {
		return s, nil
	}
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := context.Cause(c.ctx); err != nil {
		return nil, err
	}
	if s := c.current.Load(); s != nil && s.ctx.Err() == nil {
		return s, nil
	}
	limited, cancel := within(ctx, c.opts.ConnectTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	s, err := c.negotiate(limited)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = cmp.Or(context.Cause(c.ctx), lost(fmt.Errorf("no answer in %v (ConnectTimeout)", c.opts.ConnectTimeout)))
	}
	if err == nil {
		err = s.vet()
	}
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	c.current.Store(s)
	return s, nil
}

func (c *Client) newID() jsonrpc.ID { return jsonrpc.IntID(c.lastID.Add(1)) }
