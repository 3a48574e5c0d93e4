package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A slowServer has tools that outlast two waits.
type slowServer struct {
	*mcp.Server
	starts, stops atomic.Int32
}

// inEras runs a test in fake time, with a server that speaks only one revision.
func inEras(t *testing.T, test func(t *testing.T, srv *slowServer, dial func(client.Options) *client.Client)) {
	for _, v := range []protocol.Version{modern, legacy} {
		t.Run(string(v), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := newSlowServer(t, v)
				test(t, srv, func(opts client.Options) *client.Client {
					return connect(t, client.InMemory(t.Context(), srv.Server), opts)
				})
			})
		})
	}
}

func newSlowServer(t *testing.T, v protocol.Version) *slowServer {
	srv := &slowServer{Server: newServer(mcp.Options{Versions: []protocol.Version{v}})}
	t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
	slowly := func(name string, then func(context.Context) (string, error)) {
		addTool(srv.Server, name, func(ctx context.Context) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err == nil {
				_, err = mcp.Once(ctx, "work", func() (bool, error) { return srv.work(ctx) })
			}
			if err != nil {
				return "", err
			}
			return then(ctx)
		})
	}
	slowly("export", func(context.Context) (string, error) { return "exported", nil })
	slowly("break", func(context.Context) (string, error) { return "", jsonrpc.Errorf(1234, "broken") })
	slowly("refuse", func(context.Context) (string, error) { return "", errors.New("sold out") })
	slowly("ask", func(ctx context.Context) (names string, _ error) {
		for _, key := range []string{"first", "last"} {
			form, err := mcp.Elicit[struct{ Name string }](ctx, key, "Who?")
			if err != nil {
				return "", err
			}
			names += form.Name
		}
		return names, nil
	})
	return srv
}

func (s *slowServer) work(ctx context.Context) (bool, error) {
	s.starts.Add(1)
	for page := 1; page <= 3; page++ {
		mcp.Progress(ctx, float64(10*page), 30, fmt.Sprint("page ", page))
		select {
		case <-time.After(40 * time.Second):
		case <-ctx.Done():
			s.stops.Add(1)
			return false, ctx.Err()
		}
	}
	return true, nil
}

func (s *slowServer) want(t *testing.T, starts, stops int32) {
	t.Helper()
	synctest.Wait()
	if s.starts.Load() != starts || s.stops.Load() != stops {
		t.Errorf("the work started %d times and was stopped %d, want %d and %d", s.starts.Load(), s.stops.Load(), starts, stops)
	}
}

const ada = `{"action":"accept","content":{"Name":"Ada"}}`

func answersAda(rounds int) client.Options {
	return client.Options{
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}}, MaxRounds: rounds,
		Answer: func(context.Context, protocol.InputRequest) (any, error) { return json.RawMessage(ada), nil },
	}
}

func withTasks(opts client.Options) client.Options {
	opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
	return opts
}

func startTask(t *testing.T, c *client.Client, tool string) string {
	t.Helper()
	result, err := c.CallTool(t.Context(), tool, nil, nil)
	started, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		t.Fatalf("got %v, %v, want a task", result, err)
	}
	return started.Task.TaskID
}

func wantCode(t *testing.T, err error, code int) {
	t.Helper()
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != code {
		t.Errorf("got %v, want the code %d", err, code)
	}
}

func TestALongCallGivesItsResult(t *testing.T) {
	inEras(t, func(t *testing.T, srv *slowServer, dial func(client.Options) *client.Client) {
		c := dial(answersAda(0))
		var messages []string
		var last float64
		result, err := c.CallTool(t.Context(), "export", nil, &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) {
			if p.Progress <= last {
				t.Errorf("progress went from %v to %v", last, p.Progress)
			}
			messages, last = append(messages, p.Message), p.Progress
		}})
		if err != nil || result.IsError || result.Content[0].Text != "exported" || strings.Join(messages, ",") != "page 1,page 2,page 3" {
			t.Errorf("got %v, %v after %q", result, err, messages)
		}
		if got := text(t, c, "ask", nil); got != "AdaAda" {
			t.Errorf("got %q", got)
		}
		if result, err := c.CallTool(t.Context(), "refuse", nil, nil); err != nil || !result.IsError || result.Content[0].Text != "sold out" {
			t.Errorf("got %v, %v", result, err)
		}
		_, err = c.CallTool(t.Context(), "break", nil, nil)
		wantCode(t, err, 1234)
		srv.want(t, 4, 0)
	})
}

func TestALongCallEndsWithItsContextOrItsClient(t *testing.T) {
	inEras(t, func(t *testing.T, srv *slowServer, dial func(client.Options) *client.Client) {
		c := dial(client.Options{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := c.CallTool(ctx, "export", nil, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		srv.want(t, 1, 1)
		time.AfterFunc(time.Minute, func() { c.Close() })
		if _, err := c.CallTool(t.Context(), "export", nil, nil); !errors.Is(err, jsonrpc.ErrClosed) {
			t.Errorf("got %v", err)
		}
		srv.want(t, 2, 2)
	})
}

func TestAProgramAnswersALongCallItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newSlowServer(t, modern)
		_, err := connect(t, client.InMemory(t.Context(), srv.Server), answersAda(1)).CallTool(t.Context(), "ask", nil, nil)
		needs, ok := errors.AsType[*client.InputRequiredError](err)
		if !ok || len(needs.Result.InputRequests) != 1 {
			t.Fatalf("got %v, want the second question", err)
		}
		input := protocol.Input{RequestState: needs.Result.RequestState, InputResponses: protocol.Fields{}}
		for key := range needs.Result.InputRequests {
			input.InputResponses[key] = []byte(ada)
		}
		c := connect(t, client.InMemory(t.Context(), srv.Server), client.Options{Capabilities: answersAda(0).Capabilities})
		if result, err := c.CallTool(t.Context(), "ask", nil, &client.CallOptions{Input: input}); err != nil || result.Content[0].Text != "AdaAda" {
			t.Errorf("got %v, %v", result, err)
		}
		srv.want(t, 1, 0)
	})
}

func TestAnyClientWaitsForATaskByItsID(t *testing.T) {
	inEras(t, func(t *testing.T, srv *slowServer, dial func(client.Options) *client.Client) {
		var strangers atomic.Int32
		for _, name := range []string{"wait_for_task", "cancel_task"} {
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name}, func(context.Context, map[string]any) (string, error) {
				strangers.Add(1)
				return "", nil
			}))
		}
		starter := dial(withTasks(answersAda(0)))
		for _, c := range []*client.Client{starter, dial(withTasks(answersAda(0))), dial(answersAda(0))} {
			id := startTask(t, starter, "ask")
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := c.WaitTask(brief, id, nil); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			cancel()
			if result, err := c.WaitTask(t.Context(), id, nil); err != nil || result.Content[0].Text != "AdaAda" {
				t.Errorf("got %v, %v", result, err)
			}
			id = startTask(t, starter, "export")
			if err := c.CancelTask(t.Context(), id); err != nil {
				t.Error(err)
			}
			_, err := c.WaitTask(t.Context(), id, nil)
			if e, ok := errors.AsType[*client.TaskError](err); !ok || e.Task.Status != protocol.TaskCancelled {
				t.Errorf("got %v", err)
			}
			_, err = c.WaitTask(t.Context(), "unknown", nil)
			wantCode(t, err, jsonrpc.CodeInvalidParams)
			wantCode(t, c.CancelTask(t.Context(), "unknown"), jsonrpc.CodeInvalidParams)
		}
		if strangers.Load() != 0 {
			t.Error("the client called a tool for its name")
		}
	})
}

func TestWaitTaskTakesAnswersForTheWaitTool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := client.InMemory(t.Context(), newSlowServer(t, modern).Server)
		id := startTask(t, connect(t, to, withTasks(answersAda(0))), "ask")
		c, opts := connect(t, to, client.Options{Capabilities: answersAda(0).Capabilities}), new(client.CallOptions)
		for range 2 {
			_, err := c.WaitTask(t.Context(), id, opts)
			stopped, ok := errors.AsType[*client.TaskError](err)
			if !ok || stopped.Task.TaskID != id || len(stopped.Task.InputRequests) != 1 {
				t.Fatalf("got %v, want a question", err)
			}
			for key := range stopped.Task.InputRequests {
				opts.Input.InputResponses = protocol.Fields{key: []byte(ada)}
			}
		}
		if result, err := c.WaitTask(t.Context(), id, opts); err != nil || result.Content[0].Text != "AdaAda" {
			t.Errorf("got %v, %v", result, err)
		}
	})
}
