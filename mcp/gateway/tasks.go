package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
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
	c, cl, err := u.client(ctx)
	if err != nil {
		return nil, err
	}
	u.calls.Add(1)
	defer u.calls.Add(-1)
	traceFrom(ctx).relayed.Store(&relayed{conn: c, theirs: id})
	defer c.holdForTask()() // Before Detach, whose reply lets the caller leave.
	asked := ctx
	if ctx, err = mcp.Detach(ctx); err != nil {
		c.abandon(asked, id)
		return nil, err
	}
	began := time.Now()
	result, err := c.followTask(ctx, cl, id, answers)
	if !errors.Is(err, mcp.ErrPending) {
		u.g.audit(ctx, mcp.RequestFrom(ctx), began, result, err)
	}
	return result, err
}

func (c *conn) followTask(ctx context.Context, cl *client.Client, id string, answers protocol.Fields) (*protocol.CallToolResult, error) {
	u := c.u
	opts := &client.CallOptions{
		Meta:       protocol.Fields{},
		Input:      protocol.Input{InputResponses: answers},
		OnProgress: func(p *protocol.ProgressParams) { mcp.Progress(ctx, p.Progress, 0, p.Message) },
	}
	tagCaller(ctx, cl, opts.Meta) // After a question, the task runs again under the request that answers it.
	result, err := cl.WaitTask(ctx, id, opts)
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
	return nil, jsonrpc.Errorf(jsonrpc.CodeInternalError, "%v", u.explain(ctx, err))
}

// abandon cancels an upstream's task, as the caller of ctx even if ctx has ended.
func (c *conn) abandon(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	cl, err := c.client(ctx)
	if err == nil {
		err = cl.CancelTask(ctx, id)
	}
	if err != nil {
		c.u.log.Warn("gateway: cannot cancel the upstream's task", "error", err)
	}
}

// maxRelayed bounds the unfinished tasks remembered for one upstream. The oldest
// makes room, as its caller has most likely left.
const maxRelayed = 4096

// relayed pairs a task of the gateway's with the upstream's that it follows.
type relayed struct {
	conn         *conn
	ours, theirs string
}

type relayedTasks struct {
	mu   sync.Mutex
	list []relayed
}

func (r *relayedTasks) add(t relayed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = append(r.list[max(0, len(r.list)+1-maxRelayed):], t)
}

func (r *relayedTasks) take(match func(relayed) bool) (t relayed, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.list, match); i >= 0 {
		t, found = r.list[i], true
		r.list = slices.Delete(r.list, i, i+1)
	}
	return t, found
}

// relayCancellation is middleware that passes on the cancellation of a task that
// waits for an answer, when no run of relayTask is there to notice it.
func (v *view) relayCancellation(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		result, err := next(ctx, req)
		if task, ok := result.(*protocol.Task); ok && req.Method == protocol.MethodCallTool {
			if started := traceFrom(ctx).relayed.Load(); started != nil {
				started.conn.u.tasks.add(relayed{started.conn, task.TaskID, started.theirs})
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
