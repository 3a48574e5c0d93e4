package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// cancelTimeout bounds telling an upstream that its task is not wanted.
const cancelTimeout = 5 * time.Second

// relayTask follows an upstream's task as a task of the gateway's own, so that it
// belongs to one caller and its upstream id stays here. After a question it runs
// again, with the answers.
func (u *upstream) relayTask(ctx context.Context, id string, answers protocol.Fields) (*protocol.CallToolResult, error) {
	c, err := u.client(ctx)
	if err != nil {
		return nil, u.explain(ctx, err)
	}
	abandon := func() {
		ctx, cancel := context.WithTimeout(u.ctx, cancelTimeout)
		defer cancel()
		if err := c.CancelTask(ctx, id); err != nil {
			u.log.Warn("gateway: cannot cancel the upstream's task", "error", err)
		}
	}
	if ctx, err = mcp.Detach(ctx); err != nil {
		abandon()
		return nil, err
	}
	opts := &client.CallOptions{
		Input:      protocol.Input{InputResponses: answers},
		OnProgress: func(p *protocol.ProgressParams) { mcp.Progress(ctx, p.Progress, 0, p.Message) },
	}
	result, err := c.WaitTask(ctx, id, opts)
	stopped, isStopped := errors.AsType[*client.TaskError](err)
	switch {
	case err == nil:
		strip(&result.ResultBase)
		return result, nil
	case isStopped && !stopped.Task.Status.Done():
		return nil, &mcp.InputRequired{Requests: stopped.Task.InputRequests, State: taskState + id}
	case isStopped:
		return nil, fmt.Errorf("server %q ended the task as %s", u.Name, stopped.Task.Status)
	case ctx.Err() != nil:
		abandon()
		return nil, ctx.Err()
	}
	return nil, jsonrpc.Errorf(jsonrpc.CodeInternalError, "%v", u.explain(ctx, err))
}
