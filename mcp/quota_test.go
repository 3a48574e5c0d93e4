package mcp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func startSized(c *wire.Client, bytes int) *wire.Reply {
	return c.Call("task", fmt.Sprintf(`{"Bytes":%d}`, bytes))
}

// fillQuota starts tasks until one is refused, and returns the others.
func fillQuota(t *testing.T, c *wire.Client, bytes int) (ids []string) {
	t.Helper()
	for {
		started := startSized(c, bytes)
		if started.Code() != 0 {
			started.Want(http.StatusServiceUnavailable, mcp.CodeUnavailable)
			return ids
		}
		if ids = append(ids, started.Result("taskId")); len(ids) > 1000 {
			t.Fatal("no task is refused")
		}
	}
}

func wantResultOf(c *wire.Client, id string, bytes int) {
	c.T.Helper()
	c.WantTask(id, "completed", "result.content.0.text", strings.Repeat("x", bytes))
}

func TestUnreadResultsRefuseNewTasks(t *testing.T) {
	const size = 100_000
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 250_000}}, func(t *testing.T, f *replicaFleet) {
		f.tools(sizedTool(mcp.ToolInfo{Name: "task", Tasks: mcp.TasksOptional}))
		c, other := asTaskClient(f.a.site, heavy), asTaskClient(f.a.site, light)
		theirs, ids := startSized(other, size).Result("taskId"), fillQuota(t, c, size)
		wantSame(t, "tasks", len(ids), 3) // The third was let in before its size was known.
		time.Sleep(time.Hour)
		startSized(c, 1).Want(http.StatusServiceUnavailable, mcp.CodeUnavailable, "unread", "MaxStoredBytes")

		// What the caller has read gives way, whichever replica sent it and however.
		wantResultOf(c.At(f.b.site), ids[1], size)
		more := fillQuota(t, c, size)
		c.Task("get", ids[1]).WantNext("error.code", "-32602")
		c.At(f.b.site).Listen(`{"taskIds":["`+ids[2]+`"]}`).WantNext("params.status", "completed")
		more = append(more, fillQuota(t, c, size)...)
		wantSame(t, "tasks in their place", len(more), 2)
		for _, id := range append(more, ids[0]) {
			wantResultOf(c, id, size)
		}
		wantResultOf(other, theirs, size)

		c.WantTask(startSized(c, 3*size).Result("taskId"), "failed", "error.message", "~MaxStoredBytes")
	})
}

func TestAFullMemoryStoreLosesNobodysResults(t *testing.T) {
	testenv.Large(t)
	const size = 1 << 20
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(sizedTool(mcp.ToolInfo{Name: "task", Tasks: mcp.TasksOptional}))
		site := serve(t, srv)
		first := asTaskClient(site, light)
		read, unread := startSized(first, size).Result("taskId"), startSized(first, size).Result("taskId")
		wantResultOf(first, read, size)
		last := map[*wire.Client]string{}
		for n := range 30 {
			c := asTaskClient(site, &mcp.Caller{Subject: strconv.Itoa(n)})
			if ids := fillQuota(t, c, size); ids != nil {
				last[c] = ids[len(ids)-1]
			}
		}
		if len(last) < 4 || len(last) == 30 {
			t.Errorf("%d callers found room", len(last))
		}
		for c, id := range last {
			wantResultOf(c, id, size)
		}
		wantResultOf(first, read, size)
		wantResultOf(first, unread, size)
	})
}

func TestAResultPastTheOverdraftWaitsForRoom(t *testing.T) {
	testenv.Large(t)
	const size = 6 << 20
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 8 << 20}})
		srv.AddTools(taskTool(mcp.ToolInfo{Name: "task"}, func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return strings.Repeat("x", size), nil
		}))
		c := asTaskClient(serve(t, srv), heavy)
		var ids []string
		for range 5 {
			ids = append(ids, c.StartTask("task"))
			time.Sleep(time.Millisecond)
		}
		time.Sleep(10 * time.Minute)
		c.WantTask(ids[4], "working", "statusMessage", "~waiting for room")
		for _, id := range ids {
			wantResultOf(c, id, size)
			time.Sleep(2 * time.Minute)
		}
	})
}

func TestResultsThatWaitForRoomAreBoundedAndOutlastAShutdown(t *testing.T) {
	testenv.Large(t)
	const size = 6 << 20
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 8 << 20, MaxHeldBytes: 24 << 20}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "task"}, func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return strings.Repeat("x", size), nil
		}))
		c := asTaskClient(f.a.site, heavy)
		var ids []string
		for range 5 {
			ids = append(ids, c.StartTask("task"))
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Minute)
		c.WantTask(ids[3], "working")
		c.WantTask(ids[4], "failed", "error.message", "~the task ran")
		began := time.Now()
		if err := f.a.Shutdown(t.Context()); err != nil || time.Since(began) > 2*time.Second {
			t.Errorf("Shutdown: %v after %v", err, time.Since(began))
		}
		wantResultOf(c.At(f.b.site), ids[3], size)
	})
}

// A droppedReply is a client that hangs up while its reply is written.
type droppedReply struct {
	http.ResponseWriter
	hangUp func()
}

func (d droppedReply) Write([]byte) (int, error) {
	d.hangUp()
	return 0, io.ErrClosedPipe
}

func TestAResultThatWasNotDeliveredIsUnread(t *testing.T) {
	const size = 100_000
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 50_000}})
		srv.AddTools(sizedTool(mcp.ToolInfo{Name: "task", Tasks: mcp.TasksOptional}))
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				result, err := next(ctx, req)
				if req.Header.Get("Slow") != "" {
					time.Sleep(time.Second)
				}
				return result, err
			}
		})
		c := asTaskClient(serve(t, srv), nil)
		ids := fillQuota(t, c, size)
		c.With("Slow", "yes").Task("get", ids[0]).HangUp()
		time.Sleep(time.Minute)

		ctx, hangUp := context.WithCancel(t.Context())
		body, headers := c.Request("tasks/get", `"taskId":%q`, ids[1])
		transport.NewHTTPHandler(srv, nil).ServeHTTP(droppedReply{httptest.NewRecorder(), hangUp}, c.HTTPRequest(ctx, http.MethodPost, body, headers...))
		if ctx.Err() == nil {
			t.Fatal("no reply was written")
		}

		wantSame(t, "tasks that found room", len(fillQuota(t, c, size)), 0)
		wantResultOf(c, ids[0], size)
		wantResultOf(c, ids[1], size)
	})
}

func TestSubscriptionsInUseDoNotGiveWay(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 2500}})
		srv.AddResources(namedResource("a://r"))
		site := serve(t, srv)
		subscribe := func() (*wire.Client, *wire.Reply) {
			c := site.Join(legacyRev, heavy)
			return c, c.Do("resources/subscribe", `"uri":"a://r"`)
		}
		for range 5 { // Log levels alone do give way.
			site.Join(legacyRev, heavy).Do("logging/setLevel", `"level":"debug"`).OK()
		}
		idle, _ := subscribe()
		listening, _ := subscribe()
		stream := listening.Send(http.MethodGet, "").WantStatus(http.StatusOK)
		_, refused := subscribe()
		refused.Want(http.StatusServiceUnavailable, mcp.CodeUnavailable, "MaxStoredBytes")

		time.Sleep(25 * time.Hour)
		_, taken := subscribe()
		taken.OK()
		idle.Do("ping", "").Want(http.StatusNotFound, mcp.CodeSessionNotFound)
		srv.ResourceUpdated("a://r")
		stream.WantNext("params.uri", "a://r")
	})
}

func TestAValueWithNoRoomIsAToolError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 10_000}})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "keep"}, func(ctx context.Context, _ struct{}) (string, error) {
			return srv.Keep(ctx, make([]byte, 6000), time.Minute)
		}))
		c := wire.Serve(t, srv, transport.HTTPOptions{}).Join("2026-07-28", heavy)
		c.Call("keep", "{}").OK("-6000")
		c.Call("keep", "{}").WantToolError("expires", "MaxStoredBytes")
		time.Sleep(2 * time.Minute)
		c.Call("keep", "{}").OK("-6000")
	})
}
