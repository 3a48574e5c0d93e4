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

// arm makes a new task restartable, with the steps and answers from before it was stored. It
// fails only in an outage, or if the run has lost its task. It is called with storing held.
func (j *job) arm(ctx context.Context) error {
	if j.unarmed == nil {
		return nil
	}
	err := j.steps.Commit(ctx, j.unarmed.Once)
	if err == nil {
		j.unarmed.Once = nil
		_, err = j.srv.tasks.Change(ctx, j.id, func(t *taskstore.Task) error {
			if t.Run != j.lease.Run {
				return taskstore.ErrReplaced
			}
			if refused := t.Keep(nil, *j.unarmed, j.srv.limits.MaxAnswerBytes); refused != nil {
				return refused
			}
			t.Restartable = true
			return nil
		})
	}
	switch {
	case err == nil:
		j.restartable.Store(true)
	case rpcerr.Coded(err) == nil || rpcerr.IsOutage(rpcerr.From(err)):
		return err
	default:
		j.srv.log.ErrorContext(ctx, "mcp: a task goes on, but cannot be restarted", "tool", j.run.entry.Name, "cause", err)
		j.steps.Discard(ctx)
		j.steps = nil
	}
	j.unarmed = nil
	return nil
}

// finishArming repeats arm through an outage. Only a task's first run can arm it, so that run
// calls this before it waits for answers or starts outside work.
func (j *job) finishArming() error {
	j.storing.Lock()
	defer j.storing.Unlock()
	return j.persist(j.ctx, func() error { return j.arm(j.ctx) })
}

// logged returns the context of a stored job whose tool is restartable, or nil.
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
		if err := j.persist(ctx, func() error { return j.commit(ctx, key, result) }); err != nil {
			return err
		}
		if j.progressed != nil {
			j.progressed()
		}
	} else if j.ctx != nil && j.task.Restartable { // The limit must not depend on how long a call takes.
		if err := taskstore.CheckStep(key, result); err != nil {
			return err
		}
	}
	j.run.dialogue.Remember(key, result)
	return nil
}

func (j *job) commit(ctx context.Context, key string, result []byte) error {
	if err := j.arm(ctx); err != nil || j.steps == nil {
		return err
	}
	return j.steps.Commit(ctx, protocol.Fields{key: result})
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
