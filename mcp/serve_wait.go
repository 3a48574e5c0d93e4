package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/notify"
	"github.com/tenon/tenon/internal/state/taskstore"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// A waitService serves tools/call. It lets a client without the tasks extension follow a task
// with tools.
type waitService struct{ *taskService }

func (s waitService) callTool(ctx context.Context, r *request) (protocol.Result, error) {
	if r.out.resumes != "" {
		if resume, ok := ctx.Value(resumptionKey{}).(resumption); ok {
			return resume(ctx)
		}
	}
	e, err := s.catalog.findNamed(ctx, KindTool, r.Name)
	if err != nil {
		return nil, err
	}
	if e.tasks == TasksNever && e.role == "" {
		return s.tools.callTool(ctx, r, e)
	}
	if r.nested == nil && s.limits.TaskWait != forever && s.catalog.offered().waits {
		r.out.waitsUntil = time.Now().Add(s.limits.TaskWait)
	}
	if e.role != "" {
		return s.callTaskTool(ctx, r, e)
	}
	result, err := s.tools.callTool(ctx, r, e)
	if task, ok := result.(*protocol.Task); ok && !r.era.takesTasks(r) {
		return r.toolOutcome(s.finishCall(ctx, r, task))
	}
	return result, err
}

// finishCall ends a call whose task has been stored. Work that was handed off has the rest of
// the call's time.
func (s waitService) finishCall(ctx context.Context, r *request, task *protocol.Task) (protocol.Result, error) {
	var t *taskstore.Task
	var err error
	if until := r.out.waitsUntil; (until.IsZero() || time.Now().Before(until)) && !s.gate.IsClosing() {
		t, err = s.await(ctx, r, task.TaskID, r.timeToWait())
	}
	// In these two cases the client will never learn the id.
	if lostAccess(ctx) {
		_, _ = s.stopTask(ctx, task.TaskID, reasonAccessEnded) // EndAccess does so too, and reports a failure.
		return nil, errAccessEnded
	}
	if ctx.Err() != nil && rpcerr.Coded(context.Cause(ctx)) == nil {
		if _, err := s.stopTask(ctx, task.TaskID, reasonClient); err != nil {
			s.gate.CancelOwner(task.TaskID, ctx.Err())
		}
		return nil, rpcerr.From(ctx.Err())
	}
	if t != nil && err == nil {
		if result, err := s.deliver(ctx, r, t); err == nil {
			return result, nil
		}
	}
	return s.notice(ctx, task).Result(), nil
}

// callTaskTool passes by the tool middleware, which has seen the task's result already.
func (s waitService) callTaskTool(ctx context.Context, r *request, e *entry) (protocol.Result, error) {
	sent := r.msg.Param("arguments")
	if !s.canBeArguments(sent) {
		return nil, rpcerr.InvalidParams(`"arguments" must be an object`)
	}
	checked, err := s.checkArguments(e, sent)
	if err != nil {
		r.out.argumentsRefused = true
		return toolError(err), nil
	}
	id, _ := jsonx.String(jsonx.Member(checked.Args, interim.Argument))
	rn, serve := newRun(ctx, r, e), s.waitForTask
	if e.role == interim.CancelTool {
		serve = s.cancelForModel
	}
	return r.toolOutcome(rn.converse(rn, sent, func(ctx context.Context) (protocol.Result, error) {
		result, err := serve(ctx, rn, id)
		if errors.Is(err, taskstore.ErrNotFound) {
			return interim.Unknown.Result(fmt.Sprintf("task %.100q is unknown, or has expired", id)), nil
		}
		if refusal := rpcerr.Coded(err); refusal != nil && refusal.Code == CodeUnavailable {
			// A model that saw a bare error might start the work again.
			return interim.Unreachable.Result(fmt.Sprintf("Task %.100q cannot be reached at the moment: %s. Do not repeat the call that started it. Call this tool again with the same task_id.",
				id, refusal.Message)), nil
		}
		return result, err
	}))
}

// findTagged is findTask that also tells a gateway's callers apart. A task has no tag if its
// gateway had not yet seen, as in a deploy, that this server takes one.
func (s waitService) findTagged(ctx context.Context, r *request, id string) (*taskstore.Task, error) {
	t, err := s.findTask(ctx, id)
	if err == nil && t.CallerTag != "" && t.CallerTag != callertag.Read(r.Meta(callertag.Key)) {
		return nil, taskstore.ErrNotFound
	}
	return t, err
}

// cancelForModel does not repeat the id, since a gateway gives the model another one.
func (s waitService) cancelForModel(ctx context.Context, rn *run, id string) (protocol.Result, error) {
	t, err := s.findTagged(ctx, rn.req, id)
	if err == nil {
		t, err = s.stopTask(ctx, id, reasonClient)
	}
	switch {
	case err != nil:
		return nil, err
	case t.Status == protocol.TaskCancelled:
		return textResult("The task is cancelled."), nil
	}
	return interim.Ended("The task had ended already, so nothing was cancelled. Wait for it to get its outcome."), nil
}

// waitState marks the round in which a wait asks a task's questions.
const waitState = "wait"

// waitForTask is a handler: it runs again with the answers to the task's questions.
func (s waitService) waitForTask(ctx context.Context, rn *run, id string) (protocol.Result, error) {
	r := rn.req
	input := rn.dialogue.Input(rn.keyPrefix)
	var err error
	if input.RequestState == waitState {
		err = s.passAnswers(ctx, rn, id, input.InputResponses)
	}
	var t *taskstore.Task
	if err == nil {
		t, err = s.await(ctx, r, id, min(r.timeToWait(), s.limits.TaskWait)) // An outer tool may have no deadline.
	}
	if err != nil {
		return nil, err
	}
	if t.Status != protocol.TaskInputRequired || s.gate.IsClosing() {
		return s.deliver(ctx, r, t)
	}
	questions := t.Wire().InputRequests
	for key := range questions {
		if rn.dialogue.Failure(key) != nil { // It went unanswered, and the next wait asks it again.
			return s.deliver(ctx, r, t)
		}
	}
	r.wire.out.yields.Store(true)
	return nil, &InputRequired{Requests: questions, State: waitState}
}

func (s waitService) passAnswers(ctx context.Context, rn *run, id string, answers protocol.Fields) error {
	t, err := s.findTagged(ctx, rn.req, id)
	if err != nil {
		return err
	}
	return s.tools.answerTask(ctx, rn.req, t, func(t *taskstore.Task) error {
		refused := t.Refuse(rn.dialogue.Failure)
		if err := t.Receive(answers, s.limits.MaxAnswerBytes); !refused || !errors.Is(err, kv.ErrUnchanged) {
			return err
		}
		return nil
	})
}

// await returns a task once it has stopped working, or as it is after the given time. Its status
// text goes to the client as progress.
func (s waitService) await(ctx context.Context, r *request, id string, limit time.Duration) (t *taskstore.Task, err error) {
	if !kv.ValidID(id) {
		return nil, taskstore.ErrNotFound
	}
	l := s.hub.Join("", callerOf(ctx).who())
	defer l.Leave()
	l.Follow(taskTopic(id))
	var message string
	look := func(notify.Notice) error {
		now, failed := s.findTagged(ctx, r, id)
		if failed != nil && rpcerr.IsOutage(rpcerr.From(failed)) {
			if t == nil {
				err = failed
			}
			return nil
		}
		if t, err = now, failed; err != nil || t.Status != protocol.TaskWorking {
			return errWaitOver
		}
		if t.Message != message && t.Message != "" {
			message = t.Message
			r.reportNext(message)
		}
		return nil
	}
	feed := notify.Feed{Send: look, Expires: time.Now().Add(limit), Stop: s.gate.Closing(), Closed: r.from.hungUp(), Period: taskWatch}
	feed.Tick = func() { l.Remind(taskTopic(id)) }
	if look(notify.Notice{}) == nil {
		l.Run(ctx, feed)
	}
	// A shutdown waits for a task that cannot be handed over, so its result can still be sent.
	if err == nil && t.Status == protocol.TaskWorking && s.gate.IsClosing() && !t.Restartable && s.gate.Has(id) {
		feed.Stop = nil
		l.Run(ctx, feed)
	}
	if lostAccess(ctx) {
		return nil, errAccessEnded
	}
	return t, err
}

var errWaitOver = errors.New("the wait is over")

// deliver returns a task's result, or else what there is to say of it.
func (s waitService) deliver(ctx context.Context, r *request, t *taskstore.Task) (protocol.Result, error) {
	result := new(protocol.CallToolResult)
	if t.Status != protocol.TaskCompleted {
		result = s.notice(ctx, t.Wire()).Result()
	} else if err := s.loadResult(ctx, t, result); err != nil {
		return nil, err
	} else if tool, err := s.tools.findOwnTool(ctx, t.Tool); err == nil {
		r.out.shape.Tool = tool.wire.(*protocol.Tool)
	}
	if t.Unread() && r.nested == nil {
		r.out.delivers = t.ID
	} else if t.Unread() {
		s.tasks.SetRead(ctx, t.ID, true)
	}
	return result, nil
}

// loadResult undoes the shape in which a result is stored, which is that of tasks/get.
func (s waitService) loadResult(ctx context.Context, t *taskstore.Task, result *protocol.CallToolResult) error {
	err := ReserveReply(ctx, 3*t.ResultBytes)
	if err == nil {
		err = s.tasks.LoadResult(ctx, t)
	}
	if err == nil {
		err = jsonx.Unmarshal(t.Result, result)
	}
	result.ResultType = ""
	delete(result.Meta, protocol.MetaServerInfo)
	return err
}

func (s waitService) notice(ctx context.Context, task *protocol.Task) *interim.Notice {
	task.ResultType, task.InputRequests = "", nil
	return &interim.Notice{Task: task, WaitTool: s.catalog.taskTool(ctx, interim.WaitTool).Name, CancelTool: s.catalog.taskTool(ctx, interim.CancelTool).Name}
}
