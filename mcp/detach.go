package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/interim"
)

// MetaTask is the key in _meta that marks the tools wait_for_task and cancel_task, and the
// isError results that stand for a task with no result.
const MetaTask = interim.Key

// Detach marks where long work starts, in a tool that supports tasks. A client with the tasks
// extension gets its task at this point. Any other waits in its call, and gets a task only
// after Limits.TaskWait. Use the returned context from here: it has ctx's values, and ends when
// the work is cancelled or times out rather than with the request.
//
// After a later question the tool runs again from the top, on any replica, and
// Detach returns the same task. Work outside [Once] repeats.
func Detach(ctx context.Context) (context.Context, error) {
	rn := runFrom(ctx)
	switch {
	case requestFrom(ctx) == nil:
		return ctx, nil
	case rn == nil || !rn.entry.startsTasks():
		return ctx, errors.New("mcp.Detach needs a tool whose ToolInfo.Tasks allows it")
	case rn.job == nil || ctx.Value(jobKey{}) == rn.job:
		return ctx, nil
	}
	detached, err := rn.job.detach(ctx, rn)
	if err != nil {
		return ctx, err
	}
	return context.WithValue(detached, scopeKey{}, rn), nil
}

// TaskID returns the id of the running tool's task, or "" before [Detach]. A call that ends
// within Limits.TaskWait has an id too, which its client never sees.
//
// In [Middleware] it is set only for a call that Tenon makes in order to go on with a task.
func TaskID(ctx context.Context) string {
	if rn := runFrom(ctx); rn != nil && rn.job != nil {
		id, _ := rn.job.identify(nil)
		return id
	}
	if r := requestFrom(ctx); r != nil {
		return r.wire.out.resumes
	}
	return ""
}

// HandOff passes work to an outside system, in a tool that has ToolInfo.External. It makes the
// call a task, and calls start, which returns a reference to the work of at most 1 KiB. It then
// returns [ErrPending], which the handler returns. No goroutine waits.
//
// Once External.Check says that the work is done, the handler runs again from the top, on any
// replica. This time HandOff returns the reference, and the handler reads the outcome.
//
// key names the work within the task, which can hand off 100 pieces. Those that are handed off
// before the handler returns go on together. In a restartable tool start can be cut off and
// called again, so give the outside system [IdempotencyKey].
func HandOff(ctx context.Context, key string, start func(context.Context) (ref string, err error)) (ref string, err error) {
	rn := runFrom(ctx)
	switch {
	case rn == nil || rn.entry.info == nil || rn.entry.info.External == nil:
		return "", errors.New("mcp.HandOff needs a tool with ToolInfo.External, which a Server runs")
	case rn.job == nil:
		return "", errors.New("mcp.HandOff needs a task, and the tool was called by one that supports none")
	}
	if ctx, err = Detach(ctx); err != nil {
		return "", err
	}
	// Finished work counts as a step, since the call that follows a confirmation is another task.
	step := rn.keyPrefix + "\x00outside " + key
	if ref, done := jsonx.String(rn.dialogue.Recall(step)); done {
		return ref, nil
	}
	if ref, err = rn.job.handOff(ctx, rn, rn.keyPrefix+key, start); errors.Is(err, ErrPending) {
		return "", fmt.Errorf("outside work %q: %w", key, err)
	} else if err == nil && rn.confirms != nil {
		rn.dialogue.Remember(step, jsonx.AppendString(nil, ref))
	}
	return ref, err
}
