package client

import (
	"cmp"
	"context"
	"maps"
	"time"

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

// WaitTask polls a task until it is done or ctx ends, which leaves the task
// running. It keeps to the pace that the server asks for (by default once a
// second), and answers up to [Options.MaxRounds] rounds of questions.
//
// A task that failed gives its [*Error]. One that was cancelled, or that has
// questions left, gives a [*TaskError].
func (c *Client) WaitTask(ctx context.Context, id string) (*protocol.CallToolResult, error) {
	answered := map[string]bool{}
	for rounds := 0; ; {
		task, err := c.GetTask(ctx, id)
		if err != nil {
			return nil, err
		}
		// A question may still be listed just after it was answered.
		open := maps.Clone(task.InputRequests)
		maps.DeleteFunc(open, func(key string, _ protocol.InputRequest) bool { return answered[key] })
		switch {
		case task.Status == protocol.TaskCompleted:
			result := new(protocol.CallToolResult)
			if err := decode(protocol.MethodCallTool, task.Result, result); err != nil {
				return nil, err
			}
			return result, nil
		case task.Status == protocol.TaskFailed && task.Error != nil:
			return nil, serverError(task.Error)
		case task.Status.Done(), len(open) > 0 && (rounds >= c.opts.MaxRounds || c.opts.Answer == nil):
			return nil, &TaskError{Task: task}
		case len(open) > 0:
			rounds++
			answers, err := c.answerAll(ctx, open)
			if err == nil {
				err = c.UpdateTask(ctx, id, answers)
			}
			if err != nil {
				return nil, err
			}
			for key := range open {
				answered[key] = true
			}
			continue
		}
		const slowest = 60 * 60 * 1000
		pause := time.Duration(min(max(cmp.Or(task.PollIntervalMs, 1000), 10), slowest)) * time.Millisecond
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}
