package client

import (
	"log/slog"
	"net/http"
	"sync"

	"github.com/tenon/tenon/internal/httpx/mirror"
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// A knownTool is what a list said about how to call a tool.
type knownTool struct {
	bindings        mirror.Bindings
	needsLegacyTask bool
	taskRole        string                         // As [interim.Role] has it.
	output          func() (*schema.Schema, error) // Nil if the tool has no output schema.
}

// headers returns those that mirror a call's arguments. t may be nil.
func (t *knownTool) headers(args []byte) http.Header {
	h := http.Header{}
	if t != nil {
		t.bindings.Set(h, args)
	}
	return h
}

// maxKnownTools bounds what lists that are never read to their end leave behind.
const maxKnownTools = 1 << 16

// A toolTable holds the tools that were last listed.
type toolTable struct {
	log *slog.Logger

	mu     sync.RWMutex
	byName map[string]*knownTool
}

func (t *toolTable) get(name string) *knownTool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byName[name]
}

func (t *toolTable) add(name string, tool *knownTool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string]*knownTool{}
	}
	if len(t.byName) >= maxKnownTools {
		for other := range t.byName {
			delete(t.byName, other)
			break
		}
	}
	t.byName[name] = tool
}

// replace forgets the tools that are gone.
func (t *toolTable) replace(all map[string]*knownTool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byName = all
}

// learn adds a page's tools to listed and to the table, and returns those that can be
// called. Arguments go in headers only on a modern server's Streamable HTTP.
func (t *toolTable) learn(page []*protocol.Tool, listed map[string]*knownTool, server Server, streamable bool) []*protocol.Tool {
	hasHeaders := streamable && server.Version.Has(protocol.Stateless)
	hasLegacyTasks := server.hasLegacyTasks()
	valid := page[:0]
	for _, tool := range page {
		known := &knownTool{needsLegacyTask: hasLegacyTasks && string(jsonx.Member(tool.Extra["execution"], "taskSupport")) == `"required"`}
		known.taskRole = interim.Role(tool.Meta)
		if hasHeaders {
			var err error
			if known.bindings, err = mirror.Bind(tool.InputSchema); err != nil {
				t.log.Warn("mcp client: left out a tool with invalid header bindings", "tool", tool.Name, "error", err)
				continue
			}
		}
		if output := tool.OutputSchema; !jsonx.IsAbsent(output) {
			known.output = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(output) })
		}
		valid, listed[tool.Name] = append(valid, tool), known
		t.add(tool.Name, known)
	}
	return valid
}
