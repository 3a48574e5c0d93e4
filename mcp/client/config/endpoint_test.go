package config_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// TestMain is also the server that the tests run as a command.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "serve" {
		_ = newServer().Run(context.Background(), nil)
		return
	}
	os.Exit(m.Run())
}

func tool(name string, f func(context.Context) (string, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name}, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) })
}

func newServer() *mcp.Server {
	srv := mcp.NewServer("s", "1", nil)
	ran := func(context.Context) (string, error) { return "ran", nil }
	srv.AddTools(tool("drop", ran), tool("cancel_task", ran),
		tool("hang", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }),
		tool("where", func(context.Context) (string, error) { return os.Getwd() }))
	return srv
}

// serve returns the members of an entry for a server over HTTP.
func serve(t *testing.T, h http.Handler) string {
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return fmt.Sprintf(`"url": %q`, web.URL)
}

func addresses(t *testing.T) []string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return []string{serve(t, transport.NewHTTPHandler(newServer(), nil)), fmt.Sprintf(`"command": %q, "args": ["serve"], "env": {"GORACE": "atexit_sleep_ms=0"}`, self)}
}

func connect(t *testing.T, to client.Endpoint, opts *client.Options) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), to, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func throughGateway(t *testing.T, to client.Endpoint) *client.Client {
	g, err := gateway.New("g", "1", []gateway.Upstream{{Name: "s", Endpoint: to}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	return connect(t, client.InMemory(t.Context(), g.Scoped("s")), nil)
}

func toolNames(t *testing.T, c *client.Client) string {
	var names []string
	for tool, err := range c.Tools(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func call(t *testing.T, c *client.Client, name string) string {
	result, err := c.CallTool(t.Context(), name, nil, nil)
	if err != nil {
		return err.Error()
	}
	return result.Content[0].Text
}

func TestTheEndpointCarriesTheBans(t *testing.T) {
	for _, address := range addresses(t) {
		for _, content := range []string{
			entry(address + `, "excludeTools": ["drop", "cancel_task"]`),
			entry(address + `, "includeTools": ["hang", "where"]`),
			`{"mcp": {"s": {` + address + `}}, "permissions": ` + rules("deny s_drop", "deny s_c*") + `}`,
		} {
			to := mustRead(t, content).Endpoint
			for _, opts := range []*client.Options{nil, {Version: "2025-11-25"}, {MaxRounds: -1}} {
				c := connect(t, to, opts)
				_, banned := c.CallTool(t.Context(), "drop", nil, nil)
				_, unmarked := c.CallTool(t.Context(), "cancel_task", nil, nil)
				refusals := []error{banned, unmarked, c.Notify(t.Context(), protocol.MethodCallTool, map[string]string{"name": "drop"})}
				for _, params := range []string{`{"name": "drop"}`, `{"n\u0061me": "dr\u006fp"}`, `{"name": "where", "Name": "drop"}`, `{"name": ["drop"]}`} {
					refusals = append(refusals, c.Call(t.Context(), protocol.MethodCallTool, json.RawMessage(params), nil, nil))
				}
				for i, err := range refusals {
					if !errors.Is(err, client.ErrToolNotAllowed) {
						t.Errorf("%s: call %d gave %v", content, i, err)
					}
				}
				var raw json.RawMessage
				if err := c.Call(t.Context(), protocol.MethodListTools, nil, &raw, nil); err != nil || strings.Contains(string(raw), "drop") || toolNames(t, c) != "hang where" {
					t.Errorf("%s: listed %s, %v", content, raw, err)
				}
			}
			if c := throughGateway(t, to); toolNames(t, c) != "hang where" || call(t, c, "drop") == "ran" || call(t, c, "cancel_task") == "ran" {
				t.Errorf("%s: a gateway serves a banned tool", content)
			}
		}
	}
}

func TestALongCallWorksUnderAListOfAllowedTools(t *testing.T) {
	for _, c := range []struct {
		members, listed, want string
		dial                  func(*testing.T, client.Endpoint) *client.Client
	}{
		{"", "export", "exported", nil},
		{`, "excludeTools": ["wait_for_task"]`, "export", `the tool is not allowed: "wait_for_task"`, nil},
		{`, "excludeTools": ["cancel_task"]`, "export wait_for_task", "exported", throughGateway},
	} {
		srv := mcp.NewServer("s", "1", &mcp.Options{Limits: mcp.Limits{TaskWait: 10 * time.Millisecond}})
		waited := make(chan struct{})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "export", Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (string, error) {
			ctx, err := mcp.Detach(ctx)
			select {
			case <-waited:
			case <-ctx.Done():
			}
			return "exported", err
		}))
		finish := sync.OnceFunc(func() { close(waited) })
		t.Cleanup(finish)
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Name == "wait_for_task" {
					finish()
				}
				return next(ctx, req)
			}
		})
		to := mustRead(t, entry(serve(t, transport.NewHTTPHandler(srv, nil))+`, "includeTools": ["export"]`+c.members)).Endpoint
		cl := connect(t, to, nil)
		if c.dial != nil {
			cl = c.dial(t, to)
		}
		if listed, got := toolNames(t, cl), call(t, cl, "export"); listed != c.listed || got != c.want {
			t.Errorf("%s: listed %q, and got %q", c.members, listed, got)
		}
	}
}

func TestTheEndpointCarriesTheTimeoutOfACall(t *testing.T) {
	for _, address := range addresses(t) {
		to := mustRead(t, entry(address+`, "timeout": "20ms"`)).Endpoint
		for _, opts := range []*client.Options{nil, {Version: "2025-11-25"}} {
			c := connect(t, to, opts)
			_, err := c.CallTool(t.Context(), "hang", nil, nil)
			raw := c.Call(t.Context(), protocol.MethodCallTool, map[string]string{"name": "hang"}, nil, nil)
			if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(raw, context.DeadlineExceeded) {
				t.Errorf("%s: got %v and %v", address, err, raw)
			}
		}
		if got := call(t, throughGateway(t, to), "hang"); !strings.Contains(got, "20ms") {
			t.Errorf("%s: a gateway gave %q", address, got)
		}
	}
}

func TestTheEndpointCarriesTheOtherTimeouts(t *testing.T) {
	hangingAt := func(method, timeout string) client.Endpoint {
		srv := newServer()
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Method == method {
					<-ctx.Done()
				}
				return next(ctx, req)
			}
		})
		return mustRead(t, entry(serve(t, transport.NewHTTPHandler(srv, nil))+`, "timeout": `+timeout)).Endpoint
	}
	if _, err := client.Connect(t.Context(), hangingAt(protocol.MethodDiscover, `{"startup": 20}`), nil); err == nil || !strings.Contains(err.Error(), "no answer in 20ms") {
		t.Errorf("connecting gave %v", err)
	}
	c := connect(t, hangingAt(protocol.MethodListTools, `{"catalog": 20}`), nil)
	if err := c.Call(t.Context(), protocol.MethodListTools, nil, nil, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("listing gave %v", err)
	}
}

func TestAServerRunsInItsProject(t *testing.T) {
	project := t.TempDir()
	got := call(t, connect(t, readAt(t, project, ".vscode/mcp.json", entry(addresses(t)[1])).Endpoint, nil), "where")
	if filepath.Clean(got) != project {
		t.Errorf("got %s", got)
	}
}
