package toolsearch_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

// wipeServer has the tool "wipe", which asks twice, after a step whose result it quotes.
func wipeServer(t *testing.T, detail string) *mcp.Server {
	steps := 0
	info := mcp.ToolInfo{Name: "wipe", Confirms: mcp.ConfirmsByFormOrModel}
	return install(t, newServer(mcp.Options{}, mcp.NewTool(info, func(ctx context.Context, _ struct{}) (string, error) {
		plan, err := mcp.Once(ctx, "plan", func() (int, error) {
			steps++
			return steps, nil
		})
		for _, key := range []string{"disk", "backup"} {
			if err == nil {
				err = mcp.Confirm(ctx, key, fmt.Sprintf("Wipe the %s by plan %d?%s", key, plan, detail))
			}
		}
		return fmt.Sprint("wiped by plan ", plan), err
	})), nil)
}

func TestInnerToolConfirmsInEveryRevision(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		for _, capabilities := range []*protocol.ClientCapabilities{nil, {}} {
			c := mcptest.Connect(t, wipeServer(t, ""), &mcptest.Options{Version: v, Capabilities: capabilities})
			wire.WantText(t, c.Tool("search_tools", `{"query":"wipe"}`).OK().Text, `"confirmation"`)
			c.Tool("call_tool", `{"name":"wipe"}`, mcptest.Yes().To("disk"), mcptest.Yes().To("backup")).Want("wiped by plan 1")
			c.Tool("call_tool", `{"name":"wipe"}`, mcptest.Yes(), mcptest.No()).WantError()
		}
	})
}

func TestTheBudgetLeavesAConfirmationItsValue(t *testing.T) {
	const budget = 1000
	valueInText := regexp.MustCompile(`"confirmation": ("[\w-]+") to those of tool "wipe"`)
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := withBudget(t, wipeServer(t, strings.Repeat(" Really?", 500)), budget)
		c := mcptest.Connect(t, srv, &mcptest.Options{Version: v, Capabilities: &protocol.ClientCapabilities{}})
		args := `{"name":"wipe"}`
		for range 2 {
			text := c.Tool("call_tool", args).Text
			found := valueInText.FindStringSubmatch(text)
			if found == nil || len(text) > budget {
				t.Fatalf("got %d bytes: %s", len(text), text)
			}
			args = `{"name":"wipe","arguments":{"confirmation":` + found[1] + `}}`
		}
		c.Tool("call_tool", args).Want("wiped by plan 1")
		c.Tool("call_tool", args).WantError("has been used")
	})
}
