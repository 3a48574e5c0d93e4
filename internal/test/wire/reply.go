package wire

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/tenon/tenon/protocol"
)

// A Reply is a response that has ended.
type Reply struct {
	Status int
	Header http.Header
	Text   string // The messages, one a line.
	Last   Message
	Broken bool // The body was cut short.
}

// Want checks the status, the error code (0 for none), and the parts of Text.
func (r *Reply) Want(status, code int, parts ...string) *Reply {
	t := r.Last.t
	t.Helper()
	if r.Status != status || r.Code() != code {
		t.Errorf("got status %d and code %d, want %d and %d: %.2000s", r.Status, r.Code(), status, code, r.Text)
	}
	WantText(t, r.Text, parts...)
	return r
}

// OK is Want for a result that is not a tool's error.
func (r *Reply) OK(parts ...string) *Reply {
	r.Last.t.Helper()
	return r.Want(200, 0, append(parts, `!"isError"`)...)
}

// WantToolError is Want for a tool's error that has no structured content.
func (r *Reply) WantToolError(parts ...string) *Reply {
	r.Last.t.Helper()
	return r.Want(200, 0, append(parts, `"isError":true`, `!"structuredContent"`)...)
}

// WantNotFound is Want for a revision's error for an unknown resource.
func (r *Reply) WantNotFound(v protocol.Version) *Reply {
	r.Last.t.Helper()
	if v >= firstModern {
		return r.Want(200, -32602, "not found")
	}
	return r.Want(200, -32002)
}

// Code returns the error's code, or 0.
func (r *Reply) Code() int {
	code, _ := strconv.Atoi(r.Last.JSON("error.code"))
	return code
}

// Result returns what is at a path within the result, as Message.Get does.
func (r *Reply) Result(path string) string { return r.Last.Get("result." + path) }

// ToolText returns the first text of a tool's result, or else all of Text.
func (r *Reply) ToolText() string {
	if r.Result("content.0") == "" {
		return r.Text
	}
	return r.Result("content.0.text")
}

// Names returns the names in a list's result, with spaces between.
func (r *Reply) Names() string {
	var names []string
	for _, list := range []string{"tools", "prompts", "resources", "resourceTemplates"} {
		for _, entry := range r.Last.Items("result." + list) {
			names = append(names, entry.Get("name"))
		}
	}
	return strings.Join(names, " ")
}
