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

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestTaskOutlivesItsRequestAndExpires(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskTTL: time.Hour}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		c.At(f.a.site).Start("server/discover", "").WantNext("result.capabilities.extensions", `{"io.modelcontextprotocol/tasks":{}}`)
		call := c.At(f.a.site).StartCall("long")
		id := call.WantNext("result.resultType", "task", "result.ttlMs", "3600000", "result.pollIntervalMs", "1000",
			"result.createdAt", "2000-01-01T00:00:00.000Z").Get("result.taskId")
		call.HangUp()
		if !regexp.MustCompile(`^[A-Z2-7]{26,}$`).MatchString(id) || id == c.At(f.a.site).StartTask("long") {
			t.Errorf("the id %q is not 128 random bits", id)
		}

		time.Sleep(taskLength - time.Second)
		c.At(f.b.site).WantTask(id, "working", "result", "")
		time.Sleep(time.Second)
		c.At(f.b.site).WantTask(id, "completed", "result.content", `[{"type":"text","text":"done"}]`, "lastUpdatedAt", "2000-01-01T00:01:00.000Z")
		time.Sleep(time.Hour - taskLength - time.Second)
		c.At(f.a.site).WantTask(id, "completed", "ttlMs", "3600000")
		time.Sleep(time.Second)
		c.At(f.a.site).Task("get", id).WantNext("error.code", "-32602", "error.message", "~expired")
	})
}

func TestTaskIsStoredBeforeItsHandleIsSent(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		f.a.store.set(replicaSlow)
		c.At(f.b.site).WantTask(c.At(f.a.site).StartTask("long"), "working")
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
				c := taskClient()
				id := c.At(f.a.site).StartTask("x")
				for _, wait := range []time.Duration{10 * time.Second, taskLength} {
					time.Sleep(wait)
					c.At(f.b.site).WantTask(id, test.status, test.want...)
				}
			})
		})
	}
}

func TestTaskStopsWhenItExpires(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskTTL: 10 * time.Second}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x", Timeout: time.Hour}, f.work))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		time.Sleep(10 * time.Second)
		f.wantWork(1, 0)
		c.At(f.b.site).Task("get", id).WantNext("error.code", "-32602")
	})
}

func TestTaskCancel(t *testing.T) {
	opts := mcp.Options{OnSessionEnd: func(id string) { t.Errorf("%s was taken for a session", id) }}
	replicaTest(t, opts, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		working, waiting, done := c.At(f.a.site).StartTask("long"), c.At(f.a.site).StartTask("ask"), c.At(f.a.site).StartTask("long")
		c.At(f.a.site).Cancel(c.LastID()).WantStatus(http.StatusAccepted) // That is not how a task is cancelled.
		f.wantWork(3, 2)
		for _, id := range []string{working, waiting, working} {
			c.At(f.b.site).Task("cancel", id).WantNext("result.resultType", "complete", "result.status", "")
			c.At(f.a.site).WantTask(id, "cancelled", "inputRequests", "")
		}
		c.At(f.a.site).AnswerTask(waiting, "q", replicaAccept("late")).WantNext("result.resultType", "complete")
		f.wantWork(3, 1)

		time.Sleep(taskLength)
		c.At(f.b.site).Task("cancel", done).WantNext("result.resultType", "complete")
		c.At(f.a.site).WantTask(done, "completed")
		c.At(f.a.site).WantTask(working, "cancelled", "result", "")
	})
}

func TestTaskStatusTextAndNotifications(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(ctx context.Context) (string, error) {
			for i, message := range []string{"mixing", "", "b\xffking", strings.Repeat("é", 5000)} {
				time.Sleep(20 * time.Second)
				mcp.Progress(ctx, float64(i+1), 4, message)
				mcp.ClientLogger(ctx).Error("not for a task")
			}
			time.Sleep(time.Second)
			return "done", nil
		}))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		stream := c.At(f.b.site).Start("subscriptions/listen", `"notifications":{"taskIds":[%q,"unknown"]}`, id)
		stream.WantNext("params.notifications.taskIds", fmt.Sprintf("[%q]", id))
		for _, text := range []string{"", "mixing", "2 of 4", "b\uFFFDking", strings.Repeat("é", 1000)} {
			stream.WantNext("method", "notifications/tasks", "params.taskId", id, "params.status", "working", "params.statusMessage", text,
				"params._meta", "~subscriptionId")
			c.At(f.b.site).WantTask(id, "working", "statusMessage", text)
		}
		stream.WantNext("params.status", "completed", "params.result.content", "~done")
		time.Sleep(time.Minute)
		if more := stream.Ready(); more != nil {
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
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		time.Sleep(2 * time.Second)
		c.At(f.b.site).WantTask(id, "working", "statusMessage", "1000 done")
		if used := f.a.store.used.Load(); used > 60 {
			t.Errorf("1000 reports took %d operations of the Store", used)
		}
	})
}

func TestTaskCap(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTasks: 1}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		waiting := c.At(f.a.site).StartTask("ask")
		c.At(f.a.site).WantTask(waiting, "input_required") // It takes no place now.
		running := c.At(f.a.site).StartTask("long")
		c.At(f.a.site).StartCall("long").WantStatus(http.StatusServiceUnavailable).WantNext("error.message", "~Limits.MaxTasks")
		c.At(f.a.site).AnswerTask(waiting, "q", replicaAccept("yes")).WantStatus(http.StatusServiceUnavailable)
		c.At(f.a.site).WantTask(waiting, "input_required", "inputRequests.q.method", "elicitation/create")
		c.At(f.a.site).StartCall("plain").WantNext("result.content", "~done")

		c.At(f.a.site).Task("cancel", running).WantNext("error", "")
		c.At(f.a.site).AnswerTask(waiting, "q", replicaAccept("yes")).WantNext("error", "")
		c.At(f.a.site).WantTask(waiting, "completed", "result.content", "~word yes")
		c.At(f.a.site).StartTask("long")
	})
}

func TestTaskBelongsToItsCaller(t *testing.T) {
	var hidden atomic.Bool
	replicaTest(t, mcp.Options{Visible: func(context.Context, mcp.Item) bool { return !hidden.Load() }}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x", Scopes: []string{"write"}}, func(ctx context.Context) (string, error) {
			_, err := f.ask(ctx)
			return fmt.Sprint(mcp.CallerFrom(ctx).Scopes), err
		}))
		c := taskClient()
		c.Caller = &mcp.Caller{Issuer: "i", Subject: "owner", Scopes: []string{"write"}}
		id := c.At(f.a.site).StartTask("x")
		unknown := c.At(f.b.site).Task("get", strings.Repeat("A", len(id))).WantNext("error.code", "-32602").Get("error.message")
		wantUnknown := func() {
			t.Helper()
			for _, verb := range []string{"get", "update", "cancel"} {
				c.At(f.b.site).Task(verb, id).WantNext("error.code", "-32602", "error.message", strings.Replace(unknown, strings.Repeat("A", len(id)), id, 1))
			}
			c.At(f.b.site).Start("subscriptions/listen", `"notifications":{"taskIds":[%q]}`, id).WantNext("params.notifications", "{}")
		}
		for _, c.Caller = range []*mcp.Caller{nil, {Issuer: "i", Subject: "other"}, {Issuer: "j", Subject: "owner"}, {Issuer: "io", Subject: "wner"}} {
			wantUnknown()
		}

		c.Caller = &mcp.Caller{Issuer: "i", Subject: "owner"}
		c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes")).WantStatus(http.StatusForbidden)
		c.Caller.Scopes = []string{"write", "new"}
		hidden.Store(true)
		wantUnknown()
		hidden.Store(false)
		c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes")).WantNext("error", "")
		c.At(f.a.site).WantTask(id, "completed", "result.content", "~[write new]")
	})
}

func TestTaskNeedsTheExtension(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskWait: -1}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "required", Tasks: mcp.TasksRequired}, f.work))
		id := taskClient().At(f.a.site).StartTask("required")

		modern := replicaModern()
		modern.At(f.a.site).StartCall("long").WantNext("result.resultType", "complete", "result.content", "~done")
		for _, refused := range []*wire.Exchange{
			modern.At(f.a.site).StartCall("required"), modern.At(f.a.site).Task("get", id), modern.At(f.a.site).Task("update", id), modern.At(f.a.site).Task("cancel", id),
			modern.At(f.a.site).Start("subscriptions/listen", `"notifications":{"taskIds":[%q]}`, id),
		} {
			refused.WantStatus(http.StatusBadRequest).WantNext("error.code", "-32021", "error.data", "~"+protocol.ExtensionTasks)
		}

		for _, version := range protocol.Versions()[1:] {
			legacy := replicaLegacy(f.a, version)
			legacy.At(f.a.site).Initialize().WantNext("result.capabilities.tasks", "", "result.Capabilities.extensions", "")
			legacy.At(f.a.site).Start("tools/call", `"name":"long","task":{"ttl":1000}`).WantNext("result.content", "~done", "result.task", "")
			legacy.At(f.a.site).StartCall("required").WantNext("result.isError", "", "result.content", "~done")
			for _, verb := range []string{"get", "result", "list", "cancel"} {
				legacy.At(f.a.site).Task(verb, id).WantNext("error.code", "-32601")
			}
		}
		f.wantWork(10, 0)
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
		c := taskClient()
		c.At(f.a.site).StartCall("quick").WantNext("result.resultType", "complete", "result.content", "~done")
		if _, err := mcp.Detach(late); err == nil {
			t.Error("Detach succeeded after the tool had returned")
		}
		c.At(f.a.site).StartCall("undeclared").WantNext("result.isError", "true", "result.content", "~ToolInfo.Tasks")

		call := c.At(f.a.site).StartCall("before")
		f.wantWork(1, 1)
		call.HangUp()
		f.wantWork(1, 0)
	})
}
