package gateway

import (
	"cmp"
	"sync"
	"time"
)

// An index is one pass over a list, as far as anyone has needed it. The lists that shared its
// first page share the others, and calls are routed by it.
type index[T any] struct {
	list  *list[T]
	first *page[T] // Nil if nothing is known.

	mu      sync.Mutex
	last    *page[T]
	pages   map[string]*page[T] // By cursor.
	byKey   map[string]*T
	aliased map[string]*T
	schemes map[string]bool // Of the keys.
	read    tally
	took    time.Duration
	scanned bool // The pass has ended.
	whole   bool // It has reached the end of the list.
}

func newIndex[T any](l *list[T], first *page[T]) *index[T] {
	x := &index[T]{list: l, first: first, pages: map[string]*page[T]{}, byKey: map[string]*T{}, aliased: map[string]*T{}, schemes: map[string]bool{}}
	x.add(first)
	return x
}

// add ignores a page that is not the next. The first of two entries with one key stands.
func (x *index[T]) add(p *page[T]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if p != x.first && (x.scanned || x.last == nil || p.ask != ask{x.last.capabilities, x.last.next}) {
		return
	}
	before := len(x.byKey)
	for _, entry := range p.entries[:min(len(p.entries), 2*x.list.maxEntries-before)] {
		key := x.list.key(entry)
		if x.byKey[key] != nil {
			continue
		}
		x.byKey[key], x.schemes[schemeOf(key)] = entry, true
		if x.list.aliases != nil {
			for _, alias := range x.list.aliases(entry) {
				x.aliased[alias] = cmp.Or(x.aliased[alias], entry)
			}
		}
	}
	x.last, x.pages[p.cursor], x.took = p, p, x.took+p.took
	x.scanned = x.list.count(&x.read, p, len(x.byKey)-before) != nil || p.next == "" || x.pages[p.next] != nil
	x.whole = p.next == "" && len(x.byKey) < 2*x.list.maxEntries
}

// locked returns what f reads of an index.
func locked[T, V any](x *index[T], f func() V) V {
	x.mu.Lock()
	defer x.mu.Unlock()
	return f()
}

// get returns the entry with a key or an alias, or nil.
func (x *index[T]) get(key string) *T {
	return locked(x, func() *T { return cmp.Or(x.byKey[key], x.aliased[key]) })
}

// filter returns the entries that keep is true for, in no order. keep must be quick.
func (x *index[T]) filter(keep func(*T) bool) (kept []*T) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, entry := range x.byKey {
		if keep(entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// page returns the page at a cursor, or nil.
func (x *index[T]) page(cursor string) *page[T] {
	return locked(x, func() *page[T] { return x.pages[cursor] })
}

// unfinished returns the last page that was read, or nil if the pass has ended.
func (x *index[T]) unfinished() *page[T] {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.scanned {
		return nil
	}
	return x.last
}

func (x *index[T]) hasScheme(uri string) bool {
	return locked(x, func() bool { return x.schemes[schemeOf(uri)] })
}

func (x *index[T]) isBegun() bool { return x.first != nil }

func (x *index[T]) isScanned() bool { return locked(x, func() bool { return x.scanned }) }

func (x *index[T]) isWhole() bool { return locked(x, func() bool { return x.whole }) }

// rescanPause is how long a pass answers for names that it did not find, beside ten times the
// time that it took.
const rescanPause = time.Second

func (x *index[T]) isRecent() bool {
	return locked(x, func() bool { return time.Since(x.first.sent) < rescanPause+10*x.took })
}
