package harness

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// CallAsModel calls a tool, and returns what a host shows its model, even if that only names a task.
func CallAsModel(ctx context.Context, c *client.Client, tool string, args any) (*protocol.CallToolResult, error) {
	result := new(protocol.CallToolResult)
	return result, c.Call(ctx, protocol.MethodCallTool, map[string]any{"name": tool, "arguments": args}, result, nil)
}

var waitInstruction = regexp.MustCompile(`call wait_for_task with \{"task_id": "(\w+)"\}`)

// RunningTask returns the task that a result's text tells the model to wait for, or "".
func RunningTask(result *protocol.CallToolResult) string {
	if found := waitInstruction.FindStringSubmatch(Text(result)); found != nil {
		return found[1]
	}
	return ""
}

// Text returns the text of a result's blocks.
func Text(result *protocol.CallToolResult) (text string) {
	for _, block := range result.Content {
		text += block.Text
	}
	return text
}

// WaitAsModel calls wait_for_task until the result no longer says to.
func WaitAsModel(ctx context.Context, c *client.Client, id string) (*protocol.CallToolResult, error) {
	for {
		result, err := CallAsModel(ctx, c, "wait_for_task", map[string]string{"task_id": id})
		if err != nil || RunningTask(result) != id && !strings.Contains(Text(result), "cannot be reached at the moment") {
			return result, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
