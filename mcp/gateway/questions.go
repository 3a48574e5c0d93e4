package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/wait"
	"github.com/tenon/tenon/protocol"
)

// answer takes a legacy upstream's question. ctx tells which call it belongs to only if
// it came on that call's own HTTP stream.
func (c *conn) answer(ctx context.Context, q protocol.InputRequest) (any, error) {
	own, exact := ctx.Value(hopKey{}).(*hop)
	suspects := c.hops.inFlight()
	if exact {
		suspects = []*hop{own}
	}
	if !c.is(roleOwn) || !c.Relay {
		return nil, refuse(suspects, q, "the gateway does not relay "+q.Method)
	}
	looseRoots := q.Method == protocol.MethodListRoots && !exact && c.declared.Roots != nil
	for !looseRoots || c.roots.sharing.Load() == 0 {
		h := carrier(suspects)
		if h == nil || !exact && c.mayBeAnothers(suspects) {
			break
		}
		if answer, taken, err := h.ask(ctx, q); taken {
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
	abandoned := c.hops.abandoned.Load()
	return c.owner.isVague() && (len(hops) > 1 || abandoned != nil && time.Since(*abandoned) < lingerTime)
}

// carrier picks the call to put a question in, or nil. All calls are one caller's, so
// any will do. Best is the newest that the caller is waiting for.
func carrier(hops []*hop) (best *hop) {
	for _, h := range hops {
		if h.inbox != nil && (best == nil || !h.inbox.parked.Load() || best.inbox.parked.Load()) {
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

// shareRoots asks the caller for the roots that the upstream wants, and on the handler's
// next run passes them on.
func (c *conn) shareRoots(ctx context.Context, req *mcp.Request, cl *client.Client) error {
	input := req.Input()
	if input.RequestState == "" && c.roots.areWanted() && req.Capabilities().Roots != nil {
		question := protocol.InputRequest{Method: protocol.MethodListRoots, Params: []byte("{}")}
		return &mcp.InputRequired{Requests: map[string]protocol.InputRequest{rootsKey: question}, State: rootsState}
	}
	answer := input.InputResponses[rootsKey]
	if input.RequestState != rootsState || answer == nil || !c.roots.areWanted() {
		return nil
	}
	c.roots.sharing.Add(1)
	defer c.roots.sharing.Add(-1)
	waiting, cancel := context.WithTimeout(ctx, rootsWait)
	defer cancel()
	if !c.roots.set(answer) && cl.Notify(waiting, protocol.NotifyRootsChanged, nil) != nil {
		return nil // The call meets the same failure.
	}
	select {
	case <-c.roots.fetched:
		_ = wait.For(ctx, rootsGrace)
		c.settle(ctx, cl)
	case <-waiting.Done():
	}
	return nil
}

// relayLog passes on a log message that came on a call's own stream, or during a call on one
// person's connection. Any other has no request in its context, and is dropped: it could be
// about another caller.
func (c *conn) relayLog(ctx context.Context, m *protocol.LogParams) {
	h, _ := ctx.Value(hopKey{}).(*hop)
	if h == nil && c.is(roleOwn) && !c.owner.isVague() {
		if hops := c.hops.inFlight(); len(hops) > 0 {
			h = hops[len(hops)-1]
			ctx = h.ctx
		}
	}
	if h != nil && h.inbox != nil {
		ctx = *h.inbox.waiter.Load()
	}
	level, _ := m.Level.Slog()
	if text, ok := jsonx.String(m.Data); ok {
		mcp.ClientLogger(ctx).Log(ctx, level, text)
	} else {
		mcp.ClientLogger(ctx).Log(ctx, level, m.Logger, "data", m.Data)
	}
}
