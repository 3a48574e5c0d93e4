package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

const (
	firstBackoff = 100 * time.Millisecond
	// steady is how long a connection must last for the back-off to start over.
	steady = 10 * time.Second
	// patience bounds a request that the gateway makes for itself.
	patience = time.Minute
	// pingPause is the least time between the pings that abandoned calls cause.
	pingPause = time.Second
	// busyPings is how many times PingTimeout a ping may wait behind earlier calls.
	busyPings = 20
	// longestStart is how far the time to connect grows.
	longestStart = 10 * time.Minute
)

var errHung = errors.New("it hangs: a ping went unanswered, so it is restarted")

// supervise keeps the connection up until it is stopped.
func (c *conn) supervise(to client.Endpoint) {
	var cl *client.Client
	tried := sync.OnceFunc(func() { close(c.tried) })
	toConnect := max(patience, c.u.g.opts.StartTimeout)
	for wait := firstBackoff; c.ctx.Err() == nil; {
		var err error
		began := time.Now()
		if cl, err = c.reach(cl, to, toConnect); err != nil {
			c.setDown(err)
			// A server that downloads itself, or starts among many, would be ended each time.
			if cl == nil && c.u.isLocal() && time.Since(began) >= toConnect && toConnect < longestStart {
				toConnect = min(2*toConnect, longestStart)
			}
		} else {
			since := time.Now()
			c.setUp(cl)
			tried()
			err = c.watch(cl)
			if time.Since(since) > steady {
				wait = firstBackoff
			}
			if errors.Is(err, errHung) || c.keepsExiting(err, wait) {
				c.setDown(err)
			} else if c.ctx.Err() == nil && c.u.isLocal() && errors.Is(err, jsonrpc.ErrClosed) {
				c.u.log.Warn("gateway: the upstream has ended, and is started again", "error", err)
			}
		}
		tried()
		if errors.Is(err, errHung) {
			_ = cl.Close()
			cl = nil
		}
		wait = min(wait, c.u.g.opts.MaxBackoff)
		c.backOff(wait)
		wait *= 2
	}
	tried()
	if c.up.Store(nil); cl != nil {
		_ = cl.Close()
	}
}

// watch returns the next trouble with a connection that is up, or nil once it is stopped.
func (c *conn) watch(cl *client.Client) error {
	var pause <-chan time.Time
	for doubt := c.doubt; ; {
		select {
		case err := <-c.trouble:
			return err
		case <-c.ctx.Done():
			return nil
		case <-pause:
			doubt = c.doubt
		case <-doubt:
			if err := c.probe(cl); err != nil {
				return err
			}
			doubt, pause = nil, time.After(pingPause)
		}
	}
}

// backOff waits, and goes on hearing of trouble: the first sign of an exit may be
// only that a subscription ended.
func (c *conn) backOff(wait time.Duration) {
	over := time.After(wait - rand.N(wait/4+1))
	for {
		select {
		case err := <-c.trouble:
			if c.up.Load() != nil && c.keepsExiting(err, wait) {
				c.setDown(err)
			}
		case <-over:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// keepsExiting reports whether calls must be kept from reconnecting, which would
// restart a process each time. Over HTTP one lost request says nothing of the next.
func (c *conn) keepsExiting(err error, wait time.Duration) bool {
	return c.u.isLocal() && wait > firstBackoff && errors.Is(err, jsonrpc.ErrClosed)
}

// reach makes the client, or sees that the one there is gets through.
func (c *conn) reach(cl *client.Client, to client.Endpoint, toConnect time.Duration) (*client.Client, error) {
	if cl != nil {
		return cl, c.probe(cl)
	}
	u := c.u
	return client.Connect(c.ctx, loggingStderr(to, u.log), &client.Options{
		Info: u.g.self, Version: u.Version, Capabilities: c.declared, MaxMessageBytes: u.MaxMessageBytes, Logger: u.log,
		Answer: c.answer, AnswerUndeclared: true, OnLog: c.relayLog, Check: c.check, ConnectTimeout: toConnect,
		MaxRounds: -1, // One call in is one call out.
	})
}

// probe pings the upstream. A server that works on one request at a time may be busy
// with the calls in flight, so the time to answer starts when those have ended, or have
// had busyPings times as long. A call that hangs may have no time limit.
func (c *conn) probe(cl *client.Client) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	ahead, answered := c.inFlight(), make(chan error, 1)
	go func() { answered <- ping(ctx, cl) }()
	busy, stop := context.WithTimeout(ctx, busyPings*min(c.u.g.opts.PingTimeout, time.Hour))
	defer stop()
	for _, h := range ahead {
		select {
		case err := <-answered:
			return err
		case <-h.ended:
		case <-busy.Done():
		}
	}
	select {
	case err := <-answered:
		return err
	case <-time.After(c.u.g.opts.PingTimeout):
		return errHung
	}
}

func ping(ctx context.Context, cl *client.Client) error {
	method := protocol.MethodDiscover
	if cl.Server().Version.Has(protocol.Handshake) {
		method = protocol.MethodPing
	}
	err := cl.Call(ctx, method, nil, nil, nil)
	if errors.Is(err, client.ErrSessionExpired) {
		err = cl.Call(ctx, method, nil, nil, nil)
	}
	if e, ok := errors.AsType[*client.Error](err); ok && e.Code != 0 {
		return nil // A refusal is an answer.
	}
	return err
}

func (c *conn) setUp(cl *client.Client) {
	select {
	case <-c.trouble: // It was the last connection's.
	default:
	}
	if c.bridges(cl) {
		c.settle(c.ctx, cl) // A server that wants roots at once has asked by then.
	}
	c.following.renewing.Lock()
	c.subscribe(cl)
	c.up.Store(cl)
	c.following.renewing.Unlock()
	if isClosed(c.tried) {
		c.forget(allKinds...)
		c.u.remind(c.following.update(func(string) bool { return true })...) // Updates may have been missed.
	}
	news, missed := c.u.noteUp(cl.Server())
	if missed {
		c.u.announce(allKinds...)
	} else {
		c.announce(allKinds...)
	}
	if news {
		c.u.log.Info("gateway: connected", "revision", cl.Server().Version)
	}
}

// settle returns once the upstream has read what was sent so far, or is slow to.
func (c *conn) settle(ctx context.Context, cl *client.Client) {
	ctx, cancel := context.WithTimeout(ctx, c.u.g.opts.ListTimeout)
	defer cancel()
	_ = ping(ctx, cl) // The next request meets the same failure.
}

func (c *conn) setDown(cause error) {
	if c.ctx.Err() != nil {
		return
	}
	c.u.log.Warn("gateway: the upstream is down", "error", cause)
	wasUp := c.up.Swap(nil) != nil
	c.u.noteDown(cause)
	if wasUp {
		c.forget(allKinds...)
		c.announce(allKinds...)
	}
}
