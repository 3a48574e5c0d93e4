package interim

import (
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// A Miss says why the wait tool or the cancel tool did not get to a task. It lets a client tell
// that from a task whose own result is an error.
type Miss string

// The misses.
const (
	Unknown     Miss = "unknown"     // The caller has no such task.
	Unreachable Miss = "unreachable" // The same call may work later.
)

// Result returns the tool result that carries m, with a text for the model.
func (m Miss) Result(text string) *protocol.CallToolResult {
	return &protocol.CallToolResult{
		Content: []protocol.Content{protocol.Text(text)}, IsError: true,
		ResultBase: protocol.ResultBase{Meta: protocol.Fields{Key: jsonx.AppendString(nil, m)}},
	}
}

// ReadMiss returns the Miss of a result, or "".
func ReadMiss(result *protocol.CallToolResult) Miss {
	if m, _ := jsonx.String(result.Meta[Key]); result.IsError {
		return Miss(m)
	}
	return ""
}

const ended = `"ended"`

// Ended returns the cancel tool's result for a task that has an outcome, which may be unread.
func Ended(text string) *protocol.CallToolResult {
	return &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(text)}, ResultBase: protocol.ResultBase{Meta: protocol.Fields{Key: []byte(ended)}}}
}

// HadEnded reports whether a result came from Ended.
func HadEnded(result *protocol.CallToolResult) bool { return string(result.Meta[Key]) == ended }
