package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/taskstore"
)

// Every poll loads what a task has handed off, so these bound it.
const maxHandOffs, maxRefBytes = 100, 1 << 10

// handOff serves HandOff for rn, which is the job's run or one nested in it.
func (j *job) handOff(ctx context.Context, rn *run, key string, start func(context.Context) (string, error)) (string, error) {
	j.mu.Lock()
	work, known := j.outside[key]
	count := len(j.outside)
	j.mu.Unlock()
	switch {
	case work.Done:
		return work.Ref, nil
	case known:
	case rn.req.srv != j.srv:
		return "", errors.New("the task belongs to another server, which cannot check this tool's work")
	case count >= maxHandOffs:
		return "", fmt.Errorf("a task may hand off at most %d pieces of work", maxHandOffs)
	case rn.dialogue.Asks(rn.keyPrefix) || rn.confirms.Waits(rn.keyPrefix):
		return "", ErrPending
	default:
		if err := j.startOutside(ctx, rn.entry, key, start); err != nil {
			return "", err
		}
	}
	rn.dialogue.AwaitOutside(key)
	return "", ErrPending
}

// startOutside stores the task before it calls start, so that work which starts has an owner.
func (j *job) startOutside(ctx context.Context, tool *entry, key string, start func(context.Context) (string, error)) error {
	if err := j.ensureStored(); err != nil {
		return err
	}
	origin, err := sealOrigin(ctx, j.run.req, j.task)
	if err == nil {
		err = j.finishArming()
	}
	if err == nil {
		err = j.persist(j.ctx, func() error { return j.lease.Watch(j.ctx) })
	}
	if err == nil {
		err = j.beginStep()
	}
	if err != nil {
		return err
	}
	defer j.endStep()
	ref, err := start(ctx)
	if err != nil {
		return err
	}
	now, expires := time.Now(), j.task.Expires
	// The work must be cancelled while the task's record is still there.
	left := time.Until(expires) - min(j.srv.limits.TaskTTL/10, time.Minute)
	work := taskstore.Work{Tool: tool.Name, Ref: ref, Since: now, Until: now.Add(min(tool.timeout, left))}
	unwanted := true
	if len(ref) > maxRefBytes {
		err = fmt.Errorf("its reference has %d bytes, and the limit is %d", len(ref), maxRefBytes)
	} else {
		unwanted, err = j.recordOutside(key, work, origin)
	}
	if unwanted {
		j.insist(func() bool { return j.srv.cancelOutside(context.WithoutCancel(ctx), tool, j.id, ref) == nil })
	}
	return err
}

// insist repeats try until it reports that it is done, the server stops, or runRetryLimit has
// passed. It outlasts the run, since only this replica knows of work that is not in the record.
func (j *job) insist(try func() (done bool)) {
	for began := time.Now(); !try() && time.Since(began) < runRetryLimit; {
		select {
		case <-time.After(intervalSince(began)):
		case <-j.srv.gate.Closing():
			return
		}
	}
}

// recordOutside stores a reference with the task. If that fails, it reports whether the work
// is unwanted. It is not if another run goes on, since that finds the work by its idempotency key.
func (j *job) recordOutside(key string, work taskstore.Work, origin string) (unwanted bool, err error) {
	var ours, ended bool
	record := func() error {
		_, err := j.srv.tasks.Change(context.WithoutCancel(j.ctx), j.id, func(t *taskstore.Task) error {
			if ours, ended = t.Run == j.lease.Run, t.Status.Done(); !ours {
				return kv.ErrUnchanged
			}
			t.Origin, t.Outside = cmp.Or(t.Origin, origin), t.Outside.With(key, work)
			return nil
		})
		if ended = ended || errors.Is(err, taskstore.ErrNotFound); err == nil && !ours {
			return taskstore.ErrReplaced
		}
		return err
	}
	j.insist(func() bool {
		err = record()
		return err == nil || !rpcerr.IsOutage(rpcerr.From(err))
	})
	if err != nil {
		err = j.persist(j.ctx, record)
	}
	if err != nil {
		cause := rpcerr.Coded(context.Cause(j.ctx)) // Nil if the task was cancelled or taken over.
		fails := cause != nil && cause.Code != CodeUnavailable
		goesOn := j.restartable.Load() && !ended && !fails
		return !goesOn, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outside = j.outside.With(key, work)
	return false, nil
}
