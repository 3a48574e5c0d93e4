package protocol

import (
	"encoding/json"

	"github.com/tenon/tenon/jsonrpc"
)

// A TaskStatus is the state of a task.
type TaskStatus string

// The states of a task.
const (
	TaskWorking       TaskStatus = "working"
	TaskInputRequired TaskStatus = "input_required"
	TaskCompleted     TaskStatus = "completed" // Also when the tool's result is an error.
	TaskFailed        TaskStatus = "failed"    // With a JSON-RPC error.
	TaskCancelled     TaskStatus = "cancelled"
)

// Done reports whether the status is final.
func (s TaskStatus) Done() bool { return s == TaskCompleted || s == TaskFailed || s == TaskCancelled }

// A Task is the handle that answers a tools/call (with [ResultTask]), the result
// of tasks/get, and the params of notifications/tasks.
type Task struct {
	TaskID         string                  `json:"taskId"`
	Status         TaskStatus              `json:"status"`
	StatusMessage  string                  `json:"statusMessage,omitzero"`
	CreatedAt      string                  `json:"createdAt"`     // ISO 8601.
	LastUpdatedAt  string                  `json:"lastUpdatedAt"` // ISO 8601.
	TTLMs          *int64                  `json:"ttlMs"`         // From creation; nil is unlimited.
	PollIntervalMs int64                   `json:"pollIntervalMs,omitzero"`
	InputRequests  map[string]InputRequest `json:"inputRequests,omitzero"` // TaskInputRequired
	Result         json.RawMessage         `json:"result,omitzero"`        // TaskCompleted
	Error          *jsonrpc.Error          `json:"error,omitzero"`         // TaskFailed
	ResultBase
}

// TaskParams are the params of tasks/get, tasks/update and tasks/cancel.
type TaskParams struct {
	Meta           Fields `json:"_meta,omitzero"`
	TaskID         string `json:"taskId"`
	InputResponses Fields `json:"inputResponses,omitzero"` // tasks/update
}
