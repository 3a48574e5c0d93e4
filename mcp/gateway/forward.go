package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// The state that a caller carries, sealed, starts with what it is.
const (
	roundState = "round:" // The upstream's own state follows, if it has one.
	emptyState = "empty:" // The upstream's own state is the empty string.
	taskState  = "task:"  // The id of the upstream's task follows.
	callState  = "call:"  // The id of a parked exchange follows.
	rootsState = "roots:" // The call waits for the caller's roots.
)

// maxProgress bounds the reports that wait for a slow caller; the oldest are dropped.
const maxProgress = 256

// A sender makes one request of an upstream.
type sender func(context.Context, *client.Client, *client.CallOptions) (protocol.Result, error)

// forward makes the one upstream request that serves the request in ctx.
func forward[R protocol.Result](ctx context.Context, u *upstream, send sender) (none R, _ error) {
	traceFrom(ctx).upstream.Store(u)
	u.calls.Add(1)
	defer u.calls.Add(-1)
	result, err := u.send(ctx, mcp.RequestFrom(ctx), send)
	if errors.Is(err, errOutgrown) { // Nothing was sent.
		traceFrom(ctx).failed.Store(false)
		result, err = u.send(ctx, mcp.RequestFrom(ctx), send)
	}
	if err != nil {
		return none, err
	}
	return result.(R), nil
}

func (u *upstream) send(ctx context.Context, req *mcp.Request, send sender) (protocol.Result, error) {
	if u.Relay {
		if id, ok := strings.CutPrefix(req.Input().RequestState, callState); ok {
			return u.resume(ctx, req, id)
		}
	}
	c, cl, err := u.client(ctx)
	if err != nil {
		return nil, err
	}
	opts := u.callOptions(req)
	tagCaller(ctx, cl, opts.Meta)
	if c.bridges(cl) {
		if err := c.shareRoots(ctx, req, cl); err != nil {
			return nil, err
		}
		return c.begin(ctx, req, cl, opts, send).wait(ctx, req)
	}
	ctx, h := c.enter(ctx, nil)
	defer c.leave(h)
	if req.Meta(protocol.MetaProgressToken) != nil {
		var flush func()
		opts.OnProgress, flush = relayProgress(ctx)
		defer flush()
	}
	result, err := send(ctx, cl, opts)
	if err != nil {
		err = c.translate(ctx, req, err)
	}
	return h.account(u.Name, result, err)
}

// translate turns an upstream's error into the caller's.
func (c *conn) translate(ctx context.Context, req *mcp.Request, err error) error {
	u := c.u
	if c.reportLoss(err); ctx.Err() != nil {
		c.reportAbandoned()
	}
	needs, asks := errors.AsType[*client.InputRequiredError](err)
	_, isTask := errors.AsType[*client.TaskError](err)
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case asks && u.relays(req) && needs.EmptyState:
		return &mcp.InputRequired{Requests: needs.Result.InputRequests, State: emptyState}
	case asks && u.relays(req):
		return &mcp.InputRequired{Requests: needs.Result.InputRequests, State: roundState + needs.Result.RequestState}
	case asks:
		return fmt.Errorf("server %q needs input from the user, which the gateway does not relay; the request was not completed", u.Name)
	case isTask && u.relaysTasks(req):
		return err
	case isTask:
		return fmt.Errorf("server %q started a task, which the gateway does not relay; its outcome is unknown", u.Name)
	case !refused:
	case refusal.Code == codeURLRequired:
		return u.urlRequired(req, refusal)
	case refusal.Code == protocol.CodeMissingCapability && u.Relay && req.Version.Has(protocol.Stateless): // It speaks of the caller's own.
		return &jsonrpc.Error{Code: refusal.Code, Message: refusal.Message, Data: refusal.Data}
	case refusal.Code == protocol.CodeMissingCapability && !u.relays(req):
		return fmt.Errorf("server %q needs input from the user or a task, which the gateway does not relay: %w", u.Name, err)
	case req.Method == protocol.MethodCallTool && (refusal.Code == protocol.CodeHeaderMismatch || refusal.Code == jsonrpc.CodeInvalidParams):
		c.tools.forget() // The tool may have changed unannounced.
	case req.Method == protocol.MethodGetPrompt && refusal.Code == jsonrpc.CodeInvalidParams:
		c.prompts.forget()
	}
	return u.explain(ctx, err)
}

// codeURLRequired is how a server of 2025-11-25 says that the user must first open a page.
const codeURLRequired = -32042

// urlRequired keeps the code for a caller whose revision has it. The text has the URLs too,
// since any other caller has only that.
func (u *upstream) urlRequired(req *mcp.Request, refusal *client.Error) error {
	text := fmt.Sprintf("server %q: %s", u.Name, refusal.Message)
	for _, page := range jsonx.Elements(jsonx.Member(refusal.Data, "elicitations")) {
		var p protocol.ElicitParams
		if jsonx.Unmarshal(page, &p) == nil && p.URL != "" {
			text += "\n" + strings.TrimSpace(p.Message+" The user must open "+p.URL)
		}
	}
	if req.Version.Has(protocol.Handshake) && req.Version.Has(protocol.URLElicitation) {
		return &jsonrpc.Error{Code: refusal.Code, Message: text, Data: refusal.Data}
	}
	return errors.New(text)
}

// relays reports whether a request's caller gets this upstream's questions.
func (u *upstream) relays(req *mcp.Request) bool {
	return u.Relay && (!u.Shared || req.Version.Has(protocol.Stateless))
}

// relaysTasks reports whether a request may become, or continue, a task of this upstream's.
func (u *upstream) relaysTasks(req *mcp.Request) bool {
	runsTool := req.Method == protocol.MethodCallTool || req.Method == protocol.MethodUpdateTask
	return u.Relay && runsTool && req.Version.Has(protocol.Stateless) && req.Capabilities().Extensions[protocol.ExtensionTasks] != nil
}

// capabilities picks those of a caller's capabilities that the gateway can honour.
func (u *upstream) capabilities(req *mcp.Request) *protocol.ClientCapabilities {
	theirs, ours := req.Capabilities(), new(protocol.ClientCapabilities)
	if u.relays(req) {
		ours.Roots, ours.Sampling, ours.Elicitation = theirs.Roots, theirs.Sampling, theirs.Elicitation
	}
	for _, name := range []string{extensionApps, extensionSkills} {
		if settings := theirs.Extensions[name]; settings != nil {
			addExtension(ours, name, settings)
		}
	}
	if u.relaysTasks(req) {
		addExtension(ours, protocol.ExtensionTasks, protocol.Fields{})
	}
	return ours
}

// callOptions picks what of a request crosses the hop.
func (u *upstream) callOptions(req *mcp.Request) *client.CallOptions {
	opts := &client.CallOptions{Meta: protocol.Fields{}, Capabilities: u.capabilities(req)}
	for key, value := range jsonx.Members(jsonx.Member(req.Params, "_meta")) {
		if key := string(key); key != protocol.MetaProgressToken && !protocol.IsReservedMeta(key) {
			opts.Meta[key] = value
		}
	}
	if level, _ := jsonx.String(req.Meta(protocol.MetaLogLevel)); req.Version.Has(protocol.Stateless) {
		opts.LogLevel = protocol.LogLevel(level)
	} else {
		opts.LogLevel = "debug" // The session's level is applied on the way back.
	}
	if u.relays(req) {
		input := req.Input()
		if len(input.InputResponses) > 0 {
			opts.Input.InputResponses = input.InputResponses
		}
		if state, ok := strings.CutPrefix(input.RequestState, roundState); ok {
			opts.Input.RequestState = state
		}
		opts.EmptyState = input.RequestState == emptyState
	}
	return opts
}

// tagCaller tells an upstream that keeps results which of the gateway's callers a request is for.
func tagCaller(ctx context.Context, cl *client.Client, meta protocol.Fields) {
	if _, asked := cl.Server().Capabilities.Extensions[callertag.Key]; asked {
		who := identityOf(ctx)
		meta[callertag.Key] = callertag.New(who.issuer, who.subject, mcp.RequestFrom(ctx).Meta(callertag.Key))
	}
}

// strip removes from a result what spoke of the upstream's side of the hop.
func strip(r *protocol.ResultBase) {
	r.ResultType = ""
	maps.DeleteFunc(r.Meta, func(key string, _ json.RawMessage) bool { return protocol.IsReservedMeta(key) })
	if len(r.Meta) == 0 {
		r.Meta = nil
	}
}

// relayProgress passes progress on from a goroutine of its own, so that a slow
// caller does not hold up a connection that others share.
func relayProgress(ctx context.Context) (report func(*protocol.ProgressParams), flush func()) {
	queue, done := make(chan *protocol.ProgressParams, maxProgress), make(chan struct{})
	go func() {
		defer close(done)
		for p := range queue {
			mcp.Progress(ctx, p.Progress, p.Total, p.Message)
		}
	}()
	return enqueueProgress(queue), func() {
		close(queue)
		<-done
	}
}

// enqueueProgress returns a function for one goroutine at a time, which never blocks.
func enqueueProgress(queue chan *protocol.ProgressParams) func(*protocol.ProgressParams) {
	return func(p *protocol.ProgressParams) {
		if len(queue) == cap(queue) {
			select {
			case <-queue:
			default:
			}
		}
		queue <- p
	}
}

// relayLog passes on a log message that came on a call's own stream, or during a call on one
// person's connection. Any other has no request in its context, and is dropped: it could be
// about another caller.
func (c *conn) relayLog(ctx context.Context, m *protocol.LogParams) {
	h, _ := ctx.Value(hopKey{}).(*hop)
	if h == nil && c.is(roleOwn) && !c.lease.owner.isVague() {
		if hops := c.inFlight(); len(hops) > 0 {
			h = hops[len(hops)-1]
			ctx = h.ctx
		}
	}
	if h != nil && h.exchange != nil {
		ctx = *h.exchange.waiter.Load()
	}
	level, _ := m.Level.Slog()
	if text, ok := jsonx.String(m.Data); ok {
		mcp.ClientLogger(ctx).Log(ctx, level, text)
	} else {
		mcp.ClientLogger(ctx).Log(ctx, level, m.Logger, "data", m.Data)
	}
}
