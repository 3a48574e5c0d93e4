package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/state/dialogue"
	"github.com/tenon/tenon/mcp/internal/confirm"
	"github.com/tenon/tenon/protocol"
)

// A confirmer does what a confirmation through the model needs before and after a tool runs.
type confirmer struct{ ledger *confirm.Ledger }

func newConfirmer(s *backend) confirmer {
	limits := confirm.Limits{MaxRounds: s.limits.MaxRounds, MaxAnswerBytes: s.limits.MaxAnswerBytes, MaxStoredBytes: s.limits.MaxStoredBytes}
	return confirmer{confirm.NewLedger(s.db, s.sealer, limits)}
}

// expectConfirmations gives a tool's run its Call. Of nested tools, the outermost one that can
// take a value asks for all, since the model can only repeat that call.
func (rn *run) expectConfirmations(value []byte) {
	if outer := rn.outer(); outer != nil && outer.confirms != nil {
		rn.confirms = outer.confirms
	} else if rn.entry.info.Confirms == ConfirmsByFormOrModel {
		rn.confirms = confirm.NewCall(rn.dialogue, rn.keyPrefix, value)
	}
}

func (rn *run) confirmBinding() confirm.Binding {
	return confirm.Binding{
		Caller: callerOf(rn).identity(), CallerTag: callertag.Read(rn.req.Meta(callertag.Key)), Tool: rn.entry.Name, Arguments: rn.args,
	}
}

// begin redeems the call's value. That cannot wait for Confirm, since the steps before it need
// their results from the first call.
func (c confirmer) begin(ctx context.Context, rn *run) error {
	if rn.confirms == nil { // A task's later run has its confirmations in the dialogue.
		rn.expectConfirmations(nil)
	}
	if rn.confirms == nil || !rn.confirms.Owns(rn.keyPrefix) {
		return nil
	}
	rn.confirms.Discard(rn.keyPrefix)
	return c.ledger.Redeem(ctx, rn.confirms, rn.confirmBinding())
}

// settle replaces the outcome of a tool that has left a confirmation open.
func (c confirmer) settle(ctx context.Context, rn *run, result *protocol.CallToolResult, err error) (*protocol.CallToolResult, error) {
	open := rn.confirms.Open(rn.keyPrefix)
	if len(open) == 0 {
		return result, err
	}
	switch asked, _ := errors.AsType[*InputRequired](err); {
	case err == nil && (result == nil || !result.IsError):
		rn.confirms.Discard(rn.keyPrefix)
		rn.logIgnored(open)
		return nil, rn.discardQuestions(errIgnoredQuestion)
	case !dialogue.WantsAnswers(result, codeUnauthorized(err)):
		rn.confirms.Discard(rn.keyPrefix)
		return result, err
	case rn.dialogue.Waits(rn.keyPrefix) || asked != nil && len(asked.Requests) > 0:
		return result, err // The client answers these first, and the next run comes here again.
	case !rn.confirms.Owns(rn.keyPrefix):
		return nil, &InputRequired{} // The calling handler gets it as ErrPending.
	}
	rn.calledAsker.Store(false)
	return c.askModel(ctx, rn)
}

func (c confirmer) askModel(ctx context.Context, rn *run) (*protocol.CallToolResult, error) {
	s := rn.req.srv
	expires := time.Now().Add(s.limits.AnswerTimeout)
	if rn.job != nil { // A task's result may be fetched hours later.
		if _, until := rn.job.identify(s); until.After(expires) {
			expires = until
		}
	}
	// The context has ended if the tool has detached.
	notice, err := c.ledger.Issue(context.WithoutCancel(ctx), rn.confirms, rn.confirmBinding(), expires)
	if err != nil { // Wrapped, it is a tool error. A 503 would invite a retry of a handler that has run.
		return nil, fmt.Errorf("not done: the user must confirm first, and cannot be asked: %w", err)
	}
	if rn.outer() != nil {
		notice.Tool = rn.entry.Name
	}
	notice.Detached = TaskID(rn) != ""
	return notice.Result(), nil
}

func (rn *run) logIgnored(keys []string) {
	rn.req.srv.log.Error("mcp: a result was not sent, because its handler ignored the error of mcp.Confirm; return that error",
		"name", rn.req.loggedName(), "questions", keys)
}
