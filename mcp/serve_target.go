package mcp

import (
	"context"
	"errors"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/uricase"
	"github.com/tenon/tenon/protocol"
)

// maxLearned bounds the resources, and the templates, that are listed to learn a Source's case.
const maxLearned = 1000

// learningKey marks the context in which a source is asked about case. What it then asks of the
// server learns nothing.
type learningKey struct{}

// learnCase has the sources read their lists, as far as they may now, and returns the declared case of a URI.
func (c *catalog) learnCase(ctx context.Context, uri string, missed bool) string {
	r := requestFrom(ctx)
	if r == nil || ctx.Value(learningKey{}) != nil {
		return c.declaredCase(ctx, uri, false)
	}
	learning, _ := c.catchFailure(context.WithValue(ctx, learningKey{}, true), KindResource)
	for _, src := range c.view(KindResource).sources {
		switch cases := src.cases().(type) {
		case uricase.Learner:
			if missed {
				cases.LearnCase(learning, uri)
			}
		case *uricase.Listed:
			cases.Refresh(learning, missed, func(ctx context.Context) { listToLearn(ctx, r, src) })
		}
	}
	return c.declaredCase(ctx, uri, false)
}

// listToLearn lists a source with each method, since it may skip what the method does not ask for.
func listToLearn(ctx context.Context, r *request, src source) {
	for _, method := range []string{protocol.MethodListTemplates, protocol.MethodListResources} {
		asList, count := r.derive(&jsonrpc.Message{ID: r.ID, Method: method}, "", r.out), 0
		// After a failure, the URI is looked up by what is known.
		_ = src.list(context.WithValue(ctx, scopeKey{}, asList), "", func(*entry, string) bool {
			count++
			return count < maxLearned
		})
	}
}

// betterCase returns the case in which to look up a URI that a client sent. e and err are what
// was found for it in the case that it was given.
func (c *catalog) betterCase(ctx context.Context, sent, given string, e *entry, err error) string {
	if len(c.view(KindResource).sources) == 0 || len(sent) > c.limits.MaxURIBytes || ctx.Value(learningKey{}) != nil {
		return given
	}
	var declared string
	// An unread list may have the URI as it was sent, or a resource that a wide template stands in for.
	if missed := errors.Is(err, ErrNotFound); missed || e != nil && e.fromSource && (given != sent || e.template != nil && e.template.HostVaries()) {
		declared = c.learnCase(ctx, sent, missed)
	} else {
		declared = c.declaredCase(ctx, sent, false)
	}
	if declared != given || given == sent || !isMiss(err) {
		return declared
	}
	// A Source may have it as it was sent, and not list it.
	if _, _, err := c.find(context.WithValue(ctx, learningKey{}, true), Item{KindResource, sent}); !errors.Is(err, ErrNotFound) {
		return sent
	}
	return given
}

// needsOtherCase reports whether the request of ctx is to pass through the middleware again, with a
// URI in another case. This pass must then fail. e and err are what was found for the URI.
func (c *catalog) needsOtherCase(ctx context.Context, uri string, e *entry, err error) (again bool) {
	r := requestFrom(ctx)
	if r == nil || r.spelling == nil || r.spelling.last {
		return false
	}
	for _, sent := range r.spelling.sentAs(uri) {
		if better := c.betterCase(ctx, sent, uri, e, err); better != uri {
			r.spelling.correct(sent, better)
			again = true
		}
	}
	return again
}

// findTarget is findResource for a URI that the request names.
func (c *catalog) findTarget(ctx context.Context, r *request, uri string, follow bool) (*entry, map[string]string, error) {
	e, vars, err := c.findResource(ctx, uri, follow)
	if c.needsOtherCase(ctx, uri, e, err) || errors.Is(err, ErrNotFound) {
		return nil, nil, rpcerr.ResourceNotFound(r.sentAs(uri)[0]) // The declared case would tell of a hidden resource.
	}
	return e, vars, err
}

// findFollowed is find for a URI that a stream follows, as its client spelled it.
func (c *catalog) findFollowed(ctx context.Context, sent string) error {
	ctx = uricase.WithFollowed(ctx, sent)
	given := c.declaredCase(ctx, sent, false)
	e, _, err := c.find(ctx, Item{KindResource, given})
	if better := c.betterCase(ctx, sent, given, e, err); better != given {
		_, _, err = c.find(ctx, Item{KindResource, better})
	}
	return err
}

// isSameResource reports whether two URIs are spellings of one. They are not if each case is
// declared, or if they differ in a variable.
func (c *catalog) isSameResource(ctx context.Context, a, b string) bool {
	if uritmpl.Key(a) != uritmpl.Key(b) {
		return false
	}
	return uritmpl.Loose.Of(a) == uritmpl.Loose.Of(b) ||
		uritmpl.Loose.Of(c.learnCase(ctx, a, false)) == uritmpl.Loose.Of(c.declaredCase(ctx, b, false))
}
