package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// errHidden is ErrNotFound to all but a stream, which tells of a resource that
// was removed and not of one that was hidden.
var errHidden = fmt.Errorf("%w", ErrNotFound)

func (s *Server) visible(ctx context.Context, item Item) bool {
	return s.opts.Visible == nil || s.opts.Visible(ctx, item)
}

// checkScopes names every scope that the item needs, so that a client that steps
// up keeps those that it had.
func checkScopes(ctx context.Context, item Item, scopes []string) error {
	if len(scopes) == 0 || callerOf(ctx).HasScopes(scopes...) {
		return nil
	}
	message := fmt.Sprintf("insufficient scope: %s %.200q needs %s", item.Kind, item.Name, strings.Join(scopes, " "))
	return refusal(CodeForbidden, message, refusalData{Scopes: scopes})
}

// find returns the entry that serves an item to this caller, with the variables
// if it is a template. Every use of an item by name goes through it.
func (s *Server) find(ctx context.Context, item Item) (*entry, map[string]string, error) {
	if !s.visible(ctx, item) {
		return nil, nil, errHidden
	}
	e, vars, err := s.lookUp(ctx, item)
	if err != nil {
		return nil, nil, err
	}
	return e, vars, checkScopes(ctx, item, e.scopes)
}

func (s *Server) lookUp(ctx context.Context, item Item) (*entry, map[string]string, error) {
	if e := s.catalog.get(item); e != nil {
		return e, nil, nil
	}
	v, missing := s.catalog.view(item.Kind), ErrNotFound
	for _, e := range v.matchers {
		if vars, ok := e.template.Match(item.Name); ok {
			if s.visible(ctx, e.Item) {
				return e, vars, nil
			}
			missing = errHidden
		}
	}
	for _, src := range v.sources {
		e, err := src.find(ctx, item.Name)
		switch {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, nil, err
		case e.Item != item && !s.visible(ctx, e.Item):
			missing = errHidden
		case e.template != nil && e.Item != item:
			vars, _ := e.template.Match(item.Name) // The source has said that it serves the URI.
			return e, vars, nil
		default:
			return e, nil, nil
		}
	}
	return nil, nil, missing
}

// findNamed finds the tool or prompt that a request names.
func (s *Server) findNamed(ctx context.Context, kind Kind, name string) (*entry, error) {
	if name == "" {
		return nil, invalidParams(`the request needs the "name" of a %s, a string`, kind)
	}
	e, _, err := s.find(ctx, Item{kind, name})
	if errors.Is(err, ErrNotFound) {
		return nil, unknown(kind, name)
	}
	return e, err
}

func unknown(kind Kind, name string) error { return invalidParams("unknown %s %.200q", kind, name) }
