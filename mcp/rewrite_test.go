package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// rewritingCalls passes next a copy of each tools/call, after edit has changed it.
func rewritingCalls(edit func(*mcp.Request)) mcp.Middleware {
	return func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method == protocol.MethodCallTool {
				req = new(*req)
				edit(req)
			}
			return next(ctx, req)
		}
	}
}

func pinTenant(req *mcp.Request) {
	req.Params = []byte(strings.Replace(string(req.Params), `"tenant":"other"`, `"tenant":"acme"`, 1))
}

type tenantArgs struct {
	Tenant string `json:"tenant" maxLength:"5"`
}

func TestARewrittenRequestIsHonouredAndChecked(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		var edit func(*mcp.Request)
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "hidden" }})
		srv.Use(rewritingCalls(func(req *mcp.Request) { edit(req) }))
		for _, info := range []mcp.ToolInfo{{Name: "a"}, {Name: "b"}, {Name: "hidden"}, {Name: "scoped", Scopes: []string{"s"}}} {
			srv.AddTools(mcp.NewTool(info, func(ctx context.Context, in tenantArgs) (string, error) {
				return fmt.Sprintf("ran %s as %s for %s", info.Name, mcp.RequestFrom(ctx).Name, in.Tenant), nil
			}))
		}
		srv.AddPrompts(namedPrompt("p"))
		p := visit(t, srv, v)
		call := func(method, name, params string) *wire.Reply {
			edit = func(req *mcp.Request) {
				if method != "" {
					req.Method = method
				}
				if name != "" {
					req.Name = name
				}
				if params != "" {
					req.Params = []byte(params)
				}
			}
			return p.Call("a", `{"tenant":"other"}`)
		}
		call("", "", "").OK("ran a as a for other")
		call("", "", `{"name":"a","arguments":{"tenant":"acme"}}`).OK("ran a as a for acme")
		call("", "b", "").OK("ran b as b for other")
		call("", "", `{"name":"b","arguments":{"tenant":"acme"}}`).OK("ran b as b for acme")
		call("", "b", `{"arguments":{"tenant":"acme"}}`).OK("ran b as b for acme")
		call("prompts/get", "", `{"name":"p"}`).OK(`"messages"`)

		call("", "scoped", "").Want(403, mcp.CodeForbidden)
		call("", "", `{"name":"scoped"}`).Want(403, mcp.CodeForbidden)
		call("", "hidden", "").Want(200, -32602, "unknown tool")
		call("", "", `{"name":"a","arguments":{"tenant":"too long"}}`).WantToolError("tenant")
		call("", "b", `{"name":"scoped"}`).Want(200, -32603, "Name")
		for _, params := range []string{`{`, `[]`, `{"name":"a","name":"scoped"}`} {
			if r := call("", "", params); r.Code() == 0 {
				t.Errorf("params %s were served: %s", params, r.Text)
			}
		}
	})
}

func TestARewrittenRequestKeepsItsQuestionsAndProgress(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.Use(rewritingCalls(pinTenant), rewritingCalls(func(req *mcp.Request) { req.Name = "new" }))
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "new"}, func(ctx context.Context, in tenantArgs) (string, error) {
			name, err := askName(ctx)
			return name + " of " + in.Tenant, err
		}))
		got := outcomeOf(dial(srv, answering(acceptAnn)).CallTool(t.Context(), "old", tenantArgs{"other"}, nil))
		wantSame(t, "result", got, "{Ann 30} of acme")
	})
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.Use(rewritingCalls(func(req *mcp.Request) { req.Params = []byte(`{"name":"new"}`) }))
		srv.AddTools(plainTool("new", func(ctx context.Context) (string, error) { mcp.Progress(ctx, 1, 2, "half"); return "", nil }))
		p := visit(t, srv, v)
		p.Meta = `"progressToken":"p"`
		p.Call("old", "{}").OK("half")
	})
}

func TestATaskKeepsItsRewrittenArguments(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		for _, n := range f.nodes {
			n.Use(rewritingCalls(pinTenant))
		}
		f.tools(mcp.NewTool(mcp.ToolInfo{Name: "t", Tasks: mcp.TasksRequired}, func(ctx context.Context, in tenantArgs) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err == nil {
				_, err = mcp.Elicit[replicaForm](ctx, "q", "Which word?")
			}
			return in.Tenant, err
		}))
		a, b := taskClient().At(f.a.site), taskClient().At(f.b.site)
		id := a.Call("t", `{"tenant":"other"}`).Result("taskId")
		b.AnswerTask(id, "q", replicaAccept("go")).WantNext("result.resultType", "complete")
		a.WantTask(id, "completed", "result.content.0.text", "acme")
	})
}

func TestMirroredHeadersAreComparedWithWhatTheClientSent(t *testing.T) {
	type in struct {
		Tenant string `json:"tenant" header:"Tenant"`
	}
	bubble(t, "modern", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.Use(rewritingCalls(pinTenant))
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(_ context.Context, in in) (string, error) { return in.Tenant, nil }))
		p := visit(t, srv, modernRev)
		p.With("Mcp-Param-Tenant", "other").Call("t", `{"tenant":"other"}`).OK("acme")
		p.With("Mcp-Param-Tenant", "acme").Call("t", `{"tenant":"other"}`).Want(400, protocol.CodeHeaderMismatch)
	})
}

func TestARequestMadeByHand(t *testing.T) {
	var empty mcp.Request
	got, err := json.Marshal([]any{empty.Capabilities(), empty.Client().Name, empty.Meta("k"), empty.Nested(), empty.Input().RequestState})
	wantSame(t, "error", err, nil)
	wantSame(t, "zero values", string(got), `[{},"",null,false,""]`)
	if empty.Notify("x/told", nil) == nil {
		t.Error("Notify has no client to reach, and must fail")
	}

	filled := mcp.Request{Params: fmt.Appendf(nil, `{"_meta":{%q:{"roots":{}},%q:{"name":"app"}}}`, protocol.MetaClientCapabilities, protocol.MetaClientInfo)}
	wantSame(t, "roots", filled.Capabilities().Roots != nil, true)
	wantSame(t, "client", filled.Client().Name, "app")
}
