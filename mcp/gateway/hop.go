package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/protocol"
)

// A hop is a call in flight, during which a legacy upstream may ask a question.
type hop struct {
	ctx   context.Context // The call's.
	began time.Time
	ended chan struct{}
	inbox *inbox // Nil unless its questions are relayed.

	asked      atomic.Bool // The user or the model was wanted for this very call, in vain.
	maybeAsked atomic.Bool // A question was refused, which counts only if the call fails.
}

// An inbox is where a call that runs apart from its handler takes questions and log messages.
type inbox struct {
	id        string // Of the exchange that reads it.
	questions chan *question
	waiter    atomic.Pointer[context.Context] // Of the handler that last waited for the call.
	resumed   chan struct{}                   // Signalled when a handler begins to wait.
	parked    atomic.Bool                     // No handler waits for it.
}

// A question is a legacy upstream's request, which waits for its reply.
type question struct {
	protocol.InputRequest
	ctx   context.Context
	reply chan reply
}

type reply struct {
	answer json.RawMessage
	err    error
}

// ask passes a question to the hop's caller. taken is false if the hop ends first.
func (h *hop) ask(ctx context.Context, asked protocol.InputRequest) (_ json.RawMessage, taken bool, _ error) {
	q := &question{asked, ctx, make(chan reply, 1)}
	for queue := h.inbox.questions; ; {
		select {
		case queue <- q:
			queue = nil
		case r := <-q.reply:
			return r.answer, true, r.err
		case <-ctx.Done():
			return nil, true, ctx.Err()
		case <-h.ended:
			if len(q.reply) == 0 {
				return nil, false, nil
			}
		}
	}
}

// account makes a refused question show in a tool call's outcome, before whatever
// the upstream made of the refusal.
func (h *hop) account(upstream string, result protocol.Result, err error) (protocol.Result, error) {
	called, isCall := result.(*protocol.CallToolResult)
	if !isCall || !h.maybeAsked.Load() || err == nil && (!called.IsError || goesOn(called)) && !h.asked.Load() {
		return result, err
	}
	note := fmt.Sprintf("server %q asked for input from the user, which the gateway does not relay", upstream)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", note, err)
	}
	called.IsError, called.Content = true, append([]protocol.Content{protocol.Text(note + "; its reply without that follows")}, called.Content...)
	return called, nil
}

// hops is the calls of one connection.
type hops struct {
	set       sync.Map                  // Each *hop in flight.
	sent      atomic.Int64              // Ever. Without any, the upstream has no state to lose.
	abandoned atomic.Pointer[time.Time] // When an exchange was last abandoned.
}

type hopKey struct{}

func (s *hops) enter(ctx context.Context, in *inbox) (context.Context, *hop) {
	h := &hop{ctx: ctx, began: time.Now(), ended: make(chan struct{}), inbox: in}
	s.set.Store(h, nil)
	s.sent.Add(1)
	return context.WithValue(ctx, hopKey{}, h), h
}

func (s *hops) leave(h *hop) {
	s.set.Delete(h)
	close(h.ended)
}

// inFlight returns the hops, oldest first.
func (s *hops) inFlight() (all []*hop) {
	for h := range s.set.Range {
		all = append(all, h.(*hop))
	}
	slices.SortFunc(all, func(a, b *hop) int { return a.began.Compare(b.began) })
	return all
}
