package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

const (
	taskWait   = 45 * time.Second
	noticePath = "result._meta.tenon/task"
)

// stillRunning takes the result that says so, and returns the task's id.
func stillRunning(call *wire.Exchange, fields ...string) string {
	m := call.WantNext("result.isError", "true", "result.structuredContent", "", "result.content", "~Still running").WantFields(fields...)
	id := m.Get(noticePath + ".task.taskId")
	m.WantFields("result.content.0.text", "~"+id)
	return id
}

func taskCall(c *wire.Client, tool, id string) *wire.Exchange {
	return c.Start("tools/call", `"name":%q,"arguments":{"task_id":%q}`, tool, id)
}

func waitFor(c *wire.Client, id string) *wire.Exchange { return taskCall(c, "wait_for_task", id) }

func wantElapsed(t *testing.T, since time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(since); got != want {
		t.Fatalf("%v passed, want %v", got, want)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rowsTool takes 100 s, and has an output schema that legacy revisions wrap.
func rowsTool() mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: "rows", Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (mcp.Result[[]int], error) {
		ctx, err := mcp.Detach(ctx)
		for n := 1; n <= 4 && err == nil; n++ {
			mcp.Progress(ctx, float64(n), 4, fmt.Sprint("part ", n))
			err = sleep(ctx, 25*time.Second)
		}
		return mcp.Result[[]int]{Value: []int{1, 2}, Meta: protocol.Fields{"id": fmt.Appendf(nil, "%q", mcp.TaskID(ctx))}}, err
	})
}

func TestEveryClientGetsTheResultOfLongWork(t *testing.T) {
	for _, v := range protocol.Versions() {
		t.Run(string(v), func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				f.tools(rowsTool())
				c, began := f.a.site.Join(v, nil), time.Now()
				id := stillRunning(c.StartCall("rows"), "result.content", "~part 2", "result.content", "~wait_for_task", "result.content", "~cancel_task")
				wantElapsed(t, began, taskWait)
				stillRunning(waitFor(c.At(f.b.site), id), "result.content", "~part 4")
				wantElapsed(t, began, 2*taskWait)
				structured := `{"result":[1,2]}`
				if c.Modern() {
					structured = "[1,2]"
				}
				for range 2 {
					got := waitFor(c.At(f.b.site), id).WantNext("result.isError", "", "result.structuredContent", structured, "result._meta.id", id, noticePath, "")
					if !c.Modern() {
						got.WantFields("result.resultType", "", "result._meta.$serverInfo", "")
					}
					wantElapsed(t, began, 100*time.Second)
				}
				taskClient().At(f.a.site).WantTask(id, "completed", "result.structuredContent", "[1,2]", "result.resultType", "complete")
			})
		})
	}
}

func TestAWaitingCallStoresNothingAndStreamsItsProgress(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(rowsTool())
		c := f.a.site.Join(protocol.V20260728, nil)
		c.Meta = `"progressToken":7`
		c.Do("tools/list", "") // A replica announces itself after its first request.
		time.Sleep(time.Second)
		used := f.a.store.used.Load()
		call := c.StartCall("rows")
		call.WantNext("params.message", "part 1", "params.total", "4")
		call.WantNext("params.message", "part 2")
		if got := f.a.store.used.Load() - used; got != 0 {
			t.Errorf("%d operations of the Store", got)
		}
		wait := waitFor(c.At(f.b.site), stillRunning(call))
		for i, message := range []string{"part 2", "part 3", "part 4"} {
			wait.WantNext("params.message", message, "params.progress", fmt.Sprint(i+1))
		}
		stillRunning(wait)
	})
}

func TestCancellingACallStopsItsWorkButCancellingAWaitDoesNot(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := f.a.site.Join(protocol.V20250618, nil)
		c.Cancel(c.StartCall("long").ID)
		f.a.site.Join(protocol.V20260728, nil).StartCall("long").HangUp()
		f.wantWork(2, 0)

		id := stillRunning(c.StartCall("long"))
		c.Cancel(waitFor(c, id).ID)
		f.wantWork(3, 1)
		taskCall(c.At(f.b.site), "cancel_task", id).WantNext("result.isError", "", "result.content", "~is cancelled")
		f.wantWork(3, 0)
		waitFor(c, id).WantNext("result.isError", "true", "result.content", "~was cancelled", noticePath+".task.status", "cancelled")

		id = stillRunning(c.StartCall("long"))
		time.Sleep(taskLength)
		taskCall(c, "cancel_task", id).WantNext("result.content", "~had ended already")
		waitFor(c, id).WantNext("result.content.0.text", "done")
	})
}

func TestAWaitTellsOfAFailure(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		for name, err := range map[string]error{"coded": jsonrpc.Errorf(mcp.CodeUnavailable, "no ink"), "worded": errors.New("no paper")} {
			f.tools(taskTool(mcp.ToolInfo{Name: name}, func(context.Context) (string, error) { time.Sleep(taskLength); return "", err }))
		}
		c := f.a.site.Join(protocol.V20250618, nil)
		waitFor(c, stillRunning(c.StartCall("coded"))).WantNext("result.isError", "true", "result.content", "~has failed: no ink", noticePath+".task.error.code", "-31503")
		waitFor(c, stillRunning(c.StartCall("worded"))).WantNext("result.isError", "true", "result.content.0.text", "no paper", noticePath, "")
	})
}

func TestOnlyItsCallerCanWaitForATask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		ada := &mcp.Caller{Subject: "ada"}
		owner, tagged := f.a.site.Join(protocol.V20250618, ada), f.a.site.Join(protocol.V20250618, ada)
		owner.Meta, tagged.Meta = `"tenon/caller-tag":"one"`, `"tenon/caller-tag":"two"`
		other := f.a.site.Join(protocol.V20250618, &mcp.Caller{Subject: "bob"})
		other.Meta = owner.Meta
		id := stillRunning(owner.StartCall("long"))
		for _, tool := range []string{"wait_for_task", "cancel_task"} {
			for _, call := range []*wire.Exchange{taskCall(other, tool, id), taskCall(tagged, tool, id), taskCall(owner, tool, "../x"), taskCall(owner, tool, strings.Repeat("A", 26))} {
				call.WantNext("result.isError", "true", "result.content", "~is unknown", noticePath, "unknown")
			}
			owner.Call(tool, `{}`).WantToolError("task_id")
		}
		waitFor(owner, id).WantNext("result.content.0.text", "done")
		owner.Meta = ""
		waitFor(owner, id).WantNext(noticePath, "unknown")
		waitFor(tagged, stillRunning(owner.StartCall("long"))).WantNext("result.content.0.text", "done")
	})
}

func TestToolsThatRequireTasksServeClientsThatCanWait(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "required", Tasks: mcp.TasksRequired}, f.work))
		modern := f.a.site.Join(protocol.V20260728, nil)
		modern.StartCall("required").WantNext("error.code", "-32021")
		modern.Capabilities = `{"extensions":{"tenon/task":{}}}`
		for _, c := range []*wire.Client{modern, f.a.site.Join(protocol.V20241105, nil)} {
			waitFor(c, stillRunning(c.StartCall("required"))).WantNext("result.content.0.text", "done")
		}
	})
}

// asksLate asks its question once the call has become a task.
func (f *replicaFleet) asksLate() mcp.Tool {
	return taskTool(mcp.ToolInfo{Name: "late"}, func(ctx context.Context) (string, error) {
		if _, err := mcp.Once(ctx, "work", func() (string, error) { return f.work(ctx) }); err != nil {
			return "", err
		}
		form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
		if errors.Is(err, mcp.ErrDeclined) {
			return "declined", nil
		}
		return "word " + form.Word, err
	})
}

func TestQuestionsReachTheClientDuringAWait(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(f.asksLate())
		legacy := f.a.site.Join(protocol.V20250618, nil)
		atB := legacy.At(f.b.site)
		for answer, want := range map[string]string{`"result":` + replicaAccept("yes"): "word yes", `"error":{"code":-1,"message":"no"}`: "declined"} {
			wait := waitFor(atB, stillRunning(legacy.StartCall("late")))
			asked := wait.WantNext("method", "elicitation/create", "params.message", "Which word?")
			time.Sleep(5 * time.Minute) // The user's time is not the wait's.
			legacy.Answer(asked, answer)
			wait.WantNext("result.content.0.text", want)
		}

		modern := f.a.site.Join(protocol.V20260728, nil)
		id := stillRunning(modern.StartCall("late"))
		state := waitFor(modern, id).WantNext("result.resultType", "input_required", "result.inputRequests.q.method", "elicitation/create").Get("result.requestState")
		modern.At(f.b.site).Start("tools/call", `"name":"wait_for_task","arguments":{"task_id":%q},"requestState":%q,"inputResponses":{"q":%s}`, id, state, replicaAccept("new")).
			WantNext("result.content.0.text", "word new")
		f.wantWork(3, 0)
	})
}

func TestAnUnansweredQuestionIsAskedInTheNextWait(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(f.asksLate())
		c := f.a.site.Join(protocol.V20250618, nil)
		id := stillRunning(c.StartCall("late"))
		for _, interrupt := range []func(){func() { time.Sleep(15 * time.Minute) }, func() { wantQuickShutdown(t, f.a, 0) }} {
			wait := waitFor(c, id)
			wait.WantNext("method", "elicitation/create")
			interrupt()
			wait.WantNext("method", "notifications/cancelled")
			stillRunning(wait, noticePath+".task.status", "input_required")
		}
		c = c.At(f.b.site)
		wait := waitFor(c, id)
		c.Answer(wait.WantNext("method", "elicitation/create"), `"result":`+replicaAccept("at last"))
		wait.WantNext("result.content.0.text", "word at last")
	})
}

func wantQuickShutdown(t *testing.T, n *replicaNode, took time.Duration) {
	t.Helper()
	synctest.Wait()
	began := time.Now()
	if err := n.Shutdown(t.Context()); err != nil || time.Since(began) > took {
		t.Fatalf("the shutdown took %v, want %v: %v", time.Since(began), took, err)
	}
}

func TestAWaitOutlastsAnOutageAndAShutdown(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := f.a.site.Join(protocol.V20260728, nil)
		f.setStore(replicaFails)
		c.StartCall("long").WantNext("result.content.0.text", "done") // It could not become a task.

		call := c.StartCall("long")
		time.Sleep(taskWait + time.Second)
		f.setStore(replicaUp)
		id := stillRunning(call)
		f.b.store.set(replicaFails)
		unreachable := waitFor(c.At(f.b.site), id)
		local := waitFor(c, id)
		go func() { _ = f.a.Shutdown(t.Context()) }()
		synctest.Wait()
		late := waitFor(c, id)
		local.WantNext("result.content.0.text", "done")
		late.WantNext("result.content.0.text", "done")
		unreachable.WantNext(noticePath, "unreachable", "result.content", "~Do not repeat")
	})
}

func TestWhoIsListedTheTaskTools(t *testing.T) {
	const both = " wait_for_task cancel_task"
	task := func(info mcp.ToolInfo) mcp.Tool {
		return taskTool(info, func(context.Context) (string, error) { return "", nil })
	}
	plain := func(name string) mcp.Tool {
		return replicaTool(mcp.ToolInfo{Name: name}, func(context.Context) (string, error) { return "own", nil })
	}
	onlyX := func(_ context.Context, item mcp.Item) bool { return item.Name == "x" }
	for name, test := range map[string]struct {
		opts           mcp.Options
		tools, sourced []mcp.Tool
		want           string
	}{
		"NoTasks":   {tools: []mcp.Tool{plain("x")}, want: "x"},
		"Task":      {tools: []mcp.Tool{task(mcp.ToolInfo{Name: "x"})}, want: "x" + both},
		"Unlisted":  {tools: []mcp.Tool{plain("a"), task(mcp.ToolInfo{Name: "x", Unlisted: true})}, want: "a" + both},
		"NoScope":   {tools: []mcp.Tool{plain("a"), task(mcp.ToolInfo{Name: "x", Scopes: []string{"s"}})}, want: "a"},
		"AllowList": {opts: mcp.Options{Visible: onlyX}, tools: []mcp.Tool{plain("a"), task(mcp.ToolInfo{Name: "x"})}, want: "x" + both},
		"Off":       {opts: mcp.Options{Limits: mcp.Limits{TaskWait: -1}}, tools: []mcp.Tool{task(mcp.ToolInfo{Name: "x"})}, want: "x"},
		"Taken":     {tools: []mcp.Tool{plain("cancel_task"), task(mcp.ToolInfo{Name: "x"})}, want: "cancel_task x wait_for_task tenon_cancel_task"},
		"Sourced":   {sourced: []mcp.Tool{task(mcp.ToolInfo{Name: "x"}), plain("y"), plain("z")}, want: "x y z" + both},
		"NoSourced": {sourced: []mcp.Tool{plain("y")}, want: "y"},
	} {
		for _, size := range []int{0, 1, 2} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					test.opts.Limits.ToolPageSize, test.opts.ListCache = size, mcp.Cache{TTL: time.Hour, Public: true}
					srv := mcp.NewServer("s", "1", &test.opts)
					if srv.AddTools(test.tools...); test.sourced != nil {
						srv.AddToolSource(fixedTools(test.sourced))
					}
					site := serve(t, srv)
					for _, c := range []*wire.Client{site.Join(protocol.V20250618, nil), site.Join(protocol.V20260728, nil), taskClient().At(site)} {
						want, names := test.want, []string(nil)
						if strings.Contains(c.Capabilities, "tasks") {
							want, _, _ = strings.Cut(want, " wait_for")
						}
						for cursor, first := "", true; first || cursor != ""; first = false {
							page := c.Do("tools/list", `"cursor":%q`, cursor)
							names, cursor = append(names, strings.Fields(page.Names())...), page.Result("nextCursor")
							if strings.Contains(test.want, "wait_for") && page.Result("cacheScope") == "public" {
								t.Error("a list that depends on the client may be shared")
							}
						}
						if got := strings.Join(names, " "); got != want {
							t.Errorf("%s lists %q, want %q", c.Version, got, want)
						}
					}
				})
			})
		}
	}
}

type fixedTools []mcp.Tool

func (s fixedTools) List(context.Context) iter.Seq2[mcp.Tool, error] {
	return func(yield func(mcp.Tool, error) bool) {
		for _, tool := range s {
			if !yield(tool, nil) {
				return
			}
		}
	}
}

func (s fixedTools) Find(_ context.Context, name string) (mcp.Tool, error) {
	for _, tool := range s {
		if tool.Info().Name == name {
			return tool, nil
		}
	}
	return nil, mcp.ErrNotFound
}

func TestAServersOwnToolKeepsItsName(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaTool(mcp.ToolInfo{Name: "wait_for_task"}, func(context.Context) (string, error) { return "own", nil }))
		c := f.a.site.Join(protocol.V20250618, nil)
		id := stillRunning(c.StartCall("long"), "result.content", "~call tenon_wait_for_task")
		c.Call("wait_for_task", `{}`).OK("own")
		taskCall(c, "tenon_wait_for_task", id).WantNext("result.content.0.text", "done")
	})
}

func TestWaitingWorksWithToolSearchAndTheBudget(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		var wrapped atomic.Int32
		f.tools(f.asksLate(), taskTool(mcp.ToolInfo{Name: "large"}, func(ctx context.Context) (string, error) {
			return strings.Repeat("word ", 20_000), sleep(ctx, taskLength)
		}))
		for _, n := range f.nodes {
			if err := errors.Join(toolsearch.Install(n.Server, nil), overflow.Install(n.Server, nil)); err != nil {
				t.Fatal(err)
			}
			n.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
				return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
					wrapped.Add(1)
					return next(ctx, tool, args)
				}
			})
		}
		c := f.a.site.Join(protocol.V20250618, nil)
		wire.WantText(t, c.Do("tools/list", "").Names(), "wait_for_task cancel_task", "!large")
		id := stillRunning(c.Start("tools/call", `"name":"call_tool","arguments":{"name":"large"}`))
		preview := waitFor(c.At(f.b.site), id).WantNext("result.isError", "", "result.content", "~read_result").Get("result.content")
		if len(preview) > 25_000 || wrapped.Load() != 2 {
			t.Errorf("a result of %d bytes, after %d passes through tool middleware", len(preview), wrapped.Load())
		}

		id = stillRunning(c.Start("tools/call", `"name":"call_tool","arguments":{"name":"late"}`))
		wait := c.Start("tools/call", `"name":"call_readonly_tool","arguments":{"name":"wait_for_task","arguments":{"task_id":%q}}`, id)
		c.Answer(wait.WantNext("method", "elicitation/create"), `"result":`+replicaAccept("nested"))
		wait.WantNext("result.content.0.text", "word nested")
	})
}

func TestAWaitInsideAnOrdinaryToolEndsInTime(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		var id string
		f.tools(taskTool(mcp.ToolInfo{Name: "hour"}, func(ctx context.Context) (string, error) { return "done", sleep(ctx, time.Hour) }),
			replicaTool(mcp.ToolInfo{Name: "forward"}, func(ctx context.Context) (string, error) {
				began := time.Now()
				_, err := f.a.CallTool(ctx, "wait_for_task", fmt.Appendf(nil, `{"task_id":%q}`, id))
				return time.Since(began).String(), err
			}))
		c := f.a.site.Join(protocol.V20250618, nil)
		id = stillRunning(c.StartCall("hour"))
		c.StartCall("forward").WantNext("result.content.0.text", taskWait.String())
	})
}
