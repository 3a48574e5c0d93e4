package client

import (
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// A Server is what a server says of itself.
type Server struct {
	Version      protocol.Version // The revision in use.
	Info         protocol.Implementation
	Capabilities protocol.ServerCapabilities
	Instructions string
	// Stateful says that the server can keep state for this client: it holds a connection,
	// as a subprocess does, or has issued a session id.
	Stateful bool
}

// hasLegacyTasks reports whether the server runs tools as the tasks of 2025-11-25.
func (s Server) hasLegacyTasks() bool {
	return !s.Version.Has(protocol.Stateless) && jsonx.Member(jsonx.Member(s.Capabilities.Extra["tasks"], "requests"), "tools") != nil
}
