package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// editingResults passes each result of a tool through edit, as a copy.
func editingResults(edit func(*protocol.CallToolResult)) mcp.ToolMiddleware {
	return func(next mcp.ToolHandler) mcp.ToolHandler {
		return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
			result, err := next(ctx, tool, args)
			if err != nil {
				return nil, err
			}
			result = new(*result)
			edit(result)
			return result, nil
		}
	}
}

func redactSecret(r *protocol.CallToolResult) {
	r.Content = []protocol.Content{protocol.Text(strings.ReplaceAll(r.Content[0].Text, "secret", "***"))}
}

func TestToolMiddlewareSeesEachRun(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		var seen []string
		watch := func(label string) mcp.ToolMiddleware {
			return func(next mcp.ToolHandler) mcp.ToolHandler {
				return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
					result, err := next(ctx, tool, args)
					seen = append(seen, fmt.Sprintf("%s %v %s pending=%v", label, tool.Tags, args, errors.Is(err, mcp.ErrPending)))
					return result, err
				}
			}
		}
		type in struct {
			N int `json:"n" default:"7"`
		}
		srv := quietServer(mcp.Options{})
		srv.UseTools(watch("outer"))
		srv.UseTools(watch("inner"))
		srv.AddTools(namedTool("scoped", "s"), mcp.NewTool(mcp.ToolInfo{Name: "ask", Tags: []string{"a"}},
			func(ctx context.Context, _ in) (string, error) { return askName(ctx) }))
		c := dial(srv, answering(acceptAnn))
		wire.WantText(t, outcomeOf(c.CallTool(t.Context(), "scoped", nil, nil)), "failed")
		wire.WantText(t, outcomeOf(c.CallTool(t.Context(), "ask", map[string]string{"n": "x"}, nil)), "isError")
		wantSame(t, "answer", outcomeOf(c.CallTool(t.Context(), "ask", nil, nil)), "{Ann 30}")
		wantSame(t, "runs", strings.Join(seen, "\n"), `inner [a] {"n":7} pending=true
outer [a] {"n":7} pending=true
inner [a] {"n":7} pending=false
outer [a] {"n":7} pending=false`)
	})
}

func TestToolMiddlewareRedactsCallsAndTasks(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		for _, n := range f.nodes {
			n.UseTools(editingResults(redactSecret))
		}
		f.tools(
			taskTool(mcp.ToolInfo{Name: "tell"}, func(context.Context) (string, error) { return "a secret", nil }),
			taskTool(mcp.ToolInfo{Name: "echo"}, func(ctx context.Context) (string, error) {
				form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
				return "a " + form.Word, err
			}))
		for _, c := range []*wire.Client{replicaModern().At(f.a.site), replicaLegacy(f.a, legacyRev)} {
			wantSame(t, "in the call", c.Call("tell", "{}").ToolText(), "a ***")
		}
		a, b := taskClient().At(f.a.site), taskClient().At(f.b.site)
		b.WantTask(a.StartTask("tell"), "completed", "result.content.0.text", "a ***")

		id := a.StartTask("echo")
		b.AnswerTask(id, "q", replicaAccept("secret")).WantNext("result.resultType", "complete")
		a.WantTask(id, "completed", "result.content.0.text", "a ***")
	})
}

func TestWhatToolMiddlewareReplacesIsChecked(t *testing.T) {
	type count struct {
		N int `json:"n" default:"7"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		var args, output string
		srv := quietServer(mcp.Options{})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(_ context.Context, in count) (count, error) { return in, nil }))
		srv.UseTools(editingResults(func(r *protocol.CallToolResult) {
			if output != "" {
				r.StructuredContent = []byte(output)
			}
		}), func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, tool *mcp.ToolInfo, _ json.RawMessage) (*protocol.CallToolResult, error) {
				return next(ctx, tool, []byte(args))
			}
		})
		p := visit(t, srv, v)
		for _, tt := range []struct{ args, output, want string }{
			{`{"n":2}`, "", `{"n":2}`},
			{`{}`, "", `{"n":7}`},
			{``, "", `{"n":7}`},
			{`{}`, "{\n\"n\": 3}", `{"n":3}`},
		} {
			args, output = tt.args, tt.output
			wantSame(t, "output", p.Call("t", `{"n":1}`).OK().Result("structuredContent"), tt.want)
		}
		args, output = `{"n":"x"}`, ""
		p.Call("t", "{}").WantToolError("integer")
		args = `{"n":1,"n":2}`
		p.Call("t", "{}").Want(200, -32603, "tool middleware")
		args, output = `{}`, `{"n":"x"}`
		p.Call("t", "{}").WantToolError("does not fit its schema")
	})
}

func TestResultMiddlewareSeesWhatIsSent(t *testing.T) {
	type count struct {
		N int `json:"n"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		for _, name := range []string{"text", "replaced", "swaps"} {
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name, TextOnly: name == "text"}, func(_ context.Context, in count) (count, error) { return in, nil }))
		}
		var seen string
		srv.UseResults(func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
				switch tool.Name {
				case "replaced":
					return &protocol.CallToolResult{StructuredContent: []byte(`{"n":"x"}`)}, nil
				case "swaps":
					return next(ctx, tool, []byte(`{"n":2}`))
				}
				result, err := next(ctx, tool, args)
				seen = fmt.Sprintf("args=%s structured=%s isError=%t", string(args), string(result.StructuredContent), result.IsError)
				return result, err
			}
		})
		p := visit(t, srv, v)
		p.Call("text", `{"n":1}`).OK()
		wantSame(t, "a result", seen, `args={"n":1} structured= isError=false`)
		p.Call("text", `{"n":"x"}`).WantToolError("integer")
		wantSame(t, "invalid arguments", seen, `args= structured= isError=true`)
		p.Call("replaced", `{"n":1}`).WantToolError("does not fit its schema")
		p.Call("swaps", `{"n":1}`).Want(200, -32603, "its arguments")
	})
}

func TestToolMiddlewareMistakes(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("swaps"), namedTool("detaches"), namedTool("panics"), namedTool("refuses"), namedTool("scoped", "s"))
		srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
				switch tool.Name {
				case "swaps":
					return next(ctx, &mcp.ToolInfo{Name: "scoped"}, args)
				case "detaches":
					return next(t.Context(), tool, args)
				case "panics":
					panic("private")
				}
				return nil, errors.New("not today")
			}
		})
		p := visit(t, srv, v)
		p.Call("swaps", "{}").Want(200, -32603, "its tool")
		p.Call("detaches", "{}").Want(200, -32603, "context")
		p.Call("panics", "{}").Want(200, -32603, "!private")
		p.Call("refuses", "{}").WantToolError("not today")
	})
}

// The first run outlives its timeout, and goes on beside the second. The race
// detector checks that they share nothing unguarded.
func TestRetryAfterATimeout(t *testing.T) {
	for name, install := range map[string]func(*mcp.Server){
		"Middleware": func(srv *mcp.Server) {
			srv.Use(func(next mcp.Handler) mcp.Handler {
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					if result, err := next(ctx, req); err == nil {
						return result, nil
					}
					return next(ctx, req)
				}
			})
		},
		"ToolMiddleware": func(srv *mcp.Server) {
			srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
				return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
					if result, err := next(ctx, tool, args); err == nil {
						return result, nil
					}
					return next(ctx, tool, args)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEras(t, func(t *testing.T, v protocol.Version) {
				var runs atomic.Int32
				srv := quietServer(mcp.Options{})
				install(srv)
				srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "t", Timeout: time.Second}, func(ctx context.Context, _ struct{}) (map[string]int32, error) {
					run := runs.Add(1)
					if run == 1 {
						time.Sleep(time.Second)
					}
					time.Sleep(time.Second / 4)
					mcp.Progress(ctx, 1, 2, "")
					_, err := mcp.Detach(ctx)
					wire.WantText(t, err, "ToolInfo.Tasks")
					return map[string]int32{"run": run}, nil
				}))
				call := visit(t, srv, v).StartCall("t")
				call.WantNext("result.structuredContent.run", "2")
				time.Sleep(time.Second)
			})
		})
	}
}

func TestUseAddsInsideWhileServing(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var seen, built string
		note := func(label string) mcp.Middleware {
			return func(next mcp.Handler) mcp.Handler {
				built += label
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					if req.Method == protocol.MethodCallTool {
						seen += label
					}
					return next(ctx, req)
				}
			}
		}
		srv := quietServer(mcp.Options{})
		srv.Use(note("a"))
		srv.AddTools(namedTool("t"))
		p := visit(t, srv, v)
		p.Call("t", "{}").OK()
		srv.Use(note("b"), note("c"))
		p.Call("t", "{}").OK()
		wantSame(t, "order", seen, "aabc")
		wantSame(t, "set up once each", built, "abc")
	})
}

func TestStructuredContentOfAnError(t *testing.T) {
	failing := func(name string, output json.Marshaler) mcp.Tool {
		return mcp.NewTool(mcp.ToolInfo{Name: name, OutputSchema: output, Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (*protocol.CallToolResult, error) {
			_, err := mcp.Detach(ctx)
			return &protocol.CallToolResult{IsError: true, StructuredContent: []byte(`{"code":7}`)}, err
		})
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(failing("free", nil), failing("typed", json.RawMessage(`{"type":"object","required":["n"]}`)))
		p := visit(t, srv, v)
		p.Call("free", "{}").Last.WantFields("result.isError", "true", "result.structuredContent", `{"code":7}`, "result.content.0.text", `~"code":7`)
		p.Call("typed", "{}").WantToolError("code")
		if v == modernRev {
			c := taskClient().At(p.Site)
			c.WantTask(c.StartTask("free"), "completed", "result.isError", "true", "result.structuredContent", `{"code":7}`)
			c.WantTask(c.StartTask("typed"), "completed", "result.isError", "true", "result.structuredContent", "")
		}
	})
}

func TestSkipValidationPublishesWithoutEnforcing(t *testing.T) {
	const strict = `{"additionalProperties":false,"properties":{"d":{"default":1},"n":{"type":"integer"}},"required":["n"],"type":"object"}`
	info := mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(strict), OutputSchema: json.RawMessage(strict), SkipValidation: true, Tasks: mcp.TasksOptional}
	inEras(t, func(t *testing.T, v protocol.Version) {
		p := visitTool(t, v, mcp.NewTool(info, func(ctx context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
			_, err := mcp.Detach(ctx)
			return &protocol.CallToolResult{StructuredContent: args}, err
		}))
		p.Do("tools/list", "").Last.WantFields("result.tools.0.inputSchema", strict, "result.tools.0.outputSchema", strict)
		for _, args := range []string{`{}`, `{"n":"5","other":null}`} {
			p.Call("t", args).OK().Last.WantFields("result.structuredContent", args)
		}
		p.Call("t", `5`).Want(200, -32602, "must be an object")
		if v == modernRev {
			c := taskClient().At(p.Site)
			c.WantTask(c.StartTask("t"), "completed", "result.structuredContent", `{}`, "result.isError", "")
		}
	})
}
