package mcp

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/taskstore"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	// takeFor is how long other replicas leave a task to the one that has taken it.
	takeFor = 5 * time.Second
	// strangerWait is how long a replica that lacks a task's tool or key leaves the task to the
	// others, which in a deploy may have them.
	strangerWait = 10 * time.Second
	// maxProbation is the longest that a run counts as one that may kill its process.
	maxProbation = 5 * time.Minute
)

// A resumer runs the tasks that no client request would: those that were handed over, that lost
// their process, or whose outside work is done.
type resumer struct {
	*toolRunner
	handlers *chain[Handler]
	// probation is shared by the runs that follow a death, until they are cleared. A last attempt
	// holds it alone, so that a task which kills its process fails no other.
	probation sync.RWMutex
	refused   sync.Map // The id of each task that this replica leaves to the others for now.
}

// A resumption is the innermost handler of a request that a resumer has made.
type resumption func(context.Context) (protocol.Result, error)

type resumptionKey struct{}

// findOwnTool finds a task's tool with no access check, for a request of openOrigin.
func (s *toolRunner) findOwnTool(ctx context.Context, name string) (*entry, error) {
	e, _, err := s.catalog.lookUp(ctx, Item{KindTool, name})
	if errors.Is(err, ErrNotFound) {
		return nil, errToolGone(name)
	}
	return e, err
}

func errToolGone(name string) *jsonrpc.Error {
	return rpcerr.Internal("the task cannot go on, because tool %q is gone, or is no longer open to its caller", name)
}

// knows reports whether this replica has all of a task's tools.
func (s *resumer) knows(ctx context.Context, t *taskstore.Task) bool {
	for _, name := range append([]string{t.Tool}, t.Nested...) {
		if _, err := s.findOwnTool(ctx, name); err != nil {
			return false
		}
	}
	return true
}

// resume runs a task that is due, unless another replica is first.
func (s *resumer) resume(ctx context.Context, r *request, t *taskstore.Task) {
	known := s.knows(ctx, t)
	if _, refused := s.refused.Load(t.ID); refused || !known && s.tasks.Overdue(t) < strangerWait {
		return
	}
	release := s.admit(t)
	if release == nil {
		return
	}
	if t = s.tasks.Take(ctx, t, time.Now().Add(takeFor)); t == nil {
		release()
		return
	}
	j, result, err := s.callAgain(ctx, r, t, release)
	if j == nil {
		release()
		s.noteRefusal(context.WithoutCancel(ctx), r, t, result, err, known)
	}
}

// admit returns the function that ends a run's probation, or nil if the run must wait.
func (s *resumer) admit(t *taskstore.Task) (release func()) {
	switch last := t.OnLastAttempt(s.limits.MaxTaskAttempts); {
	case t.Attempts == 0:
		return func() {}
	case last && s.probation.TryLock():
		return sync.OnceFunc(s.probation.Unlock)
	case !last && s.probation.TryRLock():
		return sync.OnceFunc(s.probation.RUnlock)
	case t.Attempts == 1: // A first recovery never waits.
		return func() {}
	}
	return nil
}

// callAgain passes a task's call through the middleware, which may refuse it or add to its
// context. The tool and the arguments stay the task's, since middleware has changed them before.
func (s *resumer) callAgain(ctx context.Context, r *request, t *taskstore.Task, release func()) (j *job, _ protocol.Result, err error) {
	defer r.recoverInto(ctx, &err)
	again, err := s.withArguments(ctx, r, t, r.out)
	if err != nil {
		return nil, nil, err
	}
	defer again.memory.Release()
	ctx = context.WithValue(absentContext(ctx, again), resumptionKey{}, resumption(func(ctx context.Context) (_ protocol.Result, err error) {
		if j == nil { // Middleware may call next twice.
			j, err = s.restart(context.WithoutCancel(ctx), again, t, release)
		}
		if err != nil {
			return nil, err
		}
		handle := t.Wire()
		handle.ResultType = protocol.ResultTask
		return handle, nil
	}))
	result, err := s.handlers.outermost()(ctx, &again.Request)
	return j, result, cmp.Or(r.out.ruleFailure.err(), err)
}

// restart checks access again, and gives the task to a new job.
func (s *resumer) restart(ctx context.Context, again *request, t *taskstore.Task, release func()) (*job, error) {
	if callerOf(ctx).identity() != t.Caller { // Middleware has mapped it a second time.
		ctx = ContextWithCaller(ctx, again.from.caller)
	}
	var tool *entry
	for _, name := range append(t.Nested[:len(t.Nested):len(t.Nested)], t.Tool) {
		var err error
		switch tool, _, err = s.catalog.find(ctx, Item{KindTool, name}); {
		case errors.Is(err, ErrNotFound) || err == nil && tool.tasks == TasksNever:
			return nil, errToolGone(name)
		case err != nil:
			return nil, err
		case t.Restartable && !tool.info.Restartable:
			return nil, rpcerr.Internal("the task cannot go on, because tool %q is no longer restartable", name)
		}
	}
	j, err := s.prepareRerun(ctx, again, tool, t)
	if err != nil {
		return nil, err
	}
	if t.Attempts > 0 {
		s.watchProbation(ctx, j, t, release)
	}
	started, err := s.changeIdle(ctx, t, func(t *taskstore.Task) { t.Rerun(j.lease) })
	if j.rerunAfter(ctx, started, err); err != nil && !rpcerr.IsOutage(rpcerr.From(err)) {
		return nil, err
	}
	return j, nil
}

// watchProbation clears a task that has died once its run finishes a step, or lives clearly
// longer than the last one did.
func (s *resumer) watchProbation(ctx context.Context, j *job, t *taskstore.Task, release func()) {
	if t.OnLastAttempt(s.limits.MaxTaskAttempts) {
		s.log.WarnContext(ctx, "mcp: a task has lost its process again and again, and runs alone to show whether it is the cause", "tool", t.Tool, "deaths", t.Deaths)
	}
	j.progressed = sync.OnceFunc(func() {
		s.tasks.NoteProgress(ctx, t.ID, j.lease.Run)
		release()
	})
	outlived := time.AfterFunc(time.Duration(t.LivedMs)*time.Millisecond*3/2+time.Second, j.progressed)
	limit := time.AfterFunc(maxProbation, release)
	context.AfterFunc(j.live, func() {
		outlived.Stop()
		limit.Stop()
		release()
	})
}

// changeIdle changes a task, unless it has been run or ended since it was seen.
func (s *toolRunner) changeIdle(ctx context.Context, seen *taskstore.Task, change func(*taskstore.Task)) (*taskstore.Task, error) {
	return s.tasks.Change(ctx, seen.ID, func(t *taskstore.Task) error {
		if !t.Idle() || t.Reruns != seen.Reruns {
			return kv.ErrUnchanged
		}
		change(t)
		return nil
	})
}

// noteRefusal follows a call that did not start a run. An error with no code may be that of a
// rule whose database is down, so the call is repeated for a time. Any other refusal may come from
// an older release, so mayFitElsewhere gives the other replicas their turn.
func (s *resumer) noteRefusal(ctx context.Context, r *request, seen *taskstore.Task, result protocol.Result, err error, mayFitElsewhere bool) {
	if _, isResult := result.(*protocol.CallToolResult); err == nil && !isResult {
		err = rpcerr.Internal("the task cannot go on, because middleware answered its call with a %T", result)
	}
	var coded *jsonrpc.Error
	if err != nil {
		err = r.forClient(ctx, err)
		coded = rpcerr.Coded(err)
	}
	var change func(*taskstore.Task)
	since := cmp.Or(seen.Blocked, time.Now())
	retry := func(message string, delay time.Duration, blocked time.Time) {
		change = func(t *taskstore.Task) {
			t.Park(clipStatus(message), delay)
			t.Blocked = blocked
		}
	}
	switch {
	case coded != nil && (coded.Code == CodeUnavailable || coded.Code == CodeRateLimited):
		retry("waiting to go on: "+coded.Message, max(runRetry, min(rpcerr.DataOf(coded).RetryAfter(), takeFor)), time.Time{})
	case err != nil && coded == nil && time.Since(since) < runRetryLimit:
		retry("waiting to go on: "+err.Error(), takeFor, since)
	case err != nil && mayFitElsewhere && time.Since(since) < strangerWait:
		s.refused.Store(seen.ID, true)
		time.AfterFunc(strangerWait, func() { s.refused.Delete(seen.ID) })
		retry(seen.Message, 0, since)
	case err != nil:
		change = func(t *taskstore.Task) { t.Fail(rpcerr.From(err)) }
	default:
		change = r.outcomeEnding(result, nil).apply
	}
	_, _ = s.changeIdle(ctx, seen, change) // Otherwise the task is due again soon.
}
