package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A holding is what is known of one upstream's resources.
type holding struct {
	u         *upstream
	conn      *conn
	fixed     *index[protocol.Resource]
	templates *index[template]
	err       error // Why a list could not be read.
}

// locate finds who serves a URI. It reads no more of the lists than it takes to be sure:
// a URI is never tried at several servers, which would tell each of the others' URIs.
func (s resources) locate(ctx context.Context, uri string) (*upstream, mcp.Resource, error) {
	u, own := s.unaliasView(uri)
	among, lend := s.upstreams(), s.prefixed
	if u != nil { // As its scoped server would.
		among, lend = []*upstream{u}, false
	}
	owner, found, err := s.locateAmong(ctx, among, lend, own)
	if err == nil {
		err = owner.checkCase(ctx, lend, own)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case owner.isInHiddenSkill(ctx, own):
		return nil, nil, errInHiddenSkill
	case u != nil:
		return u, aliasedView{found, uri, own}, nil
	}
	return owner, found, nil
}

// locateAmong is locate for a URI that is no alias. lend is as for [pool.listConn].
func (s resources) locateAmong(ctx context.Context, upstreams []*upstream, lend bool, uri string) (*upstream, mcp.Resource, error) {
	var all []*holding
	for _, u := range upstreams {
		if u.allows(ctx, mcp.KindResource, uri) && u.allows(ctx, mcp.KindResource, uritmpl.Decode(uri)) {
			all = append(all, &holding{u: u})
		}
	}
	var loading sync.WaitGroup
	for _, h := range all {
		if !h.takeKnown(ctx, lend) {
			loading.Go(func() { h.load(ctx) })
		}
	}
	loading.Wait()
	for i := 0; schemeOf(uri) == appScheme && i < len(all)-1; i++ {
		if h := all[i]; h.err == nil && h.conn.catalog.hasView(ctx, uri) {
			all = all[:i+1] // Later Apps have an alias for theirs.
		}
	}
	if h, found := s.choose(ctx, all, uri, false); h != nil {
		return h.u, found, nil
	}

	searching, stop := context.WithCancel(ctx)
	defer stop()
	for _, h := range all {
		if h.err == nil {
			loading.Go(func() {
				if h.search(searching, uri) {
					stop()
				}
			})
		}
	}
	loading.Wait()
	if h, found := s.choose(ctx, all, uri, true); h != nil {
		return h.u, found, nil
	}
	if len(all) == 1 && len(upstreams) == 1 && all[0].err != nil {
		return nil, nil, all[0].u.explain(ctx, all[0].err)
	}
	if slices.ContainsFunc(all, func(h *holding) bool { return isOutage(h.err) }) {
		return nil, nil, errNotFoundYet
	}
	return nil, nil, mcp.ErrNotFound
}

// takeKnown reports whether there is nothing to load.
func (h *holding) takeKnown(ctx context.Context, lend bool) bool {
	if h.conn, h.err = h.u.pool.listConn(ctx, lend); h.err != nil {
		return true
	}
	h.fixed, h.templates = h.conn.catalog.resources.known(), h.conn.catalog.templates.known()
	return h.fixed.isBegun() && h.templates.isScanned()
}

// load reads the templates, and the first page of the resources.
func (h *holding) load(ctx context.Context) {
	var both sync.WaitGroup
	var err error
	both.Go(func() { h.templates, err = h.conn.catalog.templates.scanned(ctx) })
	h.fixed, h.err = h.conn.catalog.resources.survey(ctx, (*index[protocol.Resource]).isBegun)
	both.Wait()
	h.err = cmp.Or(h.err, err)
}

// search reads on in each list that could tell of a URI, and reports whether it is listed.
func (h *holding) search(ctx context.Context, uri string) bool {
	c := h.conn.catalog
	var others sync.WaitGroup
	var err error
	others.Go(func() {
		h.templates, err = c.templates.survey(ctx, func(*index[template]) bool { return false })
	})
	others.Go(func() { // These add links, or else there is nothing to find in them.
		linked := func() bool { return !h.u.links.when(identity{}, uri).IsZero() }
		if schemeOf(uri) == appScheme {
			_, _ = c.tools.survey(ctx, func(*index[definition]) bool { return linked() })
		} else {
			_, _ = c.skills.survey(ctx, func(*index[skill]) bool { return linked() })
		}
	})
	h.fixed, h.err = c.resources.survey(ctx, func(x *index[protocol.Resource]) bool { return listedAt(x, uri) != nil })
	others.Wait()
	h.err = cmp.Or(h.err, err)
	return listedAt(h.fixed, uri) != nil
}

// choose picks the first upstream that lists a URI, or else the last that linked to it, or
// else the most specific template, or else the only upstream that could have it. searched
// says that the lists have been read as far as they can be.
func (s resources) choose(ctx context.Context, all []*holding, uri string, searched bool) (*holding, mcp.Resource) {
	var claims []claim
	var unanswered bool
	for _, h := range all {
		unanswered = unanswered || h.err != nil
		if h.conn == nil {
			continue
		}
		if r := listedAt(h.fixed, uri); r != nil {
			if h.u.allows(ctx, mcp.KindResource, r.URI) {
				return h, s.wrapFixed(h.u, r)
			}
			continue
		}
		if t := h.templates.get(uri); t != nil {
			return h, s.wrapTemplate(h.u, t)
		}
		if c, ok := h.claim(ctx, uri); ok {
			claims = append(claims, c)
		}
	}
	if len(claims) == 0 {
		return nil, nil
	}
	best := slices.MaxFunc(claims, claim.compare)
	if best.template != nil {
		return best.holding, s.wrapTemplate(best.u, best.template)
	}
	if best.linked.IsZero() {
		if best = soleClaim(claims, uri, searched); best.holding == nil || unanswered {
			return nil, nil
		}
	}
	return best.holding, s.wrapFixed(best.u, &protocol.Resource{URI: uri})
}

// A claim is an upstream that may serve a URI which it is not known to list.
type claim struct {
	*holding
	linked   time.Time
	template *template
}

func (c claim) compare(other claim) int {
	return cmp.Or(c.linked.Compare(other.linked), compareTemplates(c.template, other.template))
}

// compareTemplates orders by how specific they are, with nil lowest.
func compareTemplates(a, b *template) int {
	literals := func(t *template) int {
		if t == nil {
			return -1
		}
		return t.parsed.Literals
	}
	return cmp.Compare(literals(a), literals(b))
}

// claim fails if the upstream cannot serve the URI, or would in a way that the caller is
// not allowed. The upstream may take one spelling for another, so each is asked about.
func (h *holding) claim(ctx context.Context, uri string) (claim, bool) {
	c, cl := claim{holding: h}, h.conn.up.Load()
	if cl == nil || !hasResources(cl.Server().Capabilities) || !h.templates.isScanned() {
		return c, false
	}
	fitting := h.templates.filter(func(t *template) bool { return t.fits(uri) })
	slices.SortFunc(fitting, func(a, b *template) int { return strings.Compare(a.URITemplate, b.URITemplate) })
	for _, t := range fitting {
		if !h.u.allows(ctx, mcp.KindResource, t.parsed.Respell(uri)) {
			return c, false
		}
		if compareTemplates(t, c.template) > 0 && h.u.allows(ctx, mcp.KindResource, t.URITemplate) {
			c.template = t
		}
	}
	c.linked = h.u.links.when(identityOf(ctx), uri)
	return c, c.template != nil || len(fitting) == 0 && schemeOf(uri) != "" && !strings.Contains(uri, "{")
}

// soleClaim returns the only upstream that could have a URI, or the zero claim.
func soleClaim(claims []claim, uri string, searched bool) claim {
	if len(claims) > 1 {
		claims = slices.DeleteFunc(claims, func(c claim) bool { return !c.fixed.hasScheme(uri) && !c.templates.hasScheme(uri) })
	}
	// A whole list that lacks the URI is cheap to read again, and may have gained a template
	// that access rules name. A long one is not read for a single resource.
	if len(claims) == 1 && (searched || !claims[0].fixed.isWhole() && claims[0].fixed.hasScheme(uri)) {
		return claims[0]
	}
	return claim{}
}
