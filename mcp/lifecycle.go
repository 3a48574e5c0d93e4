package mcp

import (
	"context"
	"maps"

	"github.com/tenon/tenon/protocol"
)

func (s *Server) initialize(ctx context.Context, c *call) (protocol.Result, error) {
	if _, err := c.stringParam("protocolVersion"); err != nil {
		return nil, err
	}
	h := newHandshake(c)
	if !c.from.onConn {
		c.newSession = s.sealSession(c, h)
	} else if err := s.shakeHands(ctx, c.from, h); err != nil {
		return nil, err
	}
	return &protocol.InitializeResult{
		ProtocolVersion: c.Version,
		Capabilities:    s.capabilities(c.Version),
		ServerInfo:      s.info,
		Instructions:    s.opts.Instructions,
	}, nil
}

func (s *Server) discover(_ context.Context, c *call) (protocol.Result, error) {
	return &protocol.DiscoverResult{
		SupportedVersions: s.served.Versions(),
		Capabilities:      s.capabilities(c.Version),
		Instructions:      s.opts.Instructions,
		CacheHint:         s.opts.ListCache.hint(),
	}, nil
}

func (s *Server) capabilities(v protocol.Version) protocol.ServerCapabilities {
	offer := s.catalog.offered()
	caps := protocol.ServerCapabilities{Logging: protocol.Fields{}, Extensions: maps.Clone(s.opts.Extensions)}
	if offer.tools {
		caps.Tools = &protocol.ListCapability{ListChanged: true}
	}
	if offer.resources {
		caps.Resources = &protocol.ListCapability{ListChanged: true, Subscribe: true}
	}
	if offer.prompts {
		caps.Prompts = &protocol.ListCapability{ListChanged: true}
	}
	if offer.resources || offer.prompts {
		caps.Completions = protocol.Fields{}
	}
	if offer.tasks && v.Has(protocol.Stateless) {
		caps.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
		maps.Copy(caps.Extensions, s.opts.Extensions)
	}
	return caps
}
