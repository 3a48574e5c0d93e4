package gateway

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// A directory reads one list through one connection. Every caller's list is read anew;
// what was read is kept only to route calls.
type directory[T any] struct {
	pageReader[T]
	index   atomic.Pointer[index[T]]
	overdue atomic.Int32 // Requests that have run past ListTimeout.
	listed  atomic.Bool  // A caller has had it, or has done without.
	held    heldPages[T]
}

func newDirectory[T any](l list[T], r *remote, through *line) *directory[T] {
	d := &directory[T]{pageReader: pageReader[T]{l, r, through}}
	d.forget()
	return d
}

func (d *directory[T]) forget() { d.index.Store(newIndex(&d.pageReader)) }

// known returns the entries that have been seen. It sends no request.
func (d *directory[T]) known() *index[T] { return d.index.Load() }

// fetch reads a page for a caller, and waits for it as await does.
func (d *directory[T]) fetch(ctx context.Context, cursor string) (*page[T], error) {
	defer d.listed.Store(true)
	err := d.ready(ctx)
	if err != nil {
		return nil, err
	}
	var p *page[T]
	done, first, before := make(chan struct{}), !d.listed.Load(), d.index.Load()
	opts := &client.CallOptions{Capabilities: d.remote.capabilities(requestOf(ctx))}
	go func() {
		defer close(done)
		p, err = d.read(cursor, opts)
		if d.listed.Store(true); first && d.index.Load() != before { // That change was not announced.
			before = d.index.Load()
			p, err = d.read(cursor, opts)
		}
		switch {
		case err != nil:
		case cursor == "" && p.next == "":
			d.index.CompareAndSwap(before, wholeIndex(&d.pageReader, p)) // Unless the list has changed meanwhile.
		default:
			before.add(p)
		}
	}()
	if err := d.await(ctx, done); err != nil {
		return nil, err
	}
	return p, err
}

// ready waits for a connection that is starting, and fails while a request is overdue.
func (d *directory[T]) ready(ctx context.Context) error {
	if d.overdue.Load() > 0 {
		return errSlow
	}
	return d.line.first.await(ctx)
}

// await waits for a request up to ListTimeout. A late one goes on, and until it has
// ended nobody waits for this list again.
func (d *directory[T]) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d.remote.opts.ListTimeout):
	}
	d.overdue.Add(1)
	go func() {
		<-done
		d.overdue.Add(-1)
	}()
	return errSlow
}

// search reads the list until the index has enough, or a recent scan has ended. wait
// waits for each page.
func (d *directory[T]) search(ctx context.Context, enough func(*index[T]) bool, wait func(context.Context, <-chan struct{}) error) (*index[T], error) {
	x, since := d.index.Load(), time.Now()
	for !enough(x) {
		loading := x.step(since)
		if loading == nil {
			enough(x) // Another search's scan may have ended since the last look.
			break
		}
		if err := wait(ctx, loading); err != nil {
			return x, err
		}
		if err := x.failure(); err != nil {
			return x, err
		}
	}
	return x, nil
}

// survey is search for a request that spans upstreams, so that a slow one must not hold it up.
func (d *directory[T]) survey(ctx context.Context, enough func(*index[T]) bool) (*index[T], error) {
	var deadline time.Time
	return d.search(ctx, enough, func(ctx context.Context, done <-chan struct{}) error {
		if err := d.ready(ctx); err != nil {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(d.remote.opts.wholeListTimeout())
		} else if time.Now().After(deadline) {
			return errSlow
		}
		return d.await(ctx, done)
	})
}

// scanned surveys the whole list, unless that has been done. With an error, it returns what is known.
func (d *directory[T]) scanned(ctx context.Context) (*index[T], error) {
	return d.survey(ctx, (*index[T]).isScanned)
}

// find returns an entry, or nil. It asks the upstream only for one that is not known.
func (d *directory[T]) find(ctx context.Context, key string) (found *T, err error) {
	var late <-chan time.Time // A call, unlike a list, holds up nobody else by waiting.
	_, err = d.search(ctx, func(x *index[T]) bool {
		found = x.get(key)
		return found != nil
	}, func(ctx context.Context, done <-chan struct{}) error {
		if late == nil {
			late = time.After(max(patience, d.remote.opts.StartTimeout))
		}
		select {
		case <-done:
			return nil
		case <-late:
			return errSlow
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return found, err
}

const (
	maxHeldPages = 4
	holdTime     = time.Minute
)

// heldPages keeps the pages that callers are in the middle of. An upstream that sends its
// whole list at once would otherwise send it again for each of the gateway's pages. Only
// the cursor that was cut from a page finds it.
type heldPages[T any] struct {
	mu    sync.Mutex
	pages []heldPage[T]
}

type heldPage[T any] struct {
	id   string
	page *page[T]
}

func (h *heldPages[T]) get(id string) *page[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, held := range h.pages {
		if held.id == id {
			return held.page
		}
	}
	return nil
}

// replace drops the page with the id old, and holds next if it has a page.
func (h *heldPages[T]) replace(old string, next heldPage[T]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pages = slices.DeleteFunc(h.pages, func(held heldPage[T]) bool { return held.id == old })
	if next.page != nil {
		h.pages = append(slices.Delete(h.pages, 0, max(0, len(h.pages)+1-maxHeldPages)), next)
		id := next.id
		time.AfterFunc(holdTime, func() { h.replace(id, heldPage[T]{}) })
	}
}
