package gateway

import (
	"context"
	"iter"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type resources struct{ *view }

// A template is an upstream's resource template, ready to match.
type template struct {
	*protocol.ResourceTemplate
	parsed *uritmpl.Template // Nil if it is malformed.
}

func parseTemplate(wire *protocol.ResourceTemplate) *template {
	parsed, _ := uritmpl.Parse(wire.URITemplate) // The server logs the fault when it lists it.
	return &template{wire, parsed}
}

func fixedOf(u *upstream) *directory[protocol.Resource] { return &u.resources }
func templatesOf(u *upstream) *directory[template]      { return &u.templates }

func (s resources) List(ctx context.Context) iter.Seq2[mcp.Resource, error] {
	if mcp.RequestFrom(ctx).Method == protocol.MethodListTemplates {
		return listAll(ctx, s.view, templatesOf, wrapTemplate)
	}
	return listAll(ctx, s.view, fixedOf, wrapFixed)
}

func (s resources) Find(ctx context.Context, uri string) (mcp.Resource, error) {
	u, found, err := s.search(ctx, uri, false)
	if err != nil {
		u, found, err = s.search(ctx, uri, true)
	}
	if err != nil {
		return nil, err
	}
	if req := mcp.RequestFrom(ctx); req != nil && (req.Method == protocol.MethodSubscribe || req.Method == protocol.MethodListen) {
		u.follow(uri)
	}
	return found, nil
}

// search finds the first upstream that lists a URI, or else the most specific
// template that fits it.
func (s resources) search(ctx context.Context, uri string, fresh bool) (*upstream, mcp.Resource, error) {
	var templates []*listing[template]
	var both sync.WaitGroup
	both.Go(func() { templates = gather(ctx, s.view, templatesOf, fresh) })
	fixed := gather(ctx, s.view, fixedOf, fresh)
	both.Wait()

	var owner *upstream
	var best *template
	var candidates []*upstream // Those that may serve a URI that they do not list.
	var unanswered bool
	for i, u := range s.upstreams {
		if !s.allows(ctx, u, mcp.KindResource, uri) {
			continue
		}
		if fixed[i] != nil && fixed[i].byKey[uri] != nil {
			return u, wrapFixed(u, fixed[i].byKey[uri]), nil
		}
		c := u.up.Load()
		if fixed[i] == nil || templates[i] == nil || c == nil {
			unanswered = true
			continue
		}
		if t := templates[i].byKey[uri]; t != nil {
			return u, wrapTemplate(u, t), nil
		}
		listed := false
		for _, t := range templates[i].entries {
			if !t.fits(uri) {
				continue
			}
			listed = true
			if (best == nil || t.parsed.Literals > best.parsed.Literals) && s.allows(ctx, u, mcp.KindResource, t.URITemplate) {
				owner, best = u, t
			}
		}
		if !listed && c.Server().Capabilities.Resources != nil {
			candidates = append(candidates, u)
		}
	}
	switch {
	case best != nil:
		return owner, wrapTemplate(owner, best), nil
	case unanswered && len(s.upstreams) == 1:
		return nil, nil, s.upstreams[0].explain(ctx, errDown)
	case fresh && !unanswered && len(candidates) == 1 && strings.Contains(uri, ":") && !strings.Contains(uri, "{"):
		// A tool may link to a resource that is not listed. Asking several servers
		// for it would tell each of the others' URIs.
		return candidates[0], wrapFixed(candidates[0], &protocol.Resource{URI: uri}), nil
	}
	return nil, nil, mcp.ErrNotFound
}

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

func (r *resource) Read(ctx context.Context, uri string, _ map[string]string) (*protocol.ReadResourceResult, error) {
	result, err := forward(ctx, r.upstream, func(ctx context.Context, c *client.Client, opts *client.CallOptions) (*protocol.ReadResourceResult, error) {
		return c.ReadResource(ctx, uri, opts)
	})
	if refusedWith(err, protocol.CodeResourceNotFound) || refusedWith(err, jsonrpc.CodeInvalidParams) {
		return nil, mcp.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	strip(&result.ResultBase)
	result.CacheHint = protocol.CacheHint{} // The upstream does not know who else is asking.
	return result, nil
}
