package openapi

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A patternChecker finds out which patterns a server can enforce, by offering each to
// a server of its own. Documents hold patterns in the dialects of many languages.
type patternChecker struct {
	server *mcp.Server
	known  map[string]bool
}

func (p *patternChecker) valid(pattern string) bool {
	if strings.HasPrefix(pattern, "/^") { // A JavaScript literal, which no text would match.
		return false
	}
	if p.server == nil {
		p.server = mcp.NewServer("patterns", "1", &mcp.Options{Logger: slog.New(slog.DiscardHandler)})
		p.known = map[string]bool{}
	}
	if _, ok := p.known[pattern]; !ok {
		input := append(appendString(value(`{"type":"object","properties":{"text":{"pattern":`), pattern), "}}}"...)
		p.known[pattern] = p.server.Update(mcp.Changes{
			Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "pattern"}},
			Tools:  []mcp.Tool{probe{Name: "pattern", InputSchema: json.RawMessage(input)}},
		}) == nil
	}
	return p.known[pattern]
}

func (p *patternChecker) close() {
	if p.server != nil {
		_ = p.server.Shutdown(context.Background()) // It has no calls to wait for.
	}
}

// A probe is a tool that is added to a server, and never called.
type probe mcp.ToolInfo

func (p probe) Info() mcp.ToolInfo { return mcp.ToolInfo(p) }

func (probe) Call(context.Context, json.RawMessage) (*protocol.CallToolResult, error) {
	return nil, errors.ErrUnsupported
}
