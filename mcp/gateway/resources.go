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

// A template is an upstream's resource template, ready to match.
type template struct {
	protocol.ResourceTemplate
	parsed *uritmpl.Template // Nil if it is malformed.
}

func hasResources(c protocol.ServerCapabilities) bool { return c.Resources != nil }

func resourceList() list[protocol.Resource] {
	return list[protocol.Resource]{
		kind: mcp.KindResource, method: protocol.MethodListResources, member: "resources", maxEntries: maxListEntries, offered: hasResources,
		key: func(r *protocol.Resource) string { return r.URI },
		aliases: func(r *protocol.Resource) []string {
			if plain := uritmpl.Loose.Of(r.URI).String(); plain != r.URI {
				return []string{plain}
			}
			return nil
		},
	}
}

// maxTemplates is low, since each is compiled, and is tried for each read.
const maxTemplates = 2000

func templateList() list[template] {
	return list[template]{
		kind: mcp.KindResource, method: protocol.MethodListTemplates, member: "resourceTemplates", maxEntries: maxTemplates, offered: hasResources,
		key: func(t *template) string { return t.URITemplate },
		prepare: func(_ *conn, _ *client.Client, t *template) bool {
			t.parsed, _ = uritmpl.Parse(t.URITemplate) // The server logs the fault when it lists it.
			return true
		},
	}
}

func fixedOf(c *conn) *directory[protocol.Resource] { return &c.resources }
func templatesOf(c *conn) *directory[template]      { return &c.templates }

func (s resources) List(ctx context.Context) iter.Seq2[mcp.Resource, error] { return fromTop(ctx, s) }

func (s resources) ListAfter(ctx context.Context, cursor string, yield func(mcp.Resource, string) bool) error {
	if requestOf(ctx).Method == protocol.MethodListTemplates {
		return listAfter(ctx, s.view, templatesOf, cursor, func(c *conn, t *template, cursor string) bool {
			return isShadowed(ctx, s.view, templatesOf, c.u, t.URITemplate) || yield(wrapTemplate(c.u, t), cursor)
		})
	}
	return listAfter(ctx, s.view, fixedOf, cursor, func(c *conn, r *protocol.Resource, cursor string) bool {
		if s.viewIsTaken(ctx, c.u, r.URI) {
			return yield(aliasedView{wrapFixed(c.u, r), c.u.viewAlias(r.URI), r.URI}, cursor)
		}
		return isShadowed(ctx, s.view, fixedOf, c.u, r.URI) || yield(wrapFixed(c.u, r), cursor)
	})
}

// isShadowed reports, with a warning, that a URI of u's leads this caller to an earlier upstream.
func isShadowed[T any](ctx context.Context, v *view, pick func(*conn) *directory[T], u *upstream, uri string) bool {
	for _, earlier := range v.upstreams() {
		if earlier.rank >= u.rank {
			break
		}
		c := earlier.existingConn(ctx)
		if c != nil && pick(c).index.Load().get(uri) != nil && v.allows(ctx, earlier, mcp.KindResource, uri) {
			u.warnOnce("gateway: an earlier upstream has the same URI, so only the scoped form reaches this one", uri, "earlier", earlier.Name)
			return true
		}
	}
	return false
}

// maxEagerURIBytes bounds a URI that the server has not held to its own limit.
const maxEagerURIBytes = 2 << 10

func (t *template) fits(uri string) bool {
	if t.parsed == nil {
		return false
	}
	_, ok := t.parsed.Match(uri)
	return ok
}

func wrapFixed(u *upstream, r *protocol.Resource) mcp.Resource {
	return newResource(u, mcp.ResourceInfo{
		URI: r.URI, Name: r.Name, Title: r.Title, Description: r.Description, MIMEType: r.MIMEType, Size: r.Size,
		Annotations: r.Annotations, Icons: r.Icons, Meta: r.Meta, Extra: r.Extra,
	})
}

func wrapTemplate(u *upstream, t *template) mcp.Resource {
	return newResource(u, mcp.ResourceInfo{
		URI: t.URITemplate, Name: t.Name, Title: t.Title, Description: t.Description, MIMEType: t.MIMEType,
		Annotations: t.Annotations, Icons: t.Icons, Meta: t.Meta, Extra: t.Extra,
		// The upstream judges its own variables, unless ".." could lead around a rule here.
		UncheckedVars: u.g.opts.Allow == nil && u.g.opts.Server.Visible == nil,
	})
}

func newResource(u *upstream, info mcp.ResourceInfo) mcp.Resource {
	return &resource{completer{u, protocol.Reference{Type: protocol.RefResource, URI: info.URI}}, info}
}

type resource struct {
	completer
	info mcp.ResourceInfo
}

func (r *resource) Info() mcp.ResourceInfo { return r.info }

// Complete leaves out each value that makes a URI which Allow hides. The server cuts the
// values to its limit, after its own rules.
func (r *resource) Complete(ctx context.Context, arg protocol.CompleteArgument, filled map[string]string) (protocol.Completion, error) {
	u := r.upstream
	found, err := r.completer.Complete(ctx, arg, filled)
	if err != nil || u.g.opts.Allow == nil {
		return found, err
	}
	parsed, err := uritmpl.Parse(r.info.URI)
	if err != nil {
		return protocol.Completion{}, err
	}
	return parsed.WithoutHidden(found, arg.Name, filled, len(found.Values), func(uri string) (bool, error) {
		return slices.ContainsFunc([]string{uri, uritmpl.Decode(uri), parsed.Respell(uri)}, func(spelling string) bool {
			return !u.scoped.allows(ctx, u, mcp.KindResource, spelling)
		}), nil
	})
}

func (r *resource) Read(ctx context.Context, uri string, _ map[string]string) (*protocol.ReadResourceResult, error) {
	result, err := forward[*protocol.ReadResourceResult](ctx, r.upstream, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (protocol.Result, error) {
		return c.ReadResource(ctx, uri, opts)
	})
	if refusedWith(err, protocol.CodeResourceNotFound) || refusedWith(err, jsonrpc.CodeInvalidParams) {
		traceFrom(ctx).failed.Store(false)
		return nil, mcp.ErrNotFound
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
