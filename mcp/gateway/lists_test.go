package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

const appsExtension = "io.modelcontextprotocol/ui"

// A lister is an upstream named "up" that runs a function before each answer to one method.
type lister struct {
	gateway.Upstream
	srv        *mcp.Server
	reads      atomic.Int32
	open, peak atomic.Int32
}

func newLister(t *testing.T, v protocol.Version, method string, before func(ctx context.Context, n int32) error) *lister {
	l := &lister{srv: stocked("up", v)}
	l.Upstream = gateway.Upstream{Name: "up", Endpoint: client.InMemory(t.Context(), l.srv), Shared: true}
	l.srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method == method {
				l.peak.Store(max(l.peak.Load(), l.open.Add(1)))
				defer l.open.Add(-1)
				if err := before(ctx, l.reads.Add(1)); err != nil {
					return nil, err
				}
			}
			return next(ctx, req)
		}
	})
	return l
}

// serially takes a while over each request in turn, even one that is cancelled.
func serially(t *testing.T, d time.Duration) func(context.Context, int32) error {
	turn := make(chan struct{}, 1)
	return func(context.Context, int32) error {
		turn <- struct{}{}
		defer func() { <-turn }()
		select {
		case <-time.After(d):
		case <-t.Context().Done():
		}
		return nil
	}
}

func hang(ctx context.Context, _ int32) error {
	<-ctx.Done()
	return ctx.Err()
}

func callerOf(t *testing.T, srv *mcp.Server, subject string) *client.Client {
	return connect(t, client.InMemory(as(t.Context(), subject), srv), client.Options{})
}

// showing returns the options of a request whose capabilities differ with n.
func showing(n int) *client.CallOptions {
	return &client.CallOptions{Capabilities: &protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{appsExtension: {"n": fmt.Append(nil, n)}}}}
}

func toolNames(t *testing.T, c *client.Client, opts *client.CallOptions) string {
	t.Helper()
	return names(t, client.List[protocol.Tool](t.Context(), c, protocol.MethodListTools, "tools", opts))
}

var toolChanges = protocol.SubscriptionFilter{ToolsListChanged: true}

func TestListsThatWaitTogetherShareARead(t *testing.T) {
	for method, member := range map[string]string{
		protocol.MethodListTools: "tools", protocol.MethodListPrompts: "prompts",
		protocol.MethodListResources: "resources", protocol.MethodListTemplates: "resourceTemplates",
	} {
		synctest.Test(t, func(t *testing.T) {
			up := newLister(t, modern, method, serially(t, 3*time.Second))
			g := start(t, gateway.Options{}, up.Upstream)
			var all sync.WaitGroup
			for i := range 150 {
				c := callerOf(t, []*mcp.Server{g.Server(), g.Scoped("up")}[i%2], fmt.Sprint(i%3))
				all.Go(func() {
					if names(t, client.List[protocol.Fields](t.Context(), c, method, member, nil)) == "" {
						t.Errorf("%s is empty", method)
					}
				})
				synctest.Wait()
			}
			all.Wait()
			wantEqual(t, fmt.Sprint(up.reads.Load(), up.peak.Load()), "3 2")
		})
	}
}

func TestAFloodOfListsLeavesAnotherCallerItsTools(t *testing.T) {
	for _, varied := range []string{"capabilities", "sessions"} {
		synctest.Test(t, func(t *testing.T) {
			up := newLister(t, modern, protocol.MethodListTools, serially(t, 3*time.Second))
			up.Shared = varied != "sessions"
			g := start(t, gateway.Options{}, up.Upstream)
			for i := range 150 {
				c, opts := callerOf(t, g.Server(), "flood"), showing(i)
				go c.Call(t.Context(), protocol.MethodListTools, nil, nil, opts) //nolint:errcheck // Only the load matters.
				synctest.Wait()
			}
			wantEqual(t, toolNames(t, callerOf(t, g.Server(), "ada"), showing(-1)), "up__say up__wipe")
			if peak := up.peak.Load(); peak > 9 {
				t.Errorf("with varied %s, the upstream had %d lists at once", varied, peak)
			}
		})
	}
}

func TestAListComesFromAReadMadeForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(modern)
		var version atomic.Int32
		srv.AddTools()
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Method != protocol.MethodListTools {
					return next(ctx, req)
				}
				name := fmt.Sprintf("v%d-for%s", version.Load(), req.Capabilities().Extensions[appsExtension]["n"])
				time.Sleep(time.Second)
				return &protocol.ListToolsResult{Tools: []*protocol.Tool{{Name: name, InputSchema: []byte(`{"type":"object"}`)}}}, nil
			}
		})
		c := callerOf(t, start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(t.Context(), srv)}).Scoped("up"), "ada")
		var all sync.WaitGroup
		all.Go(func() { wantEqual(t, toolNames(t, c, showing(0)), "v0-for0") })
		time.Sleep(time.Second / 2)
		version.Store(1)
		for i := range 9 {
			all.Go(func() { wantEqual(t, toolNames(t, c, showing(i%3)), fmt.Sprint("v1-for", i%3)) })
		}
		all.Wait()
	})
}

func TestListsLeaveRoomForAReplyAheadOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, modern, protocol.MethodListTools, serially(t, time.Second))
		up.Shared = false
		up.srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "large", Description: strings.Repeat("x", 1<<19)}, func(context.Context, struct{}) (string, error) {
			time.Sleep(time.Second / 2)
			return strings.Repeat("x", 1<<20), nil
		}))
		opts := gateway.Options{Server: mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 16 << 20}}}
		c := callerOf(t, start(t, opts, up.Upstream).Server(), "ada")
		toolsOf(t, c)
		var all sync.WaitGroup
		all.Go(func() { wantEqual(t, fmt.Sprint(len(said(t.Context(), c, "up__large", nil))), fmt.Sprint(1<<20)) })
		for range 20 {
			all.Go(func() { wantEqual(t, fmt.Sprint(len(toolsOf(t, c))), "3") })
		}
		all.Wait()
	})
}

func TestPagedListsOfManyCallersAreWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := paged(t, func(ctx context.Context, _ *mcp.Request) error { return serially(t, 4*time.Second)(ctx, 0) })
		up.Shared = true
		g := start(t, gateway.Options{}, up)
		var all sync.WaitGroup
		for i := range 30 {
			c := callerOf(t, g.Server(), fmt.Sprint(i))
			all.Go(func() { wantEqual(t, toolNames(t, c, nil), "up__t0 up__t1 up__t2 up__t3 up__t4 up__t5") })
			time.Sleep(time.Second)
		}
		all.Wait()
	})
}

func TestAbandonedListsAndLookupsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, modern, protocol.MethodListTools, hang)
		c := callerOf(t, start(t, gateway.Options{}, up.Upstream).Server(), "ada")
		synctest.Wait()
		before := runtime.NumGoroutine()
		for i := range 2000 {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			if i%2 == 0 {
				said(ctx, c, fmt.Sprint("up__", i), nil)
			} else if err := c.Call(ctx, protocol.MethodListTools, nil, nil, showing(i)); err != nil && !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			cancel()
		}
		synctest.Wait()
		// A request that is cancelled may overlap with its successor.
		if more := runtime.NumGoroutine() - before; up.open.Load() > 16 || up.peak.Load() > 24 || more > 100 {
			t.Errorf("%d lists are open, of %d at most, with %d more goroutines", up.open.Load(), up.peak.Load(), more)
		}
	})
}

func TestACompletionThatHangsEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, modern, protocol.MethodComplete, hang)
		_, err := callerOf(t, start(t, gateway.Options{}, up.Upstream).Server(), "ada").Complete(t.Context(), &protocol.CompleteParams{
			Ref: protocol.Reference{Type: protocol.RefPrompt, Name: "up__say"}, Argument: protocol.CompleteArgument{Name: "mood"},
		})
		synctest.Wait()
		wantPrefix(t, fmt.Sprint(up.open.Load(), " ", err), `0 server "up": it is too slow`)
	})
}

func TestListsWaitForRoomBeforeTheyAreMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, modern, protocol.MethodListTools, serially(t, time.Second))
		up.srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "large", Description: strings.Repeat("x", 1<<20)}, func(context.Context, struct{}) (string, error) { return "", nil }))
		var made atomic.Int32
		g := start(t, gateway.Options{Server: mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 16 << 20}}, Setup: func(srv *mcp.Server) {
			srv.Use(func(next mcp.Handler) mcp.Handler {
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					result, err := next(ctx, req)
					if req.Method == protocol.MethodListTools {
						if made.Add(1) > 16 {
							t.Error("more lists are in memory than there is room for")
						}
						time.Sleep(time.Second)
						made.Add(-1)
					}
					return result, err
				}
			})
		}}, up.Upstream)
		var all sync.WaitGroup
		for range 30 {
			c := callerOf(t, g.Server(), "ada")
			all.Go(func() { wantEqual(t, fmt.Sprint(len(toolsOf(t, c))), "3") })
		}
		all.Wait()
	})
}
