package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/redact"
	"github.com/tenon/tenon/protocol"
)

// maxErrorData bounds the data of an upstream's error, which a model may have to read.
const maxErrorData = 8 << 10

// errorData returns the data of the upstream's error in err, or nil. Data that is too long,
// or that tells of a network or a database, becomes a string of what may be shown.
func errorData(err error) json.RawMessage {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || slices.Contains([]string{"", "null", `""`, "{}"}, string(refusal.Data)) {
		return nil
	}
	text := string(refusal.Data)
	if len(text) > maxErrorData {
		text = fmt.Sprintf("%s… (%d bytes in all)", strings.ToValidUTF8(text[:maxErrorData], ""), len(text))
	}
	if text = redact.Text(errors.New(text)); text != string(refusal.Data) {
		return jsonx.AppendString(nil, text)
	}
	return refusal.Data
}

// withCode returns err as a JSON-RPC error that has the upstream's data.
func withCode(code int, err error) error {
	return &jsonrpc.Error{Code: code, Message: redact.Text(err), Data: errorData(err)}
}

// relayErrorData is middleware that passes on the data of an upstream's error. It is added
// only here, so that the error's text, which logs and traces get, does not have it.
func relayErrorData(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		result, err := next(ctx, req)
		if errorData(err) != nil {
			return nil, withCode(jsonrpc.CodeInternalError, err)
		}
		return result, err
	}
}

// toolFailure returns the outcome of a tool's call that failed with err. A model reads only
// text, so the upstream's data goes there.
func toolFailure(err error) (*protocol.CallToolResult, error) {
	data := errorData(err)
	if data == nil {
		return nil, err
	}
	text := fmt.Sprintf("%s\ndata: %s", redact.Text(err), data)
	return &protocol.CallToolResult{IsError: true, Content: []protocol.Content{protocol.Text(text)}}, nil
}

// readFailure returns the error of a resource's read that the upstream refused as not found
// or invalid. The server's own error has the URI.
func readFailure(err error) error {
	others := jsonx.Rewrite(errorData(err), func(name string, value []byte) []byte {
		if name == "uri" {
			return nil
		}
		return value
	})
	if others == nil || string(others) == "{}" {
		return mcp.ErrNotFound
	}
	return withCode(protocol.CodeResourceNotFound, err) // A modern caller gets -32602.
}
