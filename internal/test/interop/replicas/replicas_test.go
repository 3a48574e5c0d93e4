package replicas

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestAnyReplicaServesAnyRequest(t *testing.T) { onEachStore(t, testAnyReplicaServesAnyRequest) }

func testAnyReplicaServesAnyRequest(t *testing.T, f *fleet) {
	for _, k := range []kind{modern, legacy, sse} {
		u := f.connect(k)
		for range 6 { // A call is two requests, so it starts on each replica in turn.
			u.report()
		}
	}
	u := f.connect(tasks)
	u.finish(u.start(quick))
	id := u.start(endless)
	f.must(u.CancelTask(f.ctx, id))
	u.await(id, protocol.TaskCancelled)

	old := f.connect(legacy)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	before := f.accepted.Load()
	if _, err := old.CallTool(ctx, "report", endless, &client.CallOptions{OnProgress: func(*protocol.ProgressParams) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Fatalf("the cancelled call: %v", err)
	}
	f.eventually(func() error {
		if f.accepted.Load() == before {
			return errors.New("the cancellation was not accepted")
		}
		return nil
	})
	// A replica exits with an error if it has to cut work short.
	for _, replica := range f.replicas {
		f.must(replica.Stop())
	}
}

func TestARestartedReplicaDisturbsNobody(t *testing.T) {
	onEachStore(t, testARestartedReplicaDisturbsNobody)
}

func testARestartedReplicaDisturbsNobody(t *testing.T, f *fleet) {
	f.route(0)
	sub := f.connect(modern).subscribe(protocol.SubscriptionFilter{ToolsListChanged: true})
	f.replicas[2].Restart()
	f.route(2)
	f.must(f.connect(modern).list())
	quiet, cancel := context.WithTimeout(f.ctx, time.Second)
	defer cancel()
	if change, err := sub.Next(quiet); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("change %+v, error %v", change, err)
	}
}

func TestKillAReplica(t *testing.T) { onEachStore(t, testKillAReplica) }

func testKillAReplica(t *testing.T, f *fleet) {
	f.route(1)
	survivor := f.connect(sse)
	f.route(0)
	u, asked, old, held := f.connect(tasks), f.connect(modern), f.connect(legacy), f.connect(sse)
	finished, waiting := u.start(quick), u.start(quick)
	u.finish(finished)
	u.await(waiting, protocol.TaskInputRequired)
	running := u.start(long)
	f.route(1)
	news := u.subscribe(protocol.SubscriptionFilter{TaskIDs: []string{running}})
	var page int
	nextStatus := func() protocol.TaskStatus {
		change, err := news.Next(f.ctx)
		f.must(err)
		if text, before := change.Task.StatusMessage, page; text != "" {
			if _, err := fmt.Sscanf(text, "wrote page %d of 40", &page); err != nil || page < before {
				t.Fatalf("the status is %q after page %d", text, before)
			}
		}
		return change.Task.Status
	}
	for page < 3 {
		nextStatus()
	}

	// The replica dies between a modern question and its answer.
	f.route(0)
	asked.beforeAnswer = func() {
		f.replicas[0].Kill()
		f.route(1, 2)
	}
	asked.report()
	old.report()
	survivor.report()
	u.finish(finished)
	u.finish(waiting)
	f.eventually(held.list) // It connects again.
	held.report()

	f.replicas[0].Restart()
	f.route(0, 1, 2)
	for nextStatus() == protocol.TaskWorking {
	}
	u.finish(running)
}

func TestKillTheReplicaOfALegacyCall(t *testing.T) { onEachStore(t, testKillTheReplicaOfALegacyCall) }

func testKillTheReplicaOfALegacyCall(t *testing.T, f *fleet) {
	f.route(0)
	u := f.connect(legacy)
	u.beforeAnswer = func() {
		f.route(1, 2)
		f.replicas[0].Kill()
	}
	if _, err := u.CallTool(f.ctx, "report", quick, nil); !errors.Is(err, jsonrpc.ErrClosed) {
		t.Fatalf("got %v, want a lost connection", err)
	}
	u.report()
}

func TestRestartEveryReplicaInTurn(t *testing.T) { onEachStore(t, testRestartEveryReplicaInTurn) }

func testRestartEveryReplicaInTurn(t *testing.T, f *fleet) {
	u, plain, old := f.connect(tasks), f.connect(modern), f.connect(legacy)
	finished, waiting := u.start(quick), u.start(quick)
	u.finish(finished)
	u.await(waiting, protocol.TaskInputRequired)

	for i, replica := range f.replicas {
		// A task and two questions are under way on the replica as it is told to stop.
		f.route(i)
		running := u.start(lasting)
		open, stopping, results := make(chan struct{}), make(chan struct{}), make(chan func(), 2)
		for _, k := range []kind{legacy, sse} {
			asked := f.connect(k)
			// The replica hands the call over as a task, and another asks the question again.
			asked.beforeAnswer = sync.OnceFunc(func() {
				open <- struct{}{}
				<-stopping
			})
			go func() {
				result, err := asked.CallTool(f.ctx, "report", quick, nil)
				results <- func() { asked.wantPublished(result, err) }
			}()
			select {
			case <-open:
			case <-f.ctx.Done():
				t.Fatal("no question came")
			}
		}
		f.must(syscall.Kill(replica.PID(), syscall.SIGTERM))
		f.eventually(func() error {
			if plain.list() == nil {
				return errors.New("the replica still takes new work")
			}
			return nil
		})
		f.route((i+1)%3, (i+2)%3)
		close(stopping)
		(<-results)()
		(<-results)()
		f.must(replica.Stop())
		plain.report()
		old.report()

		replica.Restart()
		f.route(0, 1, 2)
		u.finish(running)
	}
	old.report() // The client would fail the call if its session were gone.
	u.finish(finished)
	u.finish(waiting)
}
