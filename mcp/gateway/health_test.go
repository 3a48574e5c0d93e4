package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// A journal is a log that a test can search.
type journal struct{ lines sync.Map }

func (j *journal) Write(line []byte) (int, error) {
	j.lines.Store(string(line), nil)
	return len(line), nil
}

func (j *journal) has(part string) bool {
	for line := range j.lines.Range {
		if strings.Contains(line.(string), part) {
			return true
		}
	}
	return false
}

func (j *journal) want(t *testing.T, part string) {
	t.Helper()
	if !j.has(part) {
		t.Errorf("the log has no %q", part)
	}
}

func (j *journal) options() gateway.Options {
	return gateway.Options{Server: mcp.Options{Logger: slog.New(slog.NewTextHandler(j, nil))}}
}

func TestDownUpstreamIsLeftOutAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		var dials atomic.Int32
		var fixed atomic.Bool
		ctx := t.Context()
		life, crash := context.WithCancel(ctx)
		defer crash()
		flaky := client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			if dials.Add(1); !fixed.Load() {
				return nil, errors.New("no route to inner-host")
			}
			return transport.Pipe(life, stocked("b"), nil), nil
		})
		g := start(t, log.options(),
			gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a"))}, gateway.Upstream{Name: "b", Endpoint: flaky})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		isDown := func() {
			t.Helper()
			dials.Store(0)
			for range 600 {
				wantEqual(t, names(t, c.Tools(ctx)), "a__say a__wipe")
				wantEqual(t, said(ctx, c, "b__wipe", nil), `isError: server "b": it is unavailable; try again later`)
				time.Sleep(100 * time.Millisecond)
			}
			if n := dials.Load(); n < 1 || n > 12 {
				t.Errorf("%d attempts in a minute", n)
			}
		}
		isDown()
		log.want(t, `the upstream is down" upstream=b error="connecting: connection closed: no route to inner-host`)
		wantEqual(t, read(ctx, c, "a://pages/1"), "a1")
		wantPrefix(t, read(ctx, c, "b://home"), "error: resource not found")
		wantPrefix(t, read(ctx, connect(t, client.InMemory(ctx, g.Scoped("b")), client.Options{}), "b://home"), `error: server "b": it is unavailable`)

		sub, err := c.Subscribe(ctx, protocol.SubscriptionFilter{ToolsListChanged: true})
		if err != nil {
			t.Fatal(err)
		}
		fixed.Store(true)
		if _, err := sub.Next(ctx); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, said(ctx, c, "b__wipe", nil), "wiped")

		time.Sleep(time.Minute)
		fixed.Store(false)
		crash()
		time.Sleep(time.Second)
		isDown()
	})
}

func TestUpstreamThatKeepsExitingIsRestartedWithBackoff(t *testing.T) {
	t.Run("at once", func(t *testing.T) { testKeepsExiting(t, func(*mcp.Server) {}) })
	t.Run("after ending its streams", func(t *testing.T) {
		testKeepsExiting(t, func(srv *mcp.Server) {
			go srv.Shutdown(context.Background()) //nolint:errcheck // It has no deadline to miss.
			time.Sleep(time.Millisecond)
		})
	})
}

func testKeepsExiting(t *testing.T, beforeExit func(*mcp.Server)) {
	synctest.Test(t, func(t *testing.T) {
		var starts atomic.Int32
		ctx := t.Context()
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			starts.Add(1)
			srv := newServer()
			stream := transport.Pipe(ctx, srv, nil)
			addTool(srv, "crash", func(context.Context) (string, error) {
				beforeExit(srv)
				return "", stream.Close()
			})
			return stream, nil
		})})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		for range 600 {
			wantPrefix(t, said(ctx, c, "a__crash", nil), "isError: ")
			time.Sleep(100 * time.Millisecond)
		}
		if n := starts.Load(); n < 3 || n > 13 {
			t.Errorf("%d starts in a minute", n)
		}
	})
}

func TestSlowUpstreamHoldsUpOneList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		ctx, stuck := t.Context(), make(chan struct{})
		slow := mcp.NewServer("slow", "1", &mcp.Options{Visible: func(context.Context, mcp.Item) bool {
			<-stuck
			return true
		}})
		addTool(slow, "t", func(context.Context) (string, error) { return "", nil })
		g := start(t, log.options(),
			gateway.Upstream{Name: "slow", Endpoint: client.InMemory(ctx, slow)}, gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a"))})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		began := time.Now()
		for range 3 {
			wantEqual(t, names(t, c.Tools(ctx)), "a__say a__wipe")
			wantEqual(t, said(ctx, c, "a__wipe", nil), "wiped")
		}
		wantEqual(t, time.Since(began).String(), "5s")
		log.want(t, `left out of a list" upstream=slow`)
		close(stuck)
		synctest.Wait()
		wantEqual(t, names(t, c.Tools(ctx)), "slow__t a__say a__wipe")
	})
}

func TestUpstreamThatHangsIsRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts, hanging atomic.Int32
		ctx := t.Context()
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			run := starts.Add(1)
			return deaf{transport.Pipe(ctx, stocked("a"), nil), func() bool { return hanging.Load() == run }}, nil
		})})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		wantEqual(t, names(t, c.Tools(ctx)), "a__say a__wipe")
		hanging.Store(1)
		wantEqual(t, names(t, c.Tools(ctx)), "")
		time.Sleep(3 * time.Minute)
		wantEqual(t, names(t, c.Tools(ctx)), "a__say a__wipe")
	})
}

// deaf is a stream to a server that may stop listening.
type deaf struct {
	jsonrpc.Stream
	now func() bool
}

func (d deaf) Write(message []byte) error {
	if d.now() {
		return nil
	}
	return d.Stream.Write(message)
}

func TestUpstreamThatNeverConnectsHoldsUpOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		mute := client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			return deaf{transport.Pipe(ctx, stocked("b"), nil), func() bool { return true }}, nil
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "b", Endpoint: mute}, gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a"))})
		c, began := connect(t, client.InMemory(ctx, g.Server()), client.Options{}), time.Now()
		wantEqual(t, names(t, c.Tools(ctx)), "a__say a__wipe")
		wantEqual(t, names(t, c.Prompts(ctx)), "a__say")
		wantEqual(t, read(ctx, c, "a://home"), "a")
		wantEqual(t, time.Since(began).String(), "30s")
	})
}

// startingFor returns the endpoint of a server that takes a while to start.
func startingFor(ctx context.Context, d time.Duration, srv *mcp.Server) client.Endpoint {
	return client.Dialer(func(dialing context.Context) (jsonrpc.Stream, error) {
		select {
		case <-time.After(d):
			return transport.Pipe(ctx, srv, nil), nil
		case <-dialing.Done():
			return nil, dialing.Err()
		}
	})
}

func TestTheFirstListWaitsForASlowStart(t *testing.T) {
	for limit, want := range map[time.Duration]string{0: "a__say a__wipe", 3 * time.Second: ""} {
		for _, shared := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				g := start(t, gateway.Options{StartTimeout: limit}, gateway.Upstream{Name: "a", Endpoint: startingFor(ctx, 7*time.Second, stocked("a")), Shared: shared})
				c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
				wantEqual(t, names(t, c.Tools(ctx)), want)
				wantEqual(t, said(ctx, c, "a__wipe", nil), "wiped")
			})
		}
	}
}

func TestAScopedListOfAFailedUpstreamIsAnError(t *testing.T) {
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
		return nil, errors.New("no route")
	})})
	for _, caller := range []protocol.Version{modern, legacy} {
		c := connect(t, client.InMemory(t.Context(), g.Scoped("a")), client.Options{Version: caller})
		for _, method := range []string{protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates} {
			wantPrefix(t, fmt.Sprint(c.Call(t.Context(), method, nil, nil, nil)), `server "a": it is unavailable`)
		}
	}
}

func TestAnAbandonedCallRestartsOnlyAnUpstreamThatHangs(t *testing.T) {
	for _, upstream := range []protocol.Version{modern, legacy} {
		for tool, wantStarts := range map[string]string{"a__freeze": "2", "a__wait": "1"} {
			synctest.Test(t, func(t *testing.T) {
				var log journal
				var starts atomic.Int32
				ctx := t.Context()
				g := start(t, log.options(), gateway.Upstream{Name: "a", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
					var frozen atomic.Bool
					starts.Add(1)
					srv := stocked("a", upstream)
					for _, name := range []string{"freeze", "wait"} {
						addTool(srv, name, func(ctx context.Context) (string, error) {
							frozen.Store(name == "freeze")
							<-ctx.Done()
							return "", ctx.Err()
						})
					}
					return deaf{transport.Pipe(ctx, srv, nil), frozen.Load}, nil
				})})
				c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				wantPrefix(t, said(brief, c, tool, nil), "error: ")
				time.Sleep(20 * time.Second)
				wantEqual(t, said(ctx, c, "a__wipe", nil), "wiped")
				wantEqual(t, fmt.Sprint(starts.Load(), log.has("a ping went unanswered")), fmt.Sprint(wantStarts, " ", wantStarts == "2"))
			})
		}
	}
}

func TestAHungUpstreamIsRestartedThoughACallNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts, hanging atomic.Int32
		ctx := t.Context()
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			run := starts.Add(1)
			return deaf{transport.Pipe(ctx, stocked("a"), nil), func() bool { return hanging.Load() == run }}, nil
		})})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		wantEqual(t, said(ctx, c, "a__wipe", nil), "wiped")
		hanging.Store(1)
		go said(ctx, c, "a__wipe", nil) // This caller never gives up.
		got := ""
		for i := 0; i < 60 && got != "wiped"; i++ {
			brief, cancel := context.WithTimeout(ctx, 10*time.Second)
			if got = said(brief, c, "a__wipe", nil); strings.HasPrefix(got, "isError") {
				time.Sleep(time.Second)
			}
			cancel()
		}
		wantEqual(t, got, "wiped")
	})
}

func TestAStartThatTakesMinutesSucceedsInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: startingFor(t.Context(), 3*time.Minute, stocked("a"))})
		time.Sleep(7 * time.Minute)
		wantEqual(t, string(g.Status()[0].State), "up")
	})
}

func TestASingleCrashIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		var stream atomic.Value
		ctx := t.Context()
		g := start(t, log.options(), gateway.Upstream{Name: "a", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			s := transport.Pipe(ctx, stocked("a", legacy), nil)
			stream.Store(s)
			return s, nil
		})})
		time.Sleep(time.Minute)
		stream.Load().(jsonrpc.Stream).Close()
		time.Sleep(time.Second)
		log.want(t, `the upstream has ended, and is started again" upstream=a`)
		wantEqual(t, said(ctx, connect(t, client.InMemory(ctx, g.Server()), client.Options{}), "a__wipe", nil), "wiped")
	})
}
