package gateway

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// maxParked bounds the calls that wait for answers on one connection. The oldest makes room.
const maxParked = 64

// parking holds the exchanges that wait for their callers' answers. It is the gateway's,
// since an answer may come after its upstream has been replaced.
type parking struct {
	answerTimeout time.Duration // As in [mcp.Limits].
	byID          sync.Map
}

// wait returns the result of an exchange, or parks it and returns its questions.
func (p *parking) wait(ctx context.Context, req *mcp.Request, x *exchange) (protocol.Result, error) {
	result, asks, err := x.wait(ctx, req)
	if asks == nil {
		return result, err
	}
	p.park(ctx, x)
	return nil, asks
}

// park leaves an exchange for its caller's next request.
func (p *parking) park(ctx context.Context, x *exchange) {
	var parked []*inbox
	for _, h := range x.conn.hops.inFlight() {
		if h.inbox != nil && h.inbox.parked.Load() {
			parked = append(parked, h.inbox)
		}
	}
	if len(parked) >= maxParked {
		p.drop(parked[0].id)
	}
	// The extra second lets a legacy caller's own time limit come first.
	limit := cmp.Or(p.answerTimeout, 15*time.Minute)
	if limit < 0 {
		limit = 24 * time.Hour
	}
	x.expiry = time.AfterFunc(limit+time.Second, func() { p.drop(x.id) })
	traceFrom(ctx).parked.Store(&x.id)
	x.upstream.calls.Add(1)
	x.parked.Store(true)
	p.byID.Store(x.id, x)
}

// take makes the calling goroutine the owner of an exchange, or returns nil.
func (p *parking) take(id string) *exchange {
	found, ok := p.byID.LoadAndDelete(id)
	if !ok {
		return nil
	}
	x := found.(*exchange)
	x.parked.Store(false)
	x.expiry.Stop()
	return x
}

func (p *parking) drop(id string) {
	if x := p.take(id); x != nil {
		x.end()
		x.upstream.calls.Add(-1)
	}
}

// resume gives a parked exchange its answers, and waits for it again. The sealed state
// that named it is bound to the caller and the request.
func (p *parking) resume(ctx context.Context, u *upstream, req *mcp.Request, id string) (protocol.Result, error) {
	x := p.take(id)
	if x == nil {
		traceFrom(ctx).failed.Store(true)
		return nil, fmt.Errorf("server %q is not waiting for these answers: they came late, twice, or to another replica; the request may have taken effect", u.Name)
	}
	defer x.upstream.calls.Add(-1)
	x.answer(req)
	return p.wait(ctx, req, x)
}
