// Package interim has the tool results that tell a client without the tasks extension of a
// task. The server makes them, the client reads them, and a gateway renames their tools.
package interim

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// Key has three uses. In a result's _meta it holds a Notice or a Miss. In a tool's _meta it
// marks the wait tool or the cancel tool. As a client's extension, it says that the client takes
// these results even from a tool that requires tasks.
const Key = "tenon/task"

// The usual names of the two tools, and their one argument.
const (
	WaitTool   = "wait_for_task"
	CancelTool = "cancel_task"
	Argument   = "task_id"
)

// A Notice describes a task that has no result: it goes on, has failed or was cancelled.
type Notice struct {
	// Task has no Result and no InputRequests.
	Task       *protocol.Task `json:"task"`
	WaitTool   string         `json:"waitTool"`
	CancelTool string         `json:"cancelTool"`
}

// Result returns the tool result that carries n. It always has IsError. No other result may
// lack the structured content of an output schema, and no program takes one for the tool's
// output. The text tells the model whether anything has failed.
func (n *Notice) Result() *protocol.CallToolResult {
	encoded, _ := jsonx.Marshal(n) // The task was read from JSON.
	return &protocol.CallToolResult{
		Content: []protocol.Content{protocol.Text(n.text())}, IsError: true,
		ResultBase: protocol.ResultBase{Meta: protocol.Fields{Key: encoded}},
	}
}

func (n *Notice) text() string {
	t, progress := n.Task, ""
	switch {
	case t.Status == protocol.TaskFailed:
		return fmt.Sprintf("Task %s has failed: %s", t.TaskID, t.StatusMessage)
	case t.Status.Done():
		return fmt.Sprintf("Task %s was cancelled, and has no result.", t.TaskID)
	case t.Status == protocol.TaskInputRequired:
		progress = "\nIt has a question, which the next wait asks."
	case t.StatusMessage != "":
		progress = fmt.Sprintf("\nProgress: %q", t.StatusMessage)
	}
	return fmt.Sprintf("Still running. Nothing has failed, so do not repeat the call that started this work: it goes on as task %s.%s\n"+
		"To get the result, call %s with {%q: %q}, as often as it takes. To stop the work, call %s with the same argument.",
		t.TaskID, progress, n.WaitTool, Argument, t.TaskID, n.CancelTool)
}

// Read returns the Notice of a result, or nil if it is a tool's own.
func Read(result *protocol.CallToolResult) *Notice {
	encoded := result.Meta[Key]
	if encoded == nil || !result.IsError {
		return nil
	}
	n := new(Notice)
	if jsonx.Unmarshal(encoded, n) != nil || n.Task == nil || n.Task.TaskID == "" || n.WaitTool == "" {
		return nil
	}
	return n
}

// Mark returns the value of Key for the tool whose usual name is given.
func Mark(usualName string) []byte { return jsonx.AppendString(nil, usualName) }

// Role returns WaitTool or CancelTool for the _meta of one of those, whatever its name is, and
// otherwise "".
func Role(meta protocol.Fields) string {
	role, _ := jsonx.String(meta[Key])
	return role
}

// Split returns the prefix that gateways have put before a tool's name, and reports whether
// the rest is a name that a server gives the tool with this role.
func Split(name, role string) (prefix string, ok bool) {
	prefix = Prefix(name)
	rest := strings.TrimPrefix(name[len(prefix):], "tenon_")
	return prefix, rest == role && (role == WaitTool || role == CancelTool)
}

// UsualRole returns the role that a tool of this name could have, or "".
func UsualRole(name string) string {
	for _, role := range []string{WaitTool, CancelTool} {
		if _, ok := Split(name, role); ok {
			return role
		}
	}
	return ""
}

// Prefix returns what gateways have put before a tool's name or a task's id. An id has the
// same prefix as the tools that take it.
func Prefix(name string) string {
	if i := strings.LastIndex(name, "__"); i >= 0 {
		return name[:i+len("__")]
	}
	return ""
}
