package schemas_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

func TestZodSchemasAgreeWithAjv(t *testing.T) {
	var made struct {
		Samples []json.RawMessage
		Cases   []struct {
			Name   string
			Schema json.RawMessage
			Valid  []bool // For each sample.
		}
	}
	if err := json.Unmarshal(harness.RunNode(t, "zod.mjs"), &made); err != nil || len(made.Cases) == 0 {
		t.Fatalf("no schemas: %v", err)
	}
	srv := newServer(mcp.Options{StrictArguments: true})
	c := mcptest.Connect(t, srv, nil)
	for _, tt := range made.Cases {
		tool := mcp.NewTool(mcp.ToolInfo{Name: tt.Name, InputSchema: tt.Schema}, func(context.Context, any) (string, error) { return "ran", nil })
		if err := srv.Update(mcp.Changes{Tools: []mcp.Tool{tool}}); err != nil {
			t.Error(err)
			continue
		}
		for i, sample := range made.Samples {
			if got := c.Tool(tt.Name, map[string]json.RawMessage{"v": sample}); (got.Err == nil) != tt.Valid[i] {
				t.Errorf("%s on %.60s: got %.300v, want valid %t", tt.Name, sample, got.Err, tt.Valid[i])
			}
		}
	}
	t.Logf("%d schemas, %d samples", len(made.Cases), len(made.Samples))
}
