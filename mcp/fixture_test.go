package mcp_test

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	modernRev = protocol.V20260728
	legacyRev = protocol.V20251125
)

// bubble runs a subtest on a fake clock. It fails if a goroutine outlives it.
func bubble(t *testing.T, name string, body func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, body) })
}

func inRevisions(t *testing.T, body func(*testing.T, protocol.Version)) {
	t.Helper()
	for _, v := range protocol.Versions() {
		bubble(t, string(v), func(t *testing.T) { body(t, v) })
	}
}

func inEras(t *testing.T, body func(*testing.T, protocol.Version)) {
	t.Helper()
	for _, v := range []protocol.Version{modernRev, legacyRev} {
		bubble(t, string(v), func(t *testing.T) { body(t, v) })
	}
}

// A dialer connects a client to a server, in the revision and over the transport
// of a subtest.
type dialer func(*mcp.Server, client.Options) *client.Client

// onWires runs body over each transport of each revision that has the features.
func onWires(t *testing.T, needs protocol.Feature, body func(*testing.T, protocol.Version, dialer)) {
	t.Helper()
	for _, v := range protocol.Versions() {
		for _, over := range []string{"pipe", "http", "sse"} {
			if !v.Has(needs) || over == "sse" && v == modernRev {
				continue
			}
			bubble(t, string(v)+"/"+over, func(t *testing.T) {
				body(t, v, func(srv *mcp.Server, opts client.Options) *client.Client {
					to := client.InMemory(context.Background(), srv)
					if over != "pipe" {
						site := serve(t, srv)
						to = client.HTTP{URL: site.URL, Client: site.HTTP, SSE: over == "sse"}
					}
					opts.Version, opts.MaxRounds = v, 100
					c, err := client.Connect(t.Context(), to, &opts)
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { c.Close() })
					return c
				})
			})
		}
	}
}

func quietServer(opts mcp.Options) *mcp.Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return mcp.NewServer("test", "1", &opts)
}

func plainTool(name string, f func(context.Context) (string, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name}, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) })
}

// namedTool, namedResource and namedPrompt answer with their names.
func namedTool(name string, scopes ...string) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Scopes: scopes}, func(context.Context, struct{}) (string, error) { return name, nil })
}

func namedResource(uri string, scopes ...string) mcp.Resource {
	return resourceOf(mcp.ResourceInfo{URI: uri, Scopes: scopes}, uri, nil)
}

func namedPrompt(name string, scopes ...string) mcp.Prompt {
	return mcp.NewPrompt(mcp.PromptInfo{Name: name, Scopes: scopes}, func(context.Context, struct{}) (string, error) { return name, nil })
}

func resourceOf[Out any](info mcp.ResourceInfo, out Out, err error) mcp.Resource {
	return mcp.NewResource(info, func(context.Context, string, map[string]string) (Out, error) { return out, err })
}

// A gate is the tool "wait", which returns when it is opened or its context ends.
type gate struct {
	open               chan struct{}
	entered, cancelled atomic.Int32
}

func addGate(srv *mcp.Server) *gate {
	g := &gate{open: make(chan struct{})}
	srv.AddTools(plainTool("wait", func(ctx context.Context) (string, error) {
		g.entered.Add(1)
		select {
		case <-g.open:
			return "opened", nil
		case <-ctx.Done():
			g.cancelled.Add(1)
			return "", ctx.Err()
		}
	}))
	return g
}

// A logBuffer is a server's log, at every level.
type logBuffer struct{ testenv.Buffer }

func (b *logBuffer) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func wantSame[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func serve(t *testing.T, srv *mcp.Server) *wire.Site {
	return wire.Serve(t, srv, transport.HTTPOptions{})
}

// visit serves srv, and returns an anonymous client of it.
func visit(t *testing.T, srv *mcp.Server, v protocol.Version) *wire.Client {
	return serve(t, srv).Join(v, nil)
}
