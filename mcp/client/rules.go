package client

import (
	"context"
	"time"

	"github.com/tenon/tenon/protocol"
)

// Rules hold for every client of an [HTTP] or a [Command]. Package config fills them in
// from a file. The zero value allows every tool and sets no timeout.
type Rules struct {
	// Tools, if set, says which tools are listed and may be called, by any method of the client.
	Tools ToolFilter
	// CallTimeout limits a call of a tool, with its wait after an interim result. It also
	// limits reading a resource and getting a prompt. It does not limit [Client.WaitTask].
	// The time that a user takes to sign in, or to answer a modern server, does not count.
	CallTimeout time.Duration
	// ListTimeout limits one page of tools, prompts, resources or templates.
	ListTimeout time.Duration
	// ConnectTimeout is the default of [Options.ConnectTimeout].
	ConnectTimeout time.Duration
}

func (h HTTP) rules() Rules    { return h.Rules }
func (c Command) rules() Rules { return c.Rules }

func rulesOf(to Endpoint) Rules {
	if ruled, ok := to.(interface{ rules() Rules }); ok {
		return ruled.rules()
	}
	return Rules{}
}

// limit applies the timeout that a method has, if any.
func (r *Rules) limit(ctx context.Context, method string) (context.Context, context.CancelFunc) {
	var timeout time.Duration
	switch method {
	case protocol.MethodCallTool, protocol.MethodReadResource, protocol.MethodGetPrompt:
		timeout = r.CallTimeout
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		timeout = r.ListTimeout
	}
	if timeout <= 0 {
		return ctx, func() {}
	}
	return within(ctx, timeout)
}
