package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
)

// A Source provides tools, resources or prompts afresh for each request, from a
// database or another server. Scopes, Options.Visible and validation apply as
// usual. What was added directly comes first, and hides an item of the same name.
// Lists that a Source takes part in are never cached. Its methods are called
// concurrently.
type Source[T any] interface {
	// List yields the items in a stable order. An error fails the request; an item
	// with a mistake in it is logged and left out. A source of resources yields
	// fixed ones and templates alike, and may skip those that the request's Method
	// does not ask for.
	List(ctx context.Context) iter.Seq2[T, error]
	// Find returns the item with a name, or [ErrNotFound]. For resources the name
	// is a URI, which a template may serve, or the template being completed.
	Find(ctx context.Context, name string) (T, error)
}

// AddToolSource adds a source of tools. Call [Server.ListChanged] when they change.
func (s *Server) AddToolSource(src Source[Tool]) { addSource(s, KindTool, src, s.prepareTool) }

// AddResourceSource adds a source of resources and templates, such as [NewFS].
func (s *Server) AddResourceSource(src Source[Resource]) {
	addSource(s, KindResource, src, s.prepareResource)
}

// AddPromptSource adds a source of prompts.
func (s *Server) AddPromptSource(src Source[Prompt]) { addSource(s, KindPrompt, src, s.preparePrompt) }

func addSource[T any](s *Server, kind Kind, src Source[T], prepare func(T) (*entry, error)) {
	if src == nil {
		panic("mcp: the source of " + string(kind) + "s is nil")
	}
	list := func(ctx context.Context) iter.Seq2[*entry, error] {
		return func(yield func(*entry, error) bool) {
			for definition, err := range src.List(ctx) {
				if err != nil {
					yield(nil, err)
					return
				}
				if e, err := prepareListed(definition, prepare); err != nil {
					s.log.WarnContext(ctx, "mcp: left out of a list", "error", err)
				} else if !yield(e, nil) {
					return
				}
			}
		}
	}
	find := func(ctx context.Context, name string) (*entry, error) {
		definition, err := src.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		return prepareOne(definition, prepare)
	}
	s.catalog.mu.Lock()
	sh := s.catalog.shelf(kind)
	sh.sources, sh.offered, sh.view = append(sh.sources, source{list, find}), true, nil
	s.catalog.tasks = s.catalog.tasks || kind == KindTool
	s.catalog.mu.Unlock()
	s.ListChanged(kind)
}

// prepareListed keeps one entry that cannot be encoded from failing a whole list.
func prepareListed[T any](definition T, prepare func(T) (*entry, error)) (*entry, error) {
	e, err := prepareOne(definition, prepare)
	if err != nil {
		return nil, err
	}
	if _, err := jsonx.Marshal(e.wire); err != nil {
		return nil, fmt.Errorf("%s %q: %w", e.Kind, e.Name, err)
	}
	return e, nil
}

// maxCachedSchemaBytes bounds the source text of the schemas in a schemaCache.
const maxCachedSchemaBytes = 4 << 20

// A schemaCache saves compiling a Source's schemas for each request. It starts
// over when it is full.
type schemaCache struct {
	mu       sync.Mutex
	compiled map[string]*schema.Schema
	bytes    int
}

func (c *schemaCache) compile(m json.Marshaler) (*schema.Schema, error) {
	if ready, ok := m.(*schema.Schema); ok {
		return ready, nil
	}
	text, err := m.MarshalJSON()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	compiled := c.compiled[string(text)]
	c.mu.Unlock()
	if compiled != nil {
		return compiled, nil
	}
	if compiled, err = schema.Compile(m); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += len(text); c.compiled == nil || c.bytes > maxCachedSchemaBytes {
		c.compiled, c.bytes = map[string]*schema.Schema{}, len(text)
	}
	c.compiled[string(text)] = compiled
	return compiled, nil
}
