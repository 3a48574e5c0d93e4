package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

// bothWays runs body in each era, with a client that has forms and with one that has none.
// Both have roots.
func bothWays(t *testing.T, body func(t *testing.T, connect func(*mcp.Server) *mcptest.Client)) {
	t.Helper()
	for way, forms := range map[string]protocol.Fields{"form": {}, "model": nil} {
		t.Run(way, func(t *testing.T) {
			inEras(t, func(t *testing.T, v protocol.Version) {
				body(t, func(srv *mcp.Server) *mcptest.Client {
					capabilities := &protocol.ClientCapabilities{Elicitation: forms, Roots: protocol.Fields{}}
					return mcptest.Connect(t, srv, &mcptest.Options{Version: v, Capabilities: capabilities})
				})
			})
		})
	}
}

func serverOf(tools ...mcp.Tool) *mcp.Server {
	srv := quietServer(mcp.Options{})
	srv.AddTools(tools...)
	return srv
}

func countOnce(ctx context.Context, key string, count *atomic.Int32) (int32, error) {
	return mcp.Once(ctx, key, func() (int32, error) { return count.Add(1), nil })
}

func TestConfirmationsInTurnKeepTheStepsBetweenThem(t *testing.T) {
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		var steps atomic.Int32
		c := connect(serverOf(confirmingTool(func(ctx context.Context) (string, error) {
			for _, key := range []string{"a", "b", "c"} {
				n, err := countOnce(ctx, key, &steps)
				if err == nil {
					err = mcp.Confirm(ctx, key, fmt.Sprintf("Take offer %d?", n))
				}
				if err != nil {
					return "", err
				}
			}
			return "done", nil
		})))
		r := c.Tool("do", nil, mcptest.Yes().To("offer 1"), mcptest.Yes().To("offer 2"), mcptest.Yes().To("offer 3"))
		r.Want("done")
		wantSame(t, "questions", len(r.Questions), 3)
		wantSame(t, "steps", steps.Load(), 3)
	})
}

func TestAConfirmedCallKeepsItsIdempotencyKeys(t *testing.T) {
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		keys := map[string]bool{}
		c := connect(serverOf(confirmingTool(func(ctx context.Context) (string, error) {
			keys[mcp.IdempotencyKey(ctx, "draft")] = true
			return "done", mcp.Confirm(ctx, "sure", "Sure?")
		})))
		for calls := 1; calls <= 2; calls++ {
			c.Tool("do", nil, mcptest.Yes()).Want("done")
			wantSame(t, "keys", len(keys), calls)
		}
	})
}

func TestConfirmationsTogether(t *testing.T) {
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		var steps atomic.Int32
		c := connect(serverOf(confirmingTool(func(ctx context.Context) (string, error) {
			other := make(chan error)
			go func() { other <- mcp.Confirm(ctx, "a", "First?") }()
			if err := errors.Join(mcp.Confirm(ctx, "b", "Second?"), <-other); err != nil {
				return "", err
			}
			return fmt.Sprint(steps.Add(1)), nil
		})))
		c.Tool("do", nil, mcptest.Yes().To("First"), mcptest.No()).WantError()
		c.Tool("do", nil, mcptest.No().To("First"), mcptest.Yes()).WantError()
		r := c.Tool("do", nil, mcptest.Yes(), mcptest.Yes())
		r.Want("1")
		wantSame(t, "questions", len(r.Questions), 2)
	})
}

func TestAStepWaitsForAnOpenConfirmation(t *testing.T) {
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		var steps atomic.Int32
		c := connect(serverOf(confirmingTool(func(ctx context.Context) (string, error) {
			asked := mcp.Confirm(ctx, "sure", "Sure?")
			if errors.Is(asked, mcp.ErrDeclined) {
				return "", asked
			}
			_, err := countOnce(ctx, "act", &steps)
			return "done", errors.Join(asked, err)
		})))
		c.Tool("do", nil, mcptest.No()).WantError()
		wantSame(t, "steps without a yes", steps.Load(), 0)
		c.Tool("do", nil, mcptest.Yes()).Want("done")
	})
}

func TestAConfirmationOutlastsOtherQuestions(t *testing.T) {
	roots := mcptest.Reply(protocol.ListRootsResult{Roots: []protocol.Root{}})
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		c := connect(serverOf(confirmingTool(func(ctx context.Context) (string, error) {
			_, err := mcp.Roots(ctx, "beside")
			if err = errors.Join(err, mcp.Confirm(ctx, "sure", "Sure?")); err == nil {
				_, err = mcp.Roots(ctx, "after")
			}
			return "done", err
		})))
		c.Tool("do", nil, mcptest.Yes(), roots, roots, roots).Want("done")
	})
}

func TestWhatAHandlerMakesOfAnOpenConfirmation(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var log logBuffer
		var result *protocol.CallToolResult
		var err error
		srv := quietServer(mcp.Options{Logger: log.logger()})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "do", Confirms: mcp.ConfirmsByFormOrModel}, func(ctx context.Context, _ struct{}) (*protocol.CallToolResult, error) {
			if err := mcp.Confirm(ctx, "sure", "Sure?"); !errors.Is(err, mcp.ErrPending) {
				t.Errorf("got %v", err)
			}
			return result, err
		}))
		c := formless(t, srv, v)

		err = errors.New("reworded")
		wantAsked(c, "do", `{}`)
		result, err = &protocol.CallToolResult{IsError: true}, nil
		wantAsked(c, "do", `{}`)
		result, err = nil, &jsonrpc.Error{Code: -31999, Message: "no ink"}
		c.Call("do", `{}`).Want(200, -31999)
		result, err = &protocol.CallToolResult{Content: []protocol.Content{protocol.Text("success")}}, nil
		c.Call("do", `{}`).WantToolError("may have made changes", "!success", "!Not done")
		wire.WantText(t, log.String(), "ignored", "sure")
	})
}

func TestMiddlewareCanConfirm(t *testing.T) {
	asking := func(next mcp.ToolHandler) mcp.ToolHandler {
		return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
			if err := mcp.Confirm(ctx, "policy", "Run "+tool.Name+"?"); err != nil {
				return nil, err
			}
			return next(ctx, tool, args)
		}
	}
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		for _, use := range []func(*mcp.Server, ...mcp.ToolMiddleware){(*mcp.Server).UseTools, (*mcp.Server).UseResults} {
			srv := serverOf(confirmingTool(func(context.Context) (string, error) { return "done", nil }))
			use(srv, asking)
			c := connect(srv)
			c.Tool("do", nil, mcptest.No()).WantError()
			c.Tool("do", nil, mcptest.Yes().To("Run do?")).Want("done")
		}
	})
}

// cleanTool drops two tables with the tool "drop".
func cleanTool(srv *mcp.Server, how mcp.ConfirmSupport) mcp.Tool {
	return replicaTool(mcp.ToolInfo{Name: "clean", Confirms: how}, func(ctx context.Context) (string, error) {
		var texts []string
		for _, table := range []string{"a", "b"} {
			text, err := mcp.Once(ctx, table, func() (string, error) {
				result, err := srv.CallTool(ctx, "drop", fmt.Appendf(nil, `{"table":%q}`, table))
				if err != nil {
					return "", err
				}
				return result.Content[0].Text, nil
			})
			if err != nil {
				return "", err
			}
			texts = append(texts, text)
		}
		return strings.Join(texts, " "), nil
	})
}

func TestAToolConfirmsForThoseThatItCalls(t *testing.T) {
	bothWays(t, func(t *testing.T, connect func(*mcp.Server) *mcptest.Client) {
		srv, drops := dropServer(mcp.Options{})
		srv.AddTools(cleanTool(srv, mcp.ConfirmsByFormOrModel))
		c := connect(srv)
		c.Tool("clean", nil, mcptest.Yes().To("Drop a?"), mcptest.Yes().To("Drop b?")).Want(`{"dropped":"a"} {"dropped":"b"}`)
		wantSame(t, "drops", drops.Load(), 2)
	})
}

func TestEitherOfTwoNestedToolsCanRefuseTheModelsWord(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		for outer, inner := range map[mcp.ConfirmSupport]mcp.ConfirmSupport{
			mcp.ConfirmsByForm: mcp.ConfirmsByFormOrModel, mcp.ConfirmsByFormOrModel: mcp.ConfirmsByForm,
		} {
			srv := serverOf(dropTool("drop", inner, new(atomic.Int32)))
			srv.AddTools(cleanTool(srv, outer))
			formless(t, srv, modernRev).Call("clean", `{}`).Want(400, protocol.CodeMissingCapability)
		}
	})
}
