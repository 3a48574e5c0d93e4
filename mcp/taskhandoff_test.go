package mcp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

// A jobQueue is an outside system whose jobs take taskLength.
type jobQueue struct {
	mu        sync.Mutex
	ends      map[string]time.Time
	cancelled []string
	starts    int
	checks    int
	fault     error
}

func (q *jobQueue) start(key string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.starts++; q.ends == nil {
			q.ends = map[string]time.Time{}
		}
		ref := key + " of " + mcp.TaskID(ctx)
		q.ends[ref] = time.Now().Add(taskLength)
		return ref, nil
	}
}

func (q *jobQueue) external() *mcp.External {
	return &mcp.External{
		Check: func(ctx context.Context, ref string) (bool, string, error) {
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.checks++; !strings.HasSuffix(ref, mcp.TaskID(ctx)) {
				return false, "", mcp.ErrNotFound
			}
			return !time.Now().Before(q.ends[ref]), "queued" + subjectOf(ctx), q.fault
		},
		Cancel: func(ctx context.Context, ref string) error {
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.fault == nil {
				q.cancelled = append(q.cancelled, ref+subjectOf(ctx))
			}
			return q.fault
		},
	}
}

func subjectOf(ctx context.Context) string {
	if c := mcp.CallerFrom(ctx); c != nil {
		return " for " + c.Subject
	}
	return ""
}

func (q *jobQueue) tool(info mcp.ToolInfo) mcp.Tool {
	info.Name, info.Tasks = "export", mcp.TasksOptional
	if info.External == nil {
		info.External = q.external()
	}
	return replicaTool(info, func(ctx context.Context) (string, error) {
		ref, err := mcp.HandOff(ctx, "job", q.start("job"))
		return "read " + ref, err
	})
}

func (q *jobQueue) set(fault error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.fault = fault
}

func (q *jobQueue) want(t *testing.T, starts int, cancelled ...string) {
	t.Helper()
	synctest.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.starts != starts || fmt.Sprint(q.cancelled) != fmt.Sprint(cancelled) {
		t.Fatalf("%d jobs began and %q were cancelled, want %d and %q", q.starts, q.cancelled, starts, cancelled)
	}
}

func TestOutsideWorkIsFollowedFromAnyReplica(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		q := new(jobQueue)
		f.tools(q.tool(mcp.ToolInfo{}))
		f.b.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
				f.runs.Add(1)
				return next(ctx, tool, args)
			}
		})
		c := taskClient().As(&mcp.Caller{Subject: "ada"})
		id := c.At(f.a.site).StartTask("export")
		time.Sleep(time.Second)
		stream := c.At(f.b.site).Listen(fmt.Sprintf(`{"taskIds":[%q]}`, id))
		stream.WantNext("params.status", "working", "params.statusMessage", "queued for ada")
		wantQuickShutdown(t, f.a, 0)
		for stream.Next().Get("params.status") == "working" {
			continue
		}
		c.At(f.b.site).WantTask(id, "completed", "result.content.0.text", "read job of "+id)
		q.want(t, 1)
		if f.runs.Load() != 1 || q.checks > 40 || time.Since(q.ends["job of "+id]) > 7*time.Second {
			t.Errorf("%d runs at b after %d checks, %v late", f.runs.Load(), q.checks, time.Since(q.ends["job of "+id]))
		}
	})
}

func TestOutsideWorkTakesNoGoroutineAndNoPlace(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTasks: 2}}, func(t *testing.T, f *replicaFleet) {
		q := new(jobQueue)
		f.tools(q.tool(mcp.ToolInfo{}))
		c, before := taskClient().At(f.a.site), runtime.NumGoroutine()
		var ids []string
		for range 100 {
			ids = append(ids, c.StartTask("export"))
		}
		if time.Sleep(taskLength / 2); runtime.NumGoroutine() > before+70 { // Some may be in a check.
			t.Errorf("%d goroutines more", runtime.NumGoroutine()-before)
		}
		time.Sleep(2 * taskLength)
		for _, id := range ids {
			c.WantTask(id, "completed")
		}
	})
}

func TestALegacyClientWaitsForOutsideWork(t *testing.T) {
	for _, wait := range []time.Duration{0, -1} {
		replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskWait: wait}}, func(t *testing.T, f *replicaFleet) {
			q := new(jobQueue)
			f.tools(q.tool(mcp.ToolInfo{}))
			for _, n := range f.nodes {
				if err := toolsearch.Install(n.Server, nil); err != nil {
					t.Fatal(err)
				}
			}
			c := f.a.site.Join(protocol.V20250618, nil)
			call := c.Start("tools/call", `"name":"call_tool","arguments":{"name":"export"}`)
			if wait == 0 {
				call = waitFor(c.At(f.b.site), stillRunning(call, "result.content", "~queued"))
			}
			call.WantNext("result.isError", "", "result.content", "~read job of")

			clear(q.ends)
			c.Cancel(c.StartCall("export").ID)
			time.Sleep(time.Second)
			for ref := range q.ends {
				q.want(t, 2, ref)
			}
		})
	}
}

func TestOutsideWorkIsCancelledWithItsTask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		q := new(jobQueue)
		f.tools(q.tool(mcp.ToolInfo{}))
		c := taskClient().As(&mcp.Caller{Subject: "ada"}).At(f.b.site)
		id := c.At(f.a.site).StartTask("export")
		q.set(errors.New("secret.internal is down"))
		time.Sleep(2 * time.Second)
		c.WantTask(id, "working", "statusMessage", "the work goes on elsewhere, and cannot be checked at the moment")
		c.Task("cancel", id).WantNext("error", "")
		c.WantTask(id, "cancelled")
		time.Sleep(time.Minute)
		q.set(nil)
		time.Sleep(time.Minute)
		q.want(t, 1, "job of "+id+" for ada")
		if due := f.stored("due:tasks"); due != 0 {
			t.Errorf("%d entries are left", due)
		}
	})
}

func TestOutsideWorkEndsBadly(t *testing.T) {
	for name, test := range map[string]struct {
		info  mcp.ToolInfo
		ttl   time.Duration
		fault error
		want  string
	}{
		"Timeout": {info: mcp.ToolInfo{Timeout: 10 * time.Second}, want: "timed out after 10s"},
		"Expiry":  {ttl: 30 * time.Second, want: "timed out"},
		"Gone":    {fault: fmt.Errorf("job 7: %w", mcp.ErrNotFound), want: "job 7: not found"},
	} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskTTL: test.ttl}}, func(t *testing.T, f *replicaFleet) {
				q := &jobQueue{fault: test.fault}
				f.tools(q.tool(test.info))
				id := taskClient().At(f.a.site).StartTask("export")
				time.Sleep(29500 * time.Millisecond)
				taskClient().At(f.b.site).WantTask(id, "failed", "error.message", "~"+test.want)
				if test.fault == nil {
					q.want(t, 1, "job of "+id)
				}
			})
		})
	}
}

func TestWorkThatStartsAsItsTaskIsCancelledIsCancelledToo(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		q := new(jobQueue)
		f.tools(replicaTool(mcp.ToolInfo{Name: "export", Tasks: mcp.TasksOptional, Restartable: true, External: q.external()}, func(ctx context.Context) (string, error) {
			return mcp.HandOff(ctx, "job", func(ctx context.Context) (string, error) {
				time.Sleep(time.Second)
				return q.start("job")(ctx)
			})
		}))
		id := taskClient().At(f.a.site).StartTask("export")
		taskClient().At(f.b.site).Task("cancel", id).WantNext("error", "")
		q.set(errors.New("the queue is down"))
		time.Sleep(takeover)
		q.want(t, 1)
		q.set(nil)
		time.Sleep(takeover)
		q.want(t, 1, "job of "+id)
	})
}

func TestCheckTaskChecksAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // With no Store and no Shutdown, nothing may be left running.
		q := new(jobQueue)
		external := q.external()
		external.Interval = time.Hour
		srv := mcp.NewServer("s", "1", &mcp.Options{Logger: slog.New(slog.DiscardHandler)})
		srv.AddTools(q.tool(mcp.ToolInfo{External: external}))
		c := taskClient().At(serve(t, srv))
		id := c.StartTask("export")
		time.Sleep(2 * taskLength)
		c.WantTask(id, "working")
		if err := srv.CheckTask(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
		c.WantTask(id, "completed")
		if err := srv.CheckTask(t.Context(), "a/b"); !errors.Is(err, mcp.ErrNotFound) || q.checks != 2 {
			t.Errorf("an unknown task gave %v, after %d checks", err, q.checks)
		}
		time.Sleep(2 * time.Hour)
	})
}

func TestHandOffsGoWithStepsAndQuestions(t *testing.T) {
	for _, restartable := range []bool{false, true} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			q := new(jobQueue)
			info := mcp.ToolInfo{Name: "export", Restartable: restartable, External: q.external()}
			f.tools(taskTool(info, func(ctx context.Context) (string, error) {
				before, _ := mcp.Once(ctx, "before", func() (int32, error) { return f.onces.Add(1), nil })
				_, first := mcp.HandOff(ctx, "1", q.start("1"))
				_, second := mcp.HandOff(ctx, "2", q.start("2"))
				after, err := mcp.Once(ctx, "after", func() (int32, error) { return f.onces.Add(1), nil })
				if err := errors.Join(first, second, err); err != nil {
					return "", err
				}
				form, _ := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
				_, err = mcp.HandOff(ctx, "3", q.start("3"))
				return fmt.Sprint(before, after, form.Word), err
			}))
			c := taskClient().At(f.b.site)
			id := c.At(f.a.site).StartTask("export")
			if q.want(t, 2); f.onces.Load() != 1 {
				t.Fatal("a step ran before the work that it follows")
			}
			time.Sleep(taskLength + takeover)
			c.WantTask(id, "input_required")
			q.want(t, 2)
			c.AnswerTask(id, "q", replicaAccept("!")).WantNext("error", "")
			time.Sleep(taskLength + takeover)
			c.WantTask(id, "completed", "result.content.0.text", "1 2!")
			q.want(t, 3)
		})
	}
}

func TestMistakesInHandingOff(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		q := new(jobQueue)
		for info, want := range map[*mcp.ToolInfo]string{
			{Restartable: true}:                                   "Restartable: it needs Tasks",
			{External: q.external()}:                              "External: it needs",
			{Tasks: mcp.TasksOptional, External: &mcp.External{}}: "needs a Check",
		} {
			info.Name = "bad"
			wire.WantText(t, f.a.Update(mcp.Changes{Tools: []mcp.Tool{replicaTool(*info, f.work)}}), want)
		}
		f.tools(taskTool(mcp.ToolInfo{Name: "undeclared"}, func(ctx context.Context) (string, error) { return mcp.HandOff(ctx, "job", q.start("job")) }),
			taskTool(mcp.ToolInfo{Name: "ignores", External: q.external()}, func(ctx context.Context) (string, error) {
				_, _ = mcp.HandOff(ctx, "job", q.start("job"))
				return "done", nil
			}))
		c := taskClient().At(f.a.site)
		c.WantTask(c.StartTask("undeclared"), "completed", "result.content", "~needs a tool with ToolInfo.External")
		id := c.StartTask("ignores")
		time.Sleep(time.Second)
		c.WantTask(id, "completed", "result.isError", "true")
		q.want(t, 1, "job of "+id)
	})
}

func TestAHangingSystemHoldsUpNoOtherTask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		q := new(jobQueue)
		f.tools(q.tool(mcp.ToolInfo{External: &mcp.External{Check: func(ctx context.Context, _ string) (bool, string, error) {
			if <-ctx.Done(); f.runs.Add(1) == 1 {
				panic("once")
			}
			return false, "", ctx.Err()
		}}}))
		j := f.journaled(1)
		for range 200 {
			taskClient().At(f.a.site).StartTask("export")
		}
		taskClient().At(f.a.site).StartTask("x")
		time.Sleep(stepLength / 2)
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(time.Second)
		j.want(t, "a1 b1")
	})
}

func TestOutsideWorkIsFollowedWhileAQuestionIsOpen(t *testing.T) {
	for _, timeout := range []time.Duration{taskLength / 2, 2 * taskLength} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			q := new(jobQueue)
			f.tools(taskTool(mcp.ToolInfo{Name: "export", Timeout: timeout, External: q.external()}, func(ctx context.Context) (string, error) {
				_, pending := mcp.HandOff(ctx, "job", q.start("job"))
				form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
				return form.Word, errors.Join(pending, err)
			}))
			c := taskClient().At(f.a.site)
			id := c.StartTask("export")
			if time.Sleep(10 * taskLength); timeout < taskLength {
				c.WantTask(id, "failed", "error.code", "-31504")
				q.want(t, 1, "job of "+id)
				return
			}
			c.AnswerTask(id, "q", replicaAccept("late")).WantNext("error", "")
			c.WantTask(id, "completed", "result.content.0.text", "late")
			q.want(t, 1)
		})
	}
}

func TestOneCallersStuckChecksHoldUpNoOtherCaller(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		q, stuck := new(jobQueue), make(chan struct{})
		defer close(stuck)
		external := q.external()
		check := external.Check
		external.Check = func(ctx context.Context, ref string) (bool, string, error) {
			if mcp.CallerFrom(ctx).Subject == "ada" {
				f.running.Add(1)
				<-stuck // It ignores its context.
			}
			return check(ctx, ref)
		}
		f.a.AddTools(q.tool(mcp.ToolInfo{External: external}))
		ada, bob := taskClient().As(&mcp.Caller{Subject: "ada"}).At(f.a.site), taskClient().As(&mcp.Caller{Subject: "bob"}).At(f.a.site)
		var first string
		for range 300 {
			first = cmp.Or(first, ada.StartTask("export"))
		}
		finished, cancelled := bob.StartTask("export"), bob.StartTask("export")
		bob.Task("cancel", cancelled).WantNext("error", "")
		time.Sleep(time.Second)
		q.want(t, 302, "job of "+cancelled+" for bob")
		time.Sleep(taskLength + 7*time.Second)
		bob.WantTask(finished, "completed")

		time.Sleep(time.Hour / 6)
		ada.WantTask(first, "working", "statusMessage", "~cannot be checked")
		if got := f.running.Load(); got != 300 {
			t.Errorf("%d checks are stuck, want one for each task", got)
		}
	})
}
