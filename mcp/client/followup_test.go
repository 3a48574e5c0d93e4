package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestRoundsWithoutAQuestionArePaced(t *testing.T) {
	// The client pauses in the modern era, and the server in a legacy one and in a task.
	for _, test := range []struct {
		v        protocol.Version
		detached bool
	}{{modern, false}, {legacy, false}, {modern, true}} {
		synctest.Test(t, func(t *testing.T) {
			srv, began := newServer(mcp.Options{}), time.Now()
			var runs []time.Duration
			addTool(srv, "busy", func(ctx context.Context) (string, error) {
				if test.detached {
					_, _ = mcp.Detach(ctx) // Without it, the times differ.
				}
				if runs = append(runs, time.Since(began)); len(runs) < 7 {
					return "", &mcp.InputRequired{State: "later"}
				}
				return "done", nil
			})
			c := connect(t, client.InMemory(t.Context(), srv), client.Options{Version: test.v, MaxRounds: 9})
			if got := text(t, c, "busy", nil) + fmt.Sprint(runs); got != "done[0s 50ms 150ms 350ms 750ms 1.25s 1.75s]" {
				t.Errorf("%v: got %s", test, got)
			}

			runs = nil
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			_, err := c.CallTool(ctx, "busy", nil, nil)
			time.Sleep(time.Minute)
			synctest.Wait()
			if !errors.Is(err, context.DeadlineExceeded) || !test.detached && len(runs) != 2 {
				t.Errorf("%v: cancelled with %v after %d runs", test, err, len(runs))
			}
		})
	}
}

func TestCallOptionsGoWithEveryRequestAboutATask(t *testing.T) {
	opts := &client.CallOptions{
		Capabilities: &protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}},
		Meta:         protocol.Fields{"example.com/tenant": []byte("7")}, LogLevel: "debug",
	}
	c, s := scripted(t, modern, client.Options{}, fake.Script{
		"tools/call":   fake.Replies(`{"resultType":"task","taskId":"mine","status":"working"}`),
		"tasks/update": fake.Replies(`{}`), "tasks/cancel": fake.Replies(`{}`),
		"tasks/get": func(r *fake.Request) {
			if string(r.Param("taskId")) == `"broken"` {
				r.Fail(200, -32603, "broken")
			} else {
				r.Reply(`{"taskId":"mine","status":"completed","result":` + done + `}`)
			}
		},
	})
	wantIn := func(method string, nth int, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if got := s.Got(method); len(got) <= nth || !strings.Contains(string(got[nth].Param("_meta")), part) {
				t.Errorf("request %d of %s lacks %s", nth, method, part)
			}
		}
	}
	answering := *opts
	answering.Input.InputResponses = protocol.Fields{"q": []byte(`{}`)}
	_, err := c.WaitTask(t.Context(), "broken", &answering)
	wantError(t, err, "broken")
	for _, method := range []string{"tasks/update", "tasks/get", "tasks/cancel"} {
		wantIn(method, 0, protocol.ExtensionTasks, "example.com/tenant", "debug")
	}

	_, err = c.CallTool(t.Context(), "t", nil, opts)
	wantError(t, err, "mine")
	_, getting := c.GetTask(t.Context(), "mine")
	_, waiting := c.WaitTask(t.Context(), "mine", nil)
	if err := errors.Join(getting, waiting, c.CancelTask(t.Context(), "mine")); err != nil {
		t.Error(err)
	}
	wantIn("tasks/get", 1, protocol.ExtensionTasks)
	wantIn("tasks/get", 2, protocol.ExtensionTasks)
	wantIn("tasks/cancel", 1, protocol.ExtensionTasks)
}

func TestCallOptionsGoWithTheListThatACallReads(t *testing.T) {
	c, s := scripted(t, modern, client.Options{}, fake.Script{"tools/call": func(r *fake.Request) { r.Fail(400, protocol.CodeHeaderMismatch, "headers") }})
	_, err := c.CallTool(t.Context(), "t", nil, &client.CallOptions{Meta: protocol.Fields{"example.com/tenant": []byte("7")}})
	wantError(t, err, "headers")
	if meta := string(s.Got("tools/list")[0].Param("_meta")); !strings.Contains(meta, "example.com/tenant") {
		t.Errorf("the list has the _meta %s", meta)
	}
}
