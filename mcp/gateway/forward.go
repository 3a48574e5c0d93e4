package gateway

import (
	"context"
	"errors"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/protocol"
)

// A forwarder sends callers' requests to upstreams, and relays the questions and tasks that come of them.
type forwarder struct{ parking parking }

// forward makes the one upstream request that serves the request in ctx.
func forward[R protocol.Result](ctx context.Context, f *forwarder, u *upstream, send sender) (none R, _ error) {
	traceFrom(ctx).upstream.Store(u)
	u.calls.Add(1)
	defer u.calls.Add(-1)
	result, err := f.send(ctx, u, mcp.RequestFrom(ctx), send)
	if errors.Is(err, errOutgrown) { // Nothing was sent.
		traceFrom(ctx).failed.Store(false)
		result, err = f.send(ctx, u, mcp.RequestFrom(ctx), send)
	}
	if err != nil {
		return none, err
	}
	return result.(R), nil
}

func (f *forwarder) send(ctx context.Context, u *upstream, req *mcp.Request, send sender) (protocol.Result, error) {
	if u.Relay {
		if id, ok := strings.CutPrefix(req.Input().RequestState, callState); ok {
			return f.parking.resume(ctx, u, req, id)
		}
	}
	c, cl, err := u.client(ctx)
	if err != nil {
		return nil, err
	}
	who := u.shares.holder(ctx)
	if mixesCallers(c, cl) {
		if err := u.shares.tasks.admit(ctx, who, u.Name); err != nil {
			return nil, err
		}
		leave, err := u.shares.calls.enter(who, u.Name)
		if err != nil {
			return nil, err
		}
		defer leave()
	}
	keepsTasks := req.Method == protocol.MethodCallTool && c.mayHaveTaskTools(ctx)
	opts := u.callOptions(req)
	tagCaller(ctx, cl, opts.Meta, who, keepsTasks)
	if c.bridges(cl) {
		if err := c.shareRoots(ctx, req, cl); err != nil {
			return nil, err
		}
		ctx = intake.From(ctx, u.Name)
		return f.parking.wait(ctx, req, beginExchange(ctx, u, c, req, cl, opts, send))
	}
	ctx, h := c.hops.enter(ctx, nil)
	defer c.hops.leave(h)
	if req.Meta(protocol.MetaProgressToken) != nil {
		var flush func()
		opts.OnProgress, flush = relayProgress(ctx)
		defer flush()
	}
	result, err := send(counted(ctx, c), cl, opts)
	if err != nil {
		err = u.translate(ctx, c, req, err)
	}
	return h.account(u.Name, result, err)
}

// counted makes what is read of an upstream's replies count against the server's memory, and
// the share of the caller of ctx.
func counted(ctx context.Context, c *conn) context.Context {
	return intake.Count(intake.From(ctx, c.Name), intake.RoomOf(ctx), c.is(roleOwn))
}
