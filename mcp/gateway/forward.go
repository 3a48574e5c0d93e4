package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// The state that a caller carries, sealed, starts with what it is.
const (
	roundState = "round:" // The upstream's own state follows.
	taskState  = "task:"  // The id of the upstream's task follows.
)

// maxProgress bounds the reports that wait for a slow caller; the oldest are dropped.
const maxProgress = 256

// forward makes the one upstream request that serves the request in ctx.
func forward[R any](ctx context.Context, u *upstream, send func(context.Context, *client.Client, *client.CallOptions) (R, error)) (result R, err error) {
	c, err := u.client(ctx)
	if err != nil {
		return result, u.explain(ctx, err)
	}
	if ctx.Value(hopKey{}) == nil { // Its question must not be laid to a tool call.
		var h *hop
		ctx, h = u.enter(ctx)
		defer u.leave(h)
	}
	req := mcp.RequestFrom(ctx)
	opts := callOptions(req, u.relays(req))
	if req.Meta(protocol.MetaProgressToken) != nil {
		var flush func()
		opts.OnProgress, flush = relayProgress(ctx)
		defer flush()
	}
	if result, err = send(ctx, c, opts); err == nil {
		return result, nil
	}
	needs, asks := errors.AsType[*client.InputRequiredError](err)
	_, isTask := errors.AsType[*client.TaskError](err)
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case asks && u.relays(req):
		return result, &mcp.InputRequired{Requests: needs.Result.InputRequests, State: roundState + needs.Result.RequestState}
	case asks:
		return result, fmt.Errorf("server %q needs input from the user, which the gateway does not relay; the request was not completed", u.Name)
	case isTask && opts.Capabilities.Extensions != nil:
		return result, err
	case isTask:
		return result, fmt.Errorf("server %q started a task, which the gateway does not relay; its outcome is unknown", u.Name)
	case refused && refusal.Code == protocol.CodeMissingCapability && u.relays(req): // It speaks of the caller's own.
		return result, &jsonrpc.Error{Code: refusal.Code, Message: refusal.Message, Data: refusal.Data}
	case refused && refusal.Code == protocol.CodeMissingCapability:
		return result, fmt.Errorf("server %q needs input from the user or a task, which the gateway does not relay: %w", u.Name, err)
	}
	return result, u.explain(ctx, err)
}

// relays reports whether a request's caller can take this upstream's questions.
// For a legacy caller, one call would become several.
func (u *upstream) relays(req *mcp.Request) bool {
	return u.Relay && req.Version.Has(protocol.Stateless)
}

// callOptions picks what of a request crosses the hop.
func callOptions(req *mcp.Request, relay bool) *client.CallOptions {
	opts := &client.CallOptions{Meta: protocol.Fields{}, Capabilities: &protocol.ClientCapabilities{}}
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
	if relay {
		theirs := req.Capabilities()
		*opts.Capabilities = protocol.ClientCapabilities{Roots: theirs.Roots, Sampling: theirs.Sampling, Elicitation: theirs.Elicitation}
		if req.Method == protocol.MethodCallTool && takesTasks(req) {
			opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
		}
		opts.Input = req.Input()
		opts.Input.RequestState = strings.TrimPrefix(opts.Input.RequestState, roundState)
		if len(opts.Input.InputResponses) == 0 {
			opts.Input.InputResponses = nil
		}
	}
	return opts
}

func takesTasks(req *mcp.Request) bool {
	return req.Capabilities().Extensions[protocol.ExtensionTasks] != nil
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
	report = func(p *protocol.ProgressParams) {
		if len(queue) == maxProgress {
			select {
			case <-queue:
			default:
			}
		}
		queue <- p
	}
	return report, func() {
		close(queue)
		<-done
	}
}

// relayLog passes on a log message that came on a call's own stream. Any other has
// no request in its context, and is dropped: it could be about another caller.
func relayLog(ctx context.Context, m *protocol.LogParams) {
	level, _ := m.Level.Slog()
	if text, ok := jsonx.String(m.Data); ok {
		mcp.Logger(ctx).Log(ctx, level, text)
	} else {
		mcp.Logger(ctx).Log(ctx, level, m.Logger, "data", m.Data)
	}
}
