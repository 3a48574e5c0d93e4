package client

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// lookUp lists the tools as far as the named one, to learn how it is called. A list that
// fails teaches nothing, which leaves the call's own outcome to report.
func (c *Client) lookUp(ctx context.Context, name string, opts *CallOptions) *knownTool {
	for tool, err := range List[protocol.Tool](ctx, c, protocol.MethodListTools, "tools", opts.followUp()) {
		if err != nil || tool.Name == name {
			break
		}
	}
	return c.tools.get(name)
}

// request sends one round of a request. A tool's call that is refused for its headers did
// not run, so as the specification asks, it is sent once more if the list gives others.
func (c *Client) request(ctx context.Context, s *session, method string, params []byte, opts *CallOptions) (json.RawMessage, error) {
	send := func() (json.RawMessage, error) {
		return s.request(ctx, s.server.Version, s.composer.newID(), method, params, opts)
	}
	if method != protocol.MethodCallTool || c.opts.MaxRounds < 0 {
		return send()
	}
	name, _ := jsonx.String(jsonx.Member(params, "name"))
	known := c.tools.get(name)
	raw, err := send()
	// Under any other status the reply had become a stream, and the tool may have started.
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != protocol.CodeHeaderMismatch || e.Status != http.StatusBadRequest {
		return raw, err
	}
	args := jsonx.Member(params, "arguments")
	differs := func(now *knownTool) bool {
		return !maps.EqualFunc(known.headers(args), now.headers(args), slices.Equal)
	}
	if differs(c.tools.get(name)) || differs(c.lookUp(ctx, name, opts)) { // Another call may have listed meanwhile.
		return send()
	}
	return raw, err
}
