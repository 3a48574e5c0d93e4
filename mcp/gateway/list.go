package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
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

// An ask names a page of a list.
type ask struct {
	capabilities string // As JSON. It is empty for a legacy upstream, which has them from the handshake.
	cursor       string
}

// A page is part of a list. Callers share it, so it does not change.
type page[T any] struct {
	ask
	entries []*T   // No two have one key.
	next    string // Empty for the last.
	bytes   int
	id      string
	number  int64 // Of its request.
	sent    time.Time
	took    time.Duration
	index   *index[T] // Of the pass that it begins, if it is the first.
}

// The bounds of one pass over a list.
const (
	maxListBytes   = 32 << 20
	maxListEntries = 100_000
	maxListPages   = 10_000
	// maxBarrenPages is how many pages in a row may bring nothing new.
	maxBarrenPages = 100
)

var errEndless = errors.New("the list is too long, or never ends")

// A tally is what one pass over a list has read.
type tally struct{ pages, barren, bytes, entries int }

// count adds a page, given how many of its entries were new. It fails if the list goes on and
// the pass may not.
func (l *list[T]) count(t *tally, p *page[T], fresh int) error {
	*t = tally{t.pages + 1, t.barren + 1, t.bytes + p.bytes, t.entries + fresh}
	if fresh > 0 {
		t.barren = 0
	}
	if p.next != "" && (p.next == p.cursor || t.pages >= maxListPages || t.barren >= maxBarrenPages || t.bytes >= maxListBytes || t.entries >= l.maxEntries) {
		return errEndless
	}
	return nil
}

// read asks an upstream for one page.
func (l *list[T]) read(ctx context.Context, r *remote, through *line, a ask) (*page[T], error) {
	p, err := l.readOnce(ctx, r, through, a)
	if errors.Is(err, client.ErrSessionExpired) { // Unlike a call, a list has no effect to repeat.
		p, err = l.readOnce(ctx, r, through, a)
	}
	switch {
	case err != nil && through.ctx.Err() != nil:
		return nil, errDown
	case err != nil && errors.Is(context.Cause(ctx), errSlow):
		through.reportAbandoned()
		return nil, errSlow
	}
	through.reportLoss(err)
	return p, err
}

func (l *list[T]) readOnce(ctx context.Context, r *remote, through *line, a ask) (*page[T], error) {
	cl, err := through.client(ctx)
	if err != nil {
		return nil, err
	}
	p, opts := &page[T]{ask: a, id: rand.Text(), sent: time.Now()}, new(client.CallOptions)
	if !l.offered(cl.Server().Capabilities) {
		return p, nil
	}
	if a.capabilities != "" {
		if err := jsonx.Unmarshal([]byte(a.capabilities), &opts.Capabilities); err != nil {
			return nil, err
		}
	}
	pages, seen := client.Pages[T](ctx, cl, l.method, l.member, a.cursor, opts), map[string]bool{"": true}
	if l.pages != nil {
		pages = l.pages(ctx, cl, a.cursor, opts)
	}
	for got, err := range pages {
		if refusedWith(err, jsonrpc.CodeMethodNotFound) {
			break // Many servers with resources have no list of templates.
		} else if err != nil {
			return nil, err
		}
		for _, entry := range got.Entries {
			if (l.prepare == nil || l.prepare(r, cl, entry)) && !seen[l.key(entry)] {
				p.entries, seen[l.key(entry)] = append(p.entries, entry), true
			}
		}
		if p.next, p.bytes = got.Next, p.bytes+got.Bytes; p.next != "" {
			break // An empty cursor cannot be resumed at, so the page after one is read along.
		}
	}
	p.took = time.Since(p.sent)
	return p, nil
}
