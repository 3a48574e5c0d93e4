package replicas

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/protocol"
)

// lease is how long a task stays with a replica that has gone silent.
const lease = 15 * time.Second

var lastingStores = []harness.Kind{harness.SQLite, harness.PostgreSQL, harness.DurableRedis}

// A crew is a fleet of the program steps.
type crew struct {
	*fleet
	journal Journal
}

func newCrew(t *testing.T, db harness.Database, size int, args ...string) crew {
	journal := filepath.Join(t.TempDir(), "journal")
	c := crew{startFleet(t, db, size, "internal/test/interop/replicas/steps", append(args, "-journal", journal)...), Journal(journal)}
	c.must(c.journal.Add(Entry{})) // The file can be read from the start.
	return c
}

func isSQLite(db harness.Database) bool { return strings.HasPrefix(db.URL, "sqlite:") }

// crewSize gives SQLite a lone process, which has to take up its own tasks.
func crewSize(db harness.Database) int {
	if isSQLite(db) {
		return 1
	}
	return 3
}

func (c crew) note(event Event, replica *harness.Process) {
	c.must(c.journal.Add(Entry{Event: event, PID: replica.PID()}))
}

func (c crew) kill(replica *harness.Process) {
	c.note(Killed, replica)
	replica.Kill()
}

// stop sends SIGTERM, and returns how long the replica took. One that has to cut work short
// exits with an error.
func (c crew) stop(replica *harness.Process) time.Duration {
	c.t.Helper()
	c.note(Deployed, replica)
	start := time.Now()
	c.must(replica.Stop())
	return rounded(time.Since(start))
}

func (c crew) release() { c.must(c.journal.Add(Entry{Event: Released})) }

func (c crew) entries() []Entry {
	entries, err := c.journal.Read()
	c.must(err)
	return entries
}

// awaitEntries waits until a step has had an event n times, in any tasks. It sends no request.
func (c crew) awaitEntries(n int, event Event, step int) {
	c.t.Helper()
	c.eventually(func() error {
		count := 0
		for _, e := range c.entries() {
			if e.Event == event && e.Step == step {
				count++
			}
		}
		if count < n {
			return fmt.Errorf("step %d has %d entries %q, want %d", step, count, event, n)
		}
		return nil
	})
}

// wantFinished waits for a task of u, and checks its result.
func (c crew) wantFinished(u *user, id string, work Work) {
	c.t.Helper()
	result, err := u.wait(c.ctx, id)
	c.must(err)
	newAudit(c.t, c.entries()).wantResult(result, u.kind, work)
}

// wait returns a task's result. A client without the extension uses wait_for_task.
func (u *user) wait(ctx context.Context, id string) (*protocol.CallToolResult, error) {
	if u.tasks {
		return u.WaitTask(ctx, id, nil)
	}
	return harness.WaitAsModel(ctx, u.Client, id)
}

func TestTakeoverWithNobodyPolling(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, lastingStores, func(t *testing.T, db harness.Database) {
		c, work := newCrew(t, db, crewSize(db)), Work{Steps: 5, HoldAt: 3}
		c.route(0)
		u := c.connect(tasks.as("ann"))
		id, plain := u.startTool("restartable", work), u.startTool("plain", Work{Steps: 1, HoldAt: 1})
		c.awaitEntries(1, StepBegan, work.HoldAt)
		c.kill(c.replicas[0])
		c.release()
		if len(c.replicas) == 1 {
			c.replicas[0].Restart()
		} else {
			c.route(1, 2)
		}
		c.awaitEntries(1, OnceReturned, work.Steps)
		newAudit(t, c.entries()).wantTakeovers(Killed)
		c.wantFinished(u, id, work)

		if reason := u.await(plain, protocol.TaskFailed).Error.Message; !strings.Contains(reason, "the replica that ran the task stopped") {
			t.Errorf("the task that is not restartable failed with %q", reason)
		}
	})
}

func TestAListenerLearnsThatAKilledTaskHasFailed(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, lastingStores, func(t *testing.T, db harness.Database) {
		c := newCrew(t, db, 2)
		c.route(0)
		u := c.connect(tasks.as("ann"))
		id := u.startTool("plain", Work{Steps: 1, HoldAt: 1})
		c.route(1)
		news := u.subscribe(protocol.SubscriptionFilter{TaskIDs: []string{id}})
		c.kill(c.replicas[0])
		c.release()
		for status := protocol.TaskWorking; status != protocol.TaskFailed; {
			change, err := news.Next(c.ctx)
			c.must(err)
			if status = change.Task.Status; status == protocol.TaskCompleted {
				t.Fatal("a tool that is not restartable ran again")
			}
		}
	})
}

func TestSIGTERMIsNotHeldUp(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, lastingStores, func(t *testing.T, db harness.Database) {
		c, work := newCrew(t, db, 3), Work{Steps: 5, HoldAt: 3}
		c.route(0)
		u, old := c.connect(tasks.as("ann")), c.connect(legacy.as("bob"))
		id := u.startTool("restartable", work)
		// This call is well within Limits.TaskWait, so its task is not stored yet.
		named := make(chan string, 1)
		go func() {
			result, err := harness.CallAsModel(c.ctx, old.Client, "restartable", work)
			if err != nil || harness.RunningTask(result) == "" {
				t.Errorf("the call gave %+v, %v; want a task to wait for", result, err)
			}
			named <- harness.RunningTask(result)
		}()
		c.awaitEntries(2, StepBegan, work.HoldAt)
		c.route(1, 2)
		t.Logf("the replica stopped in %v", c.stop(c.replicas[0]))
		oldID := <-named
		c.awaitEntries(4, StepBegan, work.HoldAt)
		if longest := newAudit(t, c.entries()).wantTakeovers(Deployed); longest > lease*2/3 {
			t.Errorf("a takeover took %v, as if it had waited for the lease", longest)
		}
		c.release()
		c.wantFinished(u, id, work)
		c.wantFinished(old, oldID, work)
	})
}

func TestATaskThatKillsItsProcessFailsAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("each attempt waits for a lease")
	}
	t.Parallel()
	harness.OnEach(t, lastingStores, func(t *testing.T, db harness.Database) {
		// The others' step is so long that each crash beside them cuts it off.
		c, work := newCrew(t, db, crewSize(db)), Work{Steps: 1, StepMs: 6000}
		c.route(0)
		u := c.connect(tasks.as("ann"))
		var beside []string
		for range 2 {
			beside = append(beside, u.startTool("restartable", work))
		}
		c.awaitEntries(len(beside), StepBegan, 1)
		// They have used an attempt before it comes, so they reach their last one first.
		c.kill(c.replicas[0])
		c.replicas[0].Restart()
		c.awaitEntries(2*len(beside), StepBegan, 1)
		killer := u.startTool("restartable", Work{Steps: 1, StepMs: 1000, CrashAt: 1})

		start, crashes := time.Now(), 0
		for {
			for _, replica := range c.replicas {
				if replica.Exited() {
					crashes++
					replica.Restart()
				}
			}
			task, err := u.GetTask(c.ctx, killer)
			if err == nil && task.Status.Done() {
				t.Logf("after %d crashes in %v it is %s: %s", crashes, rounded(time.Since(start)), task.Status, task.StatusMessage)
				if task.Status != protocol.TaskFailed || crashes < 2 || crashes > 6 {
					t.Error("want it to fail after a few crashes")
				}
				break
			}
			if c.ctx.Err() != nil {
				t.Fatal(errors.Join(err, fmt.Errorf("it has not ended after %d crashes", crashes)))
			}
			time.Sleep(200 * time.Millisecond)
		}
		for _, id := range beside {
			c.wantFinished(u, id, work)
		}
	})
}
