package gateway

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A hop is a call in flight, during which a legacy upstream may ask a question.
type hop struct {
	ctx      context.Context // The call's.
	began    time.Time
	ended    chan struct{}
	exchange *exchange // Nil unless its questions are relayed.

	asked      atomic.Bool // The user or the model was wanted for this very call, in vain.
	maybeAsked atomic.Bool // A question was refused, which counts only if the call fails.
}

type hopKey struct{}

func (c *conn) enter(ctx context.Context, x *exchange) (context.Context, *hop) {
	h := &hop{ctx: ctx, began: time.Now(), ended: make(chan struct{}), exchange: x}
	c.hops.Store(h, nil)
	c.withLease(func(l *lease) { l.calls++ })
	return context.WithValue(ctx, hopKey{}, h), h
}

func (c *conn) leave(h *hop) {
	c.hops.Delete(h)
	close(h.ended)
}

// inFlight returns the hops, oldest first.
func (c *conn) inFlight() (hops []*hop) {
	for h := range c.hops.Range {
		hops = append(hops, h.(*hop))
	}
	slices.SortFunc(hops, func(a, b *hop) int { return a.began.Compare(b.began) })
	return hops
}

// bridges reports whether the upstream asks in the legacy way, and its questions are
// relayed. On a shared connection, one could reach the wrong caller.
func (c *conn) bridges(cl *client.Client) bool {
	return c.is(roleOwn) && c.u.Relay && cl.Server().Version.Has(protocol.Handshake)
}

// answer takes a legacy upstream's question. ctx tells which call it belongs to only if
// it came on that call's own HTTP stream.
func (c *conn) answer(ctx context.Context, q protocol.InputRequest) (any, error) {
	own, exact := ctx.Value(hopKey{}).(*hop)
	suspects := c.inFlight()
	if exact {
		suspects = []*hop{own}
	}
	if !c.is(roleOwn) || !c.u.Relay {
		return nil, refuse(suspects, q, "the gateway does not relay "+q.Method)
	}
	looseRoots := q.Method == protocol.MethodListRoots && !exact && c.declared.Roots != nil
	for !looseRoots || c.roots.sharing.Load() == 0 {
		h := carrier(suspects)
		if h == nil || !exact && c.mayBeAnothers(suspects) {
			break
		}
		if answer, taken, err := h.exchange.ask(ctx, h, q); taken {
			return answer, err
		}
		suspects = slices.DeleteFunc(suspects, func(other *hop) bool { return other == h })
	}
	if looseRoots {
		return c.roots.answer(ctx)
	}
	return nil, refuse(suspects, q, "the gateway cannot tell which request "+q.Method+" belongs to")
}

// lingerTime is how long an upstream is expected to go on with a call that was abandoned.
// Many servers ignore a cancellation.
const lingerTime = time.Minute

// mayBeAnothers reports whether a question that names no call could reach the wrong person.
func (c *conn) mayBeAnothers(hops []*hop) bool {
	abandoned := c.abandoned.Load()
	return c.lease.owner.isVague() && (len(hops) > 1 || abandoned != nil && time.Since(*abandoned) < lingerTime)
}

// carrier picks the call to put a question in, or nil. All calls are one caller's, so
// any will do. Best is the newest that the caller is waiting for.
func carrier(hops []*hop) (best *hop) {
	for _, h := range hops {
		if h.exchange != nil && (best == nil || !h.exchange.isParked() || best.exchange.isParked()) {
			best = h
		}
	}
	return best
}

// refuse returns the error for a question, and lays it to the calls that may have caused it.
func refuse(suspects []*hop, q protocol.InputRequest, why string) error {
	for _, h := range suspects {
		h.maybeAsked.Store(true)
		if len(suspects) == 1 && q.Method != protocol.MethodListRoots { // Servers do well without roots.
			h.asked.Store(true)
		}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: why}
}

// account makes a refused question show in a tool call's outcome, before whatever
// the upstream made of the refusal.
func (h *hop) account(upstream string, result protocol.Result, err error) (protocol.Result, error) {
	called, isCall := result.(*protocol.CallToolResult)
	if !isCall || !h.maybeAsked.Load() || err == nil && !called.IsError && !h.asked.Load() {
		return result, err
	}
	note := fmt.Sprintf("server %q asked for input from the user, which the gateway does not relay", upstream)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", note, err)
	}
	called.IsError, called.Content = true, append([]protocol.Content{protocol.Text(note + "; its reply without that follows")}, called.Content...)
	return called, nil
}
