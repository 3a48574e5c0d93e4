package riverjobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/internal/test/interop/riverjobs"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

const modern, legacy = protocol.V20260728, protocol.V20250618

func TestPolling(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	u := s.serve(s.tool(nil)).connect(modern)
	id := u.start("orders")
	u.awaitStatus(id, "the job is available")
	s.startWorkers()
	u.awaitStatus(id, "the job is running")
	s.release()
	u.finish(id, "orders")
	s.awaitJob(id, rivertype.JobStateCompleted)
}

func TestNotifications(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.serve(s.tool(nil)).connect(modern).start("orders")
	news, err := s.serve(s.tool(nil)).connect(modern).Subscribe(s.ctx, protocol.SubscriptionFilter{TaskIDs: []string{id}})
	s.must(err)
	defer news.Close()
	s.startWorkers()
	for {
		change, err := news.Next(s.ctx)
		s.must(err)
		if change.Task.StatusMessage == "the job is running" {
			s.release()
		}
		if change.Task.Status != protocol.TaskWorking {
			result := new(protocol.CallToolResult)
			s.wantExport(result, json.Unmarshal(change.Task.Result, result), "orders")
			return
		}
	}
}

func TestALegacyClientWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startWorkers()
	u := s.serve(s.tool(nil)).connect(legacy)
	id := u.startAsModel("orders")
	s.eventually(func() error {
		result, err := harness.CallAsModel(s.ctx, u.Client, "wait_for_task", map[string]string{"task_id": id})
		if err == nil && !strings.Contains(harness.Text(result), "the job is running") {
			err = errors.New(harness.Text(result))
		}
		return err
	})
	s.release()
	result, err := harness.WaitAsModel(s.ctx, u.Client, id)
	s.wantExport(result, err, "orders")
}

func TestCancellationReachesRiver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.serve(s.tool(nil))
	u, old := r.connect(modern), r.connect(legacy)
	queued := u.start("orders")
	u.awaitStatus(queued, "the job is available")
	s.must(u.CancelTask(s.ctx, queued))
	s.awaitJob(queued, rivertype.JobStateCancelled)

	// A running job is cancelled only once its worker's context has ended.
	s.startWorkers()
	running := old.startAsModel("orders")
	s.awaitJob(running, rivertype.JobStateRunning)
	if result, err := harness.CallAsModel(s.ctx, old.Client, "cancel_task", map[string]string{"task_id": running}); err != nil || result.IsError {
		t.Fatalf("result %+v, error %v", result, err)
	}
	s.awaitJob(running, rivertype.JobStateCancelled)
	for _, id := range []string{queued, running} {
		if task, err := u.GetTask(s.ctx, id); err != nil || task.Status != protocol.TaskCancelled {
			t.Errorf("task %+v, error %v", task, err)
		}
	}
}

func TestAJobThatFailsOrIsDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	u := s.serve(s.tool(nil)).connect(modern)
	deleted := u.start("orders")
	_, err := s.workers.JobDelete(s.ctx, s.awaitJob(deleted, rivertype.JobStateAvailable).ID)
	s.must(err)
	_, err = u.WaitTask(s.ctx, deleted, nil)
	if failure, failed := errors.AsType[*client.Error](err); !failed || !strings.Contains(failure.Message, "is gone") {
		t.Errorf("got %v, want a task that has failed because its job is gone", err)
	}

	s.startWorkers()
	s.release()
	result, err := u.WaitTask(s.ctx, u.start("missing"), nil)
	if err != nil || !result.IsError || !strings.Contains(harness.Text(result), "the export was discarded") {
		t.Errorf("result %+v, error %v", result, err)
	}
}

func TestTheServerRestartsWhileTheJobRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startWorkers()
	first := s.serve(s.tool(nil))
	u := first.connect(modern)
	id := u.start("orders")
	u.awaitStatus(id, "the job is running")
	s.must(first.Shutdown(s.ctx))

	// The job ends while no server runs.
	s.release()
	s.awaitJob(id, rivertype.JobStateCompleted)
	s.serve(s.tool(nil)).connect(modern).finish(id, "orders")
	s.awaitJob(id, rivertype.JobStateCompleted)
}

// A stall is a tracer that keeps the reply to each commit from its caller until it is closed.
type stall chan struct{}

func (stall) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (s stall) TraceQueryEnd(_ context.Context, _ *pgx.Conn, end pgx.TraceQueryEndData) {
	if end.CommandTag.String() == "COMMIT" {
		<-s
	}
}

func TestAHandOffThatIsCutOffMakesOneJob(t *testing.T) {
	t.Parallel()
	s, stalled := newSite(t), make(stall)
	first := s.serve(s.tool(stalled))
	id := first.connect(modern).start("orders")
	var stopping sync.WaitGroup
	defer stopping.Wait()
	defer close(stalled)
	s.awaitJob(id, rivertype.JobStateAvailable)
	stopping.Go(func() { _ = first.Shutdown(s.ctx) })

	u := s.serve(s.tool(nil)).connect(modern)
	u.awaitStatus(id, "the job is available")
	s.startWorkers()
	s.release()
	u.finish(id, "orders")
	s.awaitJob(id, rivertype.JobStateCompleted)
}

func TestAWorkerAnnouncesTheEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	seldom := func() replica {
		tool := s.tool(nil)
		tool.Info().External.Interval = time.Hour
		return s.serve(tool)
	}
	u, beside := seldom().connect(modern), seldom()
	events, unsubscribe := s.workers.Subscribe(river.EventKindJobCompleted, river.EventKindJobFailed, river.EventKindJobCancelled)
	var announcing sync.WaitGroup
	announcing.Go(func() { riverjobs.Announce(s.ctx, beside.Server, events) })
	defer announcing.Wait()
	defer unsubscribe()

	s.startWorkers()
	id := u.start("orders")
	s.awaitJob(id, rivertype.JobStateRunning)
	// This uses up any first check, so that only the announcement can end the task.
	s.eventually(func() error {
		s.must(beside.CheckTask(s.ctx, id))
		task, err := u.GetTask(s.ctx, id)
		if err == nil && task.StatusMessage != "the job is running" {
			err = fmt.Errorf("the status is %q", task.StatusMessage)
		}
		return err
	})
	time.Sleep(3 * time.Second)
	s.release()
	u.finish(id, "orders")
}

// It counts the goroutines of the process, so it runs alone.
func TestNoGoroutineWaitsForAJob(t *testing.T) {
	const tasks = 300
	s := newSite(t)
	u := s.serve(s.tool(nil)).connect(modern)
	before := runtime.NumGoroutine()
	var ids []string
	for i := range tasks {
		ids = append(ids, u.start(fmt.Sprint("table-", i)))
	}
	for _, id := range ids {
		u.awaitStatus(id, "the job is available")
	}
	s.eventually(func() error {
		added := runtime.NumGoroutine() - before
		if added > tasks/10 {
			return fmt.Errorf("%d waiting tasks have added %d goroutines", tasks, added)
		}
		t.Logf("%d waiting tasks have added %d goroutines", tasks, added)
		return nil
	})
	s.startWorkers()
	s.release()
	for i, id := range ids {
		u.finish(id, fmt.Sprint("table-", i))
	}
}
