package gateway

import (
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/limit/share"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/names/metakey"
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

// callOptions picks what of a request crosses the hop.
func (r *remote) callOptions(req *mcp.Request) *client.CallOptions {
	opts := &client.CallOptions{Meta: protocol.Fields{}, Capabilities: r.capabilities(req)}
	for key, value := range jsonx.Members(jsonx.Member(req.Params, "_meta")) {
		if key := string(key); key != protocol.MetaProgressToken && key != callertag.Key && key != callertag.ShareKey && !metakey.IsReserved(key) {
			opts.Meta[key] = value
		}
	}
	if level, _ := jsonx.String(req.Meta(protocol.MetaLogLevel)); req.Version.Has(protocol.Stateless) {
		opts.LogLevel = protocol.LogLevel(level)
	} else {
		opts.LogLevel = "debug" // The session's level is applied on the way back.
	}
	if r.Relay {
		input := req.Input()
		if len(input.InputResponses) > 0 && r.relays(req) {
			opts.Input.InputResponses = input.InputResponses
		}
		if state, ok := strings.CutPrefix(input.RequestState, roundState); ok {
			opts.Input.RequestState = state
		}
		opts.EmptyState = input.RequestState == emptyState
	}
	return opts
}

// tagCaller tells an upstream that asks, or that keeps tasks, which of the gateway's callers a
// request is for, and whose share it draws on.
func tagCaller(ctx context.Context, cl *client.Client, meta protocol.Fields, who share.Holder, keepsTasks bool) {
	if who != (share.Holder{}) && dividesShares(cl) {
		meta[callertag.ShareKey] = callertag.NewShare(who)
	}
	if _, asked := cl.Server().Capabilities.Extensions[callertag.Key]; asked || keepsTasks {
		meta[callertag.Key] = callerTag(ctx)
	}
}

// strip removes from a result what spoke of the upstream's side of the hop.
func strip(r *protocol.ResultBase) {
	r.ResultType = ""
	maps.DeleteFunc(r.Meta, func(key string, _ json.RawMessage) bool { return metakey.IsReserved(key) })
	if len(r.Meta) == 0 {
		r.Meta = nil
	}
}

// maxProgress bounds the reports that wait for a slow caller; the oldest are dropped.
const maxProgress = 256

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
