package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
)

// externalTimeout bounds one call of a function of External.
const externalTimeout = 10 * time.Second

// An externalCall names a call of one of a tool's External functions.
type externalCall struct{ function, task, ref string }

var errStillRunning = fmt.Errorf("it has not returned within %v", externalTimeout)

// callExternal runs f, and logs its error. An f that ignores its context is left behind, and the
// same call is not made again until it returns.
func (s *backend) callExternal(ctx context.Context, tool *entry, function, task, ref string, f func(context.Context) error) error {
	timed, cancel := context.WithTimeout(ctx, externalTimeout)
	defer cancel()
	call, err := externalCall{function, task, ref}, errStillRunning
	if _, running := s.externalCalls.LoadOrStore(call, true); !running {
		returned := make(chan error, 1)
		go func() {
			err := error(rpcerr.Internal("internal error")) // It stands if f calls runtime.Goexit.
			defer func() {
				s.externalCalls.Delete(call)
				returned <- err
			}()
			defer requestFrom(ctx).recoverInto(ctx, &err)
			err = f(timed)
		}()
		select {
		case err = <-returned:
		case <-timed.Done():
		}
	}
	if err != nil && !errors.Is(err, ErrNotFound) && ctx.Err() == nil && isDue(&s.warned.lastExternal) {
		s.log.ErrorContext(ctx, "mcp: External."+function+" failed; this is logged once a minute", "tool", tool.Name, "error", err)
	}
	return err
}

func (s *backend) cancelOutside(ctx context.Context, tool *entry, task, ref string) error {
	cancel := tool.info.External.Cancel
	if cancel == nil {
		return nil
	}
	err := s.callExternal(ctx, tool, "Cancel", task, ref, func(ctx context.Context) error { return cancel(ctx, ref) })
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
