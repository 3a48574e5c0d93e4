package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// initialize settles the session on a legacy revision: v, or the one that the server prefers.
func (s *session) initialize(ctx context.Context, v protocol.Version) error {
	var r protocol.InitializeResult
	params := protocol.InitializeParams{ProtocolVersion: v, Capabilities: s.opts.Capabilities, ClientInfo: s.opts.Info}
	if err := s.exchange(ctx, v, protocol.MethodInitialize, params, &r); err != nil {
		return err
	}
	if !r.ProtocolVersion.Has(protocol.Handshake) || s.opts.Version != "" && r.ProtocolVersion != v {
		return fmt.Errorf("the server speaks %.20q, not %s", r.ProtocolVersion, v)
	}
	v = r.ProtocolVersion
	s.server = Server{Version: v, Info: r.ServerInfo, Capabilities: r.Capabilities, Instructions: r.Instructions}
	if _, err := s.link.send(ctx, v, &jsonrpc.Message{Method: protocol.NotifyInitialized}); err != nil {
		return err
	}
	s.link.listen() // A server may ping there, and end a session that does not answer.
	if s.opts.Answer != nil || s.opts.OnLog != nil {
		s.awaitListening(ctx)
	}
	if s.opts.LogLevel != "" && r.Capabilities.Logging != nil {
		err := s.exchange(ctx, v, protocol.MethodSetLevel, protocol.SetLevelParams{Level: s.opts.LogLevel}, nil)
		if _, refused := errors.AsType[*Error](err); !refused {
			return err
		}
		s.opts.Logger.Warn("mcp client: the server refused the log level", "error", err)
	}
	return nil
}
