package gateway

import (
	"slices"
	"sync"
	"time"
)

const (
	maxHeldPages = 4
	holdTime     = time.Minute
)

// heldPages keeps the pages that callers are in the middle of. An upstream that sends its
// whole list at once would otherwise send it again for each of the gateway's pages. A page
// that is dropped is only read again.
type heldPages[T any] struct {
	mu     sync.Mutex
	pages  []*page[T] // The last used comes first.
	expiry *time.Timer
}

// add ignores nil.
func (h *heldPages[T]) add(p *page[T]) {
	if p == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	others := slices.DeleteFunc(h.pages, func(other *page[T]) bool { return other == p })
	h.pages = append([]*page[T]{p}, others[:min(len(others), maxHeldPages-1)]...)
	if h.expiry != nil {
		h.expiry.Stop()
	}
	h.expiry = time.AfterFunc(holdTime, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.pages = nil
	})
}

// find returns the page that a cursor was cut from, or nil.
func (h *heldPages[T]) find(a ask, id string) *page[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.pages, func(p *page[T]) bool { return p.id == id && p.ask == a }); i >= 0 {
		return h.pages[i]
	}
	return nil
}
