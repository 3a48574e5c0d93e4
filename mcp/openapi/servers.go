package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	v3 "github.com/pb33f/libopenapi/datamodel/low/v3"
)

// ErrNoBaseURL means that the document does not say where the API is. Set
// Options.BaseURL or Options.Handler.
var ErrNoBaseURL = errors.New("the API's base URL is needed")

// servers decides the base URL of each operation.
type servers struct {
	doc       *document
	variables map[string]string
	base      *url.URL // From the options; nil if they have none.
	origin    *url.URL // What a relative URL is resolved against.
}

func newServers(doc *document, opts *Options) (*servers, error) {
	s := &servers{doc: doc, variables: opts.Variables, origin: &url.URL{Path: "/"}}
	var err error
	if opts.Handler != nil {
		s.origin = &url.URL{Scheme: "http", Host: "localhost", Path: "/"}
	}
	if opts.DocumentURL != "" {
		if s.origin, err = url.Parse(opts.DocumentURL); err != nil || !isWeb(s.origin) {
			return nil, errors.New("the document's URL must start with http:// or https:// and a host")
		}
		s.origin.RawQuery, s.origin.User = "", nil
	}
	if opts.BaseURL != "" {
		s.base, err = url.Parse(opts.BaseURL)
		if err == nil && opts.Handler != nil {
			s.base = s.origin.ResolveReference(s.base)
		}
		if err != nil || !isWeb(s.base) {
			return nil, errors.New("the base URL must start with http:// or https:// and a host")
		}
	}
	return s, nil
}

// baseURL returns the URL that an endpoint's path is added to.
func (s *servers) baseURL(e *endpoint) (*url.URL, error) {
	if s.base != nil && s.base.Path != "" {
		return s.base, nil
	}
	written := s.written(e)
	if s.base != nil { // Only the path matters, so the host may be a template.
		written = schemeAndHost.ReplaceAllString(written, "/")
		if !strings.HasPrefix(written, "/") {
			written = "./" + written
		}
	}
	if variable := placeholder.FindString(written); variable != "" {
		return nil, fmt.Errorf("%w: the server variable %s has no value", ErrNoBaseURL, variable)
	}
	u, err := url.Parse(written)
	if err == nil {
		u = s.location(e).ResolveReference(u)
	}
	if err == nil && s.base != nil {
		u.Scheme, u.User, u.Host, u.RawQuery = s.base.Scheme, s.base.User, s.base.Host, cmp.Or(s.base.RawQuery, u.RawQuery)
	}
	switch {
	case err == nil && isWeb(u):
		return u, nil
	case written == "":
		return nil, fmt.Errorf("%w: the document names no server", ErrNoBaseURL)
	}
	return nil, fmt.Errorf("%w: the document's server %q is not a full http or https URL", ErrNoBaseURL, written)
}

var schemeAndHost = regexp.MustCompile(`^([^/]*[:}])?//[^/]*/*`)

// location returns the URL of the file that holds an endpoint's server. $self has no say in it.
func (s *servers) location(e *endpoint) *url.URL {
	if server := s.doc.server(e); server.exists() {
		return s.origin.ResolveReference(&url.URL{Path: server.file()})
	}
	return s.origin
}

// keepsBasePath reports whether the options name the API but take its base path from the document.
func keepsBasePath(opts *Options, s *servers) bool {
	if s.base == nil {
		return opts.Handler != nil
	}
	return s.base.Path == ""
}

// written returns the document's server for an endpoint, with its variables filled in.
func (s *servers) written(e *endpoint) string {
	if root := s.doc.swagger; root != nil {
		host, path := text(root.Host), text(root.BasePath)
		if host == "" {
			return "/" + strings.TrimLeft(path, "/")
		}
		scheme := cmp.Or(s.origin.Scheme, "https")
		if _, _, schemes := s.doc.swaggerLists(e); slices.Contains(schemes, "https") {
			scheme = "https"
		} else if len(schemes) > 0 {
			scheme = schemes[0]
		}
		return scheme + "://" + host + "/" + strings.TrimLeft(path, "/")
	}
	server := s.doc.server(e)
	if serverURL(server) == "" && (s.origin.Host != "" || s.base != nil) {
		return "/"
	}
	return placeholder.ReplaceAllStringFunc(serverURL(server), func(variable string) string {
		name := strings.Trim(variable, "{}")
		if given, ok := s.variables[name]; ok {
			return given
		}
		if fallback := serverVariable(server, name).Default; !fallback.IsEmpty() {
			return text(fallback)
		}
		return variable
	})
}

// server returns the first server of an operation, of its path, or of the document.
func (d *document) server(e *endpoint) node {
	for _, holder := range []node{e.operation, e.item, d.root} {
		if list := holder.get("servers").list(); len(list) > 0 {
			return list[0]
		}
	}
	return node{}
}

func serverURL(server node) string { return text(model[v3.Server](server).URL) }

func serverVariable(server node, name string) *v3.ServerVariable {
	return model[v3.ServerVariable](server.get("variables").get(name))
}

// checkVariables refuses a variable that no server has, or a value that it does not allow.
func checkVariables(doc *document, all []*endpoint, variables map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		i := slices.IndexFunc(all, func(e *endpoint) bool {
			return strings.Contains(serverURL(doc.server(e)), "{"+name+"}")
		})
		if i < 0 {
			return fmt.Errorf("the document's server has no variable %q", name)
		}
		var allowed []string
		for _, one := range serverVariable(doc.server(all[i]), name).Enum {
			allowed = append(allowed, one.Value)
		}
		if len(allowed) > 0 && !slices.Contains(allowed, variables[name]) {
			return fmt.Errorf("server variable %q must be one of %q, not %q", name, allowed, variables[name])
		}
	}
	return nil
}
