package client

import (
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/protocol"
)

// A knownTool is what a list said about how to call a tool.
type knownTool struct {
	bindings        protocol.HeaderBindings
	needsLegacyTask bool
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

// hasLegacyTasks reports whether the server runs tools as the tasks of 2025-11-25.
func (s Server) hasLegacyTasks() bool {
	return !s.Version.Has(protocol.Stateless) && jsonx.Member(jsonx.Member(s.Capabilities.Extra["tasks"], "requests"), "tools") != nil
}

// maxKnownTools bounds what lists that are never read to their end leave behind.
const maxKnownTools = 1 << 16

// A toolTable holds the tools that were last listed.
type toolTable struct {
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

// learn adds a page's tools to listed and to the client's table, and returns those
// that can be called.
func (c *Client) learn(page []*protocol.Tool, listed map[string]*knownTool) []*protocol.Tool {
	s := c.current.Load()
	_, hasHeaders := s.link.(*httpLink)
	modern := s.server.Version.Has(protocol.Stateless)
	hasLegacyTasks := s.server.hasLegacyTasks()
	valid := page[:0]
	for _, tool := range page {
		known := &knownTool{needsLegacyTask: hasLegacyTasks && string(jsonx.Member(tool.Extra["execution"], "taskSupport")) == `"required"`}
		if hasHeaders && modern {
			var err error
			if known.bindings, err = protocol.BindHeaders(tool.InputSchema); err != nil {
				c.opts.Logger.Warn("mcp client: left out a tool with invalid header bindings", "tool", tool.Name, "error", err)
				continue
			}
		}
		if output := tool.OutputSchema; !jsonx.IsAbsent(output) {
			known.output = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(output) })
		}
		valid, listed[tool.Name] = append(valid, tool), known
		c.tools.add(tool.Name, known)
	}
	return valid
}

// CheckResult reports how a tool's result breaks the output schema that the tool
// had in the last [Client.Tools]. It returns nil for a tool with no output schema,
// and for a result with IsError. A tool that has not been listed is an error.
func (c *Client) CheckResult(tool string, result *protocol.CallToolResult) error {
	known := c.tools.get(tool)
	switch {
	case known == nil:
		return fmt.Errorf("cannot check the result of %q: the tool has not been listed", tool)
	case known.output == nil || result.IsError:
		return nil
	}
	output, err := known.output()
	switch {
	case err != nil:
		return fmt.Errorf("cannot check the result of %q: %w", tool, err)
	case len(result.StructuredContent) == 0:
		err = errors.New("it has no structured content")
	default:
		err = output.Validate(result.StructuredContent)
	}
	if err != nil {
		return fmt.Errorf("the result of %q does not fit its output schema: %w", tool, err)
	}
	return nil
}
