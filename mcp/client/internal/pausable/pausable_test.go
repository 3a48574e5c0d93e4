package pausable_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp/client/internal/pausable"
)

func TestPausedTimeDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		outer, cancel := pausable.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		inner, cancel := pausable.WithTimeout(outer, 5*time.Second)
		defer cancel()
		child, cancel := context.WithCancel(inner)
		defer cancel()

		time.Sleep(time.Second)
		first, second := pausable.Pause(child), pausable.Pause(child)
		first()
		time.Sleep(time.Hour)
		second()
		for _, step := range []struct {
			ctx   context.Context
			after time.Duration
		}{{child, 5 * time.Second}, {outer, time.Minute}} {
			<-step.ctx.Done()
			if got := time.Since(start); got != time.Hour+step.after || !errors.Is(context.Cause(step.ctx), context.DeadlineExceeded) {
				t.Errorf("ended after %v with %v, want an hour and %v", got, context.Cause(step.ctx), step.after)
			}
		}
	})
}

func TestTheCallersDeadlineIsNotPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		ctx, cancel := pausable.WithTimeout(own, time.Minute)
		defer cancel()
		defer pausable.Pause(ctx)()
		<-ctx.Done()
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Error(ctx.Err())
		}
	})
}
