package openapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestALargeResponseIsKeptWhole(t *testing.T) {
	testenv.Large(t)
	body := strings.Repeat("a line of text\n", 400_000) + "the end"
	for limit, want := range map[int]string{0: body, 2 << 20: body[:2<<20] + "\nThe response is incomplete: it was cut at 2097152 bytes. Ask for less."} {
		srv := newServer(t, get("/x", ""), &openapi.Options{BaseURL: listen(t, answer(200, "text/plain", body)), MaxResponseBytes: limit})
		if err := overflow.Install(srv, nil); err != nil {
			t.Fatal(err)
		}
		c := mcptest.Connect(t, srv, nil)
		content := c.Tool("op", nil).OK().Content
		if got := c.Resource(content[len(content)-1].Link.URI).OK().Text; got != want {
			t.Errorf("with a limit of %d, %d bytes are kept, want %d", limit, len(got), len(want))
		}
	}
}

// connectAs uses HTTP without a socket. The clients of a local connection would share one holder's memory.
func connectAs(t *testing.T, srv *mcp.Server, subject string) *client.Client {
	handler := transport.NewHTTPHandler(srv, nil)
	web := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r.WithContext(mcp.ContextWithCaller(r.Context(), &mcp.Caller{Subject: subject})))
		return w.Result(), nil
	})}
	c, err := client.Connect(t.Context(), client.HTTP{URL: "http://localhost/mcp", Client: web}, &client.Options{
		Capabilities: protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func detach(next mcp.ToolHandler) mcp.ToolHandler {
	return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
		ctx, err := mcp.Detach(ctx)
		if err != nil {
			return nil, err
		}
		return next(ctx, tool, args)
	}
}

func TestResponsesWaitForMemory(t *testing.T) {
	const calls, size, share = 100, 3 << 20, 72 << 20
	for _, tasks := range []mcp.TaskSupport{mcp.TasksNever, mcp.TasksOptional} {
		synctest.Test(t, func(t *testing.T) {
			var taken atomic.Int64
			finish, piece := make(chan struct{}), strings.Repeat("x", 16<<10)
			api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if mcp.CallerFrom(r.Context()).Subject == "bob" {
					fmt.Fprint(w, strings.Repeat(piece, 10))
					return
				}
				for range size / len(piece) {
					n, _ := io.WriteString(w, piece)
					taken.Add(int64(n))
				}
				<-finish
			})
			srv := newServer(t, get("/x", ""), &openapi.Options{Handler: api, Edit: func(op *openapi.Operation) {
				op.Tool.Tasks = tasks
				op.Trim = func(body []byte) ([]byte, error) { return fmt.Append(nil, len(body)), nil }
			}})
			if tasks != mcp.TasksNever {
				srv.UseTools(detach)
			}
			wantLength := func(c *client.Client, length int) {
				got, err := c.CallTool(t.Context(), "op", nil, nil)
				if task, ok := errors.AsType[*client.TaskError](err); ok {
					got, err = c.WaitTask(t.Context(), task.Task.TaskID, nil)
				}
				if err != nil || got.Content[0].Text != strconv.Itoa(length) {
					t.Errorf("tasks %v: got %v, %v", tasks, got, err)
				}
			}
			ann := connectAs(t, srv, "ann")
			var running sync.WaitGroup
			for range calls {
				running.Go(func() { wantLength(ann, size) })
			}
			if synctest.Wait(); taken.Load() > share || taken.Load() < size {
				t.Errorf("tasks %v: %d MiB of responses are in memory", tasks, taken.Load()>>20)
			}
			wantLength(connectAs(t, srv, "bob"), 10*len(piece))
			close(finish)
			running.Wait()
			_ = srv.Shutdown(t.Context())
		})
	}
}

func TestOpenResponsesLeaveRoomForOthers(t *testing.T) {
	testenv.Large(t)
	for _, open := range []struct{ calls, size int }{{80, 10 << 10}, {10, 3 << 20}, {3, 34 << 20}} {
		synctest.Test(t, func(t *testing.T) {
			finish, piece := make(chan struct{}), strings.Repeat("x", 1<<10)
			api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				size, _ := strconv.Atoi(r.FormValue("size"))
				for range size / len(piece) {
					fmt.Fprint(w, piece)
				}
				if size == open.size {
					<-finish
				}
			})
			srv := newServer(t, get("/x", "{name: size, in: query}"), &openapi.Options{Handler: api, MaxResponseBytes: 50 << 20, Edit: func(op *openapi.Operation) {
				op.Trim = func([]byte) ([]byte, error) { return []byte("done"), nil }
			}})
			call := func(c *client.Client, size int) {
				if got, err := c.CallTool(t.Context(), "op", map[string]int{"size": size}, nil); err != nil || got.Content[0].Text != "done" {
					t.Errorf("%d bytes beside %v: got %v, %v", size, open, got, err)
				}
			}
			ann := connectAs(t, srv, "ann")
			var running sync.WaitGroup
			for range open.calls {
				running.Go(func() { call(ann, open.size) })
			}
			synctest.Wait()
			call(ann, 30<<10)
			call(connectAs(t, srv, "bob"), 5<<20)
			close(finish)
			running.Wait()
		})
	}
}

func TestAWaitForMemoryIsNotTheAPIsTime(t *testing.T) {
	testenv.Large(t)
	synctest.Test(t, func(t *testing.T) {
		// A response takes 10 s for each piece that is read, and the API never finishes the last call's.
		piece := strings.Repeat("x", 1<<20)
		slow := roundTripper(func(r *http.Request) (*http.Response, error) {
			body, w := io.Pipe()
			context.AfterFunc(r.Context(), func() { w.CloseWithError(context.Cause(r.Context())) })
			go func() {
				for range 3 {
					_, _ = io.WriteString(w, piece)
					time.Sleep(10 * time.Second)
				}
				if r.FormValue("hang") == "" {
					w.Close()
				}
			}()
			return &http.Response{StatusCode: http.StatusOK, Body: body, ContentLength: -1}, nil
		})
		srv := newServer(t, get("/x", "{name: hang, in: query}"), &openapi.Options{
			BaseURL: "http://127.0.0.1:1", Client: &http.Client{Transport: slow, Timeout: 40 * time.Second},
			Edit: func(op *openapi.Operation) { op.Trim = func(body []byte) ([]byte, error) { return body[:1], nil } },
		})
		c, began := connectAs(t, srv, "ann"), time.Now()
		var running sync.WaitGroup
		for range 30 {
			running.Go(func() {
				if got, err := c.CallTool(t.Context(), "op", nil, nil); err != nil || got.IsError {
					t.Errorf("got %v, %v", got, err)
				}
			})
		}
		if running.Wait(); time.Since(began) < time.Minute {
			t.Error("no response had to wait")
		}
		mcptest.Connect(t, srv, nil).Tool("op", `{"hang":1}`).WantError("took longer than 40s")
	})
}

func TestCallsThatFanOutTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const share = 72 << 20
		var inMemory atomic.Int64
		piece := strings.Repeat("x", 900<<10)
		srv := newServer(t, get("/x", ""), &openapi.Options{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, piece)
			if now := inMemory.Add(int64(len(piece))); now > share {
				t.Errorf("%d MiB of responses are in memory", now>>20)
			}
			time.Sleep(time.Second)
			inMemory.Add(-int64(len(piece)))
		})})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "many"}, func(ctx context.Context, _ struct{}) (string, error) {
			var inner sync.WaitGroup
			for range 16 {
				inner.Go(func() {
					if got, err := srv.CallTool(ctx, "op", nil); err != nil || got.IsError {
						t.Errorf("got %.100v, %v", got, err)
					}
				})
			}
			inner.Wait()
			return "done", nil
		}))
		c := connectAs(t, srv, "ann")
		var running sync.WaitGroup
		for range 12 {
			running.Go(func() {
				if _, err := c.CallTool(t.Context(), "many", nil, nil); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
	})
}
