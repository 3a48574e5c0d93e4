// Package rpcerr makes the JSON-RPC errors that a server sends.
package rpcerr

import (
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
)

// The codes of refusals that MCP has no code for: -31000 minus the HTTP status.
const (
	CodeUnauthorized    = -31401
	CodeForbidden       = -31403
	CodeSessionNotFound = -31404
	CodeRateLimited     = -31429
	CodeUnavailable     = -31503
	CodeTimeout         = -31504
)

// Data is the data of an error with one of this package's codes.
type Data struct {
	Scopes       []string `json:"scopes,omitzero"`
	RetryAfterMs int64    `json:"retryAfterMs,omitzero"`
}

// DataOf returns a refusal's data, which is optional.
func DataOf(err *jsonrpc.Error) Data {
	var data Data
	_ = jsonx.Unmarshal(err.Data, &data)
	return data
}

// RetryAfter is how long the client should wait, or zero.
func (d Data) RetryAfter() time.Duration { return time.Duration(d.RetryAfterMs) * time.Millisecond }

// Refusal returns an error with one of this package's codes.
func Refusal(code int, message string, data Data) *jsonrpc.Error {
	encoded, _ := jsonx.Marshal(data) // Strings and integers always encode.
	return &jsonrpc.Error{Code: code, Message: message, Data: encoded}
}

const retrySoonMs, retryLateMs = 1000, 60_000

// Unavailable returns a refusal that asks the client to try again in a second.
func Unavailable(reason string) *jsonrpc.Error {
	return Refusal(CodeUnavailable, reason, Data{RetryAfterMs: retrySoonMs})
}

// Full returns a refusal for want of room in the Store, which comes back slowly.
func Full(reason string) *jsonrpc.Error {
	return Refusal(CodeUnavailable, reason, Data{RetryAfterMs: retryLateMs})
}

// IsFull reports whether err came from Full.
func IsFull(err *jsonrpc.Error) bool {
	return err.Code == CodeUnavailable && DataOf(err).RetryAfterMs == retryLateMs
}

// IsOutage reports whether trying again soon may help.
func IsOutage(err *jsonrpc.Error) bool {
	return err.Code == CodeUnavailable && DataOf(err).RetryAfterMs == retrySoonMs
}

// InvalidParams returns an error with the code -32602.
func InvalidParams(format string, args ...any) *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, format, args...)
}

// InvalidRequest returns an error with the code -32600.
func InvalidRequest(format string, args ...any) *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, format, args...)
}

// Internal returns an error with the code -32603.
func Internal(format string, args ...any) *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.CodeInternalError, format, args...)
}

// MethodNotFound returns an error with the code -32601.
func MethodNotFound(method string) *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "method not found: %.100q", method)
}

// Coded returns err if it picks the code of a reply, or else nil. A wrapped
// *jsonrpc.Error does not pick it, since it may be another server's.
func Coded(err error) *jsonrpc.Error {
	if e, ok := err.(*jsonrpc.Error); ok { //nolint:errorlint // Only an unwrapped error counts.
		return e
	}
	return nil
}

// From returns err as a client gets it: with its own code, or else with -32603.
func From(err error) *jsonrpc.Error {
	if e := Coded(err); e != nil {
		return e
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
}
