package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// A trace is what serving a request leaves for the middleware to see.
type trace struct {
	upstream atomic.Pointer[upstream]
	failed   atomic.Bool            // The upstream was not reached, or gave no result.
	mayPass  atomic.Bool            // That failure may pass.
	parked   atomic.Pointer[string] // The id of an exchange.
	started  atomic.Pointer[startedTask]
}

// A startedTask is an upstream's task that has no id of the gateway's yet.
type startedTask struct {
	upstream *upstream
	conn     *conn
	id       string
}

type traceKey struct{}

// traceFrom returns a trace that nobody reads if the request is no call, read or get.
func traceFrom(ctx context.Context) *trace {
	if t, ok := ctx.Value(traceKey{}).(*trace); ok {
		return t
	}
	return new(trace)
}

// An auditor is [Options.Audit], or nil.
type auditor func(context.Context, Record)

func (audit auditor) record(ctx context.Context, req *mcp.Request, began time.Time, result protocol.Result, err error) {
	if audit == nil {
		return
	}
	r := Record{Caller: mcp.CallerFrom(ctx), Method: req.Method, Name: req.Name, Outcome: outcomeOf(ctx, result, err), Duration: time.Since(began)}
	if u := traceFrom(ctx).upstream.Load(); u != nil {
		r.Upstream = u.Name
	}
	audit(ctx, r)
}

func outcomeOf(ctx context.Context, result protocol.Result, err error) Outcome {
	called, _ := result.(*protocol.CallToolResult)
	isError := err != nil || called != nil && called.IsError
	var task protocol.TaskStatus
	if n := interim.Read(cmp.Or(called, &protocol.CallToolResult{})); n != nil {
		task = n.Task.Status
	}
	switch {
	case task == protocol.TaskFailed:
		return OutcomeFailed
	case task != "" && !task.Done():
		return OutcomeTask
	case task == protocol.TaskCancelled, isError && errors.Is(ctx.Err(), context.Canceled):
		return OutcomeCancelled
	case isError && traceFrom(ctx).failed.Load():
		return OutcomeFailed
	case err != nil:
		if code := rpcerr.From(err).Code; code == jsonrpc.CodeInternalError || code == mcp.CodeTimeout {
			return OutcomeFailed
		}
		return OutcomeRefused
	case isError:
		return OutcomeToolError
	}
	switch result.(type) {
	case *protocol.InputRequiredResult:
		return OutcomeInputRequired
	case *protocol.Task:
		return OutcomeTask
	}
	return OutcomeOK
}
