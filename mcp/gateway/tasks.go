package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// relayTask follows an upstream's task as a task of the gateway's own, so that it
// belongs to one caller and its upstream id stays here. After a question it runs
// again, with the answers.
func (u *upstream) relayTask(ctx context.Context, tool, id string, answers protocol.Fields) (*protocol.CallToolResult, error) {
	c, cl, err := u.client(ctx)
	if err != nil {
		return nil, err
	}
	u.calls.Add(1)
	defer u.calls.Add(-1)
	defer u.shares.tasks.add(ctx, u.shares.holder(ctx), tool)()
	traceFrom(ctx).started.Store(&startedTask{u, c, id})
	defer u.pool.holdForTask(c)() // Before Detach, whose reply lets the caller leave.
	asked := ctx
	if ctx, err = mcp.Detach(ctx); err != nil {
		c.abandon(asked, id)
		if refusal := rpcerr.Coded(err); refusal != nil && refusal.Code == mcp.CodeUnavailable { // That code says that nothing ran.
			err = fmt.Errorf("server %q started a task, which the gateway could not follow and told it to cancel; the call may have taken effect: %s", u.Name, refusal.Message)
		}
		return nil, err
	}
	return u.followTask(ctx, c, cl, id, answers)
}

func (u *upstream) followTask(ctx context.Context, c *conn, cl *client.Client, id string, answers protocol.Fields) (*protocol.CallToolResult, error) {
	opts := u.callOptions(requestOf(ctx))
	addExtension(opts.Capabilities, protocol.ExtensionTasks, protocol.Fields{})
	opts.Input = protocol.Input{InputResponses: answers}
	opts.OnProgress = func(p *protocol.ProgressParams) { mcp.Progress(ctx, p.Progress, 0, p.Message) }
	tagCaller(ctx, cl, opts.Meta, u.shares.holder(ctx), u.hasTaskTools.Load()) // After a question, the task runs again under the request that answers it.
	result, err := cl.WaitTask(counted(ctx, c), id, opts)
	stopped, isStopped := errors.AsType[*client.TaskError](err)
	if isStopped && !stopped.Task.Status.Done() {
		return nil, &mcp.InputRequired{Requests: stopped.Task.InputRequests, State: taskState + id}
	}
	u.tasks.take(func(t relayed) bool { return t.conn == c && t.theirs == id })
	switch {
	case err == nil:
		return result, nil
	case isStopped:
		return nil, fmt.Errorf("server %q ended the task as %s", u.Name, stopped.Task.Status)
	case ctx.Err() != nil:
		c.abandon(ctx, id)
		return nil, ctx.Err()
	}
	c.reportLoss(err)
	if len(answers) > 0 { // If they were refused, the task still waits for them.
		if task, err := cl.GetTask(ctx, id); err == nil && !task.Status.Done() {
			c.abandon(ctx, id)
		}
	}
	return nil, withCode(jsonrpc.CodeInternalError, u.explain(ctx, err))
}

// relayCancellation is middleware that passes on the cancellation of a task that
// waits for an answer, when no run of relayTask is there to notice it.
func (v *view) relayCancellation(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		result, err := next(ctx, req)
		if task, ok := result.(*protocol.Task); ok && req.Method == protocol.MethodCallTool {
			if started := traceFrom(ctx).started.Load(); started != nil {
				started.upstream.tasks.add(relayed{conn: started.conn, caller: mcp.CallerFrom(ctx), ours: task.TaskID, theirs: started.id})
			}
		}
		if req.Method == protocol.MethodCancelTask && err == nil {
			for _, u := range v.upstreams() {
				if t, ok := u.tasks.take(func(t relayed) bool { return t.ours == req.Name }); ok {
					t.conn.abandon(ctx, t.theirs)
				}
			}
		}
		return result, err
	}
}
