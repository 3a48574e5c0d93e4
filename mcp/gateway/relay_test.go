package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

func newServer(versions ...protocol.Version) *mcp.Server {
	return mcp.NewServer("upstream", "1", &mcp.Options{Versions: versions, Logger: slog.New(slog.DiscardHandler)})
}

func addTool(srv *mcp.Server, name string, f func(context.Context) (string, error)) {
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name}, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) }))
}

func addTask(srv *mcp.Server, name string, f func(context.Context) (string, error)) {
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name, Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) }))
}

// stocked returns a server whose tools, prompt and resources all say its name.
func stocked(name string, versions ...protocol.Version) *mcp.Server {
	type mood struct {
		Mood string `json:"mood" enum:"glad,sad" header:"Mood"`
	}
	say := func(_ context.Context, in mood) (string, error) { return name + " is " + in.Mood, nil }
	srv := newServer(versions...)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "say"}, say))
	addTool(srv, "wipe", func(context.Context) (string, error) { return "wiped", nil })
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "say"}, say))
	for _, uri := range []string{name + "://home", name + "://pages/{id}"} {
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: uri}, func(_ context.Context, _ string, vars map[string]string) (string, error) {
			if vars["id"] == "gone" {
				return "", mcp.ErrNotFound
			}
			return name + vars["id"], nil
		}))
	}
	return srv
}

func read(ctx context.Context, c *client.Client, uri string) string {
	r, err := c.ReadResource(ctx, uri, nil)
	if err != nil {
		return "error: " + strings.ToLower(err.Error())
	}
	return r.Contents[0].Text
}

func wantEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryRevisionReachesEveryRevision(t *testing.T) {
	for _, upstream := range protocol.Versions() {
		g := start(t, gateway.Options{},
			gateway.Upstream{Name: "a", Endpoint: client.InMemory(t.Context(), stocked("a", upstream))},
			gateway.Upstream{Name: "b", Endpoint: overHTTP(t, stocked("b", upstream))})
		for _, caller := range protocol.Versions() {
			t.Run(fmt.Sprint(caller, " to ", upstream), func(t *testing.T) {
				c, ctx := connect(t, overHTTP(t, g.Server()), client.Options{Version: caller}), t.Context()
				glad := map[string]string{"mood": "glad"}
				wantEqual(t, names(t, c.Tools(ctx)), "a__say a__wipe b__say b__wipe")
				wantEqual(t, names(t, c.Prompts(ctx)), "a__say b__say")
				wantEqual(t, names(t, c.Resources(ctx)), "a://home b://home")
				wantEqual(t, names(t, c.Templates(ctx)), "a://pages/{id} b://pages/{id}")
				wantEqual(t, said(ctx, c, "b__say", glad), "b is glad")
				wantEqual(t, read(ctx, c, "a://home")+read(ctx, c, "b://pages/7"), "ab7")
				wantPrefix(t, read(ctx, c, "b://pages/gone"), "error: resource not found")
				wantPrefix(t, read(ctx, c, "c://home"), "error: resource not found")
				if r, err := c.GetPrompt(ctx, "a__say", glad, nil); err != nil || r.Messages[0].Content.Text != "a is glad" {
					t.Errorf("got %v, %v", r, err)
				}
				r, err := c.Complete(ctx, &protocol.CompleteParams{
					Ref: protocol.Reference{Type: protocol.RefPrompt, Name: "b__say"}, Argument: protocol.CompleteArgument{Name: "mood", Value: "s"},
				})
				if err != nil || fmt.Sprint(r.Values) != "[sad]" {
					t.Errorf("completed %v, %v", r, err)
				}
				scoped := connect(t, client.InMemory(ctx, g.Scoped("b")), client.Options{Version: caller})
				wantEqual(t, names(t, scoped.Tools(ctx)), "say wipe")
				wantEqual(t, said(ctx, scoped, "say", glad), "b is glad")
				wantPrefix(t, read(ctx, scoped, "a://home"), "error: resource not found")
			})
		}
	}
}

func TestAccessIsTheSameInBothForms(t *testing.T) {
	admin := func(ctx context.Context) bool { return mcp.CallerFrom(ctx) != nil }
	g := start(t, gateway.Options{
		Server: mcp.Options{Visible: func(ctx context.Context, item mcp.Item) bool { return admin(ctx) || item.Name != "a__wipe" }},
		Allow: func(ctx context.Context, upstream string, item mcp.Item) bool {
			return admin(ctx) || upstream == "a" && item.Name != "a://pages/{id}"
		},
	},
		gateway.Upstream{Name: "a", Endpoint: client.InMemory(t.Context(), stocked("a"))},
		gateway.Upstream{Name: "b", Endpoint: client.InMemory(t.Context(), stocked("b"))})
	ctx := t.Context()
	root := connect(t, client.InMemory(mcp.ContextWithCaller(ctx, &mcp.Caller{Subject: "root"}), g.Server()), client.Options{})
	wantEqual(t, names(t, root.Tools(ctx)), "a__say a__wipe b__say b__wipe")
	wantEqual(t, read(ctx, root, "a://pages/1"), "a1")
	for prefix, srv := range map[string]*mcp.Server{"a__": g.Server(), "": g.Scoped("a")} {
		c := connect(t, client.InMemory(ctx, srv), client.Options{})
		wantEqual(t, names(t, c.Tools(ctx)), prefix+"say")
		wantEqual(t, names(t, c.Resources(ctx))+names(t, c.Templates(ctx)), "a://home")
		wantPrefix(t, said(ctx, c, prefix+"wipe", nil), "error: unknown tool")
		wantPrefix(t, said(ctx, c, "b__wipe", nil), "error: unknown tool")
		wantPrefix(t, read(ctx, c, "b://home"), "error: resource not found")
		wantPrefix(t, read(ctx, c, "a://pages/1"), "error: resource not found")
	}
}

func TestProgressLogsAndCancellation(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, stopped := newServer(upstream), make(chan struct{})
		addTool(srv, "wait", func(ctx context.Context) (string, error) {
			defer close(stopped)
			mcp.ClientLogger(ctx).Info("starting")
			mcp.Progress(ctx, 1, 2, "half")
			<-ctx.Done()
			return "", ctx.Err()
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: overHTTP(t, srv)})
		var heard string
		c := connect(t, overHTTP(t, g.Server()), client.Options{
			Version: caller, LogLevel: "info", OnLog: func(_ context.Context, m *protocol.LogParams) { heard += string(m.Data) },
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := c.CallTool(ctx, "up__wait", nil, &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) {
			heard += fmt.Sprint(p.Progress, "/", p.Total, p.Message)
			cancel()
		}})
		<-stopped
		if !errors.Is(err, context.Canceled) || !strings.Contains(heard, "starting") || !strings.HasSuffix(heard, "1/2half") {
			t.Errorf("heard %q, then %v", heard, err)
		}
	})
}

func TestChangesAreRelayed(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, ctx := stocked("a", upstream), t.Context()
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: overHTTP(t, srv)})
		c := connect(t, overHTTP(t, g.Scoped("a")), client.Options{Version: caller})
		wantEqual(t, names(t, c.Tools(ctx)), "say wipe")
		sub, err := c.Subscribe(ctx, protocol.SubscriptionFilter{ToolsListChanged: true, ResourceSubscriptions: []string{"a://pages/1"}})
		if err != nil {
			t.Fatal(err)
		}
		srv.ResourceUpdated("a://pages/1")
		if change, err := sub.Next(ctx); change.URI != "a://pages/1" {
			t.Errorf("got %v, %v", change, err)
		}
		if err := srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "wipe"}}}); err != nil {
			t.Fatal(err)
		}
		for change := (client.Change{}); change.Method != protocol.NotifyToolsChanged; {
			if change, err = sub.Next(ctx); err != nil {
				t.Fatal(err)
			}
		}
		wantPrefix(t, said(ctx, c, "wipe", nil), "error: unknown tool")
	})
}

func greet(ctx context.Context) (string, error) {
	form, err := mcp.Elicit[struct{ Name string }](ctx, "name", "Who?")
	return "hello " + form.Name, err
}

// answering returns the options of a caller that takes questions and tasks.
func answering(v protocol.Version) client.Options {
	return client.Options{
		Version: v, MaxRounds: 1,
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}, Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}},
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			return json.RawMessage(`{"action":"accept","content":{"Name":"Ada"}}`), nil
		},
	}
}

func TestASharedUpstreamRelaysQuestionsOnlyBetweenModernPeers(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		for _, relay := range []bool{true, false} {
			srv := newServer(upstream)
			addTool(srv, "greet", greet)
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: overHTTP(t, srv), Relay: relay, Shared: true})
			want := "isError: "
			if relay && caller == modern && upstream == modern {
				want = "hello Ada"
			}
			wantPrefix(t, said(t.Context(), connect(t, overHTTP(t, g.Server()), answering(caller)), "up__greet", nil), want)
		}
	})
}

func TestTasksAreRelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		srv := counting(protocol.MethodCallTool, &calls)
		stopped, ctx := make(chan struct{}), t.Context()
		addTask(srv, "greet", func(ctx context.Context) (string, error) {
			ctx, _ = mcp.Detach(ctx)
			return greet(ctx)
		})
		addTask(srv, "wait", func(ctx context.Context) (string, error) {
			defer close(stopped)
			ctx, _ = mcp.Detach(ctx)
			mcp.Progress(ctx, 1, 0, "waiting")
			<-ctx.Done()
			return "", ctx.Err()
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv), Relay: true})
		c := connect(t, client.InMemory(ctx, g.Server()), answering(modern))
		begin := func(tool string) string {
			_, err := c.CallTool(ctx, tool, nil, nil)
			started, ok := errors.AsType[*client.TaskError](err)
			if !ok {
				t.Fatalf("got %v", err)
			}
			return started.Task.TaskID
		}
		if r, err := c.WaitTask(ctx, begin("up__greet"), nil); err != nil || r.Content[0].Text != "hello Ada" || calls.Load() != 1 {
			t.Errorf("got %v, %v after %d calls", r, err, calls.Load())
		}

		id := begin("up__wait")
		untilStatus, cancel := context.WithCancel(ctx)
		defer cancel()
		_, _ = c.WaitTask(untilStatus, id, &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) {
			wantEqual(t, p.Message, "waiting")
			cancel()
		}})
		other := connect(t, client.InMemory(mcp.ContextWithCaller(ctx, &mcp.Caller{Subject: "other"}), g.Server()), answering(modern))
		if _, err := other.GetTask(ctx, id); err == nil {
			t.Error("another caller got the task")
		}
		if err := c.CancelTask(ctx, id); err != nil {
			t.Fatal(err)
		}
		<-stopped
	})
}
