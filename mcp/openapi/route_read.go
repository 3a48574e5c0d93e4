package openapi

import (
	"cmp"
	"slices"
	"strings"
)

// A routeReader reads the routes of one document.
type routeReader struct {
	doc         *document
	schemas     *schemaReader
	servers     *servers
	credentials credentials
}

func (rr *routeReader) read(e *endpoint) (*route, error) {
	if e.err != nil {
		return nil, e.err
	}
	base, err := rr.servers.baseURL(e)
	if err != nil {
		return nil, err
	}
	r := &route{method: e.method, base: base, accept: rr.doc.accept(e), credentials: rr.credentials}
	parameters, err := rr.doc.parameters(e)
	if err != nil {
		return nil, err
	}
	for _, in := range []location{inPath, inQuery, inHeader, inCookie} {
		for _, p := range parameters {
			if location(p.in) == in && r.arguments.parameter(in, p.name) == nil {
				r.arguments = append(r.arguments, p.argument(in, rr.schemas, rr.credentials))
			}
		}
	}
	if err := rr.readQueryString(r, parameters); err != nil {
		return nil, err
	}
	spanning := rr.doc.spanning(e)
	r.readTemplate(e.path, spanning)
	r.shape = shapeOf(e.path, spanning)
	b := bodyReader{doc: rr.doc, schemas: rr.schemas, credentials: rr.credentials}
	if err := b.read(e, parameters); err != nil {
		return nil, err
	}
	r.body, r.arguments = b.body, append(r.arguments, b.arguments...)
	for _, a := range r.arguments {
		if a.in == inHeader && !httpToken.MatchString(a.key) {
			return nil, e.operation.errorf("%q cannot be the name of a header", a.key)
		}
		if a.style.name == "" {
			a.style = formStyle
		} else if !a.style.allowedIn(a.in) {
			return nil, e.operation.errorf("%s %q cannot have the style %q", a.in, a.key, a.style.name)
		}
	}
	nameArguments(r.arguments)
	return r, nil
}

// readTemplate splits a document's path into the route's path and query, and makes
// the path arguments agree with its placeholders, of which the spanning ones keep slashes.
func (r *route) readTemplate(written string, spanning []string) {
	written, _, _ = strings.Cut(written, "#") // Documents use a fragment to list one path twice.
	path, query, _ := strings.Cut(written, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return pair == "" || r.arguments.parameter(inQuery, key) != nil && placeholder.MatchString(pair)
	})
	used := map[*argument]bool{}
	escapeTemplate := func(template string) string {
		var out strings.Builder
		keys := placeholder.FindAllString(template, -1)
		for i, literal := range placeholder.Split(template, -1) {
			out.WriteString(escapeLiteral(literal))
			if i < len(keys) {
				a := r.pathArgument(keys[i])
				used[a] = true
				a.style.slashes = a.style.slashes || slices.Contains(spanning, keys[i])
				out.WriteString("{" + a.key + "}")
			}
		}
		return out.String()
	}
	r.path = escapeTemplate("/" + strings.TrimPrefix(path, "/"))
	r.query = escapeTemplate(strings.Join(pairs, "&"))
	for a := range used { // In the query, a reserved character could start another parameter.
		a.style.reserved = a.style.reserved && !strings.Contains(r.query, "{"+a.key+"}")
	}
	r.arguments = slices.DeleteFunc(r.arguments, func(a *argument) bool { return a.in == inPath && !used[a] })
}

// pathArgument returns the argument of a placeholder, and adds one if none is declared.
func (r *route) pathArgument(written string) *argument {
	key := strings.Trim(written, "{}")
	a := cmp.Or(r.arguments.parameter(inPath, key), r.arguments.parameter(inPath, placeholderKey(written)))
	if a == nil {
		a = &argument{key: key, in: inPath, required: true, format: format{style: simpleStyle}, schema: &schema{types: typeString}}
		r.arguments = append(r.arguments, a)
	}
	return a
}
