package mcptest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// patience is how long a test waits for a notification, or for a server to stop.
const patience = 30 * time.Second

// Run runs test in a subtest for each revision that the server serves, named for
// it, as in go test -run 'TestGreet/2025-06-18'. Each gets a new server, which is
// shut down afterwards.
func Run(t *testing.T, newServer func() *mcp.Server, test func(t *testing.T, c *Client)) {
	t.Helper()
	for _, v := range protocol.Versions() {
		t.Run(string(v), func(t *testing.T) {
			srv := newServer()
			t.Cleanup(func() {
				ctx, cancel := context.WithTimeout(context.Background(), patience)
				defer cancel()
				if err := srv.Shutdown(ctx); err != nil {
					t.Errorf("a handler was still running %v after the test: %v", patience, err)
				}
			})
			if !serves(t.Context(), srv, v) {
				t.Skip("not in the server's Options.Versions")
			}
			test(t, Connect(t, srv, &Options{Version: v}))
		})
	}
}

// serves names a revision that does not exist, since the refusal lists those that
// are served. It comes before any middleware.
func serves(ctx context.Context, srv *mcp.Server, v protocol.Version) bool {
	conn := jsonrpc.NewConn(transport.Pipe(ctx, srv, nil), nil)
	defer conn.Close()
	_, err := conn.Call(ctx, protocol.MethodDiscover, json.RawMessage(
		`{"_meta":{"`+protocol.MetaProtocolVersion+`":"none","`+protocol.MetaClientCapabilities+`":{}}}`))
	var data protocol.UnsupportedVersionData
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || refusal.Code != protocol.CodeUnsupportedVersion || json.Unmarshal(refusal.Data, &data) != nil {
		return true // Connecting will say what is wrong.
	}
	return slices.Contains(data.Supported, v)
}

// Options configure [Connect].
type Options struct {
	// Version is the revision to speak. The default is the newest that is served.
	Version protocol.Version
	// Caller is who the requests come from. The default is anonymous.
	Caller *mcp.Caller
	// Capabilities replace the default, which takes every kind of question and no
	// tasks. With [protocol.ExtensionTasks], [Client.Tool] waits for a task's result.
	Capabilities *protocol.ClientCapabilities
}

// A Client is a connection that reports to one test. Its own methods are for that
// test's goroutine; for calls at once, or one to cancel, use the embedded client's.
// Server().Version is the revision.
type Client struct {
	*client.Client
	t    testing.TB
	srv  *mcp.Server
	opts Options

	mu      sync.Mutex
	current *Result // Of the call in progress.
	script  []Answer
}

// Connect connects to srv until the test ends, or fails the test. opts may be nil.
func Connect(t testing.TB, srv *mcp.Server, opts *Options) *Client {
	t.Helper()
	c := &Client{t: t, srv: srv, opts: *cmp.Or(opts, &Options{})}
	ctx := context.WithoutCancel(t.Context()) // Closing ends the connection in good order.
	if c.opts.Caller != nil {
		ctx = mcp.ContextWithCaller(ctx, c.opts.Caller)
	}
	on := json.RawMessage("{}")
	var err error
	c.Client, err = client.Connect(t.Context(), client.InMemory(ctx, srv), &client.Options{
		Info:    protocol.Implementation{Name: "mcptest", Version: "1.0.0"},
		Version: c.opts.Version,
		Capabilities: *cmp.Or(c.opts.Capabilities, &protocol.ClientCapabilities{
			Roots:       protocol.Fields{},
			Sampling:    protocol.Fields{"context": on, "tools": on},
			Elicitation: protocol.Fields{"form": on, "url": on},
		}),
		Answer:    c.answer,
		MaxRounds: 1000, // The script runs out first.
		LogLevel:  "debug",
		OnLog: func(_ context.Context, m *protocol.LogParams) {
			c.record(func(r *Result) { r.Logs = append(r.Logs, *m) })
		},
	})
	if err != nil {
		t.Fatalf("mcptest: %v", err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// As returns another client of the same server and revision, whose requests come
// from caller. Nil is anonymous.
func (c *Client) As(caller *mcp.Caller) *Client {
	c.t.Helper()
	opts := c.opts
	opts.Caller = caller
	return Connect(c.t, c.srv, &opts)
}

// Watch subscribes to the resources at uris or, with none, to changes in the three
// lists. next returns the next notification, and fails the test if none comes in
// 30 s. Equal notifications that are still unread count as one.
func (c *Client) Watch(uris ...string) (next func() client.Change) {
	c.t.Helper()
	lists := len(uris) == 0
	sub, err := c.Subscribe(c.t.Context(), protocol.SubscriptionFilter{
		ToolsListChanged: lists, PromptsListChanged: lists, ResourcesListChanged: lists, ResourceSubscriptions: uris,
	})
	if err != nil {
		c.t.Fatalf("mcptest: %v", err)
	}
	c.t.Cleanup(func() { _ = sub.Close() })
	for _, uri := range uris {
		if !slices.Contains(sub.Accepted.ResourceSubscriptions, uri) {
			c.t.Fatalf("the server refused a subscription to %q", uri)
		}
	}
	return func() client.Change {
		c.t.Helper()
		ctx, cancel := context.WithTimeout(c.t.Context(), patience)
		defer cancel()
		change, err := sub.Next(ctx)
		if err != nil {
			c.t.Fatalf("no notification came: %v", err)
		}
		return change
	}
}
