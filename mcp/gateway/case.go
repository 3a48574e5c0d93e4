package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// The scheme and the host of a URI ignore case. An upstream is sent the case that it declared,
// since it may compare exactly. Rules see that case too, since it may not.

// FindsAnyCase tells the server not to try other spellings.
func (resources) FindsAnyCase() {}

// ownURI returns the upstream that an alias points to, or nil, and a caller's URI as its
// upstream declares it. It sends no request.
func (s resources) ownURI(ctx context.Context, uri string) (*upstream, string) {
	u, own := s.unaliasView(uri)
	if u != nil {
		return u, declaredCase(ctx, []*upstream{u}, own)
	}
	return nil, declaredCase(ctx, s.admitted(ctx), own)
}

// locateInAnyCase is locateAmong, and also returns the URI in its declared case.
func (s resources) locateInAnyCase(ctx context.Context, among []*upstream, lend bool, sent string) (*upstream, mcp.Resource, string, error) {
	admitted := slices.DeleteFunc(slices.Clone(among), func(u *upstream) bool { return !u.admits(ctx) })
	uri := declaredCase(ctx, admitted, sent)
	owner, found, err := s.locateAmong(ctx, among, lend, uri)
	hasRules := s.opts.Allow != nil || s.opts.Server.Visible != nil
	if hasRules && err == nil {
		if err := owner.readDeclarations(ctx, lend, uri); err != nil {
			return nil, nil, "", owner.explain(ctx, err) // A rule may name what is in the unread part.
		}
	} else if s.opts.Allow != nil && errors.Is(err, mcp.ErrNotFound) { // A rule may allow the declared case alone.
		for _, u := range admitted {
			_ = u.readDeclarations(ctx, lend, uri) // Then the URI is not found.
		}
	}
	if declared := declaredCase(ctx, admitted, sent); declared != uri {
		uri = declared
		owner, found, err = s.locateAmong(ctx, among, lend, uri)
	}
	if hasRules && err == nil {
		err = owner.checkOtherCases(ctx, uri)
	}
	return owner, found, uri, err
}

// readDeclarations reads the lists that could have a URI in another case, unless it is listed as it is.
func (u *upstream) readDeclarations(ctx context.Context, lend bool, uri string) error {
	c, err := u.pool.listConn(ctx, lend)
	if err != nil || listedAt(c.catalog.resources.known(), uri) != nil || c.catalog.templates.known().get(uri) != nil {
		return err
	}
	_, _ = c.catalog.templates.scanned(ctx) // No URI is claimed without them.
	if u.hasSkills() {
		_, _ = c.catalog.skills.scanned(ctx) // isInHiddenSkill takes a failure for a refusal.
	}
	if _, err = c.catalog.resources.scanned(ctx); isOutage(err) {
		return err
	}
	return nil
}

// declaredCase returns a URI in the case in which some upstreams are known to list it, to have
// a template for it, or to have linked to it. In each of these, the same case wins.
func declaredCase(ctx context.Context, upstreams []*upstream, uri string) string {
	var listed *protocol.Resource
	var catalogs []*catalog
	for _, u := range upstreams {
		c := u.pool.existingConn(ctx)
		if c == nil {
			continue
		}
		fixed := c.catalog.resources.known()
		if listedAt(fixed, uri) != nil || c.catalog.templates.known().get(uri) != nil {
			return uri
		}
		if catalogs = append(catalogs, c.catalog); listed == nil {
			listed = fixed.get(anyCaseAlias(uri))
		}
	}
	if listed != nil {
		recased, _ := uritmpl.HeadOf(listed.URI).Recase(uri)
		return recased
	}
	templates := templatesFor(catalogs, uri)
	if recased := uritmpl.RecaseAmong(templates, func(t *template) *uritmpl.Template { return t.parsed }, uri); recased != uri {
		return recased
	}
	isLinked := func(u *upstream, uri string) bool { return !u.links.when(identityOf(ctx), uri).IsZero() }
	if slices.ContainsFunc(upstreams, func(u *upstream) bool { return isLinked(u, uri) }) {
		return uri
	}
	for _, u := range upstreams {
		for _, other := range u.links.heads.Spellings(uri) {
			if isLinked(u, other) && !slices.ContainsFunc(templates, func(t *template) bool { return t.fits(uri) }) {
				return other
			}
		}
	}
	return uri
}

// templatesFor returns the known templates whose scheme and host fit a URI in any case.
func templatesFor(catalogs []*catalog, uri string) (templates []*template) {
	for _, c := range catalogs {
		own := c.templates.known().filter(func(t *template) bool { return t.parsed != nil && t.parsed.MayFit(uri) })
		slices.SortFunc(own, func(a, b *template) int { return strings.Compare(a.URITemplate, b.URITemplate) })
		templates = append(templates, own...)
	}
	return templates
}

// checkOtherCases refuses a URI that the upstream could take for one that a rule refuses.
func (u *upstream) checkOtherCases(ctx context.Context, uri string) error {
	c := u.pool.existingConn(ctx)
	if c != nil && (listedAt(c.catalog.resources.known(), uri) != nil || c.catalog.templates.known().get(uri) != nil) {
		return nil
	}
	guesses := u.links.heads.Spellings(uri)
	others := []string{declaredCase(ctx, []*upstream{u}, uri)}
	hasTemplate := c != nil && slices.ContainsFunc(templatesFor([]*catalog{c.catalog}, uri), func(t *template) bool { return t.fits(uri) })
	if !hasTemplate && u.links.when(identity{}, uri).IsZero() { // A link in a result may only echo the caller.
		others = append(others, likelyCases(c, uri, guesses)...)
	}
	for _, other := range others {
		visible := u.opts.Server.Visible
		if other != uri && (!u.allows(ctx, mcp.KindResource, other) || visible != nil && !visible(ctx, mcp.Item{Kind: mcp.KindResource, Name: other})) {
			return mcp.ErrNotFound
		}
	}
	if slices.ContainsFunc(guesses, func(other string) bool { return u.isInHiddenSkill(ctx, other) }) {
		return errInHiddenSkill
	}
	return nil
}

// likelyCases returns the cases that a URI may have which the upstream has not declared: those
// of the listed resources at its host, or else the guesses. c may be nil.
func likelyCases(c *conn, uri string, guesses []string) (cases []string) {
	if c != nil {
		for _, r := range c.catalog.resources.known().filter(func(*protocol.Resource) bool { return true }) {
			if recased, fits := uritmpl.HeadOf(r.URI).Recase(uri); fits && !slices.Contains(cases, recased) {
				cases = append(cases, recased)
			}
		}
	}
	if cases == nil {
		return guesses
	}
	return cases
}
