package mcp

import (
	"cmp"
	"context"
	"errors"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/protocol"
)

const maxCompletions = 100

func (c *catalog) complete(ctx context.Context, r *request) (protocol.Result, error) {
	if offer := c.offered(); !offer.prompts && !offer.resources {
		return nil, rpcerr.MethodNotFound(r.Method)
	}
	var p protocol.CompleteParams
	if err := r.decodeParams(&p); err != nil {
		return nil, err
	}
	item := Item{KindPrompt, p.Ref.Name}
	switch {
	case p.Argument.Name == "":
		return nil, rpcerr.InvalidParams(`"argument" needs a "name"`)
	case p.Ref.Type == protocol.RefResource && len(p.Ref.URI) <= c.limits.MaxURIBytes:
		item = Item{KindResource, p.Ref.URI}
	case p.Ref.Type != protocol.RefPrompt:
		return nil, rpcerr.InvalidParams(`"ref" must be a %q, or a %q with a URI of at most %d bytes`, protocol.RefPrompt, protocol.RefResource, c.limits.MaxURIBytes)
	}
	e, _, err := c.find(ctx, item)
	if e != nil && errors.Is(err, errHidden) { // The template is what completes.
		err = nil
	}
	if item.Kind == KindResource && c.needsOtherCase(ctx, item.Name, e, err) {
		err = ErrNotFound
	}
	var result protocol.CompleteResult
	// A completer may look in the folder that is typed so far. No such value could be read.
	if err == nil && e.completer != nil && cmp.Or(e.checkVars(p.Context.Arguments), e.checkVars(map[string]string{"": p.Argument.Value})) == nil {
		r.out.releaseReadLoop()
		result.Completion, err = e.completer.Complete(ctx, p.Argument, p.Context.Arguments)
		if err == nil && e.template != nil && (c.hasRules(KindResource) || c.view(KindResource).scoped) {
			result.Completion, err = e.template.WithoutHidden(result.Completion, p.Argument.Name, p.Context.Arguments, maxCompletions,
				func(uri string) (bool, error) { return c.refuses(ctx, uri) })
		}
	}
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, unknown(item.Kind, r.sentAs(item.Name)[0])
	case err != nil:
		return nil, err
	}
	if found := &result.Completion; len(found.Values) > maxCompletions {
		found.Total, found.HasMore, found.Values = cmp.Or(found.Total, new(len(found.Values))), true, found.Values[:maxCompletions]
	}
	return &result, nil
}

// refuses reports whether the caller may not read a URI. One that names nothing is not refused.
func (c *catalog) refuses(ctx context.Context, uri string) (bool, error) {
	_, _, err := c.find(ctx, Item{KindResource, c.declaredCase(ctx, uri, false)})
	if refused := isRefusal(err); refused || errors.Is(err, ErrNotFound) {
		return refused, nil
	}
	return false, err
}
