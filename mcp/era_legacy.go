package mcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/state/dialogue"
	"github.com/tenon/tenon/internal/state/session"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// The legacyEra fills in, from a session or a connection, what a modern request
// would carry itself. A request that has neither may still carry some in its _meta.
type legacyEra struct{}

func (legacyEra) takesTasks(*request) bool { return false }
func (legacyEra) listsUnoffered() bool     { return true }
func (legacyEra) explain(err error) error  { return err }

func (legacyEra) client(r *request) protocol.Implementation {
	if h := r.from.handshake; h != nil {
		return h.Client
	}
	return decodeClient(r.meta.client)
}

func (legacyEra) capabilities(r *request) []byte {
	if h := r.from.handshake; h != nil {
		return h.Capabilities
	}
	return r.meta.capabilities
}

func (legacyEra) logLevel(ctx context.Context, r *request) protocol.LogLevel {
	var set session.Settings
	if r.from.owner != "" {
		set, _ = r.srv.sessions.Settings(ctx, r.from.owner)
	}
	return cmp.Or(set.LogLevel, "info")
}

func (legacyEra) checkCanAsk(r *request) error {
	if r.from.sender == nil {
		return fmt.Errorf("%w: %s", ErrNotSupported, noStream)
	}
	return nil
}

func (legacyEra) startDialogue(_ context.Context, rn *run, _ []byte) error {
	rn.dialogue.Start(rn.req, dialogue.Memo{}, nil)
	return nil
}

// ask sends a round of questions as requests, and notes how each ends. It fails
// only if the client's own request ends.
func (legacyEra) ask(ctx context.Context, rn *run, _ []byte, round dialogue.Round) (protocol.Result, error) {
	r, inbox := rn.req, &rn.req.srv.inbox
	if work := r.wire.out.work; work != nil {
		if full := r.srv.gate.Park(work); full != nil {
			for key := range round {
				rn.dialogue.Fail(key, fmt.Errorf("%w: %s", ErrDismissed, full.Message))
			}
			return nil, nil
		}
		defer r.srv.gate.Unpark(work)
	}
	responses := make(chan *jsonrpc.Message, len(round))
	open := map[jsonrpc.ID]string{}
	defer func() {
		for id := range open {
			inbox.Forget(id)
			_ = r.out.notify(protocol.NotifyCancelled, protocol.CancelledParams{RequestID: id, Reason: "no longer waiting for an answer"}) // A courtesy.
		}
	}()
	for _, key := range slices.Sorted(maps.Keys(round)) {
		id := inbox.Expect(r.from.owner, key, responses)
		message, err := (&jsonrpc.Message{ID: id, Method: round[key].Method, Params: round[key].Params}).Append(nil)
		if err == nil {
			err = r.out.send(message)
		}
		if err != nil {
			inbox.Forget(id)
			rn.dialogue.Fail(key, fmt.Errorf("%w: %w", ErrDismissed, errNoWayBack))
			continue
		}
		open[id] = key
	}
	return nil, rn.awaitResponses(ctx, open, responses)
}

// awaitResponses takes responses until no question is open, and removes the
// answered ones from open.
func (rn *run) awaitResponses(ctx context.Context, open map[jsonrpc.ID]string, responses <-chan *jsonrpc.Message) error {
	patience := rn.req.srv.limits.AnswerTimeout
	timeout, hungUp := time.After(patience), rn.req.from.hungUp()
	if recorder := rn.req.wire.out.replay; recorder != nil {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		hungUp = recorder.abandoned(watching, hungUp)
	}
	var closing <-chan struct{}
	if rn.req.wire.out.yields.Swap(false) {
		closing = rn.req.srv.gate.Closing()
	}
	// Earlier answers count against the pool. Thousands of calls may wait, so a cap on each
	// that bounded them all would refuse one sampled image.
	var earlier *budget.Hold
	defer func() { earlier.Release() }()
	for len(open) > 0 {
		if bytes := rn.dialogue.AnswerBytes(); bytes > budget.Free && len(responses) == 0 {
			earlier.Release()
			if earlier = rn.req.srv.memory.Requests.TryTake(budget.Want{Holder: rn.req.from.memoryHolder(), Bytes: bytes}); earlier == nil {
				for _, key := range open {
					rn.dialogue.Fail(key, fmt.Errorf("%w: the server has no memory free for the earlier answers (Limits.MaxHeldBytes)", ErrDismissed))
				}
				break
			}
		}
		var reason error
		select {
		case response := <-responses:
			rn.dialogue.TakeResponse(open[response.ID], response)
			delete(open, response.ID)
			continue
		case <-ctx.Done():
			if cause := endCause(ctx); cause != nil {
				return cause
			}
			return ctx.Err()
		case <-closing:
			return nil
		case <-timeout:
			reason = fmt.Errorf("%w (%v)", ErrAnswerTimeout, patience)
		case <-hungUp:
			reason = fmt.Errorf("%w: the client hung up", ErrDismissed)
		}
		if len(responses) > 0 { // These came first.
			timeout = time.After(0)
			continue
		}
		for _, key := range open {
			rn.dialogue.Fail(key, reason)
		}
		break
	}
	return nil
}
