package riverjobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/internal/test/interop/riverjobs"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// patience is for what must happen.
const patience = time.Minute

// A site is a database that River and Tenon share, and River's workers.
type site struct {
	t       *testing.T
	ctx     context.Context
	db      harness.Database
	log     *slog.Logger
	workers *river.Client[pgx.Tx]
	release func() // It lets every job end.
}

// newSite returns a site whose workers have not started.
func newSite(t *testing.T) *site {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	released := make(chan struct{})
	s := &site{
		t: t, ctx: ctx, db: harness.StartDatabase(t, harness.PostgreSQL), release: sync.OnceFunc(func() { close(released) }),
		log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	driver := s.driver(nil)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: s.log})
	s.must(err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	s.must(err)

	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverjobs.ExportArgs]) error {
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
		if job.Args.Table == "missing" {
			return errors.New("no such table")
		}
		return river.RecordOutput(ctx, riverjobs.Export{URL: "exports/" + job.Args.Table})
	}))
	s.workers, err = river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 100}}, JobTimeout: -1, Logger: s.log,
	})
	s.must(err)
	return s
}

func (s *site) driver(tracer pgx.QueryTracer) *riverpgxv5.Driver {
	config, err := pgxpool.ParseConfig(s.db.URL)
	s.must(err)
	config.ConnConfig.Tracer = tracer
	pool, err := pgxpool.NewWithConfig(s.ctx, config)
	s.must(err)
	s.t.Cleanup(pool.Close)
	return riverpgxv5.New(pool)
}

func (s *site) startWorkers() {
	s.must(s.workers.Start(context.Background()))
	s.t.Cleanup(func() { s.must(s.workers.StopAndCancel(context.Background())) })
}

// tool returns the tool, on a client that only inserts jobs. Each job gets one attempt.
func (s *site) tool(tracer pgx.QueryTracer) mcp.Tool {
	jobs, err := river.NewClient(s.driver(tracer), &river.Config{MaxAttempts: 1, Logger: s.log})
	s.must(err)
	return riverjobs.NewTool(jobs)
}

// A replica is an MCP server with connections of its own.
type replica struct {
	*mcp.Server
	*site
	url string
}

func (s *site) serve(tool mcp.Tool) replica {
	srv := mcp.NewServer("exports", "1", &mcp.Options{
		Store: s.db.Open(s.t), Keys: s.db.Keys(), Logger: s.log, Limits: mcp.Limits{TaskWait: time.Second},
	})
	srv.AddTools(tool)
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	s.t.Cleanup(func() {
		s.must(srv.Shutdown(context.Background()))
		web.Close()
	})
	return replica{srv, s, web.URL}
}

type user struct {
	*client.Client
	*site
}

// connect returns a modern client with the tasks extension, or a legacy one.
func (r replica) connect(version protocol.Version) user {
	opts := &client.Options{Version: version}
	if version == protocol.V20260728 {
		opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
	}
	c, err := client.Connect(r.ctx, client.HTTP{URL: r.url}, opts)
	r.must(err)
	r.t.Cleanup(func() { c.Close() })
	return user{c, r.site}
}

func (u user) start(table string) string {
	u.t.Helper()
	_, err := u.CallTool(u.ctx, "export", map[string]string{"table": table}, nil)
	detached, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		u.t.Fatalf("got %v, want a task", err)
	}
	return detached.Task.TaskID
}

func (u user) startAsModel(table string) string {
	u.t.Helper()
	result, err := harness.CallAsModel(u.ctx, u.Client, "export", map[string]string{"table": table})
	if err != nil || harness.RunningTask(result) == "" {
		u.t.Fatalf("result %+v, error %v; want a task to wait for", result, err)
	}
	return harness.RunningTask(result)
}

func (u user) awaitStatus(id, want string) {
	u.t.Helper()
	u.eventually(func() error {
		task, err := u.GetTask(u.ctx, id)
		if err == nil && task.StatusMessage != want {
			err = fmt.Errorf("the task is %s (%q), want %q", task.Status, task.StatusMessage, want)
		}
		return err
	})
}

func (u user) finish(id, table string) {
	u.t.Helper()
	result, err := u.WaitTask(u.ctx, id, nil)
	u.wantExport(result, err, table)
}

func (s *site) wantExport(result *protocol.CallToolResult, err error, table string) {
	s.t.Helper()
	if err != nil || string(result.StructuredContent) != `{"url":"exports/`+table+`"}` {
		s.t.Fatalf("result %+v, error %v; want the export of %s", result, err, table)
	}
}

// awaitJob waits until a task has exactly one job, in the given state.
func (s *site) awaitJob(id string, want rivertype.JobState) (job *rivertype.JobRow) {
	s.t.Helper()
	s.eventually(func() error {
		list, err := s.workers.JobList(s.ctx, river.NewJobListParams())
		s.must(err)
		var states []rivertype.JobState
		for _, each := range list.Jobs {
			if strings.Contains(string(each.EncodedArgs), id) {
				job, states = each, append(states, each.State)
			}
		}
		if len(states) != 1 || states[0] != want {
			return fmt.Errorf("the task's jobs are %q, want one that is %s", states, want)
		}
		return nil
	})
	return job
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) eventually(check func() error) {
	s.t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || time.Since(start) > patience {
			s.must(err)
			return
		}
	}
}
