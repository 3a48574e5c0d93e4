package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// GetTask returns the state of a task.
func (c *Client) GetTask(ctx context.Context, id string) (*protocol.Task, error) {
	task := new(protocol.Task)
	if err := c.Call(ctx, protocol.MethodGetTask, protocol.TaskParams{TaskID: id}, task, nil); err != nil {
		return nil, err
	}
	return task, nil
}

// UpdateTask answers a task's questions, by their keys.
func (c *Client) UpdateTask(ctx context.Context, id string, answers protocol.Fields) error {
	return c.Call(ctx, protocol.MethodUpdateTask, protocol.TaskParams{TaskID: id, InputResponses: answers}, nil, nil)
}

// CancelTask asks the server to stop a task.
func (c *Client) CancelTask(ctx context.Context, id string) error {
	return c.Call(ctx, protocol.MethodCancelTask, protocol.TaskParams{TaskID: id}, nil, nil)
}

// maxLostPolls is how many polls in a row may fail for want of a connection.
const maxLostPolls = 5

// WaitTask polls a task until it is done or ctx ends, which leaves the task
// running. It keeps to the pace that the server asks for (by default once a
// second), and answers up to [Options.MaxRounds] rounds of questions. Of opts,
// which may be nil, OnProgress gets each new status message, and Input holds
// answers to give first.
//
// A task that failed gives its [*Error]. One that was cancelled, or that has
// questions left, gives a [*TaskError].
func (c *Client) WaitTask(ctx context.Context, id string, opts *CallOptions) (*protocol.CallToolResult, error) {
	opts = cmp.Or(opts, &CallOptions{})
	answers, answered := opts.Input.InputResponses, map[string]bool{}
	var status protocol.ProgressParams
	for rounds := 0; ; {
		if len(answers) > 0 {
			if err := c.UpdateTask(ctx, id, answers); err != nil {
				return nil, err
			}
			for key := range answers {
				answered[key] = true
			}
			answers = nil
		}
		task, err := c.poll(ctx, id)
		if err != nil {
			return nil, err
		}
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
			answers, err = c.answerAll(ctx, task.InputRequests)
		default:
			const fastest, slowest = 10, 60 * 60 * 1000
			err = sleep(ctx, time.Duration(min(max(cmp.Or(task.PollIntervalMs, 1000), fastest), slowest))*time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
	}
}

// poll is GetTask that outlasts a short loss of the connection, as the task does.
func (c *Client) poll(ctx context.Context, id string) (*protocol.Task, error) {
	for attempt := 1; ; attempt++ {
		task, err := c.GetTask(ctx, id)
		if !errors.Is(err, jsonrpc.ErrClosed) || attempt == maxLostPolls || c.ctx.Err() != nil {
			return task, err
		}
		if err := sleep(ctx, defaultRetry); err != nil {
			return nil, err
		}
	}
}
