// Package mirror writes and checks the HTTP headers that mirror a message's body:
// Mcp-Method, Mcp-Name and Mcp-Param.
package mirror

import (
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/httpx/header"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// TargetParam returns the param that names the target of a method, which the
// Mcp-Name header mirrors, or "" if it has none.
func TargetParam(method string) string {
	switch method {
	case protocol.MethodCallTool, protocol.MethodGetPrompt:
		return "name"
	case protocol.MethodReadResource:
		return "uri"
	case protocol.MethodGetTask, protocol.MethodUpdateTask, protocol.MethodCancelTask:
		return "taskId"
	}
	return ""
}

// Check compares Mcp-Method and Mcp-Name with the method and target (see
// [TargetParam]) in the body. Headers that are there must match even when they
// are not required, since a proxy may have routed on them. A header that is
// repeated, on several lines or joined with commas, must match in every copy.
func Check(h http.Header, method, target string, required bool) *jsonrpc.Error {
	switch lines := h[protocol.HeaderMethod]; {
	case len(lines) == 0 && required:
		return Missing(protocol.HeaderMethod)
	case slices.ContainsFunc(lines, func(line string) bool { return !header.Repeats(line, method) }):
		return Mismatch(protocol.HeaderMethod, strings.Join(lines, ", "), method)
	case TargetParam(method) == "":
		return nil
	}
	return checkMirror(h, protocol.HeaderName, target, false, required)
}

// checkMirror compares every copy of an Mcp-Name or Mcp-Param header with the body's text.
func checkMirror(h http.Header, name, want string, isNumber, required bool) *jsonrpc.Error {
	if len(h[name]) == 0 && required {
		return Missing(name)
	}
	for _, value := range h[name] {
		if header.Repeats(value, want) { // The text may have commas of its own.
			value = want
		} else if first := header.FirstCopy(value); header.Repeats(value, first) {
			value = first
		}
		got, err := protocol.DecodeHeader(value)
		if err != nil {
			return jsonrpc.Errorf(protocol.CodeHeaderMismatch, "header %s %v", name, err)
		}
		if got != want && (!isNumber || integerText(got) != want) {
			return Mismatch(name, got, want)
		}
	}
	return nil
}

// Missing returns the error for a header that is required.
func Missing(name string) *jsonrpc.Error {
	return jsonrpc.Errorf(protocol.CodeHeaderMismatch, "header %s is missing; it must mirror the body", name)
}

// Mismatch returns the error for a header that differs from the body.
func Mismatch(name, sent, body string) *jsonrpc.Error {
	return jsonrpc.Errorf(protocol.CodeHeaderMismatch, "header %s is %.64q, but the body has %.64q", name, sent, body)
}

// smallNumber keeps exact arithmetic on a number cheap.
var smallNumber = regexp.MustCompile(`^-?\d{1,40}(\.\d{1,40})?([eE][+-]?\d{1,2})?$`)

// integerText writes 42.0 and 4.2e1 as 42, and leaves all else alone.
func integerText(number string) string {
	if smallNumber.MatchString(number) {
		if n, ok := new(big.Rat).SetString(number); ok && n.IsInt() {
			return n.RatString()
		}
	}
	return number
}
