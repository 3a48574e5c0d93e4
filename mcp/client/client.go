package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/protocol"
)

// A Client calls one server. It is safe for concurrent use.
type Client struct {
	opts      *Options
	rules     Rules
	answerer  *answerer
	tools     *toolTable
	connector *connector
	ctx       context.Context // Ends with Close.
	stop      context.CancelCauseFunc

	current atomic.Pointer[session]
	dialing chan struct{} // A lock that can be waited for with a context.

	toolTasks   recentTasks[toolTask]                     // Those that [Client.CallTool] has returned in a [TaskError].
	declaredFor recentTasks[*protocol.ClientCapabilities] // See noteDeclared.
	followed    followedTasks
}

// Connect connects to a server and settles the revision. ctx bounds only that;
// the Client lasts until it is closed. opts may be nil.
func Connect(ctx context.Context, to Endpoint, opts *Options) (*Client, error) {
	rules := rulesOf(to)
	opts = new(cmp.Or(opts, &Options{}).withDefaults(rules))
	if v := opts.Version; v != "" && !slices.Contains(protocol.Versions(), v) {
		return nil, fmt.Errorf("unknown revision %q: Options.Version is one of %q", v, protocol.Versions())
	}
	if _, ok := opts.LogLevel.Slog(); !ok && opts.LogLevel != "" {
		return nil, fmt.Errorf("unknown Options.LogLevel %q", opts.LogLevel)
	}
	composer, err := newComposer(opts)
	if err != nil {
		return nil, err
	}
	c := &Client{
		opts:     opts,
		rules:    rules,
		answerer: &answerer{ask: opts.Answer, declared: &opts.Capabilities, undeclared: opts.AnswerUndeclared},
		tools:    &toolTable{log: opts.Logger},
		dialing:  make(chan struct{}, 1),
	}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	c.connector = &connector{endpoint: to, opts: opts, composer: composer, answerer: c.answerer, tools: c.tools, closed: c.ctx}
	if _, err := c.session(ctx); err != nil {
		c.stop(err)
		c.connector.sessions.Wait()
		return nil, err
	}
	return c, nil
}

// Server returns what the server said when the client last connected.
func (c *Client) Server() Server { return c.current.Load().server }

// Close fails the calls in flight, ends the session, and waits for a subprocess
// to exit.
func (c *Client) Close() error {
	c.followed.cancelAll()
	c.stop(errClosed)
	c.dialing <- struct{}{} // No session starts after this.
	<-c.dialing
	c.connector.sessions.Wait()
	return nil
}

// session returns the current session, or a new one if that has ended.
func (c *Client) session(ctx context.Context) (*session, error) {
	if s := c.current.Load(); s != nil && s.ctx.Err() == nil {
		if s.settleDoubt(ctx); s.ctx.Err() == nil {
			return s, nil
		}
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
	s, err := c.connector.negotiate(limited)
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
