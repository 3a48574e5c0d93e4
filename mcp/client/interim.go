package client

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// afterNotice goes on with a call whose result is a notice of a task.
func (c *Client) afterNotice(ctx context.Context, called string, result *protocol.CallToolResult, opts *CallOptions, progress *progressSeries) (*protocol.CallToolResult, error) {
	n := interim.Read(result)
	if n == nil || c.opts.MaxRounds < 0 || called == n.WaitTool || called == n.CancelTool {
		return result, nil
	}
	w := newTaskWait(noticedTask(called, n), opts, progress)
	if err := w.note(n.Task); err != nil {
		return nil, err
	}
	declared := opts.Capabilities
	if declared == nil {
		declared = &c.opts.Capabilities
	}
	if declared.Extensions[protocol.ExtensionTasks] != nil {
		c.toolTasks.add(w.task.ID, w.task)
		c.noteDeclared(w.task.ID, opts.Capabilities)
		return nil, &TaskError{Task: n.Task}
	}
	final, err := c.followCall(ctx, w)
	if errors.Is(err, errNoTaskTool) {
		return result, nil
	}
	return final, err
}

// followCall waits for the task that a call has become, as part of that call. The task ends
// with the call, unless that stops at a question.
func (c *Client) followCall(ctx context.Context, w *taskWait) (*protocol.CallToolResult, error) {
	opts := w.opts.followUp() // Close cancels from another goroutine.
	cancel := sync.OnceFunc(func() {
		c.giveUp(ctx, func(ctx context.Context) error {
			return c.cancelToolTask(ctx, w.task, opts)
		})
	})
	c.followed.add(&cancel)
	result, err := c.awaitToolTask(ctx, w)
	if needs, asks := errors.AsType[*InputRequiredError](err); asks {
		state, _ := jsonx.Marshal(pausedCall{w.task, needs.Result.RequestState, needs.EmptyState}) // It holds only strings.
		needs.Result.RequestState, needs.EmptyState = pausedPrefix+string(state), false
	} else if err != nil && !errors.Is(err, errNoTaskTool) && (w.last == nil || !w.last.Status.Done()) {
		cancel()
	}
	if !c.followed.remove(&cancel) && err != nil {
		return nil, errClosed
	}
	return result, err
}

// A pausedCall is the state in an [InputRequiredError] that came during a wait. A program sends
// it with the tool that it called, and the wait goes on in place of a second run.
type pausedCall struct {
	Task       toolTask `json:"task"`
	State      string   `json:"state,omitzero"` // The wait tool's.
	EmptyState bool     `json:"emptyState,omitzero"`
}

const pausedPrefix = interim.Key + ":"

// pausedWait returns the wait that a call's input belongs to, or nil.
func (c *Client) pausedWait(called string, opts *CallOptions, progress *progressSeries) *taskWait {
	var paused pausedCall
	state, ok := strings.CutPrefix(opts.Input.RequestState, pausedPrefix)
	if !ok || c.opts.MaxRounds < 0 || jsonx.Unmarshal([]byte(state), &paused) != nil || paused.Task.Called != called {
		return nil
	}
	w := newTaskWait(paused.Task, opts, progress)
	w.opts.Input, w.opts.EmptyState = protocol.Input{InputResponses: opts.Input.InputResponses, RequestState: paused.State}, paused.EmptyState
	return w
}
