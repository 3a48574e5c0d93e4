package gateway

import (
	"bytes"
	"context"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// noteLongCall remembers the task of an interim result, for EndAccess to cancel. Closing a caller's
// own process does that by itself.
func (u *upstream) noteLongCall(ctx context.Context, n *interim.Notice) {
	caller := mcp.CallerFrom(ctx)
	if caller == nil || u.isLocal() && !u.Shared {
		return
	}
	if interim.UsualRole(n.CancelTool) == interim.CancelTool && len(n.CancelTool)+len(n.Task.TaskID) <= maxTaskIDBytes {
		u.longCalls.add(relayed{caller: caller, theirs: n.Task.TaskID, cancelTool: n.CancelTool, tag: callerTag(ctx)})
	}
}

// forgetLongCall follows the end of a task of the caller's.
func (u *upstream) forgetLongCall(ctx context.Context, id string) {
	tag := callerTag(ctx)
	u.longCalls.take(func(t relayed) bool { return t.theirs == id && bytes.Equal(t.tag, tag) })
}

// cancelLongCall cancels a task as the caller of ctx. It may open a connection, since the task
// outlasts the session that started it.
func (u *upstream) cancelLongCall(ctx context.Context, t relayed) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_, cl, err := u.client(ctx)
	if err == nil {
		opts := &client.CallOptions{Meta: protocol.Fields{callertag.Key: t.tag}, Capabilities: new(protocol.ClientCapabilities)}
		_, err = cl.CallTool(ctx, t.cancelTool, map[string]string{interim.Argument: t.theirs}, opts)
	}
	if err != nil {
		u.log.Warn("gateway: cannot cancel a long call at the upstream", "error", err)
	}
}
