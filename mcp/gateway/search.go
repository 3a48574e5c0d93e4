package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// search reads the list until an index has enough, or a recent pass has ended. With an error,
// it returns what is known.
func (d *directory[T]) search(ctx context.Context, enough func(*index[T]) bool, patient bool) (*index[T], error) {
	x := d.known()
	if enough(x) {
		return x, nil
	}
	var err error
	if patient {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, max(patience, d.remote.opts.StartTimeout), errSlow)
		defer stop()
		_, _ = d.line.client(ctx) // The request meets the same failure.
	} else if err = d.line.first.await(ctx); err != nil {
		return x, err
	}
	capabilities, deadline := d.searchCapabilities(ctx), time.Now().Add(d.queue.passTime())
	var pass *index[T]
	seen, isNew := d.sought.Load(), false
	if seen != nil && seen.capabilities == capabilities && seen.number > d.lastChange() {
		pass = seen.index
	}
	for pass == nil || !enough(pass) {
		var last *page[T]
		if pass != nil {
			last = pass.unfinished()
		}
		switch {
		case !patient && time.Now().After(deadline):
			return cmp.Or(pass, x), errSlow
		case last != nil:
			_, err = d.next(ctx, pass, last, patient)
			if _, refused := errors.AsType[*client.Error](err); refused && !isNew && !pass.isRecent() {
				pass, err = nil, nil // The cursor may have expired.
			}
		case pass != nil && (isNew || pass.isRecent()):
			enough(pass) // Another search may have ended it since the last look.
			return pass, nil
		default:
			pass, err = d.newPass(ctx, capabilities, patient, seen)
			isNew = true
		}
		if err != nil {
			if ctx.Err() == nil {
				d.failed.Store(true)
			}
			return d.known(), err
		}
	}
	return pass, nil
}

// searchCapabilities are the connection's, and the questions that this caller takes. An upstream
// may list a tool only to a client that can answer it.
func (d *directory[T]) searchCapabilities(ctx context.Context) string {
	all, theirs := *d.line.listing, d.remote.capabilities(requestOf(ctx))
	if theirs.Roots != nil || theirs.Sampling != nil || theirs.Elicitation != nil {
		all.Roots, all.Sampling, all.Elicitation = theirs.Roots, theirs.Sampling, theirs.Elicitation
	}
	return d.encode(&all)
}

// newPass starts a pass for searches to share, unless another search has done so since seen.
func (d *directory[T]) newPass(ctx context.Context, capabilities string, patient bool, seen *page[T]) (*index[T], error) {
	p, err := d.queue.get(ctx, want{ask{capabilities: capabilities}, d.lastChange(), patient}, reader[T]{d.line, d.readPage, &d.sought, seen})
	if err != nil {
		return nil, err
	}
	return p.index, nil
}

// survey is search for a request that spans upstreams, so that a slow one must not hold it up.
func (d *directory[T]) survey(ctx context.Context, enough func(*index[T]) bool) (*index[T], error) {
	return d.search(ctx, enough, false)
}

// scanned surveys the whole list, unless that has been done.
func (d *directory[T]) scanned(ctx context.Context) (*index[T], error) {
	return d.survey(ctx, (*index[T]).isScanned)
}

// find returns an entry, or nil. It asks the upstream only for one that is not known. It is
// patient, since a call holds up nobody else by waiting.
func (d *directory[T]) find(ctx context.Context, key string) (found *T, err error) {
	_, err = d.search(ctx, func(x *index[T]) bool {
		found = x.get(key)
		return found != nil
	}, true)
	return found, err
}
