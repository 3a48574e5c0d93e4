package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A trust says which origins may get credentials. A document can name any server, for
// each operation, so only those that the application has named do.
type trust struct {
	origins    []string
	inProcess  bool // No request leaves the process.
	authorizes bool // The options may add credentials to every request.
}

func newTrust(opts *Options, s *servers) (trust, error) {
	t := trust{inProcess: opts.Handler != nil, authorizes: opts.Prepare != nil || opts.Client != nil || opts.ClientFor != nil}
	if s.base != nil || opts.DocumentURL != "" {
		t.origins = []string{origin(cmp.Or(s.base, s.origin))}
	} else if first, err := s.baseURL(&endpoint{}); err == nil { // The document is the application's own.
		t.origins = []string{origin(first)}
	}
	for _, written := range opts.TrustedOrigins {
		u, err := url.Parse(written)
		if err != nil || !isWeb(u) || strings.Trim(u.RequestURI(), "/") != "" || strings.Contains(u.Host, "*") {
			return t, fmt.Errorf("a trusted origin is a scheme and a host, such as https://api.example.com, and not %.100q", written)
		}
		t.origins = append(t.origins, origin(u))
	}
	return t, nil
}

// check refuses a route that could take a credential to an origin that is not trusted.
func (t trust) check(r *route) error {
	if t.inProcess || !t.authorizes && r.arguments.find(r.mayFixSecret) == nil || slices.Contains(t.origins, origin(r.base)) {
		return nil
	}
	return fmt.Errorf("%w: the document names %s, which gets credentials only as the base URL or as a trusted origin", ErrNoBaseURL, origin(r.base))
}

func origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
