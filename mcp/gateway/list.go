package gateway

import (
	"context"
	"errors"
	"iter"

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
	prepare func(*remote, *client.Client, *T) bool
	// aliases, if set, returns the other keys that find an entry.
	aliases func(*T) []string
}

// A page is part of a list.
type page[T any] struct {
	entries []*T
	next    string // Empty for the last.
	bytes   int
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

// A pageReader reads the pages of one list through one connection.
type pageReader[T any] struct {
	list[T]
	remote *remote
	line   *line
}

// read asks the upstream for one page.
func (r *pageReader[T]) read(cursor string, opts *client.CallOptions) (*page[T], error) {
	ctx, cancel := context.WithTimeout(r.line.ctx, max(patience, r.remote.opts.wholeListTimeout()))
	defer cancel()
	p, err := r.readOnce(ctx, cursor, opts)
	if errors.Is(err, client.ErrSessionExpired) { // Unlike a call, a list has no effect to repeat.
		p, err = r.readOnce(ctx, cursor, opts)
	}
	switch {
	case err != nil && r.line.ctx.Err() != nil:
		return nil, errDown
	case err != nil && ctx.Err() != nil:
		r.line.report(errSlow)
		return nil, errSlow
	}
	r.line.reportLoss(err)
	return p, err
}

func (r *pageReader[T]) readOnce(ctx context.Context, cursor string, opts *client.CallOptions) (*page[T], error) {
	cl, err := r.line.client(ctx)
	if err != nil {
		return nil, err
	}
	p := new(page[T])
	if !r.offered(cl.Server().Capabilities) {
		return p, nil
	}
	pages := client.Pages[T](ctx, cl, r.method, r.member, cursor, opts)
	if r.pages != nil {
		pages = r.pages(ctx, cl, cursor, opts)
	}
	for got, err := range pages {
		if refusedWith(err, jsonrpc.CodeMethodNotFound) {
			break // Many servers with resources have no list of templates.
		} else if err != nil {
			return nil, err
		}
		for _, entry := range got.Entries {
			if (r.prepare == nil || r.prepare(r.remote, cl, entry)) && r.key(entry) != "" {
				p.entries = append(p.entries, entry)
			}
		}
		if p.next, p.bytes = got.Next, p.bytes+got.Bytes; p.next != "" {
			break // An empty cursor cannot be resumed at, so the page after one is read along.
		}
	}
	return p, nil
}
