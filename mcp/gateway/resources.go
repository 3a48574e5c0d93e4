package gateway

import (
	"context"
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type resources struct{ *view }

func (s resources) List(ctx context.Context) iter.Seq2[mcp.Resource, error] { return fromTop(ctx, s) }

func (s resources) ListAfter(ctx context.Context, cursor string, yield func(mcp.Resource, string) bool) error {
	if requestOf(ctx).Method == protocol.MethodListTemplates {
		return listAfter(ctx, s.view, templatesOf, cursor, func(u *upstream, _ *conn, t *template, cursor string) bool {
			return isShadowed(ctx, s.view, templatesOf, u, t.URITemplate) || yield(s.wrapTemplate(u, t), cursor)
		})
	}
	return listAfter(ctx, s.view, fixedOf, cursor, func(u *upstream, _ *conn, r *protocol.Resource, cursor string) bool {
		if s.viewIsTaken(ctx, u, r.URI) {
			return yield(aliasedView{s.wrapFixed(u, r), u.audience.aliases.alias(r.URI), r.URI}, cursor)
		}
		return isShadowed(ctx, s.view, fixedOf, u, r.URI) || yield(s.wrapFixed(u, r), cursor)
	})
}

func (s resources) wrapFixed(u *upstream, r *protocol.Resource) mcp.Resource {
	return s.newResource(u, mcp.ResourceInfo{
		URI: r.URI, Name: r.Name, Title: r.Title, Description: r.Description, MIMEType: r.MIMEType, Size: r.Size,
		Annotations: r.Annotations, Icons: r.Icons, Meta: r.Meta, Extra: r.Extra,
	})
}

func (s resources) wrapTemplate(u *upstream, t *template) mcp.Resource {
	return s.newResource(u, mcp.ResourceInfo{
		URI: t.URITemplate, Name: t.Name, Title: t.Title, Description: t.Description, MIMEType: t.MIMEType,
		Annotations: t.Annotations, Icons: t.Icons, Meta: t.Meta, Extra: t.Extra,
		// The upstream judges its own variables, unless ".." could lead around a rule here.
		UncheckedVars: !u.opts.hasRules(),
	})
}

func (s resources) newResource(u *upstream, info mcp.ResourceInfo) mcp.Resource {
	return &resource{completer{u, protocol.Reference{Type: protocol.RefResource, URI: info.URI}}, s.forwarder, info}
}

type resource struct {
	completer
	forwarder *forwarder
	info      mcp.ResourceInfo
}

func (r *resource) Info() mcp.ResourceInfo { return r.info }

// Complete leaves out each value that makes a URI which Allow hides, or that is in a hidden
// skill. The server cuts the values to its limit, after its own rules.
func (r *resource) Complete(ctx context.Context, arg protocol.CompleteArgument, filled map[string]string) (protocol.Completion, error) {
	u := r.upstream
	found, err := r.completer.Complete(ctx, arg, filled)
	if err != nil || !u.opts.hasRules() {
		return found, err
	}
	parsed, err := uritmpl.Parse(r.info.URI)
	if err != nil {
		return protocol.Completion{}, err
	}
	return parsed.WithoutHidden(found, arg.Name, filled, len(found.Values), func(uri string) (bool, error) {
		return slices.ContainsFunc([]string{uri, uritmpl.Decode(uri), parsed.Respell(uri)}, func(spelling string) bool {
			return !u.allows(ctx, mcp.KindResource, spelling)
		}), nil
	})
}

func (r *resource) Read(ctx context.Context, uri string, _ map[string]string) (*protocol.ReadResourceResult, error) {
	result, err := forward[*protocol.ReadResourceResult](ctx, r.forwarder, r.upstream, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (protocol.Result, error) {
		return c.ReadResource(ctx, uri, opts)
	})
	if refusedWith(err, protocol.CodeResourceNotFound) || refusedWith(err, jsonrpc.CodeInvalidParams) {
		traceFrom(ctx).failed.Store(false)
		return nil, readFailure(err)
	} else if err != nil {
		return nil, err
	}
	strip(&result.ResultBase)
	for _, part := range result.Contents { // A folder may give its files.
		if part.URI != uri {
			r.upstream.links.add(identityOf(ctx), part.URI)
		}
	}
	result.CacheHint = protocol.CacheHint{} // The upstream does not know who else is asking.
	return result, nil
}
