// Package results holds a kept result to the access rules of the tool that made it, even once
// that tool is gone. It joins mcp, which has the rules, to overflow and gateway.
package results

import (
	"context"
	"encoding/json"
)

// Package mcp sets these. server is an *mcp.Server.
var (
	// RecordTool returns a record of the running tool, to store beside its result.
	RecordTool func(ctx context.Context, server any) json.RawMessage
	// Authorize is Server.Authorize for an earlier result of a tool. record is nil for a result
	// of an earlier release.
	Authorize func(ctx context.Context, server any, tool string, record json.RawMessage) error
)

// A Relay is a Source of other servers' tools.
type Relay interface {
	// ToolIsRemoved reports whether a tool is gone for all callers, and the relay's rules would
	// allow it to this one.
	ToolIsRemoved(ctx context.Context, name, upstreamName string) bool
}

// Relayed is a tool of a [Relay].
type Relayed interface {
	// UpstreamName is empty if the tool only stands in for one whose server cannot be reached.
	UpstreamName() string
}
