package gateway

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

var errSlow = errors.New("it is too slow to answer; try again later")

// A directory fetches one of an upstream's lists. Every caller's list is fetched
// anew; the last one is kept only to route calls without a list of their own.
type directory[T any] struct {
	upstream *upstream
	kind     mcp.Kind
	list     lister[T]
	key      func(*T) string

	last    atomic.Pointer[listing[T]] // Never nil; its byKey is, while it is unknown.
	overdue atomic.Int32               // Fetches that have run past ListTimeout.
}

// A lister is one of the client's list methods.
type lister[T any] func(*client.Client, context.Context) iter.Seq2[*T, error]

// prepared does for each entry what its calls would otherwise do again and again.
func prepared[Wire, T any](list lister[Wire], prepare func(*Wire) *T) lister[T] {
	return func(c *client.Client, ctx context.Context) iter.Seq2[*T, error] {
		return func(yield func(*T, error) bool) {
			for wire, err := range list(c, ctx) {
				if err != nil {
					yield(nil, err)
				} else if !yield(prepare(wire), nil) {
					return
				}
			}
		}
	}
}

type listing[T any] struct {
	entries []*T
	byKey   map[string]*T
}

func (d *directory[T]) init(u *upstream, kind mcp.Kind, list lister[T], key func(*T) string) {
	d.upstream, d.kind, d.list, d.key = u, kind, list, key
	d.forget()
}

func (d *directory[T]) forget() { d.last.Store(&listing[T]{}) }

// find returns an entry, and asks the upstream only for one that it does not know.
func (d *directory[T]) find(ctx context.Context, key string) (*T, error) {
	if entry := d.last.Load().byKey[key]; entry != nil {
		return entry, nil
	}
	// A call, unlike a list, holds up nobody else by waiting.
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l, err := d.read(limited)
	switch {
	case err != nil && limited.Err() != nil && ctx.Err() == nil:
		d.upstream.report(errSlow)
		return nil, d.upstream.explain(ctx, errSlow)
	case err != nil:
		return nil, d.upstream.explain(ctx, err)
	case l.byKey[key] == nil:
		return nil, mcp.ErrNotFound
	}
	return l.byKey[key], nil
}

// fetch waits for the list up to ListTimeout. A late one goes on, and until it has
// come no caller waits for this upstream again.
func (d *directory[T]) fetch(ctx context.Context) (*listing[T], error) {
	u := d.upstream
	if d.overdue.Load() > 0 || u.isLate() {
		return nil, errSlow
	}
	var l *listing[T]
	done := make(chan error, 1)
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience+u.opts.ListTimeout)
	go func() {
		var err error
		if l, err = d.read(detached); detached.Err() != nil {
			u.report(errSlow)
		}
		cancel()
		done <- err
	}()
	select {
	case err := <-done:
		return l, err
	case <-time.After(u.opts.ListTimeout):
		d.overdue.Add(1)
		context.AfterFunc(detached, func() { d.overdue.Add(-1) })
		return nil, errSlow
	}
}

func (d *directory[T]) read(ctx context.Context) (*listing[T], error) {
	l, err := d.readOnce(ctx)
	if errors.Is(err, client.ErrSessionExpired) { // Unlike a call, a list has no effect to repeat.
		return d.readOnce(ctx)
	}
	return l, err
}

func (d *directory[T]) readOnce(ctx context.Context) (*listing[T], error) {
	c, err := d.upstream.client(ctx)
	if err != nil {
		return nil, err
	}
	before, l := d.last.Load(), &listing[T]{byKey: map[string]*T{}}
	if offer(c.Server().Capabilities, d.kind) != nil {
		for entry, err := range d.list(c, ctx) {
			if e, ok := errors.AsType[*client.Error](err); ok && e.Code == jsonrpc.CodeMethodNotFound {
				break // Many servers with resources have no list of templates.
			} else if err != nil {
				return nil, err
			}
			if key := d.key(entry); key != "" && l.byKey[key] == nil {
				l.entries, l.byKey[key] = append(l.entries, entry), entry
			}
		}
	}
	d.last.CompareAndSwap(before, l) // Unless the list has changed meanwhile.
	return l, nil
}

func offer(c protocol.ServerCapabilities, kind mcp.Kind) *protocol.ListCapability {
	switch kind {
	case mcp.KindTool:
		return c.Tools
	case mcp.KindPrompt:
		return c.Prompts
	}
	return c.Resources
}

// gather asks all upstreams for a list at once. One that fails has a nil listing.
func gather[T any](ctx context.Context, v *view, pick func(*upstream) *directory[T], fresh bool) []*listing[T] {
	listings := make([]*listing[T], len(v.upstreams))
	var all sync.WaitGroup
	for i, u := range v.upstreams {
		if last := pick(u).last.Load(); last.byKey != nil && !fresh {
			listings[i] = last
			continue
		}
		all.Go(func() {
			var err error
			listings[i], err = pick(u).fetch(ctx)
			if errors.Is(err, jsonrpc.ErrClosed) {
				u.report(err)
			}
			if err != nil && !errors.Is(err, errDown) {
				u.log.WarnContext(ctx, "gateway: left out of a list", "kind", pick(u).kind, "error", err)
			}
		})
	}
	all.Wait()
	return listings
}

// listAll yields, in the order of the upstreams, what the caller is allowed.
func listAll[T, Item any](ctx context.Context, v *view, pick func(*upstream) *directory[T], wrap func(*upstream, *T) Item) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for i, l := range gather(ctx, v, pick, true) {
			if l == nil {
				continue
			}
			u := v.upstreams[i]
			for _, entry := range l.entries {
				if d := pick(u); v.allows(ctx, u, d.kind, d.key(entry)) && !yield(wrap(u, entry), nil) {
					return
				}
			}
		}
	}
}
