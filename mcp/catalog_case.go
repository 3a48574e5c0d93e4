package mcp

import (
	"context"
	"errors"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/uritmpl"
)

// A spelling is the URI of a request as the client sent it, and as middleware was given it.
type spelling struct {
	sent, given string
	last        bool // The request will not pass through the middleware again.
}

// sentURI returns the URI that the request names, as its client knows it.
func (r *request) sentURI() string {
	if r.Name == r.uri.given {
		return r.uri.sent
	}
	return r.Name
}

// An otherCaseError is "not found" for a URI that middleware has not seen in its declared case.
type otherCaseError struct {
	error
	declared string
	of       *responder // Its request's.
}

func (e *otherCaseError) Unwrap() error { return e.error }

// checkCase returns an otherCaseError if a Source spells the request's URI differently. e may be nil.
func (r *request) checkCase(e *entry) error {
	if e == nil || !e.fromSource || r.uri.last || r.Name != r.uri.given {
		return nil
	}
	if declared := e.recase(r.Name); declared != r.Name {
		return &otherCaseError{rpcerr.ResourceNotFound(r.sentURI()), declared, r.out}
	}
	return nil
}

// findTarget is findResource for the URI that a request names.
func (c *catalog) findTarget(ctx context.Context, r *request, follow bool) (*entry, map[string]string, error) {
	e, vars, err := c.findResource(ctx, r.Name, follow)
	if other := r.checkCase(e); other != nil {
		return nil, nil, other
	}
	if errors.Is(err, ErrNotFound) { // The declared case would tell of a hidden resource.
		return nil, nil, rpcerr.ResourceNotFound(r.sentURI())
	}
	return e, vars, err
}

// recase returns a URI that the entry serves, with its scheme and host in the entry's case.
func (e *entry) recase(uri string) string {
	if e.template != nil {
		return e.template.Recase(uri)
	}
	recased, _ := e.head.Recase(uri)
	return recased
}

// recase returns a URI in the case of the directly added resource or template that it is
// meant for. One in the same case wins among equals.
func (c *catalog) recase(uri string) string {
	if c.get(Item{KindResource, uri}) != nil {
		return uri
	}
	if e := c.fixedAt(uri); e != nil {
		return e.recase(uri)
	}
	v := c.view(KindResource)
	if !v.capitals && uritmpl.Fold(uri) == uri {
		return uri
	}
	return uritmpl.RecaseAmong(v.matchers, func(e *entry) *uritmpl.Template { return e.template }, uri)
}

// isSameResource reports whether two URIs that differ in case name one resource. e serves a, and
// may be nil. They do not if each is declared, or if they differ in a variable.
func (c *catalog) isSameResource(e *entry, a, b string) bool {
	if e != nil && e.fromSource {
		return uritmpl.Loose.Of(e.recase(a)) == uritmpl.Loose.Of(e.recase(b))
	}
	return e == nil || uritmpl.Loose.Of(c.recase(a)) == uritmpl.Loose.Of(c.recase(b))
}
