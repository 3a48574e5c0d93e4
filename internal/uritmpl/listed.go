package uritmpl

import (
	"strings"
	"sync"
)

// A Listed holds at most maxListed URIs and as many heads, and maxTemplates templates. It skips
// a URI of more than maxListedBytes.
const maxListed, maxTemplates, maxListedBytes = 4096, 256, 512

// Listed remembers the case of what a list has had. When it is full, it forgets at random. It is
// safe for concurrent use, and its zero value is ready.
type Listed struct {
	mu                   sync.RWMutex
	uris, heads, schemes spellings
	templates            map[string]*Template
}

// Add notes a URI, or the text of a template. t is nil for a URI.
func (l *Listed) Add(declared string, t *Template) {
	if len(declared) > maxListedBytes {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if t == nil {
		l.uris.add(declared)
	} else {
		put(&l.templates, declared, t, maxTemplates)
	}
	if t == nil || !t.HostVaries() {
		head := declared[:headEnd(declared)]
		if t != nil {
			head = t.head.text
		}
		l.heads.add(head)
	}
	l.schemes.add(schemeOf(declared))
}

// Offer offers what it remembers. For a host that it does not know, it offers a scheme
// that is listed in lower case.
func (l *Listed) Offer(c *Choice) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if declared, ok := l.uris.find(c.uri); ok {
		c.Fixed(declared)
	}
	for _, t := range l.templates {
		c.Template(t)
	}
	if declared, ok := l.heads.find(c.uri[:headEnd(c.uri)]); ok {
		c.Beside(declared)
	}
	sent := schemeOf(c.uri)
	if scheme, ok := l.schemes.find(sent); ok && scheme == Fold(sent) {
		c.offer(scheme+c.uri[len(sent):], rankScheme)
	} else if ok {
		c.offer(c.uri, rankScheme)
	}
}

// schemeOf includes the colon.
func schemeOf(uri string) string { return uri[:strings.IndexByte(uri[:headEnd(uri)], ':')+1] }

// spellings is a set of URIs that finds them in any case.
type spellings struct {
	exact map[string]string // By the Loose form.
	other map[string]string // The latest of those with capitals, by Key.
}

func (s *spellings) add(uri string) {
	loose := Loose.Of(uri).text
	put(&s.exact, loose, uri, maxListed)
	if key := Key(uri); key != loose {
		put(&s.other, key, uri, maxListed)
	}
}

// find prefers the URI's own case.
func (s *spellings) find(uri string) (declared string, ok bool) {
	if declared, ok = s.exact[Loose.Of(uri).text]; ok {
		return declared, true
	}
	key := Key(uri)
	if declared, ok = s.other[key]; !ok {
		declared, ok = s.exact[key]
	}
	return declared, ok
}

// put sets a key. If the map then has more than limit, it drops another at random.
func put[K comparable, V any](m *map[K]V, key K, value V, limit int) {
	if *m == nil {
		*m = map[K]V{}
	}
	if (*m)[key] = value; len(*m) <= limit {
		return
	}
	for other := range *m {
		if other != key {
			delete(*m, other)
			return
		}
	}
}
