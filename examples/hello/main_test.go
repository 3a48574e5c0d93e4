package main

import (
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

func newServer() *mcp.Server {
	srv := mcp.NewServer("hello", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "greet"}, greet))
	return srv
}

func TestGreet(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		c.Tool("greet", greetIn{Name: "Ada"}).Want("Hello, Ada!")
		c.Tool("greet", `{"name":""}`).WantError("name")
		c.WantPortable()
	})
}
