package gateway_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

func TestALateListIsAnnouncedAndThenListed(t *testing.T) {
	for takes, isSerial := range map[time.Duration]bool{6500 * time.Millisecond: true, 20 * time.Second: false, 45 * time.Second: false} {
		for _, shared := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				wait := serially(t, takes)
				if !isSerial {
					wait = func(ctx context.Context, n int32) error { return serially(t, takes)(ctx, n) }
				}
				up := newLister(t, legacy, protocol.MethodListTools, wait)
				up.Shared = shared
				c := callerOf(t, start(t, gateway.Options{}, up.Upstream).Server(), "ada")
				heard, began := hearing(t, c, toolChanges), time.Now()
				for time.Since(began) < takes-time.Second { // Impatience does not start the read again.
					wantEqual(t, toolNames(t, c, nil), "")
					time.Sleep(500 * time.Millisecond)
				}
				time.Sleep(time.Second)
				wantEqual(t, heard(), "tools/list_changed")
				wantEqual(t, toolNames(t, c, nil), "up__say up__wipe")
				time.Sleep(time.Hour)
				wantEqual(t, heard(), "")
				wantEqual(t, toolNames(t, c, nil), "up__say up__wipe")
			})
		}
	}
}

func TestAnnouncementsThatDoNotHelpGrowRare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, modern, protocol.MethodListTools, func(ctx context.Context, n int32) error { return serially(t, 55*time.Second)(ctx, n) })
		c := callerOf(t, start(t, gateway.Options{}, up.Upstream).Server(), "ada")
		heard, times := hearing(t, c, toolChanges), 0
		toolNames(t, c, nil)
		for end := time.Now().Add(2 * time.Hour); time.Now().Before(end); time.Sleep(time.Second) {
			if heard() != "" {
				times++
				toolNames(t, c, nil)
			}
		}
		if times < 2 || times > 25 {
			t.Errorf("the list was announced %d times", times)
		}
	})
}

func TestAnAnnouncementDoesNotRunIntoARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last atomic.Int64
		up := newLister(t, modern, protocol.MethodListTools, func(context.Context, int32) error {
			if now := time.Now().Unix(); last.Swap(now) == now {
				return jsonrpc.Errorf(jsonrpc.CodeInternalError, "one a second")
			}
			return nil
		})
		c := callerOf(t, start(t, gateway.Options{}, up.Upstream).Server(), "ada")
		heard := hearing(t, c, toolChanges)
		toolNames(t, c, nil)
		got := toolNames(t, c, nil)
		wantEqual(t, got, "")
		for range 100 {
			if time.Sleep(100 * time.Millisecond); heard() != "" {
				got = toolNames(t, c, nil)
			}
		}
		wantEqual(t, got, "up__say up__wipe")
	})
}

func TestCallersOfASlowSerialUpstreamAllGetTheirTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newLister(t, legacy, protocol.MethodListTools, serially(t, 6500*time.Millisecond))
		up.Shared = false
		g := start(t, gateway.Options{}, up.Upstream)
		var all sync.WaitGroup
		for i := range 10 {
			c := callerOf(t, g.Server(), fmt.Sprint(i))
			changes, err := c.Subscribe(t.Context(), toolChanges)
			if err != nil {
				t.Fatal(err)
			}
			all.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
				defer cancel()
				got := toolNames(t, c, nil)
				for ; got == ""; got = toolNames(t, c, nil) {
					if _, err := changes.Next(ctx); err != nil {
						break
					}
				}
				wantEqual(t, got, "up__say up__wipe")
			})
		}
		all.Wait()
	})
}

func TestOneCallersLostReplyDoesNotHoldUpAnother(t *testing.T) {
	for _, opts := range []*client.CallOptions{nil, showing(1)} {
		synctest.Test(t, func(t *testing.T) {
			up := newLister(t, modern, protocol.MethodListTools, func(ctx context.Context, n int32) error {
				if n == 1 {
					return hang(ctx, n)
				}
				return serially(t, time.Second)(ctx, n)
			})
			g := start(t, gateway.Options{}, up.Upstream)
			go callerOf(t, g.Server(), "ada").Call(t.Context(), protocol.MethodListTools, nil, nil, opts) //nolint:errcheck // Only the load matters.
			time.Sleep(time.Second)
			began := time.Now()
			wantEqual(t, fmt.Sprint(toolNames(t, callerOf(t, g.Server(), "bo"), nil), " ", time.Since(began)), "up__say up__wipe 1s")
		})
	}
}

func TestAListAfterLostOnesAsksAgain(t *testing.T) {
	for _, abandoned := range []int{1, 50} {
		synctest.Test(t, func(t *testing.T) {
			var mended atomic.Bool
			up := newLister(t, modern, protocol.MethodListTools, func(ctx context.Context, n int32) error {
				if mended.Load() {
					return nil
				}
				return hang(ctx, n)
			})
			g := start(t, gateway.Options{}, up.Upstream)
			ada := callerOf(t, g.Server(), "ada")
			for range abandoned {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				_ = ada.Call(ctx, protocol.MethodListTools, nil, nil, nil)
				cancel()
			}
			mended.Store(true)
			time.Sleep(5 * time.Second)
			wantEqual(t, toolNames(t, callerOf(t, g.Server(), "bo"), nil), "up__say up__wipe")
		})
	}
}

func TestAListThatFailsIsAskedForAgain(t *testing.T) {
	refuse := func(context.Context, int32) error { return jsonrpc.Errorf(jsonrpc.CodeInternalError, "busy") }
	for name, tc := range map[string]struct {
		fail         func(context.Context, int32) error
		times        int32
		first, heard string
	}{
		"one lost reply":   {hang, 1, "up__say up__wipe", ""},
		"two lost replies": {hang, 2, "", "tools/list_changed"},
		"errors":           {refuse, 3, "", "tools/list_changed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				up := newLister(t, modern, protocol.MethodListTools, func(ctx context.Context, n int32) error {
					if n <= tc.times {
						return tc.fail(ctx, n)
					}
					return nil
				})
				c := callerOf(t, start(t, gateway.Options{}, up.Upstream).Server(), "ada")
				heard := hearing(t, c, toolChanges)
				wantEqual(t, toolNames(t, c, nil), tc.first)
				time.Sleep(20 * time.Second)
				wantEqual(t, heard(), tc.heard)
				wantEqual(t, fmt.Sprint(up.reads.Load(), up.open.Load()), fmt.Sprint(tc.times+1, 0))
				wantEqual(t, toolNames(t, c, nil), "up__say up__wipe")
			})
		})
	}
}
