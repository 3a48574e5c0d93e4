package mcp

import (
	"context"
	"errors"

	"github.com/tenon/tenon/internal/rpcerr"
)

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
