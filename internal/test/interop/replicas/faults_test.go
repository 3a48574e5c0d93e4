package replicas

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

var seed = flag.Uint64("seed", 1, "decides the order and times of the faults, and the length of the steps")

// An order is one task as its client sees it.
type order struct {
	user *user
	work Work
	// unwatched says that its client asks for nothing until the faults are over.
	unwatched bool
	result    *protocol.CallToolResult
	err       error
}

func TestTasksOutliveKillsPausesAndDeploys(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, lastingStores, testTasksOutliveFaults)
}

func testTasksOutliveFaults(t *testing.T, db harness.Database) {
	size, faults := 200, []Event{Killed, Killed, Paused, Paused, Deployed, Deployed, Deployed, Killed}
	if testing.Short() {
		size, faults = 36, []Event{Killed, Paused, Deployed}
	}
	random := mathrand.New(mathrand.NewPCG(*seed, 0))
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	c, store := newCrew(t, db, 3, "-wait", "2s"), db.Open(t)
	var users []*user
	for i := range 12 {
		users = append(users, c.connect([]kind{tasks, legacy, tasks, modern}[i%4].as(fmt.Sprint("user-", i))))
	}

	var orders []*order
	var clients sync.WaitGroup
	ctx, giveUp := context.WithCancel(c.ctx)
	defer clients.Wait()
	defer giveUp()
	over := make(chan struct{})
	var stops []time.Duration
	for round, fault := range faults {
		// New tasks come before each fault. Each takes from 6 s to 20 s.
		for i := range size / len(faults) {
			o := &order{user: users[len(orders)%len(users)], work: Work{Steps: 20, StepMs: 300 + random.IntN(700)}, unwatched: i%5 == 0}
			orders = append(orders, o)
			clients.Go(func() { o.follow(ctx, over) })
		}
		time.Sleep(time.Second + time.Duration(random.Int64N(int64(3*time.Second))))
		victim := random.IntN(3)
		replica := c.replicas[victim]
		c.route((victim+1)%3, (victim+2)%3)
		switch fault {
		case Killed:
			c.kill(replica)
			replica.Restart()
		case Deployed:
			stops = append(stops, c.stop(replica))
			replica.Restart()
		case Paused:
			// On SQLite, the second pause is of a replica that holds the file's write lock.
			c.pause(replica, store, isSQLite(db) && slices.Contains(faults[:round], Paused))
		}
		c.route(0, 1, 2)
	}
	close(over)
	clients.Wait()

	a := newAudit(t, c.entries())
	for _, o := range orders {
		if o.err != nil {
			t.Errorf("%+v: %v", o.user.kind, o.err)
			continue
		}
		a.wantResult(o.result, o.user.kind, o.work)
	}
	for _, fault := range []Event{Killed, Paused, Deployed} {
		a.wantTakeovers(fault)
	}
	t.Logf("seed %d: %d tasks; %d steps were cut off and began again, of which %d had ended; SIGTERM took %v",
		*seed, len(orders), a.repeats, a.lost, stops)
}

// pause suspends a replica for longer than a lease. It picks a moment at which that does or
// does not block the writes of other replicas.
func (c crew) pause(replica *harness.Process, store mcp.Store, blocking bool) {
	resume := func() { c.must(syscall.Kill(replica.PID(), syscall.SIGCONT)) }
	defer resume()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		c.must(syscall.Kill(replica.PID(), syscall.SIGSTOP))
		time.Sleep(5 * time.Millisecond) // The signal takes effect later.
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		_, err := store.Swap(ctx, "test:"+rand.Text(), nil, []byte("x"), time.Second)
		cancel()
		if blocked := err != nil; blocked == blocking || time.Since(start) > 10*time.Second {
			if blocked {
				c.t.Log("a pause blocks every write, so the takeovers that are due wait for its end")
			}
			break
		}
		resume()
	}
	c.note(Paused, replica)
	time.Sleep(lease + 5*time.Second)
}

// follow starts the order's task and gets its result. Like a model, it repeats a call that broke.
func (o *order) follow(ctx context.Context, over <-chan struct{}) {
	u, id := o.user, ""
	o.err = persist(ctx, func() (err error) {
		if !u.tasks {
			o.result, err = harness.CallAsModel(ctx, u.Client, "restartable", o.work)
			id = harness.RunningTask(o.result)
			return err
		}
		o.result, err = u.CallTool(ctx, "restartable", o.work, nil)
		if detached, ok := errors.AsType[*client.TaskError](err); ok {
			id, err = detached.Task.TaskID, nil
		}
		return err
	})
	if id == "" {
		return
	}
	if o.unwatched {
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
	o.err = persist(ctx, func() (err error) {
		o.result, err = u.wait(ctx, id)
		return err
	})
}

// persist repeats a request while its connection breaks or its replica is unavailable.
func persist(ctx context.Context, send func() error) error {
	for {
		err := send()
		refusal, refused := errors.AsType[*client.Error](err)
		if passing := errors.Is(err, jsonrpc.ErrClosed) || refused && refusal.Status == http.StatusServiceUnavailable; !passing || ctx.Err() != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}
