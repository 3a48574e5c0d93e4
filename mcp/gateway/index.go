package gateway

import (
	"maps"
	"sync"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// rescanPause is how long a finished scan answers for names that it did not find,
// beside ten times the time that it took.
const rescanPause = time.Second

// An index holds the entries of a list that have been seen, to route calls. It reads
// the list only as far as a search needs, and all searches share that one scan.
type index[T any] struct {
	*pageReader[T]

	mu      sync.Mutex
	byKey   map[string]indexed[T]
	aliased map[string]string // Each alias, to its key.
	schemes map[string]bool   // Of the keys.
	bytes   int
	begun   bool // A scan has read its first page.
	scanned bool // A scan has ended without failing.
	whole   bool // That scan reached the end of the list.
	scan    *scan
}

type indexed[T any] struct {
	entry *T
	bytes int
}

// A scan is an index's own pass over its list.
type scan struct {
	reading
	began, ended time.Time
	took         time.Duration
	loading      chan struct{} // Set while a page is being read, and then closed.
	err          error
}

func newIndex[T any](r *pageReader[T]) *index[T] {
	return &index[T]{pageReader: r, byKey: map[string]indexed[T]{}, aliased: map[string]string{}, schemes: map[string]bool{}}
}

// wholeIndex returns the index of a list that has one page.
func wholeIndex[T any](r *pageReader[T], p *page[T]) *index[T] {
	x := newIndex(r)
	x.add(p)
	x.begun, x.scanned, x.whole = true, true, len(x.byKey) < x.maxEntries && x.bytes < maxListBytes
	return x
}

func (x *index[T]) add(p *page[T]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.addLocked(p)
}

// addLocked goes backwards, so that the first of two entries with one key stands.
func (x *index[T]) addLocked(p *page[T]) {
	for i := min(len(p.entries), x.maxEntries) - 1; i >= 0; i-- {
		key := x.key(p.entries[i])
		if _, known := x.byKey[key]; known || len(x.byKey) < 2*x.maxEntries && x.bytes < 2*maxListBytes {
			x.put(key, indexed[T]{p.entries[i], p.bytes / len(p.entries)})
		}
	}
}

func (x *index[T]) put(key string, e indexed[T]) {
	x.bytes += e.bytes - x.byKey[key].bytes
	x.byKey[key], x.schemes[schemeOf(key)] = e, true
	if x.aliases != nil {
		for _, alias := range x.aliases(e.entry) {
			x.aliased[alias] = key
		}
	}
}

// get returns the entry with a key or an alias, or nil.
func (x *index[T]) get(key string) *T {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e, ok := x.byKey[key]; ok {
		return e.entry
	}
	return x.byKey[x.aliased[key]].entry
}

// filter returns the entries that keep is true for, in no order. keep must be quick.
func (x *index[T]) filter(keep func(*T) bool) (kept []*T) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range x.byKey {
		if keep(e.entry) {
			kept = append(kept, e.entry)
		}
	}
	return kept
}

func (x *index[T]) hasScheme(uri string) bool {
	return x.holds(func() bool { return x.schemes[schemeOf(uri)] })
}

func (x *index[T]) isBegun() bool { return x.holds(func() bool { return x.begun }) }

func (x *index[T]) isScanned() bool { return x.holds(func() bool { return x.scanned }) }

func (x *index[T]) isWhole() bool { return x.holds(func() bool { return x.whole }) }

func (x *index[T]) holds(condition func() bool) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return condition()
}

// step returns a channel that is closed when the next page has been read. It returns nil
// once a scan has ended that is recent enough for a search that began at since.
func (x *index[T]) step(since time.Time) <-chan struct{} {
	x.mu.Lock()
	defer x.mu.Unlock()
	s := x.scan
	switch {
	case s != nil && s.ended.IsZero():
	case s != nil && s.err == nil && since.Sub(s.began) < rescanPause+10*s.took:
		return nil
	default:
		s = &scan{began: time.Now(), reading: reading{seen: map[string]bool{}}}
		x.scan = s
	}
	if s.loading == nil {
		s.loading = make(chan struct{})
		go x.readNext(s)
	}
	return s.loading
}

func (x *index[T]) readNext(s *scan) {
	began := time.Now()
	p, err := x.read(s.cursor, &client.CallOptions{Capabilities: x.line.listing})
	x.mu.Lock()
	defer x.mu.Unlock()
	defer close(s.loading)
	s.loading, s.took = nil, s.took+time.Since(began)
	if err != nil {
		s.ended, s.err = time.Now(), err
		return
	}
	x.addLocked(p)
	x.begun = true
	before := len(s.seen)
	for _, entry := range p.entries {
		s.seen[x.key(entry)] = true
	}
	if p.next != "" && x.advance(&s.reading, p, len(s.seen)-before) == nil {
		return
	}
	s.ended, x.scanned, x.whole = time.Now(), true, p.next == ""
	all := maps.Clone(x.byKey)
	clear(x.byKey)
	clear(x.aliased)
	clear(x.schemes)
	x.bytes = 0
	for key, e := range all {
		if s.seen[key] { // The others are gone.
			x.put(key, e)
		}
	}
	s.seen = nil
}

// failure returns why the last scan failed, if it did.
func (x *index[T]) failure() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.scan == nil {
		return nil
	}
	return x.scan.err
}
