package mcp

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/mcp/internal/results"
	"github.com/tenon/tenon/mcp/internal/uricase"
)

// A Source provides tools, resources or prompts afresh for each request, from a
// database or another server. Scopes, Options.Visible and validation apply as
// usual. What was added directly comes first, and hides an item of the same name.
// Clients do not cache lists that a Source takes part in. Its methods are called
// concurrently. An item whose Info has not changed is not prepared again.
//
// For each page of a list, List starts from the top. A large source should also be
// a [Pager].
type Source[T any] interface {
	// List yields the items in a stable order. An error fails the request; an item
	// with a mistake in it is logged and left out. A source of resources yields
	// fixed ones and templates alike, and may skip those that the request's Method
	// does not ask for. It is also listed to learn the case of its schemes and hosts,
	// such as when a URI is not found.
	List(ctx context.Context) iter.Seq2[T, error]
	// Find returns the item with a name, or [ErrNotFound]. For resources the name
	// is a URI, which a template may serve, or the template being completed. If it
	// reads no value of ctx, a tool that it no longer finds counts as removed rather than
	// hidden, and the results that package overflow has kept of that tool stay readable.
	Find(ctx context.Context, name string) (T, error)
}

// A Pager is a [Source] that can resume its list. The server then lists it with
// ListAfter alone.
type Pager[T any] interface {
	// ListAfter yields the items that come after a cursor, or all of them for "", until
	// yield returns false. With each item it gives the cursor that resumes after that
	// item, which is not empty. Clients can read cursors and make them up: return
	// [ErrNotFound] for one that makes no sense.
	ListAfter(ctx context.Context, cursor string, yield func(item T, cursor string) bool) error
}

// A definitionError is a mistake in an item that a Source has found.
type definitionError struct{ error }

type typedSource[T definition[I], I any, P infoPointer[I]] struct {
	src   Source[T]
	pager Pager[T]
	log   *slog.Logger
	cache preparedCache[T, I, P]
	cased uricase.Source // Nil unless it has resources.
}

func (s *typedSource[T, I, P]) pages() bool { return s.pager != nil }

func (s *typedSource[T, I, P]) relay() results.Relay {
	relay, _ := s.src.(results.Relay)
	return relay
}

func (s *typedSource[T, I, P]) cases() uricase.Source { return s.cased }

func (s *typedSource[T, I, P]) lastSeen(name string) *entry {
	if known := s.cache.lookUp(name); known != nil {
		return known.entry
	}
	return nil
}

func (s *typedSource[T, I, P]) list(ctx context.Context, cursor string, yield func(*entry, string) bool) error {
	var scratch I
	more := true
	take := func(d T, cursor string) bool {
		if !more { // A Pager may have gone on regardless.
			return false
		}
		if e, err := s.cache.get(d, &scratch); err != nil {
			s.log.WarnContext(ctx, "mcp: left out of a list", "error", err)
		} else {
			if listed, ok := s.cased.(*uricase.Listed); ok {
				listed.Add(e.Name, e.template)
			}
			more = yield(e, cursor)
		}
		return more
	}
	if s.pager != nil {
		return s.pager.ListAfter(ctx, cursor, take)
	}
	for d, err := range s.src.List(ctx) {
		if err != nil || !take(d, "") {
			return err
		}
	}
	return nil
}

func (s *typedSource[T, I, P]) find(ctx context.Context, name string) (*entry, error) {
	d, err := s.src.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	prepared, err := s.cache.get(d, new(I))
	if err != nil {
		return nil, definitionError{err}
	}
	e := new(*prepared)
	e.setHandler(d)
	e.fromSource = true
	return e, nil
}

const (
	// maxPreparedBytes bounds the cache of one Source. An entry counts as its JSON,
	// and preparedOverhead for all that stands beside that.
	maxPreparedBytes = 24 << 20
	preparedOverhead = 1 << 10
)

// A definition is a Tool, a Resource or a Prompt.
type definition[I any] interface{ Info() I }

// An infoPointer is a *ToolInfo, a *ResourceInfo or a *PromptInfo.
type infoPointer[I any] interface {
	*I
	snapshotter[I]
}

// A preparedCache holds the entries of a Source by name, for as long as their Info
// stays the same. When it is full, it drops entries at random.
type preparedCache[T definition[I], I any, P infoPointer[I]] struct {
	shaper  *shape.Shaper
	prepare func(T, I) (*entry, error)
	// bypass is for files. Their entries always encode, and cost less to make again
	// than to keep once a tree outgrows the cache.
	bypass bool

	mu      sync.Mutex
	entries map[string]*prepared[I]
	bytes   int
}

type prepared[I any] struct {
	info  I
	entry *entry
	bytes int
}

// get keeps no handler in an entry, since a definition may be one caller's own.
// scratch saves an allocation for each item of a list.
func (c *preparedCache[T, I, P]) get(d T, scratch P) (*entry, error) {
	if any(d) == nil {
		return nil, errNilDefinition
	}
	*scratch = d.Info()
	if relayed, ok := any(d).(results.Relayed); c.bypass || ok && relayed.UpstreamName() == "" { // A stand-in must not replace a definition.
		return prepareOne(d, *scratch, c.prepare)
	}
	if known := c.lookUp(scratch.key()); known != nil && scratch.equal(&known.info) {
		return known.entry, nil
	}

	info := scratch.clone()
	e, err := prepareOne(d, info, c.prepare)
	if err != nil {
		return nil, err
	}
	e.setHandler(nil)
	// One entry that cannot be encoded must not fail a whole list.
	encoded, err := jsonx.Marshal(e.wire)
	if err = cmp.Or(err, c.shaper.Prepare(e.wire)); err != nil {
		return nil, fmt.Errorf("%s %q: %w", e.Kind, e.Name, err)
	}
	if tool, ok := any(&info).(*ToolInfo); ok {
		tool.InputSchema, tool.OutputSchema = snapshotSchema(tool.InputSchema), snapshotSchema(tool.OutputSchema)
	}
	c.put(scratch.key(), &prepared[I]{info, e, len(encoded) + preparedOverhead})
	return e, nil
}

func (c *preparedCache[T, I, P]) lookUp(key string) *prepared[I] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key]
}

func (c *preparedCache[T, I, P]) put(key string, p *prepared[I]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]*prepared[I]{}
	}
	c.remove(key)
	for other := range c.entries {
		if c.bytes+p.bytes <= maxPreparedBytes {
			break
		}
		c.remove(other)
	}
	c.entries[key], c.bytes = p, c.bytes+p.bytes
}

func (c *preparedCache[T, I, P]) remove(key string) {
	if old := c.entries[key]; old != nil {
		c.shaper.Forget(old.entry.wire)
		c.bytes -= old.bytes
		delete(c.entries, key)
	}
}
