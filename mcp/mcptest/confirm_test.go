package mcptest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

func TestYesAndNo(t *testing.T) {
	type order struct {
		ID int64 `json:"id"`
	}
	newServer := func() *mcp.Server {
		srv := mcp.NewServer("shop", "1", nil)
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "refund", Confirms: mcp.ConfirmsByFormOrModel}, func(ctx context.Context, in order) (order, error) {
			return in, mcp.Confirm(ctx, "sure", "Refund the order?")
		}))
		return srv
	}
	const args = `{"id":9007199254740993}`
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		c.Tool("refund", args, mcptest.No()).WantError()
		c.Tool("refund", args, mcptest.Yes().To("Ship"), mcptest.No()).WantError()
		r := c.Tool("refund", args, mcptest.Yes().To("Refund"))
		r.Want(args)
		if len(r.Questions) != 1 || !strings.Contains(string(r.Questions[0].Params), "Refund the order?") {
			t.Errorf("got the questions %s", r.Questions)
		}
	})
}
