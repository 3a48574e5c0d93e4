package lazyctx_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tenon/tenon/mcp/internal/lazyctx"
)

type key struct{}

func observe(ctx context.Context, wait bool) string {
	deadline, _ := ctx.Deadline()
	state := fmt.Sprint(context.Cause(ctx), ctx.Err(), ctx.Value(key{}), deadline)
	if wait {
		child, cancel := context.WithCancel(ctx)
		defer cancel()
		state += fmt.Sprint(context.Cause(child))
	}
	return state
}

// Whatever ends it first, and whenever it is looked at, it is as the standard one.
func TestAgreesWithStandardContext(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		synctest.Test(t, func(t *testing.T) {
			parent, cancelParent := context.WithCancelCause(context.WithValue(t.Context(), key{}, "value"))
			defer cancelParent(nil)
			lazy := new(lazyctx.Context)
			lazy.Init(parent)
			standard, cancel := context.WithCancelCause(parent)
			defer cancel(nil)
			if random.IntN(2) == 0 {
				timed, stop := context.WithTimeout(parent, time.Second)
				defer stop()
				lazy, standard, cancel = lazyctx.WithTimeout(parent, time.Second), timed, func(error) { stop() }
			}
			defer lazy.Cancel(nil)
			for range 4 {
				switch cause := []error{nil, errors.New("cause")}[random.IntN(2)]; random.IntN(6) {
				case 0:
					cancelParent(cause)
				case 1:
					lazy.Cancel(cause)
					cancel(cause)
				case 2:
					time.Sleep(2 * time.Second)
				}
				wait := random.IntN(3) == 0
				if got, want := observe(lazy, wait), observe(standard, wait); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
		})
	}
}

// A goroutine that outlives a call may be the first to ask why its context ended.
func TestCancelKeepsAnEndThatNobodySaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, cancelParent := context.WithCancelCause(t.Context())
		child := new(lazyctx.Context)
		child.Init(parent)
		timed := lazyctx.WithTimeout(t.Context(), time.Second)
		cause := errors.New("cause")
		cancelParent(cause)
		time.Sleep(2 * time.Second)
		child.Cancel(nil)
		timed.Cancel(nil)
		if got := context.Cause(child); !errors.Is(got, cause) {
			t.Errorf("after its parent's end, the cause is %v", got)
		}
		if got := timed.Err(); !errors.Is(got, context.DeadlineExceeded) {
			t.Errorf("after its deadline, the error is %v", got)
		}
	})
}

func TestWakesAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := new(lazyctx.Context)
		outer.Init(t.Context())
		inner := lazyctx.WithTimeout(outer, time.Hour)
		defer inner.Cancel(nil)
		cause := errors.New("cause")
		time.AfterFunc(time.Minute, func() { outer.Cancel(cause) })
		if <-inner.Done(); !errors.Is(context.Cause(inner), cause) {
			t.Errorf("the cause is %v", context.Cause(inner))
		}
	})
}

func TestAnEndedContextsTimerKeepsNothingAlive(t *testing.T) {
	for range 1000 { // The runtime drops stopped timers only when they are a quarter of all.
		defer time.AfterFunc(time.Minute, func() {}).Stop()
	}
	type key struct{}
	value := new([1 << 20]byte)
	kept := weak.Make(value)
	ctx := lazyctx.WithTimeout(context.WithValue(t.Context(), key{}, value), time.Hour)
	ctx.Done()
	ctx.Cancel(nil)
	if ctx.Value(key{}) != value {
		t.Error("an ended context has lost its values")
	}
	if runtime.GC(); kept.Value() != nil {
		t.Error("the value is still in memory")
	}
}
