package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// rename gives the task and the tools of an interim result the names that the caller knows. The
// id gets the prefix too, so that a client which has nothing else can tell whose task it is.
func rename(result *protocol.CallToolResult, n *interim.Notice, prefix string) {
	n.Task.TaskID = prefix + n.Task.TaskID
	n.WaitTool, n.CancelTool = prefix+publicName(prefix, n.WaitTool), prefix+publicName(prefix, n.CancelTool)
	renamed := n.Result()
	result.Content = renamed.Content
	maps.Copy(result.Meta, renamed.Meta)
}

// ownTaskID reads the arguments of a task tool. It returns the upstream's id for the task, and
// arguments that hold only that.
func ownTaskID(args json.RawMessage, prefix string) (string, json.RawMessage, error) {
	id, ok := jsonx.String(jsonx.Member(args, interim.Argument))
	if !ok {
		return "", nil, fmt.Errorf("the argument %q must be the id of a task, a string", interim.Argument)
	}
	id = strings.TrimPrefix(id, prefix)
	args, err := jsonx.Marshal(map[string]string{interim.Argument: id})
	return id, args, err
}

// requote puts the id that the caller sent where a result quotes the upstream's.
func requote(result *protocol.CallToolResult, own, sent string) {
	for i, c := range result.Content {
		result.Content[i].Text = strings.Replace(c.Text, fmt.Sprintf("%.100q", own), fmt.Sprintf("%.200q", sent), 1)
	}
}

// unreached returns the outcome of a task tool's call that failed with err. If that may pass,
// the caller must not take it for the task's result.
func unreached(ctx context.Context, err error) (*protocol.CallToolResult, error) {
	if ctx.Err() != nil || !traceFrom(ctx).mayPass.Load() {
		return nil, err
	}
	return interim.Unreachable.Result(err.Error() + "\nThe task may still be running. Wait a little, and call this tool again."), nil
}
