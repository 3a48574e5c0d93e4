package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

// dropGateways runs body with a gateway before a server, in each pair of eras, with and
// without Relay.
func dropGateways(t *testing.T, back func() *mcp.Server, body func(t *testing.T, v protocol.Version, front *mcp.Server, relay bool)) {
	for _, upstream := range []protocol.Version{modernRev, legacyRev} {
		for _, relay := range []bool{false, true} {
			t.Run(fmt.Sprintf("upstream %s, relay %t", upstream, relay), func(t *testing.T) {
				inEras(t, func(t *testing.T, v protocol.Version) {
					g, err := gateway.New("gateway", "1", []gateway.Upstream{
						{Name: "db", Endpoint: client.InMemory(context.Background(), back()), Version: upstream, Relay: relay},
					}, &gateway.Options{Server: mcp.Options{Logger: slog.New(slog.DiscardHandler)}})
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
					body(t, v, g.Server(), relay)
				})
			})
		}
	}
}

func TestConfirmThroughAGateway(t *testing.T) {
	back := func() *mcp.Server { return serverOf(dropTool("drop", mcp.ConfirmsByFormOrModel, new(atomic.Int32))) }
	dropGateways(t, back, func(t *testing.T, v protocol.Version, front *mcp.Server, relay bool) {
		for _, forms := range []protocol.Fields{{}, nil} {
			c := mcptest.Connect(t, front, &mcptest.Options{Version: v, Capabilities: &protocol.ClientCapabilities{Elicitation: forms}})
			if no := c.Tool("db__drop", dropUsers, mcptest.No()); relay && forms != nil {
				no.WantError("declined")
			} else {
				no.WantError("Ask the user")
			}
			c.Tool("db__drop", dropUsers, mcptest.Yes()).Want(`{"dropped":"users"}`)
		}
	})
}

// A dropSource has the tool "drop". A server with one cannot say in its handshake that it confirms.
type dropSource struct{ drops atomic.Int32 }

func (s *dropSource) List(ctx context.Context) iter.Seq2[mcp.Tool, error] {
	return func(yield func(mcp.Tool, error) bool) { yield(s.Find(ctx, "drop")) }
}

func (s *dropSource) Find(_ context.Context, name string) (mcp.Tool, error) {
	return dropTool(name, mcp.ConfirmsByFormOrModel, &s.drops), nil
}

func TestAGatewaysCallersDoNotShareConfirmations(t *testing.T) {
	for name, equip := range map[string]func(*mcp.Server){
		"from a source": func(srv *mcp.Server) { srv.AddToolSource(new(dropSource)) },
		"behind another tool": func(srv *mcp.Server) {
			srv.AddTools(dropTool("inner", mcp.ConfirmsByFormOrModel, new(atomic.Int32)),
				mcp.NewTool(mcp.ToolInfo{Name: "drop"}, func(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
					return srv.CallTool(ctx, "inner", args)
				}))
		},
	} {
		back := func() *mcp.Server {
			srv := serverOf()
			equip(srv)
			return srv
		}
		t.Run(name, func(t *testing.T) {
			dropGateways(t, back, func(t *testing.T, v protocol.Version, front *mcp.Server, _ bool) {
				ada := mcptest.Connect(t, front, &mcptest.Options{Version: v, Caller: &mcp.Caller{Subject: "ada"}, Capabilities: &protocol.ClientCapabilities{}})
				args := confirmedArgs(dropUsers, valueIn(t, ada.Tool("db__drop", dropUsers).Text))
				ada.As(&mcp.Caller{Subject: "bob"}).Tool("db__drop", args).WantError("did not give it out for this user")
				ada.Tool("db__drop", args).Want(`{"dropped":"users"}`)
			})
		})
	}
}
