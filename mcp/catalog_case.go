package mcp

import (
	"context"
	"errors"

	"github.com/tenon/tenon/internal/uritmpl"
)

// declaredCase returns a URI in the case of what is known to be listed. early is as for [uricase.Source].
func (c *catalog) declaredCase(ctx context.Context, uri string, early bool) string {
	if len(uri) > c.limits.MaxURIBytes || c.get(Item{KindResource, uri}) != nil {
		return uri
	}
	v := c.view(KindResource)
	if len(v.sources) == 0 && !v.capitals && uritmpl.IsLower(uri) {
		return uri
	}
	return uritmpl.Choose(uri, func(choice *uritmpl.Choice) {
		for _, e := range c.fixedInAnyCase(choice.URI()) {
			choice.Fixed(e.Name)
		}
		for _, e := range v.matchers {
			choice.Template(e.template)
		}
		for _, src := range v.sources {
			src.cases().OfferCase(ctx, choice, early)
		}
	})
}

// isSettled reports whether a URI has its declared case, and no source could show another.
func (c *catalog) isSettled(ctx context.Context, uri string) bool {
	if len(c.view(KindResource).sources) > 0 {
		return c.get(Item{KindResource, uri}) != nil
	}
	return c.declaredCase(ctx, uri, true) == uri
}

// isMiss reports whether an error of find says that the item is missing, and not hidden.
func isMiss(err error) bool { return errors.Is(err, ErrNotFound) && !errors.Is(err, errHidden) }
