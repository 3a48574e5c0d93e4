package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/mcp/internal/wait"
	"github.com/tenon/tenon/protocol"
)

// callTaskTool calls the wait tool or the cancel tool that knows a task.
func (c *Client) callTaskTool(ctx context.Context, t toolTask, role string, opts *CallOptions) (result *protocol.CallToolResult, err error) {
	names, err := c.taskTools(ctx, t, role, opts)
	for _, name := range names {
		if result, err = c.callWithTask(ctx, name, t.ID, opts); !isUnknownTask(err) {
			break
		}
	}
	return result, err
}

func (c *Client) callWithTask(ctx context.Context, name, id string, opts *CallOptions) (*protocol.CallToolResult, error) {
	params, _ := jsonx.Marshal(map[string]any{"name": name, "arguments": map[string]string{interim.Argument: id}})
	result := new(protocol.CallToolResult)
	raw, err := c.round(ctx, protocol.MethodCallTool, params, opts)
	if err = cmp.Or(err, decode(protocol.MethodCallTool, raw, result)); err != nil {
		return nil, err
	}
	switch interim.ReadMiss(result) {
	case interim.Unknown:
		return nil, &Error{Code: jsonrpc.CodeInvalidParams, Message: firstText(result)}
	case interim.Unreachable:
		return nil, fmt.Errorf("%w: %s", errUnreachable, firstText(result))
	}
	return result, nil
}

func firstText(result *protocol.CallToolResult) string {
	if len(result.Content) == 0 {
		return ""
	}
	return result.Content[0].Text
}

func (c *Client) cancelToolTask(ctx context.Context, t toolTask, opts *CallOptions) error {
	result, err := c.callTaskTool(ctx, t, interim.CancelTool, opts.aboutTask())
	if err == nil && result.IsError && interim.Read(result) == nil {
		return fmt.Errorf("cancelling task %.100q: %s", t.ID, firstText(result))
	}
	return err
}

// A taskWait is a series of calls to a task's wait tool.
type taskWait struct {
	task   toolTask
	opts   CallOptions     // Its Input goes with the next call.
	given  protocol.Fields // Answers that wait for their questions.
	rounds int             // Of answers, so far.

	last    *protocol.Task // As the last notice had it.
	repeats int            // Of that notice.
	changed time.Time      // When it first came.
}

// newTaskWait takes all of opts but the input. progress may be nil.
func newTaskWait(t toolTask, opts *CallOptions, progress *progressSeries) *taskWait {
	w := &taskWait{task: t, opts: *opts.aboutTask()}
	if progress != nil {
		w.opts.OnProgress = progress.ofWait
	}
	return w
}

// awaitToolTask calls a task's wait tool until it returns the task's result. The questions
// that it may not answer come as an *InputRequiredError.
func (c *Client) awaitToolTask(ctx context.Context, w *taskWait) (*protocol.CallToolResult, error) {
	for {
		var result *protocol.CallToolResult
		var began time.Time
		err := c.persist(ctx, defaultRetry, func() (err error) {
			began = time.Now()
			result, err = c.callTaskTool(ctx, w.task, interim.WaitTool, &w.opts)
			return err
		})
		if needs, asks := errors.AsType[*InputRequiredError](err); asks {
			if err := c.answerWait(ctx, w, needs); err != nil {
				return nil, err
			}
			continue
		} else if err != nil {
			return nil, err
		}
		n := interim.Read(result)
		if n == nil || !strings.HasSuffix(n.Task.TaskID, w.task.ID) { // A task's own result may tell of another.
			return c.withoutNull(result), nil
		}
		if err := w.note(n.Task); err != nil {
			return nil, err
		}
		// A server that is stopping answers at once.
		if err := wait.For(ctx, pollInterval(n.Task)-time.Since(began)); err != nil {
			return nil, err
		}
	}
}

// answerWait puts the answers to a wait's questions in its next call.
func (c *Client) answerWait(ctx context.Context, w *taskWait, needs *InputRequiredError) (err error) {
	questions, answers := needs.Result.InputRequests, maps.Clone(w.given)
	maps.DeleteFunc(answers, func(key string, _ json.RawMessage) bool { return questions[key].Method == "" })
	if w.given = nil; len(answers) == 0 {
		if !c.mayAnswer(needs, w.rounds) {
			return needs
		}
		answers, err = c.answerRound(ctx, needs, w.rounds, w.opts.Capabilities)
		w.rounds++
	}
	w.opts.Input, w.opts.EmptyState = protocol.Input{InputResponses: answers, RequestState: needs.Result.RequestState}, needs.EmptyState
	return err
}

// note takes the task of a notice, and returns an error if no further wait can bring a result.
func (w *taskWait) note(task *protocol.Task) error {
	if w.repeats++; w.last == nil || w.last.Status != task.Status || w.last.LastUpdatedAt != task.LastUpdatedAt {
		w.repeats, w.changed = 0, time.Now()
	}
	// A server that is stopping leaves a question to the next wait, but not for long.
	stuck := task.Status == protocol.TaskInputRequired && w.repeats >= taskAttempts && time.Since(w.changed) >= taskPatience
	w.last, w.opts.Input, w.opts.EmptyState = task, protocol.Input{}, false
	switch {
	case task.Status == protocol.TaskFailed && task.Error != nil:
		return serverError(task.Error)
	case task.Status.Done(), stuck:
		return &TaskError{Task: task}
	}
	return nil
}

// waitToolTask is WaitTask through tools.
func (c *Client) waitToolTask(ctx context.Context, t toolTask, opts *CallOptions) (*protocol.CallToolResult, error) {
	if t.Named == nil { // A gateway's later lists may lack the tool, while its upstream restarts.
		var names []string
		if err := c.persist(ctx, defaultRetry, func() (err error) {
			names, err = c.taskTools(ctx, t, interim.WaitTool, opts)
			return err
		}); err != nil {
			return nil, err
		}
		if len(names) == 1 {
			t.Named = map[string]string{interim.WaitTool: names[0]}
		}
	}
	w := newTaskWait(t, opts, newProgressSeries(opts))
	w.given = opts.Input.InputResponses
	result, err := c.awaitToolTask(ctx, w)
	if needs, asks := errors.AsType[*InputRequiredError](err); asks {
		task := *cmp.Or(w.last, &protocol.Task{TaskID: t.ID})
		task.Status, task.InputRequests = protocol.TaskInputRequired, needs.Result.InputRequests
		return nil, &TaskError{Task: &task}
	}
	if _, outlasted := retryAfter(err); outlasted && ctx.Err() == nil {
		c.giveUp(ctx, func(ctx context.Context) error { return c.cancelToolTask(ctx, t, opts) })
	}
	return result, err
}
