package gateway

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A hop is a call in flight, during which a legacy upstream may ask a question.
type hop struct {
	asked      atomic.Bool // The user or the model was wanted for this very call.
	maybeAsked atomic.Bool // There was a question, which counts only if the call fails.
}

type hopKey struct{}

func (u *upstream) enter(ctx context.Context) (context.Context, *hop) {
	h := new(hop)
	u.hops.Store(h, nil)
	return context.WithValue(ctx, hopKey{}, h), h
}

func (u *upstream) leave(h *hop) { u.hops.Delete(h) }

func (u *upstream) inFlight() (hops []*hop) {
	for h := range u.hops.Range {
		hops = append(hops, h.(*hop))
	}
	return hops
}

// refuse answers a legacy upstream's question. It is never relayed: on a shared
// connection it could reach the wrong caller.
func (u *upstream) refuse(ctx context.Context, q protocol.InputRequest) (any, error) {
	suspects := u.inFlight()
	if h, ok := ctx.Value(hopKey{}).(*hop); ok {
		suspects = []*hop{h}
	}
	for _, h := range suspects {
		h.maybeAsked.Store(true)
		if len(suspects) == 1 && q.Method != protocol.MethodListRoots { // Servers do well without roots.
			h.asked.Store(true)
		}
	}
	return nil, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the gateway does not relay %s", q.Method)
}

// account makes a refused question show in the call's outcome, before whatever
// the upstream made of the refusal.
func (h *hop) account(upstream string, result *protocol.CallToolResult, err error) (*protocol.CallToolResult, error) {
	if !h.maybeAsked.Load() || err == nil && !result.IsError && !h.asked.Load() {
		return result, err
	}
	note := fmt.Sprintf("server %q asked for input from the user, which the gateway does not relay", upstream)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", note, err)
	}
	result.IsError, result.Content = true, append([]protocol.Content{protocol.Text(note + "; its reply without that follows")}, result.Content...)
	return result, nil
}
