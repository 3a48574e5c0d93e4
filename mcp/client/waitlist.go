package client

import (
	"bytes"
	"log/slog"
	"maps"
	"regexp"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
)

// A waitlist holds the calls on a stream that have no reply yet, and fails those whose
// reply will not come. It is safe for concurrent use.
type waitlist struct {
	log   *slog.Logger
	calls sync.Map // jsonrpc.ID to waiter
}

// A waiter is a call that has no reply yet.
type waiter struct {
	failed chan error
	size   int
}

// fail ends a call whose reply will not come.
func (l *waitlist) fail(id jsonrpc.ID, err error) {
	if w, ok := l.calls.LoadAndDelete(id); ok {
		w.(waiter).failed <- err
	}
}

var (
	firstPayload = regexp.MustCompile(`"(result|error|method|params)"\s*:`)
	trailingID   = regexp.MustCompile(`,\s*"id"\s*:\s*(\d[\d.eE+-]*|"[\d.]+")\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)
)

// dropUnreadable fails the call that a message answers, when the message is over the
// limit or is not JSON. data holds both ends of it, or nothing.
func (l *waitlist) dropUnreadable(data []byte, err error) {
	head, tail := bytes.TrimSpace(data[:min(edge, len(data))]), data[max(0, len(data)-edge):]
	var payload string
	if found := firstPayload.FindSubmatch(head); found != nil {
		payload = string(found[1])
	}
	isObject := bytes.HasPrefix(head, []byte("{"))
	if isObject && (payload == "result" || payload == "error") {
		written := jsonx.Member(head, "id")
		if found := trailingID.FindSubmatch(tail); found != nil {
			written = found[1]
		}
		var id jsonrpc.ID
		if id.UnmarshalJSON(written) == nil {
			l.fail(asSent(id), err)
			return
		}
	} else if len(data) > 0 && (isObject && payload != "" || !isObject && payload == "") {
		l.log.Warn("mcp client: dropped something that is no reply", "error", err)
		return
	}
	// Any call might wait for it in vain. They are gathered first, to spare the
	// calls that their callers make next.
	for id := range maps.Collect(l.calls.Range) {
		l.fail(id.(jsonrpc.ID), err)
	}
}

// smallRequest is a size that no server's limit is below.
const smallRequest = 1 << 10

// failUnread takes an error without an id, which is how a server refuses a message
// over its own limit. If any request was over it, the largest was.
func (l *waitlist) failUnread(e *jsonrpc.Error) {
	var largest any
	size := smallRequest
	for id, w := range l.calls.Range {
		if n := w.(waiter).size; n > size {
			largest, size = id, n
		}
	}
	if largest != nil && (e.Code == jsonrpc.CodeInvalidRequest || e.Code == jsonrpc.CodeParseError) {
		l.fail(largest.(jsonrpc.ID), serverError(e))
	}
}
