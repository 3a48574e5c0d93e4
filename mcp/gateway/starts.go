package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/limit/share"
)

// maxUndecided is how long a call may take to become a task before it counts as a plain call.
const maxUndecided = 5 * time.Second

// starts keep a burst of calls that become tasks within their caller's share of tasks. A list does
// not say which tools start tasks. So a call counts as a task until it shows otherwise, and one that
// does not fit waits to see what becomes of its caller's others.
type starts struct {
	tasks *allowance

	mu        sync.Mutex
	running   map[string]int // The relayed tasks of each tool.
	undecided map[share.Holder]*undecided
}

type undecided struct {
	calls   int
	decided chan struct{} // Closed when there are none.
}

func newStarts(tasks *allowance) *starts {
	return &starts{tasks: tasks, running: map[string]int{}, undecided: map[share.Holder]*undecided{}}
}

// A start is a call that may become a relayed task. Only its request's goroutine uses it.
type start struct {
	tool   string // The upstream's name for it.
	decide func() // Gives back its place, if it has one.
}

type startKey struct{}

// mayStart marks a call that may become a relayed task. end follows the call.
func mayStart(ctx context.Context, tool string) (_ context.Context, end func()) {
	call := &start{tool, func() {}}
	return context.WithValue(ctx, startKey{}, call), func() { call.decide() }
}

// admit refuses only a call to a tool that has a task running.
func (s *starts) admit(ctx context.Context, who share.Holder, upstream string) error {
	call, _ := ctx.Value(startKey{}).(*start)
	if call == nil {
		return nil
	}
	call.decide() // An earlier attempt sent nothing.
	decided, err := s.enter(call, who, upstream, true)
	if decided == nil {
		return err
	}
	select {
	case <-decided:
	case <-time.After(maxUndecided):
	case <-ctx.Done():
		return ctx.Err()
	}
	_, err = s.enter(call, who, upstream, false)
	return err
}

// enter gives a call a place, refuses it, or returns what it should wait for.
func (s *starts) enter(call *start, who share.Holder, upstream string, mayWait bool) (decided <-chan struct{}, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	others := s.undecided[who]
	leave, err := s.tasks.enter(who, upstream)
	switch {
	case err == nil:
	case others != nil && mayWait:
		return others.decided, nil
	case s.running[call.tool] > 0:
		return nil, err
	default:
		leave = s.tasks.add(who)
	}
	if others == nil {
		others = &undecided{decided: make(chan struct{})}
		s.undecided[who] = others
	}
	others.calls++
	decide := sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		leave()
		if others.calls--; others.calls == 0 {
			close(others.decided)
			delete(s.undecided, who)
		}
	})
	timeout := time.AfterFunc(maxUndecided, func() {
		if !s.hasTask(call.tool) {
			decide()
		}
	})
	call.decide = func() {
		timeout.Stop()
		decide()
	}
	return nil, nil
}

func (s *starts) hasTask(tool string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[tool] > 0
}

// add counts a task that has begun, in place of the call of ctx.
func (s *starts) add(ctx context.Context, who share.Holder, tool string) (end func()) {
	leave := s.tasks.add(who)
	s.mu.Lock()
	s.running[tool]++
	s.mu.Unlock()
	if call, _ := ctx.Value(startKey{}).(*start); call != nil {
		call.decide()
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		leave()
		countDown(s.running, tool)
	}
}
