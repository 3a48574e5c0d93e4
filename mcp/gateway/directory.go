package gateway

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A list describes one of the lists that an upstream may have.
type list[T any] struct {
	kind           mcp.Kind
	method, member string
	maxEntries     int
	offered        func(protocol.ServerCapabilities) bool
	key            func(*T) string
	// pages, if set, stands in for client.Pages.
	pages func(ctx context.Context, cl *client.Client, cursor string, opts *client.CallOptions) iter.Seq2[*client.Page[T], error]
	// prepare, if set, does once what each use of an entry would do. An entry that it
	// returns false for is left out.
	prepare func(*conn, *client.Client, *T) bool
	// aliases, if set, returns the other keys that find an entry.
	aliases func(*T) []string
}

// A page is part of a list.
type page[T any] struct {
	entries []*T
	next    string // Empty for the last.
	bytes   int
}

// A directory reads one list through one connection. Every caller's list is read anew;
// what was read is kept only to route calls.
type directory[T any] struct {
	list[T]
	conn    *conn
	index   atomic.Pointer[index[T]]
	overdue atomic.Int32 // Requests that have run past ListTimeout.
	listed  atomic.Bool  // A caller has had it, or has done without.
	held    heldPages[T]
}

func (d *directory[T]) init(c *conn, l list[T]) {
	d.conn, d.list = c, l
	d.forget()
}

func (d *directory[T]) forget() { d.index.Store(newIndex(&d.list)) }

// fetch reads a page for a caller, and waits for it as await does.
func (d *directory[T]) fetch(ctx context.Context, cursor string) (*page[T], error) {
	defer d.listed.Store(true)
	err := d.ready(ctx)
	if err != nil {
		return nil, err
	}
	var p *page[T]
	done, first, before := make(chan struct{}), !d.listed.Load(), d.index.Load()
	opts := &client.CallOptions{Capabilities: d.conn.u.capabilities(requestOf(ctx))}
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
			d.index.CompareAndSwap(before, wholeIndex(&d.list, p)) // Unless the list has changed meanwhile.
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
	return d.conn.u.g.awaitFirst(ctx, d.conn.tried, d.conn.began)
}

// await waits for a request up to ListTimeout. A late one goes on, and until it has
// ended nobody waits for this list again.
func (d *directory[T]) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d.conn.u.g.opts.ListTimeout):
	}
	d.overdue.Add(1)
	go func() {
		<-done
		d.overdue.Add(-1)
	}()
	return errSlow
}

// read asks the upstream for one page.
func (d *directory[T]) read(cursor string, opts *client.CallOptions) (*page[T], error) {
	c := d.conn
	ctx, cancel := context.WithTimeout(c.ctx, max(patience, c.u.g.opts.wholeListTimeout()))
	defer cancel()
	p, err := d.readOnce(ctx, cursor, opts)
	if errors.Is(err, client.ErrSessionExpired) { // Unlike a call, a list has no effect to repeat.
		p, err = d.readOnce(ctx, cursor, opts)
	}
	switch {
	case err != nil && c.ctx.Err() != nil:
		return nil, errDown
	case err != nil && ctx.Err() != nil:
		c.report(errSlow)
		return nil, errSlow
	}
	c.reportLoss(err)
	return p, err
}

func (d *directory[T]) readOnce(ctx context.Context, cursor string, opts *client.CallOptions) (*page[T], error) {
	cl, err := d.conn.client(ctx)
	if err != nil {
		return nil, err
	}
	p := new(page[T])
	if !d.offered(cl.Server().Capabilities) {
		return p, nil
	}
	pages := client.Pages[T](ctx, cl, d.method, d.member, cursor, opts)
	if d.pages != nil {
		pages = d.pages(ctx, cl, cursor, opts)
	}
	for got, err := range pages {
		if refusedWith(err, jsonrpc.CodeMethodNotFound) {
			break // Many servers with resources have no list of templates.
		} else if err != nil {
			return nil, err
		}
		for _, entry := range got.Entries {
			if (d.prepare == nil || d.prepare(d.conn, cl, entry)) && d.key(entry) != "" {
				p.entries = append(p.entries, entry)
			}
		}
		if p.next, p.bytes = got.Next, p.bytes+got.Bytes; p.next != "" {
			break // An empty cursor cannot be resumed at, so the page after one is read along.
		}
	}
	return p, nil
}

// The bounds of one reading of a list.
const (
	maxListBytes   = 32 << 20
	maxListEntries = 100_000
	maxListPages   = 10_000
	// maxBarrenPages is how many pages in a row may bring nothing new.
	maxBarrenPages = 100
)

var errEndless = errors.New("the list is too long, or never ends")

// A reading is one pass over a list, which it keeps within bounds.
type reading struct {
	cursor               string // Of the next page.
	pages, barren, bytes int
	seen                 map[string]bool
}

// advance moves on to the page after p, given how many of its entries were new.
func (d *list[T]) advance(r *reading, p *page[T], fresh int) error {
	r.pages, r.bytes, r.barren = r.pages+1, r.bytes+p.bytes, r.barren+1
	if fresh > 0 {
		r.barren = 0
	}
	if p.next == r.cursor || r.pages >= maxListPages || r.barren >= maxBarrenPages || r.bytes >= maxListBytes || len(r.seen) >= d.maxEntries {
		return errEndless
	}
	r.cursor = p.next
	return nil
}
