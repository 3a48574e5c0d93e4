package toolsearch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/otelmcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

const takesTasks = `{"extensions":{"` + protocol.ExtensionTasks + `":{}}}`

func TestReadOnlyCallRunsOnlyReadOnlyTools(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		c := visit(t, install(t, newServer(mcp.Options{}, tool(mcp.ToolInfo{Name: "reads", Annotations: readOnly}), described("unmarked", ""),
			tool(mcp.ToolInfo{Name: "writes", Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(false)}})), nil), v)
		c.Call("call_readonly_tool", `{"name":"reads"}`).OK("ran reads")
		for _, name := range []string{"reads", "unmarked", "writes"} {
			c.Call("call_tool", fmt.Sprintf(`{"name":%q}`, name)).OK("ran " + name)
		}
		for _, args := range []string{`{"name":"unmarked"}`, `{"name":"writes"}`, `{"name":"call_tool","arguments":{"name":"writes"}}`} {
			c.Call("call_readonly_tool", args).WantToolError("not marked read-only", "!ran ")
		}
	})
}

func TestInnerCallIsValidatedAndAnsweredAsADirectOne(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		type in struct {
			N    int64 `json:"n"`
			Step int64 `json:"step" default:"1"`
		}
		c := visit(t, install(t, newServer(mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "next"},
			func(_ context.Context, in in) ([]int64, error) { return []int64{in.N + in.Step}, nil })), nil), v)
		for _, args := range []string{`{"n":9007199254740992}`, `{"n":"5"}`, `{"n":1,"step":null}`, `{"n":"five"}`, `{"n":1,"stp":2}`, `{}`} {
			direct, inner := c.Call("next", args).Result(""), c.Call("call_tool", `{"name":"next","arguments":`+args+`}`).Result("")
			if direct == "" || inner != direct {
				t.Errorf("%s: got %s, want %s", args, inner, direct)
			}
		}
		c.Call("call_tool", `{"name":"next","arguments":"{\"n\":5}"}`).OK("[6]")
	})
}

func TestQuestionsProgressAndLogsReachTheClient(t *testing.T) {
	mcptest.Run(t, func() *mcp.Server {
		return install(t, newServer(mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "index"}, func(ctx context.Context, _ struct{}) (string, error) {
			roots, err := mcp.Roots(ctx, "roots")
			if err != nil {
				return "", err
			}
			mcp.Progress(ctx, 1, 2, "")
			mcp.ClientLogger(ctx).Warn("slow disk")
			return roots[0].URI, nil
		})), nil)
	}, func(t *testing.T, c *mcptest.Client) {
		got := c.Tool("call_tool", `{"name":"index"}`, mcptest.Reply(protocol.ListRootsResult{Roots: []protocol.Root{{URI: "file:///a"}}}))
		got.Want("file:///a")
		if len(got.Progress) != 1 || len(got.Logs) != 1 {
			t.Errorf("got progress %v and logs %v, want one of each", got.Progress, got.Logs)
		}
	})
}

func TestInnerToolDecidesTasksAndTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(ctx context.Context, _ struct{}) (_ string, err error) {
			if ctx, err = mcp.Detach(ctx); err != nil {
				return "", err
			}
			select {
			case <-time.After(time.Hour):
				return strings.Repeat("done\n", 10_000), nil
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
		opts := mcp.Options{Store: mcp.NewMemoryStore(), Keys: [][]byte{[]byte(strings.Repeat("k", 32))}}
		replica := func() *wire.Client {
			srv := install(t, newServer(opts, described("quick", ""),
				mcp.NewTool(mcp.ToolInfo{Name: "long", Tasks: mcp.TasksRequired}, wait),
				mcp.NewTool(mcp.ToolInfo{Name: "limited", Tasks: mcp.TasksOptional, Timeout: time.Second}, wait)), nil)
			if err := overflow.Install(srv, nil); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = srv.Shutdown(context.Background()) })
			return visit(t, srv, modern)
		}
		c, other := replica(), replica()
		start := func(name string) *wire.Exchange {
			return c.Start("tools/call", `"name":"call_tool","arguments":{"name":%q}`, name)
		}
		start("long").WantNext("error.code", "-32021")
		start("limited").WantNext("error.code", "-31504", "error.message", "~limited")

		c.Capabilities, other.Capabilities = takesTasks, takesTasks
		start("quick").WantNext("result.content.0.text", "ran quick")
		id := start("long").WantNext("result.resultType", "task").Get("result.taskId")
		time.Sleep(90 * time.Minute)
		uri := other.WantTask(id, "completed", "result.content.1.text", "~too large").Get("result.content.2.uri")
		if got := other.Read(uri).Result("contents.0.text"); got != strings.Repeat("done\n", 10_000) {
			t.Errorf("the kept result has %d bytes", len(got))
		}
	})
}

func TestTelemetryAndMiddlewareSeeTheInnerTool(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	tracing := otelmcp.Middleware(&otelmcp.Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))})
	srv := newServer(mcp.Options{}, described("inner", ""))
	srv.Use(tracing)
	install(t, srv, nil)
	var ran []string
	srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
		return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
			ran = append(ran, tool.Name)
			return next(ctx, tool, args)
		}
	})
	mcptest.Connect(t, srv, nil).Tool("call_tool", `{"name":"inner"}`).Want("ran inner")
	if !slices.Equal(ran, []string{"call_tool", "inner"}) {
		t.Errorf("tool middleware saw %q", ran)
	}
	named := map[string]sdktrace.ReadOnlySpan{}
	for _, span := range spans.Ended() {
		named[span.Name()] = span
	}
	inner, outer := named["tools/call inner"], named["tools/call call_tool"]
	if inner == nil || outer == nil || inner.Parent().SpanID() != outer.SpanContext().SpanID() {
		t.Errorf("want a span of inner within that of call_tool, got %v", named)
	}
}

func TestInnerToolsBudgetAndOutputSchemaApply(t *testing.T) {
	for _, searchFirst := range []bool{true, false} {
		inRevisions(t, func(t *testing.T, v protocol.Version) {
			numbers := func(context.Context, struct{}) (struct{ All []int }, error) {
				return struct{ All []int }{make([]int, 3000)}, nil
			}
			srv := newServer(mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "lifted"}, numbers), mcp.NewTool(mcp.ToolInfo{
				Name: "usual", OutputSchema: json.RawMessage(`{"type":"object","additionalProperties":false,"properties":{"All":{}}}`),
			}, numbers))
			if searchFirst {
				install(t, srv, nil)
			}
			err := overflow.Install(srv, &overflow.Options{Budget: 2000, ToolBudget: func(tool *mcp.ToolInfo) int {
				return map[string]int{"lifted": -1}[tool.Name]
			}})
			if err != nil {
				t.Fatal(err)
			}
			if !searchFirst {
				install(t, srv, nil)
			}
			c := visit(t, srv, v)
			c.Call("call_tool", `{"name":"lifted"}`).OK("!too large")
			got := c.Call("call_tool", `{"name":"usual"}`).OK("of 3000 items at /All", `"structuredContent":{"All":`)
			uri := regexp.MustCompile(`result://[\w/-]+`).FindString(got.Text)
			c.Call("call_readonly_tool", fmt.Sprintf(`{"name":"read_result","arguments":{"uri":%q,"pointer":"/All/2999"}}`, uri)).OK(`"text":"0"`)
		})
	}
}

func TestSearchCoversAGatewaysUpstreams(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		upstream := func(name string, tools ...mcp.Tool) gateway.Upstream {
			return gateway.Upstream{Name: name, Endpoint: client.InMemory(context.Background(), newServer(mcp.Options{}, tools...))}
		}
		g, err := gateway.New("gateway", "1", []gateway.Upstream{
			upstream("shop", tool(mcp.ToolInfo{Name: "orders", Annotations: readOnly}), described("refund", "")),
		}, &gateway.Options{Server: mcp.Options{Logger: quiet}})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = g.Shutdown(t.Context()) }()
		c := visit(t, install(t, g.Server(), &toolsearch.Options{Pinned: []string{"shop__refund"}}), v)
		c.Do("tools/list", "").OK("shop__refund", "!shop__orders")
		wantFound(c, "order", "shop__orders")
		c.Call("call_readonly_tool", `{"name":"shop__orders"}`).OK("ran orders")
		c.Call("call_readonly_tool", `{"name":"shop__refund"}`).WantToolError("not marked read-only")

		if err := g.Update(gateway.Changes{Set: []gateway.Upstream{upstream("mail", described("send", ""))}, Remove: []string{"shop"}}); err != nil {
			t.Fatal(err)
		}
		wantFound(c, "send an order", "mail__send")
	})
}

func withBudget(t *testing.T, srv *mcp.Server, budget int) *mcp.Server {
	t.Helper()
	if err := overflow.Install(srv, &overflow.Options{Budget: budget}); err != nil {
		t.Fatal(err)
	}
	return srv
}

func TestErrorsOfAnIndirectCallFitTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := visit(t, withBudget(t, install(t, newServer(mcp.Options{}, described("inner", "")), nil), 1000), modern)
		var unknown []string
		for i := range 20 {
			unknown = append(unknown, fmt.Sprintf(`"%d%s":1`, i, strings.Repeat("k", 50)))
		}
		for _, args := range []string{
			`{"name":"inner","arguments":{` + strings.Join(unknown, ",") + `}}`,
			`{"name":"inner",` + strings.Join(unknown, ",") + `}`,
			`{"name":"` + strings.Repeat(`\u200b`, 200) + `"}`,
		} {
			got := c.Call("call_tool", args)
			got.WantToolError("too large")
			if n := len([]rune(got.Result("content.0.text") + got.Result("content.1.text") + got.Result("content.2.uri"))); n > 1000 {
				t.Errorf("the reply has %d characters: %s", n, got.Text)
			}
		}
	})
}

func TestSearchOverItsBudgetKeepsSchemasWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		schema := `{"type":"object","properties":{"to":{"enum":["a","b","c"],"description":"` + strings.Repeat("x", 700) + `"}}}`
		srv := newServer(mcp.Options{})
		for i := range 5 {
			srv.AddTools(tool(mcp.ToolInfo{Name: fmt.Sprint("ship", i), Description: "Ship a parcel.", InputSchema: json.RawMessage(schema)}))
		}
		c := visit(t, withBudget(t, install(t, srv, nil), 2000), modern)
		for _, got := range []*wire.Reply{
			c.Call("search_tools", `{"query":"parcel"}`),
			c.Call("call_readonly_tool", `{"name":"search_tools","arguments":{"query":"parcel"}}`),
		} {
			text := got.OK("!too large").ToolText()
			if wire.WantText(t, text, `"more":["ship2","ship3","ship4"]`); strings.Count(text, schema) != 2 {
				t.Errorf("want two whole schemas, got %s", text)
			}
		}
		wantFound(c, "ship4", "ship4", "ship0")
	})
}
