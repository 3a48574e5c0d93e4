package gateway_test

import (
	"context"
	"errors"
	"fmt"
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

func TestALongCallOutlastsAGatewayThatStopsDuringAWait(t *testing.T) {
	inFakeTime(t, func(t *testing.T, caller, upstream protocol.Version) {
		u := inMemory(t, "up", slow(t, "exported", upstream))
		var current atomic.Pointer[gateway.Gateway]
		current.Store(start(t, gateway.Options{}, u))
		next := start(t, gateway.Options{}, u)
		time.AfterFunc(time.Minute, func() {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			_ = current.Swap(next).Shutdown(ctx) // It cuts the wait short.
		})
		c := connect(t, client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			return transport.Pipe(t.Context(), current.Load().Server(), nil), nil
		}), client.Options{Version: caller})
		wantEqual(t, said(t.Context(), c, "up__export", nil), "exported")
	})
}

func TestATaskOutlastsTheGatewayAndALostConnection(t *testing.T) {
	inFakeTime(t, func(t *testing.T, caller, upstream protocol.Version) {
		for _, opts := range []gateway.Options{{}, {Allow: func(_ context.Context, _ string, item mcp.Item) bool { return item.Name == "export" }}} {
			ctx, srv := as(t.Context(), "ada"), slow(t, "exported", upstream)
			var down atomic.Bool
			var link atomic.Pointer[jsonrpc.Stream]
			u := gateway.Upstream{Name: "up", Shared: true, Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
				if down.Load() {
					return nil, errors.New("refused")
				}
				link.Store(new(transport.Pipe(t.Context(), srv, nil)))
				return *link.Load(), nil
			})}
			first := start(t, opts, u)
			id := begin(t, model(ctx, t, first.Server(), caller), "up__export").Task.TaskID
			if err := first.Shutdown(ctx); err != nil {
				t.Fatal(err)
			}
			c := connect(t, client.InMemory(ctx, start(t, opts, u).Server()), client.Options{Version: caller})
			time.AfterFunc(10*time.Second, func() {
				down.Store(true)
				_ = (*link.Load()).Close()
			})
			time.AfterFunc(40*time.Second, func() { down.Store(false) })
			if r, err := c.WaitTask(ctx, id, nil); err != nil || r.Content[0].Text != "exported" {
				t.Errorf("got %v, %v", r, err)
			}
		}
	})
}

func TestAProcessStaysForItsTask(t *testing.T) {
	inFakeTime(t, func(t *testing.T, caller, upstream protocol.Version) {
		var open atomic.Int32
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", IdleTimeout: time.Minute, MaxConnections: 2, Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			open.Add(1)
			return closing{transport.Pipe(t.Context(), slow(t, "exported", upstream), nil), sync.OnceFunc(func() { open.Add(-1) })}, nil
		})})
		session := func(who string) *client.Client { return model(as(t.Context(), who), t, g.Server(), caller) }
		wantOpen := func(after time.Duration, want int32) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			wantEqual(t, fmt.Sprint(open.Load()), fmt.Sprint(want))
		}
		first := session("ada")
		n := begin(t, first, "up__export")
		wantOpen(time.Hour, 1)
		first.Close()
		wantOpen(time.Hour, 1)
		stranger := session("bo")
		wantPrefix(t, finish(t, stranger, n), "isError: task ")
		stranger.Close()
		wantPrefix(t, said(t.Context(), session("ada"), n.CancelTool, taskOf(n)), "The task had ended already")
		wantOpen(0, 1)
		wantEqual(t, finish(t, session("ada"), n), "exported")
		wantOpen(2*time.Minute, 0)

		begin(t, session("ada"), "up__export")
		n = begin(t, session("ada"), "up__export")
		wantPrefix(t, said(t.Context(), session("ada"), n.WaitTool, taskOf(n)), "isError: Still running") // It needs no room.
		if got := said(t.Context(), session("bo"), "up__export", nil); !strings.Contains(got, "MaxConnections") {
			t.Errorf("a newcomer got %s", got)
		}
		wantOpen(time.Hour, 2)
		begin(t, session("bo"), "up__export") // Nobody has come back for those tasks.
		wantOpen(25*time.Hour, 0)
	})
}
