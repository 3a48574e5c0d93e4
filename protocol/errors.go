package protocol

import (
	"github.com/tenon/tenon/jsonrpc"
)

// The error codes that MCP adds to those of JSON-RPC.
const (
	CodeResourceNotFound   = -32002 // Legacy only; see [Version.ShapeError].
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// UnsupportedVersionData is the data of a [CodeUnsupportedVersion] error.
type UnsupportedVersionData struct {
	Supported []Version `json:"supported"`
	Requested Version   `json:"requested"`
}

// MissingCapabilityData is the data of a [CodeMissingCapability] error.
type MissingCapabilityData struct {
	RequiredCapabilities *ClientCapabilities `json:"requiredCapabilities"`
}

// ShapeError returns the response that reports err in this revision. id is zero
// if the request's could not be read. A code that the modern era reserves but does
// not define becomes -32603 there.
func (v Version) ShapeError(id jsonrpc.ID, err *jsonrpc.Error) *jsonrpc.Message {
	const lastReserved = -32099 // MCP alone assigns the codes from -32020 down to this.
	shaped := *err
	if v.Has(Stateless) {
		switch code := shaped.Code; {
		case code == CodeResourceNotFound:
			shaped.Code = jsonrpc.CodeInvalidParams
		case lastReserved <= code && code < CodeUnsupportedVersion:
			shaped.Code = jsonrpc.CodeInternalError
		}
	}
	if id.IsZero() || id == jsonrpc.NullID() {
		if id = jsonrpc.NullID(); v.Has(OptionalErrorID) {
			id = jsonrpc.ID{}
		}
	}
	return &jsonrpc.Message{ID: id, Error: &shaped}
}
