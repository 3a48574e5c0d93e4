package mcp

import (
	"cmp"
	"sync"
)

// A spelling has the URIs of one pass of a request through the middleware.
type spelling struct {
	sent map[string][]string // As the client sent them, by the case that they were given.
	last bool                // There will be no other pass.

	mu        sync.Mutex
	corrected map[string]string // The case for another pass, by the URI as it was sent.
}

// sentAs returns nil for a URI that middleware has put in the request.
func (s *spelling) sentAs(given string) []string {
	if s == nil {
		return nil
	}
	return s.sent[given]
}

func (s *spelling) correct(sent, better string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corrected == nil {
		s.corrected = map[string]string{}
	}
	s.corrected[sent] = better
}

// next returns the case of each URI for another pass, or nil if none is needed.
func (s *spelling) next() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corrected == nil {
		return nil
	}
	cases := map[string]string{}
	for given, all := range s.sent {
		for _, sent := range all {
			cases[sent] = cmp.Or(s.corrected[sent], given)
		}
	}
	return cases
}
