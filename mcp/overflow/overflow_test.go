package overflow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

func TestResultWithinTheBudgetIsUntouched(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		tools := []mcp.Tool{
			returning(mcp.ToolInfo{Name: "full"}, strings.Repeat("語", budget)), // Three times as many bytes.
			returning(mcp.ToolInfo{Name: "typed"}, tickets(5)),
			returning(mcp.ToolInfo{Name: "image"}, protocol.Image(make([]byte, 10*budget), "image/png")),
		}
		plain := mcp.NewServer("test", "1", nil)
		plain.AddTools(tools...)
		with, without := visit(t, newServer(t, mcp.Options{}, tools...), v), visit(t, plain, v)
		for _, tool := range tools {
			name := tool.Info().Name
			wantSame(t, name, with.Call(name, `{}`).OK().Result(""), without.Call(name, `{}`).OK().Result(""))
		}
	})
}

func TestBudgetCountsWhatTheServerSends(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		text := strings.Repeat("line\n", budget/7)
		c := visit(t, newServer(t, mcp.Options{},
			returning(mcp.ToolInfo{Name: "once", TextOnly: true}, tickets(45)),
			returning(mcp.ToolInfo{Name: "twice"}, tickets(45)),
			returning[any](mcp.ToolInfo{Name: "repeated"}, protocol.Text(text)),
		), v)
		wantSame(t, "a result that goes out once", c.call("once", `{}`).text(), encoded(tickets(45)))
		c.wantKept(c.call("twice", `{}`).uri(), encoded(tickets(45)))
		got := c.call("repeated", `{}`)
		c.wantValid("repeated", got)
		c.wantKept(got.uri(), text)
	})
}

func TestLargeTextIsKeptWhole(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		c := visit(t, newServer(t, mcp.Options{}, logTool()), v)
		got := c.call("log", `{}`)
		shown, mark, _ := strings.Cut(got.Content[0].Text, "[")
		wantSame(t, "the mark", mark, "Shortened. For the rest, call read_result with uri "+got.uri()+"]")
		if got.IsError || !strings.HasPrefix(longLog(), shown) || !strings.HasSuffix(shown, "\n") || got.size() < budget*9/10 {
			t.Fatalf("want whole lines that fill the budget, got %d characters: %s", got.size(), got.text())
		}
		offset := len([]rune(shown))
		wire.WantText(t, got.Content[1].Text, "too large", "up to 1h.", "!All of it",
			fmt.Sprintf("after character %d of %d", offset, len([]rune(longLog()))), fmt.Sprintf("offset %d to read on", offset))
		if link := got.Content[2]; v < protocol.V20250618 {
			wire.WantText(t, link.Text, got.uri())
		} else {
			wantSame(t, "the link", link.Type+" "+link.URI, "resource_link "+got.uri())
		}
		c.wantKept(got.uri(), longLog())
		wantSame(t, "the preview and the rest", shown+c.joined(query{URI: got.uri(), Offset: offset}), longLog())
	})
}

func TestToolCanRaiseLowerOrLiftItsBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", nil)
		budgets := map[string]int{"usual": 0, "raised": 5000, "lowered": 1, "lifted": -1}
		for name := range budgets {
			srv.AddTools(returning(mcp.ToolInfo{Name: name}, longLog()))
		}
		install(t, srv, overflow.Options{Budget: budget, ToolBudget: func(tool *mcp.ToolInfo) int { return budgets[tool.Name] }})
		c := visit(t, srv, modern)
		for name, want := range map[string]int{"usual": budget, "raised": 5000, "lowered": 1000} {
			if got := (reader{c.Client, want}).call(name, `{}`).size(); got < want-200 {
				t.Errorf("%s used %d of %d characters", name, got, want)
			}
		}
		wantSame(t, "lifted", c.Call("lifted", `{}`).ToolText(), longLog())
	})
}

func TestLargeErrorIsKeptAndStaysAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := visit(t, newServer(t, mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "build"},
			func(context.Context, struct{}) (ticketList, error) { return ticketList{}, errors.New(longLog()) })), modern)
		got := c.call("build", `{}`)
		if !got.IsError || got.StructuredContent != nil {
			t.Errorf("got %+v, want an error with no structured content", got)
		}
		c.wantKept(got.uri(), longLog())
	})
}

func TestTheServersOwnErrorsFitTheBudget(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		wrong := map[string]string{}
		for i := range 20 {
			wrong[fmt.Sprint(i, strings.Repeat("k", 50))] = strings.Repeat("v", 50)
		}
		numbers := json.RawMessage(`{"type":"object","additionalProperties":{"type":"integer"}}`)
		tools := []mcp.Tool{
			returning(mcp.ToolInfo{Name: "input", InputSchema: numbers}, "ran"),
			returning(mcp.ToolInfo{Name: "output", OutputSchema: numbers}, wrong),
		}
		plain := mcp.NewServer("test", "1", &mcp.Options{Logger: quiet})
		plain.AddTools(tools...)
		c := visit(t, newServer(t, mcp.Options{}, tools...), v)
		for name, args := range map[string]string{"input": encoded(wrong), "output": `{}`} {
			got := c.call(name, args)
			if !got.IsError {
				t.Errorf("%s: got %+v, want an error", name, got)
			}
			c.wantKept(got.uri(), visit(t, plain, v).Call(name, args).Result("content.0.text"))
		}
	})
}

func TestBudgetCountsTheWrapperOnlyWhereItIsSent(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		const text = "Done."
		sized := func(name, start, end string) mcp.Tool {
			value := start + strings.Repeat("x", budget-len(text+start+end)) + end
			return returning(mcp.ToolInfo{Name: name, ObjectOutput: true},
				&protocol.CallToolResult{Content: []protocol.Content{protocol.Text(text)}, StructuredContent: []byte(value)})
		}
		c := visit(t, newServer(t, mcp.Options{}, sized("list", `["`, `"]`), sized("object", `{"a":"`, `"}`)), v)
		wire.WantText(t, c.call("list", `{}`).text(), "too large")
		wantSame(t, "an object that fills the budget", c.call("object", `{}`).text(), text)
	})
}

func slowTool() mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: "slow", Tasks: mcp.TasksOptional},
		func(ctx context.Context, _ struct{}) (ticketList, error) {
			if _, err := mcp.Detach(ctx); err != nil {
				return ticketList{}, err
			}
			time.Sleep(time.Minute)
			return tickets(500), nil
		})
}

func TestTaskResultIsKeptWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := replicas(t, mcp.NewMemoryStore(), slowTool())
		c, other := visit(t, a, modern), visit(t, b, modern)
		c.Capabilities, other.Capabilities = takesTasks, takesTasks
		id := c.StartTask("slow")
		time.Sleep(2 * time.Minute)
		got := other.check(other.WantTask(id, "completed").JSON("result"))
		wire.WantText(t, got.text(), "of 500 items", "!unavailable")
		other.wantKept(got.uri(), encoded(tickets(500)))
		reader{other.As(bob), budget}.wantGone(got.uri())
	})
}

func TestTaskResultOutlastsItsTask(t *testing.T) {
	for ttl, want := range map[time.Duration]string{0: "24h59m", time.Second: "23h59m1s", 2 * time.Hour: "25h59m"} {
		synctest.Test(t, func(t *testing.T) {
			srv := mcp.NewServer("test", "1", nil)
			srv.AddTools(slowTool())
			c := visit(t, install(t, srv, overflow.Options{Budget: budget, TTL: ttl}), modern)
			c.Capabilities = takesTasks
			id := c.StartTask("slow")
			time.Sleep(24*time.Hour - time.Minute)
			got := c.check(c.WantTask(id, "completed").JSON("result"))
			wire.WantText(t, got.text(), "kept for up to "+want+".")
			c.wantKept(got.uri(), encoded(tickets(500)))
			time.Sleep(3 * time.Hour)
			c.wantGone(got.uri())
		})
	}
}

func TestQuestionComesBeforeALargeResult(t *testing.T) {
	srv := newServer(t, mcp.Options{}, mcp.NewTool(mcp.ToolInfo{Name: "export"}, func(ctx context.Context, _ struct{}) (string, error) {
		_, err := mcp.Elicit[struct{ Sure bool }](ctx, "sure", "Export everything?")
		return longLog(), err
	}))
	for _, v := range []protocol.Version{modern, protocol.V20251125} {
		c := mcptest.Connect(t, srv, &mcptest.Options{Version: v})
		got := c.Tool("export", nil, mcptest.Accept(`{"Sure":true}`)).OK()
		c.Resource(got.Content[2].Link.URI).Want(longLog())
		c.WantPortable()
	}
}

func TestHandlerGetsTheWholeResultOfItsOwnCall(t *testing.T) {
	srv := newServer(t, mcp.Options{}, logTool())
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "count"}, func(ctx context.Context, _ struct{}) (string, error) {
		result, err := srv.CallTool(ctx, "log", nil)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(strings.Count(result.Content[0].Text, "\n")), nil
	}))
	mcptest.Connect(t, srv, nil).Tool("count", nil).Want("600")
}

func TestWhatMiddlewareRedactsIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", nil)
		srv.AddTools(logTool())
		redact := strings.NewReplacer("完了", "***").Replace
		srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
				result, err := next(ctx, tool, args)
				if tool.Name == "log" {
					result = &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(redact(result.Content[0].Text))}}
				}
				return result, err
			}
		})
		c := visit(t, install(t, srv, overflow.Options{Budget: budget}), modern)
		c.wantKept(c.call("log", `{}`).uri(), redact(longLog()))
	})
}

func TestInstallNamesAMistake(t *testing.T) {
	srv := mcp.NewServer("test", "1", nil)
	wire.WantText(t, overflow.Install(srv, &overflow.Options{Budget: 999}), "Budget", "1000")
	wire.WantText(t, overflow.Install(srv, &overflow.Options{TTL: -time.Second}), "TTL")
	if err := overflow.Install(srv, nil); err != nil {
		t.Fatal(err)
	}
	wire.WantText(t, overflow.Install(srv, nil), overflow.ToolName)
}
