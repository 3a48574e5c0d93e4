package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/session"
	"github.com/tenon/tenon/internal/state/taskstore"
	"github.com/tenon/tenon/mcp/internal/wait"
	"github.com/tenon/tenon/protocol"
)

// logged returns the context of a job whose steps are stored, or nil.
func (j *job) logged() context.Context {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lease == nil || !j.task.Restartable {
		return nil
	}
	return j.ctx
}

// beginStep returns once a step may begin. It fails if the task may be another run's. The
// caller calls endStep unless it has failed.
func (j *job) beginStep() error {
	if ctx := j.logged(); ctx != nil {
		// A process that was paused learns here, from its next renewal, that it has been replaced.
		for ctx.Err() == nil && time.Since(*j.renewed.Load()) > taskstore.LeaseTrust {
			_ = wait.For(ctx, statusPace) // The loop looks at ctx.
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	j.mu.Lock()
	leaving, ctx := j.leaving, j.ctx
	if !leaving {
		j.inFlight++
	}
	j.mu.Unlock()
	if leaving {
		<-ctx.Done() // An error now could cut off the steps that are finishing.
		return ctx.Err()
	}
	return nil
}

func (j *job) endStep() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inFlight--
	j.leaveIfIdle()
}

// step runs f, and remembers its result. In a restartable task it stores the result first.
func (j *job) step(key string, f func() ([]byte, error)) error {
	if err := j.beginStep(); err != nil {
		return err
	}
	defer j.endStep()
	result, err := f()
	if err != nil {
		return err
	}
	j.storing.Lock()
	defer j.storing.Unlock()
	if ctx := j.logged(); ctx != nil {
		// Nothing is stored once ctx has ended, since f may have stopped short without an error.
		if err := j.persist(ctx, func() error { return j.steps.Commit(ctx, protocol.Fields{key: result}) }); err != nil {
			return err
		}
		if j.progressed != nil {
			j.progressed()
			j.progressed = nil
		}
	}
	j.run.dialogue.Remember(key, result)
	return nil
}

// persist repeats an operation of a stored job through an outage. Any other error ends the run.
func (j *job) persist(ctx context.Context, op func() error) error {
	for ctx.Err() == nil {
		switch err := op(); {
		case err == nil:
			return nil
		case errors.Is(err, taskstore.ErrReplaced) || errors.Is(err, taskstore.ErrNotFound):
			j.cancel(session.ErrEnded)
		case rpcerr.IsOutage(rpcerr.From(err)):
			_ = wait.For(ctx, runRetry) // The loop looks at ctx.
		default:
			j.fail(errors.New("the task's progress cannot be stored: " + rpcerr.From(err).Message))
		}
	}
	return ctx.Err()
}

// fail ends a stored job with a cause that its tool cannot overrule.
func (j *job) fail(cause error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lease != nil {
		j.cancel(rpcerr.Internal("%v", cause))
	}
}

// resumeSteps gives a new run the steps that earlier ones have finished.
func (j *job) resumeSteps() error {
	j.storing.Lock()
	defer j.storing.Unlock()
	j.steps = j.srv.tasks.Steps(j.task)
	return j.persist(j.ctx, func() error {
		finished, err := j.steps.Resume(j.ctx)
		for key, result := range finished {
			j.run.dialogue.Remember(key, result)
		}
		return err
	})
}
