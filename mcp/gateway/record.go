package gateway

import (
	"time"

	"github.com/tenon/tenon/mcp"
)

// An Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	OutcomeOK            Outcome = "ok"
	OutcomeToolError     Outcome = "tool_error"     // The tool said that it failed.
	OutcomeRefused       Outcome = "refused"        // Unknown, not allowed, malformed or over a limit.
	OutcomeFailed        Outcome = "failed"         // The upstream gave an error, or no answer.
	OutcomeCancelled     Outcome = "cancelled"      // The caller gave up.
	OutcomeInputRequired Outcome = "input_required" // The caller may send it again, with answers.
	OutcomeTask          Outcome = "task"           // It goes on as a task, whose end, or the wait for it, has a Record too.
)

// A Record tells [Options.Audit] of one request. It holds no arguments and no result.
type Record struct {
	// Caller is nil for an anonymous one.
	Caller *mcp.Caller
	// Method is tools/call, resources/read or prompts/get.
	Method string
	// Upstream is empty for the gateway's own tools, and for what belongs to no upstream.
	Upstream string
	// Name is the tool, the prompt or the URI, as the caller wrote it. It can be any text.
	Name     string
	Outcome  Outcome
	Duration time.Duration
}
