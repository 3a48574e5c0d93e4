package main

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

var (
	viewer = &mcp.Caller{Subject: "viewer", Scopes: []string{scopeRead}}
	agent  = &mcp.Caller{Subject: "agent", Scopes: []string{scopeRead, scopeWrite}}
	lead   = &mcp.Caller{Subject: "lead", Scopes: agent.Scopes, Claims: map[string]any{"role": "lead"}}
)

func emptyServer() *mcp.Server { return newServer(new(tickets), noop.NewTracerProvider(), nil) }

func TestEachCallerHasItsOwnTools(t *testing.T) {
	mcptest.Run(t, emptyServer, func(t *testing.T, c *mcptest.Client) {
		for caller, want := range map[*mcp.Caller][]string{
			nil:    nil,
			viewer: {"search_tickets"},
			agent:  {"close_ticket", "create_ticket", "search_tickets"},
			lead:   {"close_ticket", "create_ticket", "purge_closed", "search_tickets"},
		} {
			var got []string
			for tool, err := range c.As(caller).Tools(t.Context()) {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, tool.Name)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%v sees %q, want %q", caller, got, want)
			}
		}
		c.As(viewer).Tool("create_ticket", createIn{"Printer"}).WantError("insufficient scope", scopeWrite)
		c.As(agent).Tool("purge_closed", nil).WantError("unknown tool")
		c.As(lead).WantPortable()
	})
}

func TestLifeOfATicket(t *testing.T) {
	mcptest.Run(t, emptyServer, func(t *testing.T, c *mcptest.Client) {
		c = c.As(lead)
		for _, title := range []string{"Printer jams", "Lift is stuck", "New printer"} {
			c.Tool("create_ticket", createIn{title}).OK()
		}
		c.Tool("create_ticket", createIn{"  "}).WantError("title")

		var found searchOut
		c.Tool("search_tickets", searchIn{Query: "PRINTER", Limit: 1}).Decode(&found)
		if found.Total != 2 || !slices.Equal(found.Tickets, []ticket{{ID: 3, Title: "New printer", Author: "lead"}}) {
			t.Errorf("found %+v", found)
		}
		c.Tool("close_ticket", closeIn{1}).OK()
		c.Tool("purge_closed", nil).Want("Tickets deleted: 1.")
		c.Tool("close_ticket", closeIn{1}).WantError("no ticket 1")
	})
}
