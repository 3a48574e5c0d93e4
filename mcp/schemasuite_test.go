package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

type suiteGroup struct {
	Description string
	Schema      json.RawMessage
	Tests       []struct {
		Description string
		Data        json.RawMessage
		Valid       bool
	}
}

// isRemote reports whether a schema needs one that would have to be fetched.
func (g suiteGroup) isRemote() bool {
	ref, _ := jsonx.String(jsonx.Member(g.Schema, "$ref"))
	return strings.Contains(string(g.Schema), "localhost:1234") || strings.Contains(ref, "//json-schema.org/")
}

// inputSchema nests the group's schema as the argument v, with an $id that keeps its references working.
func (g suiteGroup) inputSchema(draft7 bool) json.RawMessage {
	inner, dialect := string(g.Schema), "https://json-schema.org/draft/2020-12/schema"
	if draft7 {
		dialect = "http://json-schema.org/draft-07/schema#"
	}
	switch {
	case draft7 && jsonx.Member(g.Schema, "$ref") != nil && jsonx.Member(g.Schema, "$id") == nil: // An $id beside it would be ignored.
		inner = strings.ReplaceAll(inner, `"#/`, `"#/properties/v/`)
	case inner[0] == '{' && jsonx.Member(g.Schema, "$id") == nil && strings.Contains(inner, `"`):
		inner = `{"$id":"https://example.com/case.json",` + inner[1:]
	}
	return fmt.Appendf(nil, `{"$schema":%q,"type":"object","required":["v"],"properties":{"v":%s}}`, dialect, inner)
}

// The cases are those of json-schema-org/JSON-Schema-Test-Suite, kept beside the MCP schemas.
func TestJSONSchemaSuite(t *testing.T) {
	root := filepath.Join(testenv.SpecDir(t), "..", "json-schema-suite", "tests")
	files, _ := filepath.Glob(filepath.Join(root, "*", "*.json"))
	optional, _ := filepath.Glob(filepath.Join(root, "*", "optional", "*.json"))
	if files == nil {
		testenv.Missing(t, "needs the JSON Schema Test Suite in %s", root)
	}
	srv := mcp.NewServer("suite", "1", &mcp.Options{StrictArguments: true})
	client, cases := mcptest.Connect(t, srv, nil), 0
	for i, file := range append(files, optional...) {
		var groups []suiteGroup
		if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &groups) != nil {
			t.Fatalf("cannot read %s: %v", file, err)
		}
		for j, g := range groups {
			if g.isRemote() {
				continue
			}
			info := mcp.ToolInfo{Name: fmt.Sprintf("t%d_%d", i, j), InputSchema: g.inputSchema(strings.Contains(file, "draft7"))}
			srv.AddTools(mcp.NewTool(info, func(context.Context, json.RawMessage) (string, error) { return "ran", nil }))
			for _, tt := range g.Tests {
				cases++
				got := client.Tool(info.Name, json.RawMessage(`{"v":`+string(tt.Data)+`}`))
				if (got.Err == nil) != tt.Valid {
					t.Errorf("%s: %s: %s: got %v", file[len(root):], g.Description, tt.Description, got.Err)
				}
			}
		}
	}
	if t.Logf("%d cases", cases); cases < 2322 {
		t.Errorf("only %d cases ran", cases)
	}
}
