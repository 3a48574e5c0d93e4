package replicas

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon/protocol"
)

type step struct {
	task   string
	number int
}

// An audit holds what a journal shows.
type audit struct {
	t       *testing.T
	origins map[string]string // By task.
	values  map[step]string
	// takeovers has the time from a fault to each new run of a task that it hit, by its kind.
	takeovers map[Event][]time.Duration
	// repeats counts the steps that began more than once, and lost those that ended in vain.
	repeats, lost int
}

// newAudit checks the promises of a restartable task against a journal.
func newAudit(t *testing.T, entries []Entry) *audit {
	a := &audit{t: t, origins: map[string]string{}, values: map[step]string{}, takeovers: map[Event][]time.Duration{}}
	a.readRuns(entries)
	a.readKeys(entries)
	a.readSteps(entries)
	return a
}

func (a *audit) readRuns(entries []Entry) {
	faults, holders := map[int]Entry{}, map[string]int{} // The latest of each process, and of each task.
	for _, e := range entries {
		switch e.Event {
		case Killed, Paused, Deployed:
			faults[e.PID] = e
		case RunBegan:
			if origin, again := a.origins[e.Task]; again && origin != e.Value {
				a.t.Errorf("task %s ran for %q, and then for %q", e.Task, origin, e.Value)
			}
			if fault, hit := faults[holders[e.Task]]; hit {
				a.takeovers[fault.Event] = append(a.takeovers[fault.Event], e.Time.Sub(fault.Time))
			}
			a.origins[e.Task], holders[e.Task] = e.Value, e.PID
		}
	}
}

func (a *audit) readKeys(entries []Entry) {
	keys, owners := map[step]string{}, map[string]step{}
	for _, e := range entries {
		if e.Event != StepBegan {
			continue
		}
		s := step{e.Task, e.Step}
		if key, again := keys[s]; again {
			if a.repeats++; key != e.Value {
				a.t.Errorf("%v had the idempotency key %q, and then %q", s, key, e.Value)
			}
		}
		if owner, used := owners[e.Value]; e.Value == "" || used && owner != s {
			a.t.Errorf("%v has the idempotency key %q of %v", s, e.Value, owner)
		}
		keys[s], owners[e.Value] = e.Value, s
	}
}

func (a *audit) readSteps(entries []Entry) {
	made := map[string]bool{}
	finished, previous := map[step]int{}, map[string]int{} // Places in the journal; the second by run.
	for i, e := range entries {
		s := step{e.Task, e.Step}
		at, isFinished := finished[s]
		switch {
		// A run calls Once just after its previous entry. That is the time that counts, since no
		// check can cover a pause that comes between itself and the step's first instruction.
		case e.Event == StepBegan && isFinished && at <= previous[e.Run]:
			a.t.Errorf("%v began in process %d, %v after Once had returned for it", s, e.PID, e.Time.Sub(entries[at].Time))
		case e.Event == StepEnded:
			made[e.Value] = true
		case e.Event == OnceReturned && !made[e.Value]:
			a.t.Errorf("%v returned %q, which no run made", s, e.Value)
		case e.Event == OnceReturned && !isFinished:
			finished[s], a.values[s] = i, e.Value
		case e.Event == OnceReturned && a.values[s] != e.Value:
			a.t.Errorf("%v returned %q, and then %q", s, a.values[s], e.Value)
		}
		previous[e.Run] = i
	}
	a.lost = len(made) - len(a.values)
}

// wantResult checks the result of a task that a client of the kind k started.
func (a *audit) wantResult(result *protocol.CallToolResult, k kind, work Work) {
	a.t.Helper()
	var got Outcome
	if result.IsError || json.Unmarshal(result.StructuredContent, &got) != nil {
		a.t.Errorf("%+v: the result is %+v", k, result)
		return
	}
	if want := fmt.Sprint(k.token[len(TokenPrefix):], " ", k.version, " ", k.tasks); got.Origin != want || a.origins[got.Task] != want {
		a.t.Errorf("task %s ran for %q and ended for %q, want %q", got.Task, a.origins[got.Task], got.Origin, want)
	}
	var want []string
	for number := 1; number <= work.Steps; number++ {
		want = append(want, a.values[step{got.Task, number}])
	}
	if !slices.Equal(got.Values, want) {
		a.t.Errorf("task %s has the values %q, want %q", got.Task, got.Values, want)
	}
}

// wantTakeovers checks that a kind of fault has hit running tasks, and returns the longest
// time until one ran again.
func (a *audit) wantTakeovers(fault Event) time.Duration {
	a.t.Helper()
	times := slices.Sorted(slices.Values(a.takeovers[fault]))
	if len(times) == 0 {
		a.t.Errorf("no task was taken over after a %s", fault)
		return 0
	}
	longest := times[len(times)-1]
	a.t.Logf("%d takeovers after a %s: median %v, longest %v", len(times), fault, rounded(times[len(times)/2]), rounded(longest))
	return longest
}

func rounded(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
