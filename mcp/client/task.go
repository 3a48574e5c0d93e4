package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/wait"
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

// updateTask answers a task's questions, by their keys.
func (c *Client) updateTask(ctx context.Context, id string, answers, meta protocol.Fields) error {
	return c.Call(ctx, protocol.MethodUpdateTask, protocol.TaskParams{TaskID: id, InputResponses: answers}, nil, &CallOptions{Meta: meta})
}

// CancelTask asks the server to stop a task.
func (c *Client) CancelTask(ctx context.Context, id string) error {
	return c.Call(ctx, protocol.MethodCancelTask, protocol.TaskParams{TaskID: id}, nil, nil)
}

// WaitTask polls a task until it is done or ctx ends, which leaves the task
// running. It keeps to the pace that the server asks for (by default once a
// second), and answers up to [Options.MaxRounds] rounds of questions. Of opts,
// which may be nil, OnProgress gets each new status message, Input holds
// answers to give first, and Meta is sent with each round of answers.
//
// A poll or an answer that is lost, or refused with 429 or 5xx, is repeated for two
// minutes and at least five times. When WaitTask gives up, it cancels the task.
//
// A task that failed gives its [*Error]. One that was cancelled, or that has
// questions left, gives a [*TaskError].
func (c *Client) WaitTask(ctx context.Context, id string, opts *CallOptions) (*protocol.CallToolResult, error) {
	opts = cmp.Or(opts, &CallOptions{})
	answers, answered := opts.Input.InputResponses, map[string]bool{}
	var status protocol.ProgressParams
	interval := defaultRetry
	for rounds := 0; ; {
		if len(answers) > 0 {
			if err := c.persist(ctx, interval, func() error { return c.updateTask(ctx, id, answers, opts.Meta) }); err != nil {
				if _, outlasted := retryAfter(err); outlasted && ctx.Err() == nil {
					c.giveUpTask(ctx, id)
				}
				return nil, err
			}
			for key := range answers {
				answered[key] = true
			}
			answers = nil
		}
		task, err := c.poll(ctx, id, interval)
		if err != nil {
			return nil, err
		}
		const fastest, slowest = 10, 60 * 60 * 1000
		interval = time.Duration(min(max(cmp.Or(task.PollIntervalMs, 1000), fastest), slowest)) * time.Millisecond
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

// poll is GetTask that outlasts a passing failure, as the task does.
func (c *Client) poll(ctx context.Context, id string, interval time.Duration) (task *protocol.Task, err error) {
	err = c.persist(ctx, interval, func() (err error) {
		task, err = c.GetTask(ctx, id)
		return err
	})
	if err != nil && ctx.Err() == nil {
		c.giveUpTask(ctx, id)
	}
	return task, err
}

// giveUpTask cancels a task that nobody will wait for any more.
func (c *Client) giveUpTask(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	if err := c.CancelTask(ctx, id); err != nil && c.ctx.Err() == nil {
		c.opts.Logger.Warn("mcp client: could not cancel a task", "error", err)
	}
}

// A request about a task is repeated until both of these are used up.
const (
	taskPatience = 2 * time.Minute
	taskAttempts = 5
)

// persist repeats a request that is safe to repeat, while its failure may pass.
// It waits at least interval, and at least as long as the server asks.
func (c *Client) persist(ctx context.Context, interval time.Duration, send func() error) error {
	var since time.Time
	for failures := 0; ; failures++ {
		err := send()
		if failures == 0 {
			since = time.Now()
		}
		asked, passing := retryAfter(err)
		if !passing || c.ctx.Err() != nil || failures+1 >= taskAttempts && time.Since(since) >= taskPatience {
			return err
		}
		if err := wait.For(ctx, max(asked, interval, min(interval<<min(failures, 10), taskPatience/4))); err != nil {
			return err
		}
	}
}

// retryAfter reports whether a failure may pass, and how long the server asks to
// be left alone, up to an hour.
func retryAfter(err error) (wait time.Duration, passing bool) {
	e, refused := errors.AsType[*Error](err)
	if !refused {
		return 0, errors.Is(err, jsonrpc.ErrClosed)
	}
	header := e.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	// Without HTTP, a Tenon server says it in the error's data.
	ms, unsaid := strconv.ParseUint(string(jsonx.Member(e.Data, "retryAfterMs")), 10, 32)
	if unsaid == nil {
		wait = max(wait, time.Duration(ms)*time.Millisecond)
	}
	return min(wait, time.Hour), unsaid == nil || e.Status == http.StatusTooManyRequests || e.Status >= http.StatusInternalServerError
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
			return c.Call(ctx, "tasks/result", protocol.TaskParams{TaskID: id}, &raw, nil)
		})
		if e, refused := errors.AsType[*Error](err); err != nil && (!refused || e.Status != 0) {
			c.giveUpTask(ctx, id)
		}
	}
	result := new(protocol.CallToolResult)
	if err = cmp.Or(err, decode(method, raw, result)); err != nil {
		return nil, err
	}
	return result, nil
}
