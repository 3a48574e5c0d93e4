package gateway

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// errLongWinded is errSlow for a list whose pages all came in time.
var errLongWinded = fmt.Errorf("%w", errSlow)

// An origin is the connection that lists are read through.
type origin struct {
	remote   *remote
	line     *line
	audience *audience
	hearers  func() identity
}

// A directory reads one list through one connection. A caller's list comes from requests that
// were sent after the caller asked. What was read is kept only to route calls.
type directory[T any] struct {
	list[T]
	origin
	queue  *queue[T]
	held   heldPages[T]
	listed atomic.Bool             // A caller has had it, or has done without.
	failed atomic.Bool             // A search has failed since the list last changed.
	sought atomic.Pointer[page[T]] // The first page of the pass that searches share, or nil.
	missed atomic.Pointer[string]  // The capabilities of the last caller that did without, until it is told.

	// These belong to the goroutine that runs while missed is set.
	announced time.Time
	delay     time.Duration

	mu      sync.Mutex
	routes  *index[T]
	changed int64 // The number of the last request before the list last changed.
}

func newDirectory[T any](l list[T], from origin) *directory[T] {
	d := &directory[T]{list: l, origin: from, queue: queueOf[T](from.remote)}
	d.forget()
	return d
}

func (d *directory[T]) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.routes, d.changed = &index[T]{}, d.queue.sent.Load()
	d.sought.Store(nil)
	d.failed.Store(false)
}

// known returns the entries that have been seen. It sends no request.
func (d *directory[T]) known() *index[T] {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.routes
}

func (d *directory[T]) lastChange() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changed
}

func (d *directory[T]) get(ctx context.Context, w want) (*page[T], error) {
	return d.queue.get(ctx, w, reader[T]{line: d.line, read: d.readPage})
}

func (d *directory[T]) readPage(ctx context.Context, a ask, number int64) (*page[T], error) {
	p, err := d.read(ctx, d.remote, d.line, a)
	if err != nil {
		return nil, err
	}
	if p.number = number; a.cursor == "" {
		p.index = newIndex(&d.list, p)
		d.route(p.index)
		d.queue.bytes.Store(int64(p.bytes))
	}
	return p, nil
}

// route makes calls use a pass, if it is the newest that has ended, or the newest while none has.
func (d *directory[T]) route(x *index[T]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	isNewer, ended := !d.routes.isBegun() || x.first.number > d.routes.first.number, x.isScanned()
	if better := ended != d.routes.isScanned(); x.first.number > d.changed && (better && ended || !better && isNewer) {
		d.routes = x
	}
	if sought := d.sought.Load(); ended && sought != nil && sought.number < x.first.number {
		d.sought.CompareAndSwap(sought, nil)
	}
}

// encode returns capabilities as an ask has them.
func (d *directory[T]) encode(c *protocol.ClientCapabilities) string {
	if cl := d.line.up.Load(); cl != nil && cl.Server().Version.Has(protocol.Handshake) {
		return ""
	}
	encoded, _ := jsonx.Marshal(c) // They were decoded from JSON.
	sorted, _ := jsonx.Sorted(encoded)
	return string(sorted)
}

func (d *directory[T]) capabilitiesOf(ctx context.Context) string {
	return d.encode(d.remote.capabilities(requestOf(ctx)))
}

// open returns the page at which a caller's list starts or goes on.
func (d *directory[T]) open(ctx context.Context, at place) (*page[T], error) {
	defer d.listed.Store(true)
	if err := d.line.first.await(ctx); err != nil {
		return nil, err
	}
	a, wasListed := ask{d.capabilitiesOf(ctx), at.Cursor}, d.listed.Load()
	if p := d.held.find(a, at.Page); p != nil {
		return p, nil
	}
	p, err := d.get(ctx, want{ask: a, after: d.queue.sent.Load()})
	if d.listed.Store(true); err == nil && !wasListed && p.number <= d.lastChange() { // That change was not announced.
		p, err = d.get(ctx, want{ask: a, after: d.lastChange()})
	}
	if err == nil {
		d.extend(d.known(), p)
	}
	return p, err
}

// next returns the page after p. x is their pass, or nil if that did not start at the top.
func (d *directory[T]) next(ctx context.Context, x *index[T], p *page[T], patient bool) (*page[T], error) {
	if x == nil {
		x = d.known() // It may be waiting for this page.
	} else if next := x.page(p.next); next != nil {
		return next, nil
	}
	next, err := d.get(ctx, want{ask{p.capabilities, p.next}, p.number, patient})
	if err == nil {
		d.extend(x, next)
	}
	return next, err
}

func (d *directory[T]) extend(x *index[T], p *page[T]) {
	if x.isBegun() && p.number > x.first.number {
		x.add(p)
		d.route(x)
	}
}
