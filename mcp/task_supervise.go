package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/session"
	"github.com/tenon/tenon/internal/state/taskstore"
)

const (
	// statusPace is the least time between two changes of a task's status text.
	statusPace = 100 * time.Millisecond
	// stepGrace is how long a shutdown lets the steps in flight finish before it cuts them off.
	stepGrace = time.Second
)

// supervise keeps a task's lease while it runs, and stores how the run ends. The task keeps
// its place among the running until the tool returns, or until it is handed over.
func (j *job) supervise() {
	defer j.abandon()
	s, ctx, status := j.srv, context.WithoutCancel(j.ctx), j.status()
	renewals, news := time.Tick(taskstore.LeaseRenewal), j.news
	var paced, cutOff <-chan time.Time
	for {
		var closing <-chan struct{}
		if cutOff == nil {
			closing = j.leavesAt()
		}
		select {
		case end := <-j.ended:
			j.run.finished, j.run.encoded = nil, nil // A result that has to wait is held once.
			j.conclude(ctx, j.ending(end))
			return
		case <-j.ctx.Done():
			if len(j.ended) > 0 { // The tool returned while a renewal waited for the Store.
				j.conclude(ctx, j.ending(<-j.ended))
				return
			}
			if cause := rpcerr.Coded(context.Cause(j.ctx)); cause != nil {
				j.conclude(ctx, j.ending(runEnd{err: cause}))
			}
			select {
			case <-j.ended:
			case <-j.leavesAt():
			}
			return
		case <-closing:
			j.mu.Lock()
			j.leaving = true
			j.leaveIfIdle()
			j.mu.Unlock()
			cutOff = time.After(stepGrace)
		case <-cutOff:
			j.cancel(errHandedOver)
		case <-news:
			status = j.status()
			_ = j.lease.Renew(ctx, status) // It is tried again well within its life.
			s.broadcastChange(taskTopic(j.id))
			news, paced = nil, time.After(statusPace)
		case <-paced:
			news = j.news
		case <-renewals:
			j.renew(ctx, status)
		}
	}
}

// leavesAt returns a channel that is closed when the task is to be handed over, or nil.
func (j *job) leavesAt() <-chan struct{} {
	if j.restartable.Load() {
		return j.srv.gate.Closing()
	}
	return nil
}

// leaveIfIdle is called with mu held.
func (j *job) leaveIfIdle() {
	if j.leaving && j.inFlight == 0 {
		j.cancel(errHandedOver)
	}
}

// renew also finds a cancellation whose event was lost, a run that has taken over, and a Store
// that lost the task.
func (j *job) renew(ctx context.Context, status taskstore.Status) {
	began := time.Now()
	unrenewed := j.lease.Renew(ctx, status)
	switch t, err := j.srv.tasks.Get(ctx, j.id); {
	case errors.Is(err, taskstore.ErrNotFound) || err == nil && t.Run != j.lease.Run:
		j.cancel(session.ErrEnded)
	case err == nil && unrenewed == nil:
		j.renewed.Store(&began)
		if j.storing.TryLock() { // Otherwise a step does this.
			defer j.storing.Unlock()
			_ = j.arm(j.ctx) // The next renewal tries again.
		}
	}
}
