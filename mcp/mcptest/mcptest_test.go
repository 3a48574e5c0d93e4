package mcptest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

type word struct {
	Word string `json:"word"`
}

func tool[Out any](name string, f func(context.Context) (Out, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (Out, error) { return f(ctx) })
}

func askModel(ctx context.Context) (string, error) {
	roots, rootsErr := mcp.Roots(ctx, "roots")
	said, err := mcp.Sample(ctx, "model", &protocol.CreateMessageParams{MaxTokens: 9, Messages: []protocol.SamplingMessage{
		{Role: protocol.RoleUser, Content: protocol.SamplingContent{protocol.Text(`Say "hi"`)}},
	}})
	if err := errors.Join(rootsErr, err); err != nil {
		return "", err
	}
	return said.Content[0].Text + " " + roots[0].URI, nil
}

func newServer() *mcp.Server {
	srv := mcp.NewServer("test", "1", nil)
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "echo", Description: "<a & b>"}, func(_ context.Context, in word) (word, error) { return in, nil }),
		mcp.NewTool(mcp.ToolInfo{Name: "me", Scopes: []string{"read"}}, func(ctx context.Context, _ struct{}) (string, error) {
			return mcp.CallerFrom(ctx).Subject, nil
		}),
		tool("numbers", func(context.Context) ([]int64, error) { return []int64{9007199254740993}, nil }),
		tool("result", func(context.Context) (map[string]int, error) { return map[string]int{"result": 1}, nil }),
		tool("model", askModel),
		tool("work", func(ctx context.Context) (string, error) {
			mcp.Progress(ctx, 1, 2, "half")
			mcp.ClientLogger(ctx).Debug("working")
			return "done", nil
		}),
		tool("pair", func(ctx context.Context) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err != nil {
				return "", err
			}
			a, errA := mcp.Elicit[word](ctx, "a", "First?")
			b, errB := mcp.Elicit[word](ctx, "b", "Second?")
			return a.Word + " " + b.Word, errors.Join(errA, errB)
		}),
		tool("touch", func(context.Context) (string, error) {
			srv.ResourceUpdated("test://model")
			srv.AddTools(tool("new", askModel))
			return "", nil
		}),
	)
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "test://model"}, func(ctx context.Context, _ string, _ map[string]string) (string, error) {
		return askModel(ctx)
	}))
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "model"}, func(ctx context.Context, _ struct{}) (string, error) { return askModel(ctx) }))
	return srv
}

func TestRunCoversTheServedRevisions(t *testing.T) {
	for _, served := range [][]protocol.Version{protocol.Versions(), {protocol.V20260728}, {protocol.V20250618}} {
		var got []protocol.Version
		mcptest.Run(t, func() *mcp.Server { return mcp.NewServer("test", "1", &mcp.Options{Versions: served}) },
			func(_ *testing.T, c *mcptest.Client) { got = append(got, c.Server().Version) })
		if !slices.Equal(got, served) {
			t.Errorf("ran in %v, want %v", got, served)
		}
	}
}

func TestDecode(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		var echoed word
		var numbers []int64
		var object map[string]int
		c.Tool("echo", word{"<é>"}).Decode(&echoed)
		c.Tool("numbers", nil).Decode(&numbers)
		c.Tool("result", nil).Decode(&object)
		if got := fmt.Sprint(echoed, numbers, object); got != "{<é>} [9007199254740993] map[result:1]" {
			t.Error(got)
		}
	})
}

func TestErrors(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		c.Tool("echo", `{"wrod":"x"}`).WantError("wrod", "word")
		if _, ok := errors.AsType[*client.Error](c.Tool("none", nil).Err); !ok {
			t.Error("a refusal is no *client.Error")
		}
	})
}

func TestProgressAndLogsBelongToTheirCall(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		for range 2 {
			r := c.Tool("work", nil).OK()
			if len(r.Progress) != 1 || r.Progress[0].Total != 2 || len(r.Logs) != 1 || !strings.Contains(string(r.Logs[0].Data), "working") {
				t.Errorf("progress %v, logs %v", r.Progress, r.Logs)
			}
		}
	})
}

func TestAnswers(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		answers := []mcptest.Answer{
			mcptest.Reply(protocol.ListRootsResult{Roots: []protocol.Root{{URI: "file:///a"}}}),
			mcptest.Reply(protocol.CreateMessageResult{Model: "m", SamplingMessage: protocol.SamplingMessage{
				Role: protocol.RoleAssistant, Content: protocol.SamplingContent{protocol.Text("hi")},
			}}).To(`"hi"`),
		}
		c.Tool("model", nil, answers...).Want("hi file:///a")
		c.Resource("test://model", answers...).Want("hi file:///a")
		c.Prompt("model", nil, answers...).Want("hi file:///a")
		if !c.Server().Version.Has(protocol.FormElicitation) {
			return
		}
		r := c.Tool("pair", nil, mcptest.Accept(word{"two"}).To("Second"), mcptest.Accept(`{"word":"one"}`).To("First"))
		if r.Want("one two"); len(r.Questions) != 2 {
			t.Errorf("questions: %s", r.Questions)
		}
		c.Tool("pair", nil, mcptest.Decline(), mcptest.Decline()).WantError("declined")
	})
}

func TestTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer()
		defer func() { _ = srv.Shutdown(t.Context()) }()
		c := mcptest.Connect(t, srv, &mcptest.Options{Capabilities: &protocol.ClientCapabilities{
			Elicitation: protocol.Fields{}, Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}},
		}})
		if _, err := c.CallTool(t.Context(), "pair", nil, nil); !errors.As(err, new(*client.TaskError)) {
			t.Fatalf("want a task, got %v", err)
		}
		c.Tool("pair", nil, mcptest.Accept(word{"x"}), mcptest.Accept(word{"x"})).Want("x x")
	})
}

func TestAs(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		ada := c.As(&mcp.Caller{Subject: "ada", Scopes: []string{"read"}})
		ada.Tool("me", nil).Want("ada")
		ada.As(nil).Tool("me", nil).WantError()
		if ada.Server().Version != c.Server().Version {
			t.Errorf("As speaks %s", ada.Server().Version)
		}
	})
}

func TestWatch(t *testing.T) {
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		lists, resource := c.Watch(), c.Watch("test://model")
		c.Tool("touch", nil).OK()
		if got := lists(); got.Method != protocol.NotifyToolsChanged {
			t.Errorf("got %v", got)
		}
		if got := resource(); got.URI != "test://model" {
			t.Errorf("got %v", got)
		}
	})
}

func schemaServer(name, schema string) *mcp.Server {
	srv := mcp.NewServer("test", "1", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name, InputSchema: json.RawMessage(schema)},
		func(context.Context, map[string]any) (string, error) { return "", nil }))
	return srv
}

func TestDecodeWhenTheTextIsNotTheJSON(t *testing.T) {
	raw := func(name, text, structured string) mcp.Tool {
		return tool(name, func(context.Context) (*protocol.CallToolResult, error) {
			return &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(text)}, StructuredContent: json.RawMessage(structured)}, nil
		})
	}
	srv := mcp.NewServer("test", "1", nil)
	srv.AddTools(raw("list", "two numbers", `[1,2]`), raw("sum", "3", `{"result":3}`))
	for _, v := range protocol.Versions() {
		if !v.Has(protocol.StructuredOutput) {
			continue
		}
		c := mcptest.Connect(t, srv, &mcptest.Options{Version: v})
		var list []int
		var sum struct{ Result int }
		c.Tool("list", nil).Decode(&list)
		c.Tool("sum", nil).Decode(&sum)
		if got := fmt.Sprint(list, sum); got != "[1 2] {3}" {
			t.Errorf("%s: got %s", v, got)
		}
	}
}

func TestNilListsAreSentEmpty(t *testing.T) {
	type choices struct {
		Picked []string `json:"picked" enum:"a,b"`
	}
	srv := mcp.NewServer("test", "1", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "pick"}, func(ctx context.Context, _ choices) (choices, error) {
		return mcp.Elicit[choices](ctx, "pick", "Which?")
	}))
	mcptest.Connect(t, srv, nil).Tool("pick", choices{}, mcptest.Accept(choices{})).Want(`{"picked":[]}`)
}
