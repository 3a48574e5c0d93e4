package mcp

import (
	"context"
	"errors"

	"github.com/tenon/tenon/protocol"
)

// runChain passes a request through the middleware, with the URI that it names in its declared
// case. Only a Source knows that of its own resources, and it may need the context that
// middleware makes. So such a request fails as not found, and passes through again.
func (s *router) runChain(ctx context.Context, r *request) (protocol.Result, error) {
	if !s.namesResource(r.Method) || len(r.Name) > s.limits.MaxURIBytes {
		return s.handlers.outermost()(ctx, &r.Request)
	}
	r.uri = spelling{sent: r.Name, given: r.Name}
	result, err := s.runChainAs(ctx, r, s.catalog.recase(r.Name), false)
	if other, ok := errors.AsType[*otherCaseError](err); ok && other.of == r.out {
		return s.runChainAs(ctx, r, other.declared, true)
	}
	return result, err
}

func (s *router) runChainAs(ctx context.Context, r *request, uri string, last bool) (protocol.Result, error) {
	if uri != r.Name || last {
		msg, _, err := s.reconcile(&Request{Method: r.Method, Name: uri, Params: r.Params}, r)
		if err != nil {
			return nil, err
		}
		r = r.derive(msg, uri, r.out)
		r.uri.given, r.uri.last = uri, last
		ctx = context.WithValue(ctx, scopeKey{}, r)
		noteProgress(ctx, &r.Request)
	}
	return s.handlers.outermost()(ctx, &r.Request)
}

// namesResource reports whether the target of a method is the URI of a resource.
func (s *router) namesResource(method string) bool {
	if _, builtin := s.builtin[method]; builtin {
		return method == protocol.MethodReadResource || method == protocol.MethodSubscribe || method == protocol.MethodUnsubscribe
	}
	m := s.customMethod(method)
	return m != nil && m.Kind == KindResource
}
