package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A connector opens the sessions of a client.
type connector struct {
	endpoint Endpoint
	opts     *Options
	composer *composer
	answerer *answerer
	tools    *toolTable
	closed   context.Context // Ends every session.

	sessions sync.WaitGroup // Those whose link is not closed yet.
}

// dial opens a session, which closes its link when it ends.
func (c *connector) dial(ctx context.Context, to Endpoint) (*session, error) {
	life := lifetime{closed: c.closed}
	life.ctx, life.end = context.WithCancelCause(c.closed)
	in := &inbox{answerer: c.answerer, onLog: c.opts.OnLog}
	s := &session{lifetime: life, opts: c.opts, composer: c.composer, inbox: in, watchers: map[string]int{}}
	l, err := to.open(ctx, linkOptions{life: life, inbox: in, tools: c.tools, limit: c.opts.MaxMessageBytes, log: c.opts.Logger, checkExpiry: s.checkExpiry})
	if err != nil {
		life.end(err)
		return nil, err
	}
	c.sessions.Go(func() {
		<-life.ctx.Done()
		l.close()
	})
	s.link = l
	return s, nil
}

// negotiate opens a session and settles its revision.
func (c *connector) negotiate(ctx context.Context) (*session, error) {
	s, err := c.dial(ctx, c.endpoint)
	if err != nil {
		return nil, err
	}
	pinned := c.opts.Version
	legacy := cmp.Or(pinned, newest(protocol.Versions(), protocol.Handshake))
	web, isWeb := c.endpoint.(interface{ asHTTP() HTTP })
	switch {
	case pinned.Has(protocol.Stateless):
		err = s.adopt(s.probe(ctx, pinned))
	case pinned != "", isWeb && web.asHTTP().SSE:
		err = s.initialize(ctx, legacy)
	default:
		err = s.detect(ctx, legacy)
		if late, ok := errors.AsType[lateVerdict](err); ok {
			s.end(err)
			return c.settle(ctx, c.endpoint, protocol.Version(late))
		}
		if !isWeb && errors.Is(err, jsonrpc.ErrClosed) && ctx.Err() == nil {
			// The probe itself makes some legacy servers exit.
			s.end(err)
			return c.settle(ctx, c.endpoint, legacy)
		}
	}
	if err == nil {
		return s, nil
	}
	s.end(err)
	if isWeb && !web.asHTTP().SSE && legacy.Has(protocol.Handshake) && mayBeSSE(err) {
		old := web.asHTTP()
		old.SSE = true
		s, sseErr := c.settle(ctx, old, legacy)
		if sseErr == nil {
			return s, nil
		}
		err = fmt.Errorf("%w; as HTTP+SSE: %s", err, sseErr.Error())
	}
	return nil, err
}

// settle opens a session in a revision that is already chosen.
func (c *connector) settle(ctx context.Context, to Endpoint, v protocol.Version) (*session, error) {
	s, err := c.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	if v.Has(protocol.Stateless) {
		err = s.adopt(s.probe(ctx, v))
	} else {
		err = s.initialize(ctx, v)
	}
	if err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

func mayBeSSE(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && !e.modern() &&
		(e.Status == http.StatusBadRequest || e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed)
}
