package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// The scheme and the host of a URI ignore case. The server gives a URI the case that an upstream
// has declared, since that upstream may compare exactly. Another may not, so no other case is served.

// OfferCase offers what the upstreams are known to declare. It sends no request.
func (s resources) OfferCase(ctx context.Context, choice *uritmpl.Choice, early bool) {
	for _, u := range s.upstreams() {
		if alias := string(u.audience.aliases); s.prefixed && schemeOf(choice.URI()) == appScheme {
			choice.Fixed(alias) // Its host is the gateway's own.
		}
		if early || u.admits(ctx) {
			u.offerCase(ctx, choice)
		}
	}
}

// LearnCase reads the lists for a URI that a rule may have refused, as it may allow the
// declared case alone. Without rules, locate has read them.
func (s resources) LearnCase(ctx context.Context, uri string) {
	if !s.opts.hasRules() {
		return
	}
	var reading sync.WaitGroup
	for _, u := range s.admitted(ctx) {
		reading.Go(func() { _ = u.readDeclarations(ctx, s.prefixed, uri, false) }) // Then the URI is not found.
	}
	reading.Wait()
}

// offerCase offers the case in which the upstream is known to list a URI, to have a template for
// it, or to have linked to it.
func (u *upstream) offerCase(ctx context.Context, choice *uritmpl.Choice) {
	uri := choice.URI()
	if c := u.pool.existingConn(ctx); c != nil {
		fixed := c.catalog.resources.known()
		if listed := cmp.Or(listedAt(fixed, uri), fixed.get(anyCaseAlias(uri))); listed != nil {
			choice.Fixed(listed.URI)
			return
		}
		for _, t := range c.catalog.templates.known().filter(func(t *template) bool { return t.parsed != nil }) {
			choice.Template(t.parsed)
		}
	}
	for _, spelling := range append(u.links.heads.Spellings(uri), uri) {
		if !u.links.when(identityOf(ctx), spelling).IsZero() {
			choice.Beside(spelling)
		}
	}
}

// checkCase refuses a URI that the upstream declares in another case, or could take for one that
// a rule refuses. lend is as for [pool.listConn].
func (u *upstream) checkCase(ctx context.Context, lend bool, uri string) error {
	hasRules := u.opts.hasRules()
	if hasRules {
		if err := u.readDeclarations(ctx, lend, uri, true); err != nil {
			return u.explain(ctx, err) // A rule may name what is in the unread part.
		}
	} else if u.mayListOtherCase(ctx, uri) {
		_ = u.readDeclarations(ctx, lend, uri, false) // Then the upstream gets the URI as it is.
	}
	if uritmpl.Choose(uri, func(choice *uritmpl.Choice) { u.offerCase(ctx, choice) }) != uri {
		return mcp.ErrNotFound
	}
	if !hasRules {
		return nil
	}
	return u.checkOtherCases(ctx, uri)
}

// mayListOtherCase reports whether a long list is worth reading on for a URI whose host is not
// known to be listed in this case. It is if capitals are in use, or middleware may hold a rule.
func (u *upstream) mayListOtherCase(ctx context.Context, uri string) bool {
	c := u.pool.existingConn(ctx)
	if c == nil {
		return false
	}
	known := c.catalog.resources.known()
	if known.isScanned() || listedAt(known, uri) != nil || slices.Contains(likelyCases(c, uri, nil), uri) {
		return false
	}
	return u.opts.Setup != nil || !uritmpl.IsLower(uri) && !c.catalog.hasTemplateFor(uri) ||
		len(known.filter(func(r *protocol.Resource) bool { return !uritmpl.IsLower(r.URI) })) > 0
}

// lists reports whether a URI, or a template's text, is known to be listed in this case.
func (c *catalog) lists(uri string) bool {
	return listedAt(c.resources.known(), uri) != nil || c.templates.known().get(uri) != nil
}

func (c *catalog) hasTemplateFor(uri string) bool {
	return len(c.templates.known().filter(func(t *template) bool { return t.fits(uri) })) > 0
}

// readDeclarations reads the lists that could have a URI in another case, unless it is listed as it is.
func (u *upstream) readDeclarations(ctx context.Context, lend bool, uri string, patient bool) error {
	c, err := u.pool.listConn(ctx, lend)
	if err != nil || c.catalog.lists(uri) {
		return err
	}
	_, _ = c.catalog.templates.scanned(ctx) // No URI is claimed without them.
	if u.hasSkills() {
		_, _ = c.catalog.skills.scanned(ctx) // isInHiddenSkill takes a failure for a refusal.
	}
	if _, err = c.catalog.resources.search(ctx, (*index[protocol.Resource]).isScanned, patient); isOutage(err) {
		return err
	}
	return nil
}

// checkOtherCases asks the rules about the cases that a URI may have which the upstream has not declared.
func (u *upstream) checkOtherCases(ctx context.Context, uri string) error {
	c := u.pool.existingConn(ctx)
	if c != nil && c.catalog.lists(uri) {
		return nil
	}
	// A link in a result may only echo the caller.
	isDeclared := c != nil && c.catalog.hasTemplateFor(uri) || !u.links.when(identity{}, uri).IsZero()
	refused := func(other string) bool {
		return other != uri && (!u.allows(ctx, mcp.KindResource, other) || !u.showsResource(ctx, other))
	}
	for _, spelling := range slices.Compact([]string{uri, uritmpl.Decode(uri)}) {
		guesses := u.links.heads.Spellings(spelling)
		if !isDeclared && slices.ContainsFunc(likelyCases(c, spelling, guesses), refused) {
			return mcp.ErrNotFound
		}
		if slices.ContainsFunc(guesses, func(other string) bool { return u.isInHiddenSkill(ctx, other) }) {
			return errInHiddenSkill
		}
	}
	return nil
}

// likelyCases returns a URI in the cases of what is listed at its host, or else the guesses. c may be nil.
func likelyCases(c *conn, uri string, guesses []string) (cases []string) {
	if c == nil {
		return guesses
	}
	add := func(declared string) {
		if recased, fits := uritmpl.HeadOf(declared).Recase(uri); fits && !slices.Contains(cases, recased) {
			cases = append(cases, recased)
		}
	}
	for _, r := range c.catalog.resources.known().filter(func(*protocol.Resource) bool { return true }) {
		add(r.URI)
	}
	for _, t := range c.catalog.templates.known().filter(func(t *template) bool { return t.parsed != nil && !t.parsed.HostVaries() }) {
		add(t.URITemplate)
	}
	if cases == nil {
		return guesses
	}
	return cases
}
