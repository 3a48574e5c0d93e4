package gateway

import (
	"context"
	"iter"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type prompts struct{ *view }

func (s prompts) List(ctx context.Context) iter.Seq2[mcp.Prompt, error] { return fromTop(ctx, s) }

func (s prompts) ListAfter(ctx context.Context, cursor string, yield func(mcp.Prompt, string) bool) error {
	return listAfter(ctx, s.view, promptsOf, cursor, func(u *upstream, _ *conn, p *protocol.Prompt, cursor string) bool {
		return yield(s.wrap(u, p), cursor)
	})
}

func (s prompts) Find(ctx context.Context, name string) (mcp.Prompt, error) {
	u, name, err := s.route(ctx, mcp.KindPrompt, name)
	if err != nil {
		return nil, err
	}
	definition, err := find(ctx, u, promptsOf, name)
	if err != nil {
		return nil, err
	}
	return s.wrap(u, definition), nil
}

func (s prompts) wrap(u *upstream, p *protocol.Prompt) mcp.Prompt {
	return &prompt{completer{u, protocol.Reference{Type: protocol.RefPrompt, Name: p.Name}}, s.forwarder, mcp.PromptInfo{
		Name: s.prefix(u) + p.Name, Title: p.Title, Description: p.Description, Arguments: p.Arguments,
		Icons: p.Icons, Meta: p.Meta, Extra: p.Extra,
	}}
}

type prompt struct {
	completer
	forwarder *forwarder
	info      mcp.PromptInfo
}

func (p *prompt) Info() mcp.PromptInfo { return p.info }

func (p *prompt) Get(ctx context.Context, args map[string]string) (*protocol.GetPromptResult, error) {
	result, err := forward[*protocol.GetPromptResult](ctx, p.forwarder, p.upstream, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (protocol.Result, error) {
		return c.GetPrompt(ctx, p.ref.Name, args, opts)
	})
	if refusedWith(err, jsonrpc.CodeInvalidParams) { // The arguments are the caller's.
		return nil, withCode(jsonrpc.CodeInvalidParams, err)
	} else if err != nil {
		return nil, err
	}
	strip(&result.ResultBase)
	for i, m := range result.Messages {
		if m.Role != protocol.RoleAssistant { // Some servers write "system", which no revision has.
			result.Messages[i].Role = protocol.RoleUser
		}
		p.upstream.links.addContent(ctx, m.Content)
		result.Messages[i].Content = conform(m.Content)
	}
	return result, nil
}

// A completer completes the arguments of an upstream's prompt or template.
type completer struct {
	upstream *upstream
	ref      protocol.Reference
}

func (c completer) Complete(ctx context.Context, arg protocol.CompleteArgument, filled map[string]string) (protocol.Completion, error) {
	conn, cl, err := c.upstream.client(ctx)
	if err != nil {
		return protocol.Completion{}, err
	}
	// A legacy caller that hangs up cancels nothing, and a completion has no other time limit.
	asking, stop := context.WithTimeout(ctx, conn.opts.longestListWait())
	defer stop()
	found, err := cl.Complete(counted(asking, conn), &protocol.CompleteParams{Ref: c.ref, Argument: arg, Context: protocol.CompleteContext{Arguments: filled}})
	conn.reportLoss(err)
	switch {
	case err != nil && asking.Err() != nil:
		return protocol.Completion{}, c.upstream.explain(ctx, errSlow)
	case refusedWith(err, jsonrpc.CodeMethodNotFound):
		return protocol.Completion{}, nil
	case err != nil:
		return protocol.Completion{}, c.upstream.explain(ctx, err)
	}
	return *found, nil
}
