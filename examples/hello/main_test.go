package main

import (
	"testing"

	"github.com/tenon/tenon/mcp/mcptest"
)

func TestGreet(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		c.Tool("greet", greetIn{Name: "Ada"}).Want("Hello, Ada!")
		c.Tool("greet", `{"name":""}`).WantError("name")
		c.WantPortable()
	})
}
