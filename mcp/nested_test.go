package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

type forwarded struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args,omitempty"`
}

// addForwarder adds a tool that calls the one that its arguments name.
func addForwarder(srv *mcp.Server, info mcp.ToolInfo) {
	srv.AddTools(mcp.NewTool(info, func(ctx context.Context, in forwarded) (*protocol.CallToolResult, error) {
		return srv.CallTool(ctx, in.Tool, in.Args)
	}))
}

func TestANestedCallIsCheckedLikeAnyOther(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv, _ := echoServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "hidden" }})
		addForwarder(srv, mcp.ToolInfo{Name: "via"})
		srv.AddTools(namedTool("hidden"), namedTool("scoped", "s"),
			plainTool("fails", func(context.Context) (string, error) { return "", errors.New("no paper") }),
			plainTool("panics", func(context.Context) (string, error) { panic("private") }),
			mcp.NewTool(mcp.ToolInfo{Name: "loops"}, func(ctx context.Context, _ struct{}) (*protocol.CallToolResult, error) {
				return srv.CallTool(ctx, "loops", nil)
			}),
			mcp.NewTool(mcp.ToolInfo{Name: "slow", Timeout: time.Second}, func(ctx context.Context, _ struct{}) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			}))
		site := serve(t, srv)
		p := site.Join(v, &mcp.Caller{})
		p.Call("via", `{"tool":"typed","args":{"n":"5"}}`).OK("5 true")
		p.Call("via", `{"tool":"typed","args":{"n":"x"}}`).WantToolError("integer")
		p.Call("via", `{"tool":"typed","args":5}`).Want(200, -32602, "must be an object")
		p.Call("via", `{"tool":"hidden"}`).Want(200, -32602, "unknown tool")
		p.Call("via", `{"tool":"scoped"}`).Want(403, mcp.CodeForbidden, `"scopes":["s"]`)
		site.Join(v, &mcp.Caller{Scopes: []string{"s"}}).Call("via", `{"tool":"scoped"}`).OK("scoped")
		p.Call("via", `{"tool":"fails"}`).WantToolError("no paper")
		p.Call("via", `{"tool":"panics"}`).Want(200, -32603, "!private")
		p.Call("loops", `{}`).Want(200, -32603, "nested more than 16 deep")
		p.Start("tools/call", `"name":"via","arguments":{"tool":"slow"}`).WantNext("error.code", "-31504", "error.message", "~slow")
	})
}

func TestANestedCallPassesMiddlewareAndReachesTheClient(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var seen []string
		srv := quietServer(mcp.Options{})
		addForwarder(srv, mcp.ToolInfo{Name: "via"})
		srv.AddTools(plainTool("inner", func(ctx context.Context) (string, error) {
			mcp.Progress(ctx, 1, 2, "halfway")
			return "a secret", mcp.RequestFrom(ctx).Notify("x/told", nil)
		}))
		p := serve(t, srv).Join(v, &mcp.Caller{Subject: "ann"})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				seen = append(seen, fmt.Sprintf("%s %v %s %s", req.Name, req.Nested(), mcp.CallerFrom(ctx).Subject, req.Meta("trace")))
				return next(ctx, req)
			}
		})
		srv.UseTools(editingResults(func(r *protocol.CallToolResult) {
			r.Content = []protocol.Content{protocol.Text("(" + r.Content[0].Text + ")")}
		}))
		p.Meta = `"progressToken":"p","trace":7`
		p.Call("via", `{"tool":"inner"}`).OK("halfway", "x/told", "((a secret))")
		wantSame(t, "requests", strings.Join(seen, ", "), "via false ann 7, inner true ann 7")
	})
}

func TestNestedCallsAskTheirOwnQuestions(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		var steps, questions int
		srv := quietServer(mcp.Options{})
		addForwarder(srv, mcp.ToolInfo{Name: "via"})
		srv.AddTools(
			mcp.NewTool(mcp.ToolInfo{Name: "ask"}, func(ctx context.Context, _ tenantArgs) (string, error) {
				if _, err := mcp.Once(ctx, "step", func() (int, error) { steps++; return steps, nil }); err != nil {
					return "", err
				}
				return askName(ctx)
			}),
			plainTool("raw", func(ctx context.Context) (string, error) {
				if in := mcp.RequestFrom(ctx).Input(); in.RequestState != "" {
					return fmt.Sprintf("%s %s", in.RequestState, in.InputResponses["k"]), nil
				}
				return "", &mcp.InputRequired{State: "mine", Requests: map[string]protocol.InputRequest{"k": {Method: protocol.MethodListRoots}}}
			}),
			plainTool("both", func(ctx context.Context) (string, error) {
				all, err := askName(ctx)
				for _, args := range []string{`{"tenant":"a"}`, `{"tenant":"b"}`} {
					if err == nil {
						var result *protocol.CallToolResult
						result, err = srv.CallTool(ctx, "ask", []byte(args))
						all += outcomeOf(result, err)
					}
				}
				return all, err
			}))
		opts := answering(acceptAnn)
		answer := opts.Answer
		opts.Answer = func(ctx context.Context, q protocol.InputRequest) (any, error) { questions++; return answer(ctx, q) }
		c := dial(srv, opts)
		wantSame(t, "result", outcomeOf(c.CallTool(t.Context(), "both", nil, nil)), "{Ann 30}{Ann 30}{Ann 30}")
		wantSame(t, "questions under one key", questions, 3)
		wantSame(t, "steps under one key", steps, 2)

		twice := forwarded{"via", []byte(`{"tool":"ask","args":{"tenant":"a"}}`)}
		wantSame(t, "two deep", outcomeOf(c.CallTool(t.Context(), "via", twice, nil)), "{Ann 30}")
		wantSame(t, "raw", outcomeOf(c.CallTool(t.Context(), "via", forwarded{Tool: "raw"}, nil)), "mine "+oneRoot)
		wire.WantText(t, outcomeOf(dial(srv, client.Options{}).CallTool(t.Context(), "via", twice, nil)), mcp.ErrNotSupported.Error())
	})
}

func TestANestedDetachMakesOneTask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		for _, n := range f.nodes {
			addForwarder(n.Server, mcp.ToolInfo{Name: "via", Tasks: mcp.TasksOptional})
			addForwarder(n.Server, mcp.ToolInfo{Name: "inline"})
		}
		f.tools(taskTool(mcp.ToolInfo{Name: "inner", Scopes: []string{"s"}}, func(ctx context.Context) (string, error) {
			form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
			return form.Word, err
		}), taskTool(mcp.ToolInfo{Name: "quick"}, func(context.Context) (string, error) { return "done", nil }),
			taskTool(mcp.ToolInfo{Name: "needs", Tasks: mcp.TasksRequired}, func(context.Context) (string, error) { return "done", nil }))
		c := taskClient().As(&mcp.Caller{Subject: "ann", Scopes: []string{"s"}})
		a, b := c.At(f.a.site), c.At(f.b.site)
		id := a.Call("via", `{"tool":"inner"}`).Result("taskId")
		questions, _ := b.Task("get", id).WantNext("result.status", "input_required").Value("result.inputRequests").(map[string]any)
		wantSame(t, "questions", len(questions), 1)
		b.As(&mcp.Caller{Subject: "ann"}).Task("get", id).WantNext("error.code", "-31403")
		for key := range questions {
			b.AnswerTask(id, key, replicaAccept("hello")).WantNext("result.resultType", "complete")
		}
		a.WantTask(id, "completed", "result.content.0.text", "hello")

		wantSame(t, "from a tool with no tasks", a.Call("inline", `{"tool":"quick"}`).ToolText(), "done")
		wantSame(t, "for a legacy client", replicaLegacy(f.a, legacyRev).Call("via", `{"tool":"quick"}`).ToolText(), "done")
		a.WantTask(a.Call("via", `{"tool":"needs"}`).Result("taskId"), "completed")
		replicaModern().At(f.a.site).Call("via", `{"tool":"needs"}`).Want(400, protocol.CodeMissingCapability)
	})
}

func TestListToolsIsTheCallersList(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{ToolPageSize: 2}})
		srv.AddTools(namedTool("a"), namedTool("scoped", "s"), toolTaking[any](mcp.ToolInfo{Name: "old", Unlisted: true}),
			plainTool("list", func(ctx context.Context) (names string, _ error) {
				tools, err := srv.ListTools(ctx)
				for _, tool := range tools {
					names += tool.Name + " "
				}
				return names, err
			}))
		srv.AddToolSource(&listSource[mcp.Tool]{items: []mcp.Tool{namedTool("z"), namedTool("y")}})
		site := serve(t, srv)
		wantSame(t, "anonymous", site.Join(v, nil).Call("list", "{}").ToolText(), "a list z y ")
		wantSame(t, "in scope", site.Join(v, &mcp.Caller{Scopes: []string{"s"}}).Call("list", "{}").ToolText(), "a list scoped z y ")
	})
}

func TestNestedCallsOutsideARequest(t *testing.T) {
	srv := quietServer(mcp.Options{})
	tools, err := srv.ListTools(t.Context())
	wantSame(t, "with no tools", fmt.Sprint(len(tools), err), "0 <nil>")
	srv.AddTools(namedTool("scoped", "s"), plainTool("ask", askName))
	wire.WantText(t, outcomeOf(srv.CallTool(t.Context(), "scoped", nil)), "failed", "needs s")
	ctx := mcp.ContextWithCaller(t.Context(), &mcp.Caller{Scopes: []string{"s"}})
	wantSame(t, "in scope", outcomeOf(srv.CallTool(ctx, "scoped", nil)), "scoped")
	wire.WantText(t, outcomeOf(srv.CallTool(ctx, "scoped", []byte("{"))), "failed", "invalid")
	wire.WantText(t, outcomeOf(srv.CallTool(ctx, "ask", nil)), mcp.ErrNotSupported.Error())
}

func TestAResultBuiltOnANestedCallIsPrivate(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("t"))
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://tools", Cache: mcp.Cache{TTL: time.Minute, Public: true}},
			func(ctx context.Context, _ string, _ map[string]string) (string, error) {
				tools, err := srv.ListTools(ctx)
				return fmt.Sprint(len(tools)), err
			}))
		wantSame(t, "cacheScope", visit(t, srv, modernRev).Read("a://tools").OK().Result("cacheScope"), "private")
	})
}

func TestANestedReadIsCheckedLikeAnyOther(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "x://hidden" }})
		srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "x://open"}, "notes", nil), namedResource("x://hidden"), namedResource("x://scoped", "s"),
			mcp.NewResource(mcp.ResourceInfo{URI: "x://asks"}, func(ctx context.Context, _ string, _ map[string]string) (string, error) {
				roots, err := mcp.Roots(ctx, "roots")
				return fmt.Sprint(len(roots), " roots"), err
			}))
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "read"}, func(ctx context.Context, in struct{ URI string }) (string, error) {
			read, err := srv.ReadResource(ctx, in.URI)
			switch {
			case errors.Is(err, mcp.ErrNotFound):
				return "absent", nil
			case err != nil:
				return "", err
			}
			return read.Contents[0].Text, nil
		}))
		p := serve(t, srv).Join(v, &mcp.Caller{})
		p.Call("read", `{"URI":"x://open"}`).OK("notes")
		p.Call("read", `{"URI":"x://hidden"}`).OK("absent")
		p.Call("read", `{"URI":"x://missing"}`).OK("absent")
		p.Call("read", `{"URI":"x://scoped"}`).Want(403, mcp.CodeForbidden, `"scopes":["s"]`)
		mcptest.Connect(t, srv, &mcptest.Options{Version: v}).
			Tool("read", `{"URI":"x://asks"}`, mcptest.Reply(protocol.ListRootsResult{Roots: []protocol.Root{{URI: "file:///a"}}})).Want("1 roots")
	})
}
