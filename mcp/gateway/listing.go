package gateway

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/intake"
)

// A listing is one caller's request for a list that spans the upstreams of a view.
type listing[T any] struct {
	*view
	pick  selector[T]
	yield func(u *upstream, c *conn, entry *T, cursor string) bool
	// start returns the first page that the request takes from an upstream.
	start func(d *directory[T], ctx context.Context, at place) (*page[T], error)

	bytes int // Of the pages taken so far.
}

func newListing[T any](v *view, pick selector[T], yield func(*upstream, *conn, *T, string) bool) *listing[T] {
	return &listing[T]{view: v, pick: pick, yield: yield, start: (*directory[T]).open}
}

// listAfter yields what the caller is allowed, in the order of the upstreams.
func listAfter[T any](ctx context.Context, v *view, pick selector[T], cursor string, yield func(*upstream, *conn, *T, string) bool) error {
	return newListing(v, pick, yield).run(ctx, cursor)
}

// run asks for a page only when it gets there, except that the first pages are read side by side.
func (l *listing[T]) run(ctx context.Context, cursor string) error {
	upstreams := l.admitted(ctx)
	if err := awaitRoom[T](ctx, upstreams); err != nil {
		return err
	}
	if cursor != "" {
		from, err := openCursor(ctx, l.sealer, cursor)
		if err != nil {
			return err
		}
		if u := l.named(from.Upstream); u != nil && u.admits(ctx) {
			if more, err := l.walk(ctx, l.open(ctx, u, from)); !more {
				return err
			}
			from.Rank = u.rank
		}
		upstreams = slices.DeleteFunc(upstreams, func(u *upstream) bool { return u.rank <= from.Rank })
	}
	firsts := make([]chan opened[T], len(upstreams))
	for i, u := range upstreams {
		firsts[i] = make(chan opened[T], 1)
		go func() { firsts[i] <- l.open(ctx, u, place{}) }()
	}
	for _, first := range firsts {
		if more, err := l.walk(ctx, <-first); !more {
			return err
		}
	}
	return nil
}

// awaitRoom waits until a list would fit in memory, so that a request that has no room holds no
// page. It keeps none of the room: a reply that is ahead on the caller's stream may need it.
func awaitRoom[T any](ctx context.Context, upstreams []*upstream) error {
	room, expected := intake.RoomOf(ctx), 0
	if room == nil {
		return nil
	}
	for _, u := range upstreams {
		expected += int(queueOf[T](u.remote).bytes.Load())
	}
	defer room.Resize(ctx, 0) //nolint:errcheck // Shrinking does not fail.
	return mcp.ReserveReply(ctx, expected)
}

// opened is the first page that a request takes from an upstream, or why there is none.
type opened[T any] struct {
	u    *upstream
	at   place
	conn *conn
	page *page[T]
	err  error
}

func (l *listing[T]) open(ctx context.Context, u *upstream, at place) opened[T] {
	o := opened[T]{u: u, at: at}
	if o.conn, o.err = u.pool.listConn(ctx, l.prefixed); o.err != nil {
		return o
	}
	if o.page, o.err = l.start(l.pick(o.conn.catalog), ctx, at); o.err != nil && o.conn.outgrown.Load() {
		return l.open(ctx, u, at)
	}
	return o
}

// walk yields one upstream's entries, and reports whether the list goes on after them.
func (l *listing[T]) walk(ctx context.Context, o opened[T]) (more bool, err error) {
	if o.at.Cursor != "" && refusedWith(o.err, jsonrpc.CodeInvalidParams) {
		return false, mcp.ErrNotFound // The upstream no longer knows its cursor.
	}
	if err = o.err; err == nil {
		if more, err = l.yieldPages(ctx, o); !more || err == nil {
			return more, err
		}
	}
	if ctx.Err() == nil && o.conn != nil {
		l.pick(o.conn.catalog).noteMissed(ctx, err)
	}
	switch {
	case ctx.Err() != nil, !l.prefixed && !errors.Is(err, errEndless):
		return false, o.u.explain(ctx, err)
	case !errors.Is(err, errDown):
		o.u.log.WarnContext(ctx, "gateway: left out of a list", "method", requestOf(ctx).Method, "error", err)
	}
	return true, nil
}

// yieldPages goes from an opened page to the end of its list, or until the caller's page is full.
// An error that comes with more is the upstream's.
func (l *listing[T]) yieldPages(ctx context.Context, o opened[T]) (more bool, err error) {
	d, p := l.pick(o.conn.catalog), o.page
	read, seen, left := tally{pages: o.at.Pages}, map[string]bool{}, d.queue.passTime()
	var last *page[T] // That of the last entry that was taken.
	for skip := min(max(o.at.skip, 0), len(p.entries)); err == nil; skip = 0 {
		l.bytes, left = l.bytes+p.bytes, left-p.took
		if err := mcp.ReserveReply(ctx, l.bytes); err != nil {
			return false, err
		}
		here := place{Upstream: o.u.Name, Rank: o.u.rank, Cursor: p.cursor, Pages: read.pages, Page: p.id}
		sealed, before := sealPlace(ctx, l.sealer, here), len(seen)
		for i, entry := range p.entries[skip:] {
			key := d.key(entry)
			repeated := seen[key]
			if p.next != "" {
				seen[key] = true
			}
			if repeated || !l.allows(ctx, o.u, d.kind, key) {
				continue
			}
			if !l.yield(o.u, o.conn, entry, strconv.Itoa(skip+i+1)+sealed) {
				d.held.add(last)
				return false, nil
			}
			last = p
		}
		switch err = d.count(&read, p, len(seen)-before); {
		case err != nil, p.next == "":
			return true, err
		case left < 0:
			return true, errLongWinded
		}
		p, err = d.next(ctx, o.page.index, p, false)
	}
	return true, err
}

// fromTop is the List of a Source that is a Pager.
func fromTop[T any](ctx context.Context, pager mcp.Pager[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := pager.ListAfter(ctx, "", func(item T, _ string) bool { return yield(item, nil) }); err != nil {
			yield(*new(T), err)
		}
	}
}

// isShadowed reports, with a warning, that a URI of u's leads this caller to an earlier upstream.
func isShadowed[T any](ctx context.Context, v *view, pick selector[T], u *upstream, uri string) bool {
	for _, earlier := range v.upstreams() {
		if earlier.rank >= u.rank {
			break
		}
		c := earlier.pool.existingConn(ctx)
		if c != nil && pick(c.catalog).known().get(uri) != nil && earlier.allows(ctx, mcp.KindResource, uri) {
			u.warnings.once("gateway: an earlier upstream has the same URI, so only the scoped form reaches this one", uri, "earlier", earlier.Name)
			return true
		}
	}
	return false
}
