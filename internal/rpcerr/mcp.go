package rpcerr

import (
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// MissingCapability returns the error for a request that cannot be served
// without capabilities that the client did not declare.
func MissingCapability(message string, required *protocol.ClientCapabilities) *jsonrpc.Error {
	return withData(&jsonrpc.Error{Code: protocol.CodeMissingCapability, Message: message}, protocol.MissingCapabilityData{RequiredCapabilities: required})
}

// ResourceNotFound returns the error for a URI that names no resource.
func ResourceNotFound(uri string) *jsonrpc.Error {
	return withData(jsonrpc.Errorf(protocol.CodeResourceNotFound, "resource not found: %.200q", uri), map[string]string{"uri": uri})
}

func withData(err *jsonrpc.Error, data any) *jsonrpc.Error {
	err.Data, _ = jsonx.Marshal(data) // Data that cannot be encoded is left out.
	return err
}
