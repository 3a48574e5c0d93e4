package mcp

import (
	"cmp"
	"context"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/uricase"
	"github.com/tenon/tenon/protocol"
)

// runChain passes a request through the middleware, with the URIs that it names in their declared
// case. Lookups behind the middleware compare case exactly, so they serve only what it has seen.
// A Source may need the middleware's context to list. If its list then shows another case, the
// request passes through once more.
func (s *router) runChain(ctx context.Context, r *request) (protocol.Result, error) {
	path := s.uriPath(r.Method)
	if path == nil || r.Name != "" && s.catalog.isSettled(ctx, r.Name) {
		return s.handlers.outermost()(ctx, &r.Request)
	}
	uris, first, cases := s.urisAt(r, path), new(spelling), map[string]string{}
	for _, uri := range uris {
		cases[uri] = s.catalog.declaredCase(ctx, uri, true)
	}
	result, err := s.runChainAs(ctx, r, uris, cases, first)
	if cases := first.next(); cases != nil {
		return s.runChainAs(ctx, r, uris, cases, &spelling{last: true})
	}
	return result, err
}

// runChainAs is one pass, with each of the URIs in the case that cases has for it.
func (s *router) runChainAs(ctx context.Context, r *request, uris []string, cases map[string]string, pass *spelling) (protocol.Result, error) {
	pass.sent = map[string][]string{}
	var changed bool
	for _, uri := range uris {
		pass.sent[cases[uri]] = append(pass.sent[cases[uri]], uri)
		changed = changed || cases[uri] != uri
	}
	msg := r.msg
	if changed {
		var err error
		if msg, err = s.parseRequest(r.ID, r.Method, replaceAt(r.Params, s.uriPath(r.Method), cases)); err != nil {
			return nil, err
		}
	}
	r = r.derive(msg, cmp.Or(cases[r.Name], r.Name), r.out)
	r.spelling = pass
	ctx = context.WithValue(ctx, scopeKey{}, r)
	noteProgress(ctx, &r.Request)
	return s.handlers.outermost()(ctx, &r.Request)
}

var (
	targetPath   = []string{"uri"}
	completePath = []string{"ref", "uri"}
	listenPath   = []string{"notifications", "resourceSubscriptions"}
)

// uriPath returns where the params of a method have the URI of a resource, or an array of them.
// It is nil if they have none.
func (s *router) uriPath(method string) []string {
	switch method {
	case protocol.MethodReadResource, protocol.MethodSubscribe, protocol.MethodUnsubscribe:
		return targetPath
	case protocol.MethodComplete:
		return completePath
	case protocol.MethodListen:
		return listenPath
	}
	if _, builtin := s.builtin[method]; builtin {
		return nil
	}
	switch m := s.customMethod(method); {
	case m != nil && m.Kind == KindResource && m.Target != "":
		return []string{m.Target}
	case uricase.IsSkillMethod(method) && (m == nil || m.Target == "uri"): // A gateway serves these in middleware.
		return targetPath
	}
	return nil
}

// urisAt returns the different URIs at a path of the params. It returns none for more than
// can be followed.
func (s *router) urisAt(r *request, path []string) (uris []string) {
	if r.Name != "" {
		return []string{r.Name}
	}
	value := r.msg.Param(path[0])
	for _, name := range path[1:] {
		value = jsonx.Member(value, name)
	}
	if uri, ok := jsonx.String(value); ok {
		return []string{uri}
	}
	if jsonx.Unmarshal(value, &uris) != nil || len(uris) > s.limits.MaxSubscriptions {
		return nil
	}
	return unique(uris)
}

// replaceAt replaces the string at a path, or the strings of the array there.
func replaceAt(value []byte, path []string, with map[string]string) []byte {
	if len(path) > 0 {
		return jsonx.Rewrite(value, func(name string, member []byte) []byte {
			if name == path[0] {
				return replaceAt(member, path[1:], with)
			}
			return member
		})
	}
	if text, ok := jsonx.String(value); ok {
		return jsonx.AppendString(nil, cmp.Or(with[text], text))
	}
	elements := jsonx.Elements(value)
	if elements == nil {
		return value
	}
	for i, element := range elements {
		if text, ok := jsonx.String(element); ok {
			elements[i] = jsonx.AppendString(nil, cmp.Or(with[text], text))
		}
	}
	return jsonx.Array(elements)
}
