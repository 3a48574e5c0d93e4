package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// endless returns a server whose task "work" and whose tool "hang" run until they are cancelled.
// It counts those that have begun.
func endless(t *testing.T, limits mcp.Limits) (*mcp.Server, *atomic.Int32) {
	srv, begun := mcp.NewServer("up", "1", &mcp.Options{Limits: limits, Logger: slog.New(slog.DiscardHandler)}), new(atomic.Int32)
	t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
	hang := func(ctx context.Context) (string, error) {
		begun.Add(1)
		<-ctx.Done()
		return "", ctx.Err()
	}
	addTool(srv, "hang", hang)
	addTool(srv, "quick", func(context.Context) (string, error) { return "done", nil })
	addTask(srv, "work", func(ctx context.Context) (string, error) {
		ctx, err := mcp.Detach(ctx)
		if err != nil {
			return "", err
		}
		return hang(ctx)
	})
	return srv, begun
}

// ignoringTags makes a server treat a gateway as one caller, as earlier releases do.
func ignoringTags(t *testing.T, srv *mcp.Server) client.HTTP {
	to := inBubbleAs(t, srv, "gateway")
	to.Client.Transport = renaming{to.Client.Transport, callertag.Key, "tenon/unheard-of"}
	return to
}

// startTasks starts up to n tasks, and returns how many it did, and why no more.
func startTasks(t *testing.T, c *client.Client, tool string, n int) (started int, refusal string) {
	for ; started < n; started++ {
		result, err := c.CallTool(t.Context(), tool, nil, nil)
		if _, ok := errors.AsType[*client.TaskError](err); !ok && err != nil {
			return started, "error: " + err.Error()
		} else if !ok {
			return started, "isError: " + result.Content[0].Text
		}
	}
	return started, ""
}

func TestANewCallerFindsRoomForARelayedTask(t *testing.T) {
	testenv.Large(t)
	for name, tc := range map[string]struct {
		to   func(*testing.T, *mcp.Server) client.Endpoint
		want int
	}{
		"signed in": {func(t *testing.T, srv *mcp.Server) client.Endpoint { return inBubbleAs(t, srv, "gateway") }, 576},
		"anonymous": {func(t *testing.T, srv *mcp.Server) client.Endpoint { return inBubbleAs(t, srv, "") }, 768},
		"stdio":     {func(t *testing.T, srv *mcp.Server) client.Endpoint { return client.InMemory(t.Context(), srv) }, 768},
		"untagged":  {func(t *testing.T, srv *mcp.Server) client.Endpoint { return ignoringTags(t, srv) }, 576},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv, begun := endless(t, mcp.Limits{})
				g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: tc.to(t, srv), Relay: true, Shared: true})
				caller := func(front *mcp.Server, name string) *client.Client {
					return connect(t, client.InMemory(as(t.Context(), name), front), answering(modern))
				}
				ada := caller(g.Server(), "ada")
				started, refusal := startTasks(t, ada, "up__work", 2000)
				wire.WantText(t, refusal, "Limits.CallerShare")
				more, _ := startTasks(t, caller(g.Scoped("up"), "ada"), "work", 1)
				synctest.Wait()
				wantEqual(t, fmt.Sprint(started, more, begun.Load()), fmt.Sprint(tc.want, 0, tc.want))
				wantEqual(t, said(t.Context(), ada, "up__quick", nil), "done")
				want := tc.want
				for _, name := range []string{"bo", "cy", "di"} { // Each leaves a quarter.
					want /= 4
					started, _ := startTasks(t, caller(g.Server(), name), "up__work", 2000)
					wantEqual(t, fmt.Sprint(name, started), fmt.Sprint(name, want))
				}
			})
		})
	}
}

func TestACallersOwnTagsBringNoMoreTasks(t *testing.T) {
	for _, key := range []string{callertag.Key, callertag.ShareKey} {
		synctest.Test(t, func(t *testing.T) {
			srv, begun := endless(t, mcp.Limits{MaxTasks: 32})
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, srv, "gateway"), Relay: true})
			ada := connect(t, inBubbleAs(t, g.Server(), "ada"), answering(modern))
			for i := range 32 {
				_, _ = ada.CallTool(t.Context(), "up__work", nil, &client.CallOptions{Meta: protocol.Fields{key: fmt.Appendf(nil, `"%d"`, i)}})
			}
			synctest.Wait()
			wantEqual(t, fmt.Sprint(begun.Load()), "18")
			started, _ := startTasks(t, connect(t, inBubbleAs(t, g.Server(), "bo"), answering(modern)), "up__work", 1)
			wantEqual(t, fmt.Sprint(started), "1")
		})
	}
}

func TestABurstStartsNoMoreThanItsShareOfTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := mcp.Limits{MaxTasks: 32}
		srv, begun := endless(t, limits)
		for _, name := range []string{"slow0", "slow1"} {
			addTask(srv, name, func(ctx context.Context) (string, error) {
				time.Sleep(time.Second)
				ctx, err := mcp.Detach(ctx)
				if err == nil {
					begun.Add(1)
					<-ctx.Done()
				}
				return "", err
			})
		}
		g := start(t, gateway.Options{Server: mcp.Options{Limits: limits}}, gateway.Upstream{Name: "up", Endpoint: ignoringTags(t, srv), Relay: true})
		ada := connect(t, inBubbleAs(t, g.Server(), "ada"), answering(modern))
		for range 100 { // Plain calls are only delayed.
			go said(t.Context(), ada, "up__hang", nil)
		}
		time.Sleep(time.Minute)
		wantEqual(t, fmt.Sprint(begun.Swap(0)), "100")
		for i := range 100 {
			go startTasks(t, ada, fmt.Sprint("up__slow", i%2), 1)
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		wantEqual(t, fmt.Sprint(begun.Load()), "18")
		started, _ := startTasks(t, connect(t, inBubbleAs(t, g.Server(), "bo"), answering(modern)), "up__work", 1)
		wantEqual(t, fmt.Sprint(started), "1")
	})
}

func TestAnonymousCallersHaveAShareOnlyWhereOthersGain(t *testing.T) {
	for _, signedIn := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			srv, _ := endless(t, mcp.Limits{MaxTasks: 32})
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, srv, "gateway"), Relay: true})
			want := 24
			if signedIn {
				want = 18
				wantEqual(t, said(t.Context(), connect(t, inBubbleAs(t, g.Server(), "ada"), client.Options{}), "up__quick", nil), "done")
			}
			started, _ := startTasks(t, connect(t, inBubbleAs(t, g.Server(), ""), answering(modern)), "up__work", 32)
			wantEqual(t, fmt.Sprint(started), fmt.Sprint(want))
		})
	}
}

func TestANewCallerFindsRoomForASubscription(t *testing.T) {
	testenv.Large(t)
	synctest.Test(t, func(t *testing.T) {
		srv := stocked("a")
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(t.Context(), srv), Shared: true})
		ada := connect(t, inBubbleAs(t, g.Server(), "ada"), client.Options{})
		for batch := range 4 {
			var many protocol.SubscriptionFilter
			for i := range 250 {
				many.ResourceSubscriptions = append(many.ResourceSubscriptions, fmt.Sprint("a://pages/", batch*250+i))
			}
			if _, err := ada.Subscribe(t.Context(), many); batch == 3 {
				wire.WantText(t, fmt.Sprint(err), "Limits.CallerShare")
			} else if err != nil {
				t.Fatal(err)
			}
		}
		heard := hearing(t, connect(t, inBubbleAs(t, g.Server(), "bo"), client.Options{}), home)
		srv.ResourceUpdated("a://home")
		wantEqual(t, heard(), "a://home")
	})
}

func TestANewCallerFindsRoomForALongCall(t *testing.T) {
	inFakeTime(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, _ := endless(t, mcp.Limits{MaxTasks: 32})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, srv, "gateway"), Version: upstream})
		ada, stored := model(as(t.Context(), "ada"), t, g.Server(), caller), new(atomic.Int32)
		for range 40 {
			go func() {
				if result, err := ada.CallTool(t.Context(), "up__work", nil, nil); err == nil && interim.Read(result) != nil {
					stored.Add(1)
				}
			}()
		}
		time.Sleep(time.Minute)
		wantEqual(t, fmt.Sprint(stored.Load()), "18")
		begin(t, model(as(t.Context(), "bo"), t, g.Server(), caller), "up__work")
	})
}

func TestANewCallerFindsRoomForACall(t *testing.T) {
	for _, tc := range []struct {
		tagged  bool
		ada, bo string
		version protocol.Version
	}{{true, "ada", "bo", modern}, {false, "ada", "bo", modern}, {true, "", "", legacy}, {false, "", "", legacy}} {
		synctest.Test(t, func(t *testing.T) {
			limits := mcp.Limits{MaxCalls: 32}
			srv, begun := endless(t, limits)
			to, opts := inBubbleAs(t, srv, "gateway"), gateway.Options{}
			if !tc.tagged {
				to, opts.Server.Limits = ignoringTags(t, srv), limits
			}
			g := start(t, opts, gateway.Upstream{Name: "up", Endpoint: to})
			ada := connect(t, inBubbleAs(t, g.Server(), tc.ada), client.Options{Version: tc.version})
			bo := connect(t, inBubbleAs(t, g.Server(), tc.bo), client.Options{Version: tc.version})
			for range 40 {
				go said(t.Context(), ada, "up__hang", nil)
				synctest.Wait()
			}
			wantEqual(t, fmt.Sprint(begun.Load(), " ", said(t.Context(), bo, "up__quick", nil)), "18 done")
		})
	}
}

func TestANewCallerFindsRoomInTheUpstreamsStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, _ := endless(t, mcp.Limits{MaxStoredBytes: mib})
		addTool(srv, "keep", func(ctx context.Context) (string, error) {
			_, err := srv.Keep(ctx, make([]byte, 15<<10), time.Hour)
			return "kept", err
		})
		addSlow(srv, optional("export"), func(context.Context) (string, error) { return strings.Repeat("x", 60<<10), nil })
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, srv, "gateway")})
		ada, bo := model(as(t.Context(), "ada"), t, g.Server(), modern), model(as(t.Context(), "bo"), t, g.Server(), modern)
		var kept int
		for said(t.Context(), ada, "up__keep", nil) == "kept" {
			kept++
		}
		wantEqual(t, fmt.Sprint(kept, " ", said(t.Context(), bo, "up__keep", nil)), "48 kept")

		for range 40 { // Their results are never read.
			go said(t.Context(), ada, "up__export", nil)
		}
		time.Sleep(3 * time.Minute)
		wantEqual(t, fmt.Sprint(len(finish(t, bo, begin(t, bo, "up__export")))), fmt.Sprint(60<<10))
	})
}

func TestATaskThatCannotBeFollowedIsNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, _ := endless(t, mcp.Limits{})
		g := start(t, gateway.Options{Server: mcp.Options{Limits: mcp.Limits{MaxTasks: 1}}}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(t.Context(), srv), Relay: true})
		_, refusal := startTasks(t, connect(t, client.InMemory(t.Context(), g.Server()), answering(modern)), "up__work", 2)
		wire.WantText(t, refusal, "isError: ", "may have taken effect", "Limits.MaxTasks")
	})
}

// renaming replaces a text in the bodies of requests with another of its length.
type renaming struct {
	http.RoundTripper
	from, to string
}

func (r renaming) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), r.from, r.to)))
	return r.RoundTripper.RoundTrip(req)
}
