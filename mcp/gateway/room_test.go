package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/transport"
)

// sessionOf opens one more legacy session for a subject.
func sessionOf(t *testing.T, srv *mcp.Server, subject string) *client.Client {
	return connect(t, client.InMemory(as(t.Context(), subject), srv), client.Options{Version: legacy})
}

func TestOnlyAUseOfAnUpstreamCostsAnotherCallerItsState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		up := new(processes).upstream(ctx)
		up.MaxConnections = 2
		g := start(t, gateway.Options{}, up, gateway.Upstream{Name: "other", Endpoint: client.InMemory(ctx, stocked("b"))})
		left, right, bo := sessionOf(t, g.Server(), "ada"), sessionOf(t, g.Server(), "ada"), sessionOf(t, g.Server(), "bo")
		wantEqual(t, count(t, left, right), "11")
		listed := names(t, left.Tools(ctx))
		synctest.Wait()
		wantEqual(t, read(ctx, bo, "b://home"), read(ctx, left, "b://home"))
		wantEqual(t, names(t, bo.Tools(ctx)), listed)
		wantEqual(t, names(t, sessionOf(t, g.Scoped("up"), "cy").Tools(ctx)), "count say touch wipe")
		wantEqual(t, count(t, left, right), "22")
		synctest.Wait()
		wantEqual(t, count(t, bo), "1")
	})
}

func TestAConnectionWithNoStateMakesRoomFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := new(processes).upstream(t.Context())
		up.MaxConnections = 3
		srv := start(t, gateway.Options{}, up).Server()
		left, right := sessionOf(t, srv, "ada"), sessionOf(t, srv, "ada")
		wantEqual(t, count(t, left, right), "11")
		names(t, sessionOf(t, srv, "bo").Tools(t.Context()))
		synctest.Wait()
		wantEqual(t, count(t, sessionOf(t, srv, "cy"), left, right), "122")
	})
}

func TestASubscriberWithoutRoomHearsNothingOfOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p processes
		ctx := t.Context()
		up := p.upstream(ctx)
		up.MaxConnections = 1
		srv := start(t, gateway.Options{}, up).Server()
		ada, bos := sessionOf(t, srv, "ada"), hearing(t, sessionOf(t, srv, "bo"), home)
		synctest.Wait()
		wantEqual(t, count(t, ada), "1")
		adas := hearing(t, ada, home)
		bos()
		said(ctx, ada, "up__touch", nil)
		wantEqual(t, adas()+"|"+bos(), "a://home|")
		ada.Close()
		time.Sleep(10 * time.Minute)
		wantEqual(t, bos(), "a://home")
		all := p.all()
		all[len(all)-1].ResourceUpdated("a://home")
		wantEqual(t, bos(), "a://home")
	})
}

func TestProcessesThatAreExitingCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p processes
		ctx := t.Context()
		slowToExit := client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			p.open.Add(1)
			return closing{transport.Pipe(ctx, tally(legacy), nil), func() {
				time.Sleep(2 * time.Second)
				p.open.Add(-1)
			}}, nil
		})
		srv := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: slowToExit, MaxConnections: 2}).Server()
		var most int32
		for range 10 {
			c := sessionOf(t, srv, "ada")
			wantEqual(t, count(t, c), "1")
			most = max(most, p.open.Load())
			c.Close()
			synctest.Wait()
		}
		wantEqual(t, fmt.Sprint(most), "2")
	})
}

func TestARuleAboutAnAliasCostsNobodyItsState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, upstream := t.Context(), tally(legacy)
		addTool(upstream, strings.Repeat("a", 64), func(context.Context) (string, error) { return "", nil })
		srv := start(t, gateway.Options{Server: mcp.Options{Visible: func(context.Context, mcp.Item) bool { return true }}},
			gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, upstream), MaxConnections: 2}).Server()
		left, right := sessionOf(t, srv, "ada"), sessionOf(t, srv, "ada")
		wantEqual(t, count(t, left, right), "11")
		synctest.Wait()
		wantEqual(t, names(t, sessionOf(t, srv, "bo").Tools(ctx)), names(t, right.Tools(ctx)))
		wantEqual(t, count(t, left, right), "22")
	})
}

func TestAnAnonymousCallerDoesNotEndAnothersWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := new(processes).upstream(t.Context())
		up.MaxConnections = 2
		srv := start(t, gateway.Options{}, up).Server()
		anonymous := func() *client.Client {
			synctest.Wait()
			return connect(t, client.InMemory(t.Context(), srv), client.Options{Version: legacy})
		}
		first := anonymous()
		wantEqual(t, count(t, first, first)+count(t, anonymous()), "121")
		second := anonymous() // The session of one call makes room.
		wantEqual(t, count(t, second, second), "12")
		wantWaysOut(t, count(t, anonymous()), "MaxConnections")
		wantEqual(t, count(t, first, second), "33")
	})
}

func TestAnAnonymousClientThatHasHungUpMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := new(processes).upstream(t.Context())
		up.MaxConnections = 3
		var open atomic.Int32
		opts := mcp.Options{OnSessionStream: func(string) func() {
			open.Add(1)
			return func() { open.Add(-1) }
		}}
		site := wire.Serve(t, start(t, gateway.Options{Server: opts}, up).Server(), transport.HTTPOptions{})
		stream := func(c *wire.Client) (hangUp func()) {
			ctx, cancel := context.WithCancel(t.Context())
			site.RoundTrip(c.HTTPRequest(ctx, http.MethodGet, ""))
			return func() {
				cancel()
				synctest.Wait()
			}
		}
		counts := func(c *wire.Client) string {
			defer synctest.Wait()
			return c.Call("up__count", "{}").ToolText() + c.Call("up__count", "{}").ToolText()
		}
		reconnects, goesOn := site.Join(legacy, nil), site.Join(legacy, nil)
		hangUp := stream(reconnects)
		wantEqual(t, counts(reconnects), "12")
		hangUp()
		defer stream(reconnects)()
		hangUp = stream(goesOn)
		wantEqual(t, counts(goesOn), "12")
		hangUp()
		wantEqual(t, counts(goesOn), "34")

		for range 10 {
			script := site.Join(legacy, nil)
			hangUp := stream(script)
			wantEqual(t, counts(script), "12")
			hangUp()
		}
		wantEqual(t, counts(reconnects)+counts(goesOn), "3456")
		wantEqual(t, fmt.Sprint(open.Load()), "1")
	})
}
