package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A listSource serves its items, or only fails. Like most sources, it looks at
// the caller.
type listSource[T any] struct {
	items []T
	err   error
}

func (s *listSource[T]) List(context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range s.items {
			if !yield(item, s.err) {
				return
			}
		}
	}
}

func (s *listSource[T]) Find(ctx context.Context, name string) (none T, _ error) {
	mcp.CallerFrom(ctx)
	for _, item := range s.items {
		var found bool
		switch item := any(item).(type) {
		case mcp.Tool:
			found = item.Info().Name == name
		case mcp.Prompt:
			found = item.Info().Name == name
		case mcp.Resource:
			prefix, _, isTemplate := strings.Cut(item.Info().URI, "{")
			found = prefix == name || isTemplate && strings.HasPrefix(name, prefix)
		}
		if found {
			return item, s.err
		}
	}
	return none, fmt.Errorf("%s: %w", name, mcp.ErrNotFound)
}

func TestSources(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		tools := &listSource[mcp.Tool]{items: []mcp.Tool{
			namedTool("z"), toolTaking[int](mcp.ToolInfo{Name: "broken"}), nil, namedTool("odd", "a b"),
			toolTaking[any](mcp.ToolInfo{Name: "direct"}), namedTool("scoped", "s"), namedTool("a"),
			toolTaking[any](mcp.ToolInfo{Name: "bad-meta", Meta: protocol.Fields{"k": []byte("{")}}),
		}}
		srv.AddToolSource(tools)
		srv.AddToolSource(&listSource[mcp.Tool]{items: []mcp.Tool{toolTaking[any](mcp.ToolInfo{Name: "z"}), namedTool("second")}})
		srv.AddTools(namedTool("direct"))
		srv.AddPromptSource(&listSource[mcp.Prompt]{items: []mcp.Prompt{namedPrompt("p")}})
		srv.AddResourceSource(&listSource[mcp.Resource]{items: []mcp.Resource{namedResource("a://r"), records(mcp.ResourceInfo{URI: "kv://{key}"}, "a b")}})
		p := visit(t, srv, v)

		wantSame(t, "tools", p.Do("tools/list", "").OK().Names(), "direct z a second")
		wire.WantText(t, &log, "left out", "broken", "odd", "nil", "bad-meta")
		for _, name := range []string{"direct", "z", "second"} {
			wantSame(t, name, p.Call(name, "{}").ToolText(), name)
		}
		p.Call("a", `{"x":1}`).WantToolError("x")
		p.Call("scoped", "{}").Want(403, mcp.CodeForbidden)
		p.Call("broken", "{}").Want(200, -32603, "input schema")
		p.Call("none", "{}").Want(200, -32602, "unknown tool")
		wantSame(t, "prompts", p.Do("prompts/list", "").Names(), "p")
		p.Do("prompts/get", `"name":"p"`).OK(`"text":"p"`)
		wantSame(t, "resources", p.Do("resources/list", "").Names(), "a://r")
		wantSame(t, "templates", p.Do("resources/templates/list", "").Names(), "kv://{key}")
		p.Read("kv://a%20b").OK("value of a b")
		p.Read("kv://{key}").WantNotFound(v)

		tools.items = []mcp.Tool{namedTool("fresh")}
		wantSame(t, "tools", p.Do("tools/list", "").Names(), "direct fresh z second")
		tools.err = errors.New("database down")
		p.Do("tools/list", "").Want(200, -32603, "database down")
		p.Call("fresh", "{}").Want(200, -32603, "database down")
	})
}
