package timelimit_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tenon/tenon/mcp/internal/timelimit"
)

type key struct{}

func TestItEndsAsAStandardContextDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withdrawn := errors.New("withdrawn")
		for want, end := range map[error]func(parent context.CancelCauseFunc, stop func()){
			context.DeadlineExceeded: func(context.CancelCauseFunc, func()) { time.Sleep(2 * time.Second) },
			withdrawn:                func(parent context.CancelCauseFunc, _ func()) { parent(withdrawn) },
			context.Canceled:         func(_ context.CancelCauseFunc, stop func()) { stop() },
		} {
			parent, cancel := context.WithCancelCause(context.WithValue(t.Context(), key{}, "kept"))
			ctx, stop := timelimit.With(parent, time.Second)
			if deadline, _ := ctx.Deadline(); time.Until(deadline) != time.Second || ctx.Err() != nil {
				t.Errorf("it begins with the deadline %v and the error %v", deadline, ctx.Err())
			}
			end(cancel, stop)
			<-ctx.Done()
			stop()
			cancel(nil)
			if got := context.Cause(ctx); !errors.Is(got, want) || ctx.Value(key{}) != "kept" {
				t.Errorf("got the cause %v and the value %v, want %v and the parent's value", got, ctx.Value(key{}), want)
			}
		}
	})
}

func TestStoppedTimersKeepNoParent(t *testing.T) {
	for range 1000 { // Among these, the runtime is in no hurry to drop stopped timers.
		defer time.AfterFunc(time.Minute, func() {}).Stop()
	}
	var values []weak.Pointer[[1 << 10]byte]
	for range 20 {
		value := new([1 << 10]byte)
		_, stop := timelimit.With(context.WithValue(t.Context(), key{}, value), time.Hour)
		stop()
		values = append(values, weak.Make(value))
	}
	runtime.GC()
	for i, value := range values {
		if value.Value() != nil {
			t.Fatalf("the value of parent %d is still in memory", i)
		}
	}
}
