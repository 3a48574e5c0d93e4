package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/wait"
	"github.com/tenon/tenon/protocol"
)

// GetTask returns the state of a task. It needs the tasks extension on both sides, so the
// server refuses it for a task that came in an interim result.
func (c *Client) GetTask(ctx context.Context, id string) (*protocol.Task, error) {
	return c.getTask(ctx, id, c.forTask(id, nil))
}

// forTask returns a copy of opts, which may be nil. Unless it has capabilities, it gets those
// that were noted for the task.
func (c *Client) forTask(id string, opts *CallOptions) *CallOptions {
	own := *cmp.Or(opts, &CallOptions{})
	if own.Capabilities == nil {
		own.Capabilities, _ = c.declaredFor.get(id)
	}
	return &own
}

func (c *Client) getTask(ctx context.Context, id string, opts *CallOptions) (*protocol.Task, error) {
	task := new(protocol.Task)
	if err := c.Call(ctx, protocol.MethodGetTask, protocol.TaskParams{TaskID: id}, task, opts.followUp()); err != nil {
		return nil, err
	}
	return task, nil
}

// updateTask answers a task's questions, by their keys.
func (c *Client) updateTask(ctx context.Context, id string, answers protocol.Fields, opts *CallOptions) error {
	return c.Call(ctx, protocol.MethodUpdateTask, protocol.TaskParams{TaskID: id, InputResponses: answers}, nil, opts.followUp())
}

// CancelTask asks the server to stop a task.
func (c *Client) CancelTask(ctx context.Context, id string) error {
	opts := c.forTask(id, nil)
	return c.eitherWay(id, func() (bool, error) {
		err := c.sendCancel(ctx, id, opts)
		return isUnknownTask(err), err
	}, func(t toolTask) error { return c.cancelToolTask(ctx, t, opts) })
}

func (c *Client) sendCancel(ctx context.Context, id string, opts *CallOptions) error {
	return c.Call(ctx, protocol.MethodCancelTask, protocol.TaskParams{TaskID: id}, nil, opts.followUp())
}

// WaitTask polls a task until it is done or ctx ends, which leaves the task
// running. It keeps to the pace that the server asks for (by default once a
// second), and answers up to [Options.MaxRounds] rounds of questions. Of opts,
// which may be nil, OnProgress gets each new status message, and Input holds
// answers to give first. Meta, Capabilities and LogLevel go with every request.
//
// A poll or an answer that is lost, or refused with 429 or 5xx, is repeated for two
// minutes and at least five times. When WaitTask gives up, it cancels the task.
//
// A task that failed gives its [*Error]. One that was cancelled, or that has
// questions left, gives a [*TaskError].
//
// For a task that came in an interim result, WaitTask calls the server's wait tool in place
// of polling.
func (c *Client) WaitTask(ctx context.Context, id string, opts *CallOptions) (result *protocol.CallToolResult, err error) {
	opts = c.forTask(id, opts)
	err = c.eitherWay(id, func() (refused bool, err error) {
		var seen bool
		result, err = c.pollTask(ctx, id, opts, &seen)
		return !seen && isUnknownTask(err), err
	}, func(t toolTask) (err error) {
		result, err = c.waitToolTask(ctx, t, opts)
		return err
	})
	return result, err
}

// pollTask is WaitTask through the tasks extension. It sets seen once the server has shown the task.
func (c *Client) pollTask(ctx context.Context, id string, opts *CallOptions, seen *bool) (*protocol.CallToolResult, error) {
	answers, answered := opts.Input.InputResponses, map[string]bool{}
	var status protocol.ProgressParams
	interval := defaultRetry
	for rounds := 0; ; {
		if len(answers) > 0 {
			if err := c.persist(ctx, interval, func() error { return c.updateTask(ctx, id, answers, opts) }); err != nil {
				if _, outlasted := retryAfter(err); outlasted && ctx.Err() == nil {
					c.giveUpTask(ctx, id, opts)
				}
				return nil, err
			}
			for key := range answers {
				answered[key] = true
			}
			answers = nil
		}
		task, err := c.poll(ctx, id, interval, opts)
		if err != nil {
			return nil, err
		}
		*seen, interval = true, pollInterval(task)
		if opts.OnProgress != nil && task.StatusMessage != status.Message {
			status.Progress, status.Message = status.Progress+1, task.StatusMessage
			opts.OnProgress(new(status))
		}
		// A question may still be listed just after it was answered.
		maps.DeleteFunc(task.InputRequests, func(key string, _ protocol.InputRequest) bool { return answered[key] })
		switch asks := len(task.InputRequests) > 0; {
		case task.Status == protocol.TaskCompleted:
			result := new(protocol.CallToolResult)
			if err := decode(protocol.MethodCallTool, task.Result, result); err != nil {
				return nil, err
			}
			return result, nil
		case task.Status == protocol.TaskFailed && task.Error != nil:
			return nil, serverError(task.Error)
		case task.Status.Done(), asks && (rounds >= c.opts.MaxRounds || c.opts.Answer == nil):
			return nil, &TaskError{Task: task}
		case asks:
			rounds++
			answers, err = c.answerer.answerAll(ctx, task.InputRequests, opts.Capabilities)
		default:
			err = wait.For(ctx, interval)
		}
		if err != nil {
			return nil, err
		}
	}
}

// pollInterval returns the pace that a server asks for, within bounds.
func pollInterval(task *protocol.Task) time.Duration {
	const fastest, slowest = 10, 60 * 60 * 1000
	return time.Duration(min(max(cmp.Or(task.PollIntervalMs, 1000), fastest), slowest)) * time.Millisecond
}

// poll is GetTask that outlasts a passing failure, as the task does.
func (c *Client) poll(ctx context.Context, id string, interval time.Duration, opts *CallOptions) (task *protocol.Task, err error) {
	err = c.persist(ctx, interval, func() (err error) {
		task, err = c.getTask(ctx, id, opts)
		return err
	})
	if err != nil && ctx.Err() == nil && !isUnknownTask(err) {
		c.giveUpTask(ctx, id, opts)
	}
	return task, err
}

// giveUpTask cancels a task that nobody will wait for any more.
func (c *Client) giveUpTask(ctx context.Context, id string, opts *CallOptions) {
	c.giveUp(ctx, func(ctx context.Context) error { return c.sendCancel(ctx, id, opts) })
}

// giveUp sends a task's cancellation, even if ctx has ended.
func (c *Client) giveUp(ctx context.Context, send func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	if err := send(ctx); err != nil && c.ctx.Err() == nil && !isUnknownTask(err) {
		c.opts.Logger.Warn("mcp client: could not cancel a task", "error", err)
	}
}

// callAsLegacyTask runs a call as a task of 2025-11-25. There, tasks/result waits
// for the task, and carries its questions.
func callAsLegacyTask(ctx context.Context, c *Client, method string, params []byte, opts *CallOptions) (*protocol.CallToolResult, error) {
	raw, err := c.rounds(ctx, method, params, opts)
	if err != nil {
		return nil, err
	}
	if id, started := jsonx.String(jsonx.Member(jsonx.Member(raw, "task"), "taskId")); started {
		err = c.persist(ctx, defaultRetry, func() error {
			return c.Call(ctx, "tasks/result", protocol.TaskParams{TaskID: id}, &raw, opts.followUp())
		})
		if e, refused := errors.AsType[*Error](err); err != nil && (!refused || e.Status != 0) {
			c.giveUpTask(ctx, id, opts)
		}
	}
	result := new(protocol.CallToolResult)
	if err = cmp.Or(err, decode(method, raw, result)); err != nil {
		return nil, err
	}
	return result, nil
}
