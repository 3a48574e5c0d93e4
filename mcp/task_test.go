package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestTaskOutlivesItsRequestAndExpires(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskTTL: time.Hour}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		c.request(f.a, "server/discover", "{}").want("result.capabilities.extensions", `{"io.modelcontextprotocol/tasks":{}}`)
		call := c.call(f.a, "long")
		id := call.want("result.resultType", "task", "result.ttlMs", "3600000", "result.pollIntervalMs", "1000",
			"result.createdAt", "2000-01-01T00:00:00.000Z").at("result.taskId")
		call.hangUp()
		if !regexp.MustCompile(`^[A-Z2-7]{26,}$`).MatchString(id) || id == c.start(f.a, "long") {
			t.Errorf("the id %q is not 128 random bits", id)
		}

		time.Sleep(taskLength - time.Second)
		c.wantTask(f.b, id, "working", "result", "")
		time.Sleep(time.Second)
		c.wantTask(f.b, id, "completed", "result.content", `[{"type":"text","text":"done"}]`, "lastUpdatedAt", "2000-01-01T00:01:00.000Z")
		time.Sleep(time.Hour - taskLength - time.Second)
		c.wantTask(f.a, id, "completed", "ttlMs", "3600000")
		time.Sleep(time.Second)
		c.task(f.a, "get", id).want("error.code", "-32602", "error.message", "~expired")
	})
}

func TestTaskIsStoredBeforeItsHandleIsSent(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		f.a.store.set(replicaSlow)
		c.wantTask(f.b, c.start(f.a, "long"), "working")
	})
}

func TestTaskEndings(t *testing.T) {
	for name, test := range map[string]struct {
		run    func(context.Context) (string, error)
		status string
		want   []string
	}{
		"ToolError": {func(context.Context) (string, error) { return "", errors.New("no paper") },
			"completed", []string{"result.isError", "true", "result.content", "~no paper", "error", ""}},
		"ProtocolError": {func(context.Context) (string, error) { return "", jsonrpc.Errorf(-31999, "no ink") },
			"failed", []string{"error.code", "-31999", "error.message", "no ink", "statusMessage", "no ink", "result", ""}},
		"ErrorNotUTF8": {func(context.Context) (string, error) { return "", jsonrpc.Errorf(-31999, "no \xff ink") },
			"failed", []string{"error.code", "-31999", "error.message", "~ink"}},
		"ErrorDataNotJSON": {func(context.Context) (string, error) {
			return "", &jsonrpc.Error{Code: -31999, Message: "no ink", Data: []byte("{")}
		}, "failed", []string{"error.message", "~cannot be stored"}},
		"Panic": {func(context.Context) (string, error) { panic("a secret") },
			"failed", []string{"error.code", "-32603", "error.message", "internal error"}},
		"Goexit": {func(context.Context) (string, error) { runtime.Goexit(); return "", nil },
			"failed", []string{"error.code", "-32603"}},
		"Timeout": {func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() },
			"failed", []string{"error.code", "-31504", "error.message", "~timed out after 10s"}},
		"TimeoutIgnored": {func(context.Context) (string, error) { time.Sleep(taskLength); return "late", nil },
			"failed", []string{"error.code", "-31504"}},
		"QuestionNotSupported": {func(ctx context.Context) (string, error) { _, err := mcp.Roots(ctx, "r"); return "", err },
			"failed", []string{"error.code", "-32021", "error.data", "~roots"}},
	} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				f.tools(taskTool(mcp.ToolInfo{Name: "x", Timeout: 10 * time.Second}, test.run))
				c := taskClient(t)
				id := c.start(f.a, "x")
				for _, wait := range []time.Duration{10 * time.Second, taskLength} {
					time.Sleep(wait)
					c.wantTask(f.b, id, test.status, test.want...)
				}
			})
		})
	}
}

func TestTaskStopsWhenItExpires(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskTTL: 10 * time.Second}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x", Timeout: time.Hour}, f.work))
		c := taskClient(t)
		id := c.start(f.a, "x")
		time.Sleep(10 * time.Second)
		f.wantWork(1, 0)
		c.task(f.b, "get", id).want("error.code", "-32602")
	})
}

func TestTaskCancel(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		working, waiting, done := c.start(f.a, "long"), c.start(f.a, "ask"), c.start(f.a, "long")
		c.cancelLast(f.a).status(http.StatusAccepted) // That is not how a task is cancelled.
		f.wantWork(3, 2)
		for _, id := range []string{working, waiting, working} {
			c.task(f.b, "cancel", id).want("result.resultType", "complete", "result.status", "")
			c.wantTask(f.a, id, "cancelled", "inputRequests", "")
		}
		c.update(f.a, waiting, "q", "late").want("result.resultType", "complete")
		f.wantWork(3, 1)

		time.Sleep(taskLength)
		c.task(f.b, "cancel", done).want("result.resultType", "complete")
		c.wantTask(f.a, done, "completed")
		c.wantTask(f.a, working, "cancelled", "result", "")
	})
}

func TestTaskStatusTextAndNotifications(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(ctx context.Context) (string, error) {
			for i, message := range []string{"mixing", "", "b\xffking", strings.Repeat("é", 5000)} {
				time.Sleep(20 * time.Second)
				mcp.Progress(ctx, float64(i+1), 4, message)
				mcp.Logger(ctx).Error("not for a task")
			}
			time.Sleep(time.Second)
			return "done", nil
		}))
		c := taskClient(t)
		id := c.start(f.a, "x")
		stream := c.request(f.b, "subscriptions/listen", fmt.Sprintf(`{"notifications":{"taskIds":[%q,"unknown"]}}`, id))
		stream.want("params.notifications.taskIds", fmt.Sprintf("[%q]", id))
		for _, text := range []string{"", "mixing", "2 of 4", "b\uFFFDking", strings.Repeat("é", 1000)} {
			stream.want("method", "notifications/tasks", "params.taskId", id, "params.status", "working", "params.statusMessage", text,
				"params._meta", "~subscriptionId")
			c.wantTask(f.b, id, "working", "statusMessage", text)
		}
		stream.want("params.status", "completed", "params.result.content", "~done")
		time.Sleep(time.Minute)
		if more := stream.ready(); more != nil {
			t.Errorf("after the end: %s", more)
		}
	})
}

func TestTaskProgressIsPaced(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(ctx context.Context) (string, error) {
			for i := range 1000 {
				time.Sleep(time.Millisecond)
				mcp.Progress(ctx, float64(i+1), 0, "")
			}
			return f.work(ctx)
		}))
		c := taskClient(t)
		id := c.start(f.a, "x")
		time.Sleep(2 * time.Second)
		c.wantTask(f.b, id, "working", "statusMessage", "1000 done")
		if used := f.a.store.used.Load(); used > 60 {
			t.Errorf("1000 reports took %d operations of the Store", used)
		}
	})
}

func TestTaskCap(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTasks: 1}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		waiting := c.start(f.a, "ask")
		c.wantTask(f.a, waiting, "input_required") // It takes no place now.
		running := c.start(f.a, "long")
		c.call(f.a, "long").status(http.StatusServiceUnavailable).want("error.message", "~Limits.MaxTasks")
		c.update(f.a, waiting, "q", "yes").status(http.StatusServiceUnavailable)
		c.wantTask(f.a, waiting, "input_required", "inputRequests.q.method", "elicitation/create")
		c.call(f.a, "plain").want("result.content", "~done")

		c.task(f.a, "cancel", running).want("error", "")
		c.update(f.a, waiting, "q", "yes").want("error", "")
		c.wantTask(f.a, waiting, "completed", "result.content", "~word yes")
		c.start(f.a, "long")
	})
}

func TestTaskBelongsToItsCaller(t *testing.T) {
	var hidden atomic.Bool
	replicaTest(t, mcp.Options{Visible: func(context.Context, mcp.Item) bool { return !hidden.Load() }}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x", Scopes: []string{"write"}}, func(ctx context.Context) (string, error) {
			_, err := f.ask(ctx)
			return fmt.Sprint(mcp.CallerFrom(ctx).Scopes), err
		}))
		c := taskClient(t)
		c.caller = &mcp.Caller{Issuer: "i", Subject: "owner", Scopes: []string{"write"}}
		id := c.start(f.a, "x")
		unknown := c.task(f.b, "get", strings.Repeat("A", len(id))).want("error.code", "-32602").at("error.message")
		wantUnknown := func() {
			t.Helper()
			for _, verb := range []string{"get", "update", "cancel"} {
				c.task(f.b, verb, id).want("error.code", "-32602", "error.message", strings.Replace(unknown, strings.Repeat("A", len(id)), id, 1))
			}
			c.request(f.b, "subscriptions/listen", fmt.Sprintf(`{"notifications":{"taskIds":[%q]}}`, id)).want("params.notifications", "{}")
		}
		for _, c.caller = range []*mcp.Caller{nil, {Issuer: "i", Subject: "other"}, {Issuer: "j", Subject: "owner"}, {Issuer: "io", Subject: "wner"}} {
			wantUnknown()
		}

		c.caller = &mcp.Caller{Issuer: "i", Subject: "owner"}
		c.update(f.b, id, "q", "yes").status(http.StatusForbidden)
		c.caller.Scopes = []string{"write", "new"}
		hidden.Store(true)
		wantUnknown()
		hidden.Store(false)
		c.update(f.b, id, "q", "yes").want("error", "")
		c.wantTask(f.a, id, "completed", "result.content", "~[write new]")
	})
}

func TestTaskNeedsTheExtension(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "required", Tasks: mcp.TasksRequired}, f.work))
		id := taskClient(t).start(f.a, "required")

		modern := replicaModern(t)
		modern.call(f.a, "long").want("result.resultType", "complete", "result.content", "~done")
		for _, refused := range []*replicaResponse{
			modern.call(f.a, "required"), modern.task(f.a, "get", id), modern.task(f.a, "update", id), modern.task(f.a, "cancel", id),
			modern.request(f.a, "subscriptions/listen", fmt.Sprintf(`{"notifications":{"taskIds":[%q]}}`, id)),
		} {
			refused.status(http.StatusBadRequest).want("error.code", "-32021", "error.data", "~"+protocol.ExtensionTasks)
		}

		for _, version := range protocol.Versions()[1:] {
			legacy := replicaLegacy(t, f.a, version)
			legacy.initialize(f.a).want("result.capabilities.tasks", "", "result.capabilities.extensions", "")
			legacy.request(f.a, "tools/call", `{"name":"long","task":{"ttl":1000}}`).want("result.content", "~done", "result.task", "")
			legacy.call(f.a, "required").want("result.isError", "true", "result.content", "~"+protocol.ExtensionTasks)
			for _, verb := range []string{"get", "result", "list", "cancel"} {
				legacy.task(f.a, verb, id).want("error.code", "-32601")
			}
		}
		f.wantWork(6, 0)
	})
}

func TestTaskStartsOnlyAtDetach(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		var late context.Context
		f.tools(
			replicaTool(mcp.ToolInfo{Name: "quick", Tasks: mcp.TasksOptional}, func(ctx context.Context) (string, error) {
				late = context.WithoutCancel(ctx)
				return "done", nil
			}),
			replicaTool(mcp.ToolInfo{Name: "undeclared"}, func(ctx context.Context) (string, error) {
				_, err := mcp.Detach(ctx)
				return "", err
			}),
			replicaTool(mcp.ToolInfo{Name: "before", Tasks: mcp.TasksOptional}, f.work),
		)
		c := taskClient(t)
		c.call(f.a, "quick").want("result.resultType", "complete", "result.content", "~done")
		if _, err := mcp.Detach(late); err == nil {
			t.Error("Detach succeeded after the tool had returned")
		}
		c.call(f.a, "undeclared").want("result.isError", "true", "result.content", "~ToolInfo.Tasks")

		call := c.call(f.a, "before")
		f.wantWork(1, 1)
		call.hangUp()
		f.wantWork(1, 0)
	})
}
