package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

type none struct{}

func newServer(opts mcp.Options) *mcp.Server {
	opts.Logger = slog.New(slog.DiscardHandler)
	return mcp.NewServer("real", "1", &opts)
}

func addTool(srv *mcp.Server, name string, f func(context.Context) (string, error)) {
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name, Tasks: mcp.TasksOptional}, func(ctx context.Context, _ none) (string, error) { return f(ctx) }))
}

func serveHTTP(t *testing.T, h http.Handler) string {
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return web.URL
}

// everywhere runs a test with a new server for each revision and transport.
func everywhere(t *testing.T, test func(t *testing.T, srv *mcp.Server, dial func(client.Options) *client.Client)) {
	for _, v := range protocol.Versions() {
		for _, wire := range []string{"memory", "http", "sse"} {
			if wire == "sse" && v == modern {
				continue
			}
			t.Run(string(v)+"/"+wire, func(t *testing.T) {
				srv := newServer(mcp.Options{Limits: mcp.Limits{PageSize: 2}})
				to := client.InMemory(t.Context(), srv)
				if wire != "memory" {
					to = client.HTTP{URL: serveHTTP(t, transport.NewHTTPHandler(srv, nil)), SSE: wire == "sse"}
				}
				test(t, srv, func(opts client.Options) *client.Client {
					opts.Version = v
					return connect(t, to, opts)
				})
			})
		}
	}
}

func addNotes(srv *mcp.Server, n int) {
	for i := range n {
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: fmt.Sprint("note://", i)},
			func(_ context.Context, uri string, _ map[string]string) (string, error) { return "at " + uri, nil }))
	}
}

func TestDetection(t *testing.T) {
	for _, v := range protocol.Versions() {
		srv := newServer(mcp.Options{Versions: []protocol.Version{v}})
		web := transport.NewHTTPHandler(srv, nil)
		endpoints := []client.Endpoint{client.InMemory(t.Context(), srv), client.HTTP{URL: serveHTTP(t, web)}}
		if v != modern {
			endpoints = append(endpoints, &client.HTTP{URL: serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost && r.URL.RawQuery == "" {
					http.Error(w, "only HTTP+SSE here", http.StatusMethodNotAllowed)
				} else {
					web.ServeHTTP(w, r)
				}
			}))})
		}
		for _, to := range endpoints {
			if got := connect(t, to, client.Options{}).Server(); got.Version != v || got.Info.Name != "real" {
				t.Errorf("%T to a server of %s: %+v", to, v, got)
			}
		}
	}
}

func TestResourcesAndPrompts(t *testing.T) {
	everywhere(t, func(t *testing.T, srv *mcp.Server, dial func(client.Options) *client.Client) {
		type tone struct {
			Tone string `json:"tone" enum:"warm,cold"`
		}
		addNotes(srv, 5)
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(_ context.Context, in tone) (string, error) { return in.Tone, nil }))
		c, ctx := dial(client.Options{}), t.Context()
		if all, err := collect(c.Resources(ctx)); len(all) != 5 {
			t.Errorf("listed %d: %v", len(all), err)
		}
		if r, err := c.ReadResource(ctx, "note://3", nil); err != nil || r.Contents[0].Text != "at note://3" {
			t.Errorf("read %v: %v", r, err)
		}
		if r, err := c.GetPrompt(ctx, "p", map[string]string{"tone": "warm"}, nil); err != nil || r.Messages[0].Content.Text != "warm" {
			t.Errorf("got %v: %v", r, err)
		}
		r, err := c.Complete(ctx, &protocol.CompleteParams{
			Ref: protocol.Reference{Type: protocol.RefPrompt, Name: "p"}, Argument: protocol.CompleteArgument{Name: "tone", Value: "c"},
		})
		if err != nil || fmt.Sprint(r.Values) != "[cold]" {
			t.Errorf("completed %v: %v", r, err)
		}
	})
}

func TestProgressLogsAndQuestions(t *testing.T) {
	everywhere(t, func(t *testing.T, srv *mcp.Server, dial func(client.Options) *client.Client) {
		addTool(srv, "work", func(ctx context.Context) (string, error) {
			roots, err := mcp.Roots(ctx, "roots")
			if err != nil {
				return "", err
			}
			mcp.Progress(ctx, 1, 2, "half")
			mcp.ClientLogger(ctx).Info("quiet")
			mcp.ClientLogger(ctx).Warn("loud")
			return roots[0].URI, nil
		})
		var heard []string
		c := dial(client.Options{
			Capabilities: protocol.ClientCapabilities{Roots: protocol.Fields{}}, LogLevel: "warning",
			OnLog: func(_ context.Context, m *protocol.LogParams) { heard = append(heard, string(m.Data)) },
			Answer: func(context.Context, protocol.InputRequest) (any, error) {
				return protocol.ListRootsResult{Roots: []protocol.Root{{URI: "file:///a"}}}, nil
			},
		})
		r, err := c.CallTool(t.Context(), "work", nil, &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) { heard = append(heard, p.Message) }})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{"half", `{"msg":"loud"}`, "file:///a"}, append(heard, r.Content[0].Text)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestCancellation(t *testing.T) {
	everywhere(t, func(t *testing.T, srv *mcp.Server, dial func(client.Options) *client.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan struct{})
		addTool(srv, "wait", func(ctx context.Context) (string, error) {
			defer close(stopped)
			cancel()
			<-ctx.Done()
			return "", ctx.Err()
		})
		c := dial(client.Options{})
		if _, err := c.CallTool(ctx, "wait", nil, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-stopped
		if _, err := collect(c.Tools(t.Context())); err != nil {
			t.Error(err)
		}
	})
}

func TestSubscriptions(t *testing.T) {
	everywhere(t, func(t *testing.T, srv *mcp.Server, dial func(client.Options) *client.Client) {
		addNotes(srv, 1)
		c, ctx := dial(client.Options{}), t.Context()
		subscribe := func() *client.Subscription {
			sub, err := c.Subscribe(ctx, protocol.SubscriptionFilter{
				ResourcesListChanged: true, PromptsListChanged: true, ResourceSubscriptions: []string{"note://0", "note://missing"},
			})
			if err != nil {
				t.Fatal(err)
			}
			return sub
		}
		first, sub := subscribe(), subscribe()
		first.Close() // It must not take the other's URI with it.
		if _, err := first.Next(ctx); !errors.Is(err, io.EOF) {
			t.Errorf("after Close: %v", err)
		}
		if diff := cmp.Diff(protocol.SubscriptionFilter{ResourcesListChanged: true, ResourceSubscriptions: []string{"note://0"}}, sub.Accepted); diff != "" {
			t.Error(diff)
		}
		srv.ResourceUpdated("note://0")
		if got, err := sub.Next(ctx); got != (client.Change{Method: protocol.NotifyResourceUpdated, URI: "note://0"}) {
			t.Errorf("got %v, %v", got, err)
		}
		srv.ListChanged(mcp.KindResource)
		if got, err := sub.Next(ctx); got.Method != protocol.NotifyResourcesChanged {
			t.Errorf("got %v, %v", got, err)
		}
		c.Close()
		if _, err := sub.Next(ctx); err == nil {
			t.Error("it outlived the client")
		}
	})
}

func TestTasks(t *testing.T) {
	type form struct {
		Name string `json:"name" default:"Ada"`
	}
	srv := newServer(mcp.Options{})
	addTool(srv, "greet", func(ctx context.Context) (string, error) {
		ctx, err := mcp.Detach(ctx)
		if err != nil {
			return "", err
		}
		answer, err := mcp.Elicit[form](ctx, "name", "Who?")
		return "hello " + answer.Name, err
	})
	for _, rounds := range []int{-1, 0, 1} {
		t.Run(fmt.Sprint(rounds, " rounds"), func(t *testing.T) {
			t.Parallel()
			c := connect(t, client.InMemory(t.Context(), srv), client.Options{
				Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}, Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}},
				MaxRounds:    rounds,
				Answer: func(context.Context, protocol.InputRequest) (any, error) {
					return json.RawMessage(`{"action":"accept"}`), nil
				},
			})
			_, err := c.CallTool(t.Context(), "greet", nil, nil)
			started, ok := errors.AsType[*client.TaskError](err)
			if !ok {
				t.Fatalf("got %v", err)
			}
			id := started.Task.TaskID
			r, err := c.WaitTask(t.Context(), id, nil)
			if rounds >= 0 {
				if err != nil || r.Content[0].Text != "hello Ada" {
					t.Errorf("got %v, %v", r, err)
				}
				return
			}
			wantError(t, err, "is input_required")
			if err := c.CancelTask(t.Context(), id); err != nil {
				t.Fatal(err)
			}
			_, err = c.WaitTask(t.Context(), id, nil)
			wantError(t, err, "is cancelled")
		})
	}
}

func TestInMemoryServerSeesTheContext(t *testing.T) {
	srv := newServer(mcp.Options{})
	addTool(srv, "who", func(ctx context.Context) (string, error) { return mcp.CallerFrom(ctx).Subject, nil })
	c := connect(t, client.InMemory(mcp.ContextWithCaller(t.Context(), &mcp.Caller{Subject: "ada"}), srv), client.Options{})
	if got := text(t, c, "who", nil); got != "ada" {
		t.Errorf("got %q", got)
	}
}
