package gateway

import (
	"fmt"

	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// metaForAll, in the _meta of a task tool, says that callers with the tasks extension need the
// tool too. A gateway in front of this one reads it.
const metaForAll = "tenon/task-for-all"

// A taskTool is an upstream's wait tool or cancel tool, with which a caller goes on after an
// interim result. The zero value is any other tool.
type taskTool struct {
	role string
	// usual says that its name is one that Tenon gives such a tool. Only then does it follow
	// the access of other tools, since any upstream can set the mark.
	usual  bool
	forAll bool // The upstream's tasks are not relayed as tasks.
}

func readTaskTool(t *protocol.Tool, relayed bool) taskTool {
	role := interim.Role(t.Meta)
	if role != interim.WaitTool && role != interim.CancelTool {
		return taskTool{}
	}
	_, usual := interim.Split(t.Name, role)
	return taskTool{role: role, usual: usual, forAll: !relayed || t.Meta[metaForAll] != nil}
}

// describe returns the gateway's own definition of the tool. The access rules may not have
// allowed it, so none of the upstream's text reaches a model.
func (t taskTool) describe(upstream, name string) *protocol.Tool {
	tool := &protocol.Tool{
		Name: name, Title: "Wait for a task",
		Description: fmt.Sprintf("Wait for a task of server %q that an earlier call left running. Returns its result, or says that it is still running.", upstream),
		InputSchema: fmt.Appendf(nil, `{"type":"object","properties":{%[1]q:{"type":"string","description":"The id of the task."}},"required":[%[1]q]}`, interim.Argument),
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)},
		Meta:        protocol.Fields{interim.Key: interim.Mark(t.role)},
	}
	if t.role == interim.CancelTool {
		tool.Title, tool.Description = "Cancel a task", fmt.Sprintf("Stop a task of server %q that an earlier call left running.", upstream)
		tool.Annotations = &protocol.ToolAnnotations{ReadOnlyHint: new(false), DestructiveHint: new(true), IdempotentHint: new(true), OpenWorldHint: new(false)}
	}
	if t.forAll {
		tool.Meta[metaForAll] = []byte("true")
	}
	return tool
}

// goesOn reports whether a result tells of a task that has not ended. It is no failure, though
// it has IsError.
func goesOn(result *protocol.CallToolResult) bool {
	n := interim.Read(result)
	return n != nil && !n.Task.Status.Done()
}
