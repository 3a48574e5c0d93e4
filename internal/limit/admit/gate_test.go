package admit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/limit/admit"
	"github.com/tenon/tenon/jsonrpc"
)

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func enter(t *testing.T, g *admit.Gate, w *admit.Work) *admit.Work {
	t.Helper()
	if err := g.Enter(w); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestEachClassHasItsOwnLimit(t *testing.T) {
	g := admit.New(admit.Limits{Calls: 1, Streams: 1})
	call := enter(t, g, &admit.Work{Class: admit.Call})
	enter(t, g, &admit.Work{Class: admit.Stream})
	enter(t, g, &admit.Work{Class: admit.Exempt})
	if err := g.Enter(&admit.Work{Class: admit.Call}); err == nil || !strings.Contains(err.Message, "MaxCalls") {
		t.Errorf("a second call got %v, want a refusal that names MaxCalls", err)
	}
	g.Leave(call)
	enter(t, g, &admit.Work{Class: admit.Call})
}

func TestShutdownWaitsForCallsAndThenStreams(t *testing.T) {
	g := admit.New(admit.Limits{Calls: 9, Streams: 9, Tasks: 9})
	call, stream := enter(t, g, &admit.Work{Class: admit.Call}), enter(t, g, &admit.Work{Class: admit.Stream})
	g.Close()
	task := &admit.Work{Class: admit.Task}
	if g.Enter(&admit.Work{Class: admit.Call}) == nil || g.Continue(task) != nil {
		t.Fatal("a closing gate must refuse new work, and admit a call's task")
	}
	for i, w := range []*admit.Work{call, task, stream} {
		g.Leave(w)
		if drained, empty := isClosed(g.Drained()), isClosed(g.Empty()); drained != (i >= 1) || empty != (i == 2) {
			t.Errorf("after %d left: drained %v, empty %v", i+1, drained, empty)
		}
	}
}

func TestACancellationNeedsOneRequestOfThatOwner(t *testing.T) {
	g := admit.New(admit.Limits{Calls: 9})
	var cancelled []string
	for _, owner := range []string{"one", "two", "two"} {
		enter(t, g, &admit.Work{Owner: owner, ID: jsonrpc.IntID(1), Cancel: func(error) { cancelled = append(cancelled, owner) }})
	}
	for owner, want := range map[string]bool{"one": true, "two": true, "three": false} {
		if here := g.CancelRequest(owner, jsonrpc.IntID(1), nil); here != want {
			t.Errorf("the request of %s is here: %v, want %v", owner, here, want)
		}
	}
	if !slices.Equal(cancelled, []string{"one"}) {
		t.Errorf("cancelled %v, want only one", cancelled)
	}
}
