package mcp_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestErrUnauthorizedIsA401WithTheChallenge(t *testing.T) {
	revoked := fmt.Errorf("a private cause: %w", mcp.ErrUnauthorized)
	fail := func(context.Context) (string, error) { return "", revoked }
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("t", fail), taskTool(mcp.ToolInfo{Name: "task"}, fail),
			plainTool("nested", func(ctx context.Context) (string, error) {
				_, err := srv.CallTool(ctx, "t", nil)
				return "", fmt.Errorf("a private step: %w", err)
			}),
			plainTool("late", func(ctx context.Context) (string, error) {
				mcp.Progress(ctx, 1, 2, "")
				return fail(ctx)
			}))
		srv.AddResources(plainResource("a://r", fail))
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(ctx context.Context, _ struct{}) (string, error) { return fail(ctx) }))
		srv.AddToolSource(&listSource[mcp.Tool]{items: []mcp.Tool{namedTool("sourced")}, err: revoked})
		srv.AddMethod(mcp.MethodInfo{Name: "x/m"}, func(context.Context, *mcp.Request) (protocol.Result, error) { return nil, revoked })
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Name == "guarded" {
					return nil, revoked
				}
				return next(ctx, req)
			}
		})
		guard, err := auth.New(auth.Options{
			URL: "https://example.com/mcp", Issuers: []string{"https://example.com"},
			Verify: func(context.Context, string) (*mcp.Caller, error) { return &mcp.Caller{Subject: "ann"}, nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		p := wire.NewClient(wire.Serve(t, srv, transport.HTTPOptions{Auth: guard}), v).With("Authorization", "Bearer token")
		if !p.Modern() {
			p.OpenSession()
		}
		for _, r := range []*wire.Reply{
			p.Call("t", "{}"), p.Call("task", "{}"), p.Call("nested", "{}"), p.Call("sourced", "{}"), p.Call("guarded", "{}"),
			p.Do("tools/list", ""), p.Read("a://r"), p.Do("prompts/get", `"name":"p"`), p.Do("x/m", ""),
		} {
			r.Want(401, mcp.CodeUnauthorized, "sign in again", "!private")
			wire.WantText(t, r.Header.Get("WWW-Authenticate"), `error="invalid_token"`, "resource_metadata=")
		}
		p.Meta = `"progressToken":"p"`
		p.Call("late", "{}").Want(200, mcp.CodeUnauthorized, "!private") // The status went out with the progress.
		if p.Modern() {
			p.Capabilities = taskClient().Capabilities
			p.WantTask(p.StartTask("task"), "failed", "error.code", "-31401", "error.message", mcp.ErrUnauthorized.Error())
		}
	})
}
