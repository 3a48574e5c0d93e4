package gateway

import (
	"context"
	"errors"
	"iter"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type prompts struct{ *view }

func (s prompts) List(ctx context.Context) iter.Seq2[mcp.Prompt, error] {
	return listAll(ctx, s.view, func(u *upstream) *directory[protocol.Prompt] { return &u.prompts }, s.wrap)
}

func (s prompts) Find(ctx context.Context, name string) (mcp.Prompt, error) {
	u, name, err := s.route(ctx, mcp.KindPrompt, name)
	if err != nil {
		return nil, err
	}
	definition, err := u.prompts.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.wrap(u, definition), nil
}

func (s prompts) wrap(u *upstream, p *protocol.Prompt) mcp.Prompt {
	return &prompt{completer{u, protocol.Reference{Type: protocol.RefPrompt, Name: p.Name}}, mcp.PromptInfo{
		Name: s.name(u, p.Name), Title: p.Title, Description: p.Description, Arguments: p.Arguments,
		Icons: p.Icons, Meta: p.Meta, Extra: p.Extra,
	}}
}

type prompt struct {
	completer
	info mcp.PromptInfo
}

func (p *prompt) Info() mcp.PromptInfo { return p.info }

func (p *prompt) Get(ctx context.Context, args map[string]string) (*protocol.GetPromptResult, error) {
	result, err := forward(ctx, p.upstream, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (*protocol.GetPromptResult, error) {
		return c.GetPrompt(ctx, p.ref.Name, args, opts)
	})
	if refusedWith(err, jsonrpc.CodeInvalidParams) { // The arguments are the caller's.
		p.upstream.prompts.forget()
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%v", err)
	} else if err != nil {
		return nil, err
	}
	strip(&result.ResultBase)
	return result, nil
}

// A completer completes the arguments of an upstream's prompt or template.
type completer struct {
	upstream *upstream
	ref      protocol.Reference
}

func (c completer) Complete(ctx context.Context, arg protocol.CompleteArgument, filled map[string]string) (protocol.Completion, error) {
	var found *protocol.Completion
	conn, err := c.upstream.client(ctx)
	if err == nil {
		found, err = conn.Complete(ctx, &protocol.CompleteParams{Ref: c.ref, Argument: arg, Context: protocol.CompleteContext{Arguments: filled}})
	}
	switch {
	case refusedWith(err, jsonrpc.CodeMethodNotFound):
		return protocol.Completion{}, nil
	case err != nil:
		return protocol.Completion{}, c.upstream.explain(ctx, err)
	}
	return *found, nil
}

func refusedWith(err error, code int) bool {
	e, ok := errors.AsType[*client.Error](err)
	return ok && e.Code == code
}
