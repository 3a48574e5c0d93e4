package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// patient turns a call that hangs into a failure.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// hold starts a call of the tool "hold", and returns once it has reported progress.
func hold(t *testing.T, c *client.Client) <-chan error {
	t.Helper()
	began, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := c.CallTool(patient(t), "hold", nil, &client.CallOptions{OnProgress: func(*protocol.ProgressParams) { close(began) }})
		ended <- err
	}()
	select {
	case <-began:
	case err := <-ended:
		t.Fatal(err)
	}
	return ended
}

func addHold(srv *mcp.Server) (release chan struct{}) {
	release = make(chan struct{})
	addTool(srv, "hold", func(ctx context.Context) (string, error) {
		mcp.Progress(ctx, 1, 0, "")
		select {
		case <-release:
		case <-ctx.Done():
		}
		return "held", nil
	})
	return release
}

func TestOversizedMessageFailsOnlyItsCall(t *testing.T) {
	everywhere(t, func(t *testing.T, srv *mcp.Server, dial func(client.Options) *client.Client) {
		release := addHold(srv)
		addTool(srv, "big", func(context.Context) (string, error) { return strings.Repeat("x", 1<<20), nil })
		c := dial(client.Options{MaxMessageBytes: 2000})
		held := hold(t, c)
		if _, err := c.CallTool(patient(t), "big", nil, nil); !errors.Is(err, jsonrpc.ErrTooLarge) {
			t.Errorf("the oversized reply: %v", err)
		}
		close(release)
		if err := <-held; err != nil {
			t.Errorf("the other call: %v", err)
		}
	})
}

func TestOversizedLineFailsOnlyItsCall(t *testing.T) {
	c := connect(t, subprocess("answers"), client.Options{MaxMessageBytes: 1000})
	held := hold(t, c)
	if _, err := c.CallTool(patient(t), "big", nil, nil); !errors.Is(err, jsonrpc.ErrTooLarge) {
		t.Errorf("a reply with its id last: %v", err)
	}
	text(t, c, "noisy", nil)
	text(t, c, "release", nil)
	if err := <-held; err != nil {
		t.Errorf("the other call: %v", err)
	}
}

func TestLinesAroundTheLimit(t *testing.T) {
	const limit, frame = 1000, len(`{"result":{"x":""},"jsonrpc":"2.0","id":100}`)
	c := connect(t, subprocess("answers"), client.Options{MaxMessageBytes: limit})
	for range 100 { // So that every id below has three digits.
		text(t, c, "pid", nil)
	}
	for size := limit - 5; size < limit+700; size++ {
		_, err := c.CallTool(patient(t), "sized", map[string]int{"n": size - frame}, nil)
		if size <= limit && err != nil || size > limit && !errors.Is(err, jsonrpc.ErrTooLarge) {
			t.Fatalf("%d bytes: %v", size, err)
		}
	}
}

func TestRequestThatTheServerCannotReadFails(t *testing.T) {
	srv := newServer(mcp.Options{})
	release := addHold(srv)
	c := connect(t, client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
		return transport.Pipe(t.Context(), srv, &transport.StdioOptions{MaxMessageBytes: 5000}), nil
	}), client.Options{})
	held := hold(t, c)
	_, err := c.CallTool(patient(t), "hold", map[string]string{"a": strings.Repeat("x", 5000)}, nil)
	wantError(t, err, "too large")
	close(release)
	if err := <-held; err != nil {
		t.Errorf("the other call: %v", err)
	}
}

// ErrSessionExpired invites the caller to send the call again.
func TestCallThatMayHaveRunIsNotCalledExpired(t *testing.T) {
	wantLost := func(t *testing.T, err error) {
		t.Helper()
		if errors.Is(err, client.ErrSessionExpired) || !errors.Is(err, jsonrpc.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
	for _, status := range []int{400, 404, 405, 503} {
		t.Run(fmt.Sprint("resuming gets ", status), func(t *testing.T) {
			c, _ := scripted(t, legacy, client.Options{}, fake.Script{
				"tools/call": func(r *fake.Request) { r.Stream("id: e1\nretry: 1\ndata:\n\n") },
				"GET":        func(r *fake.Request) { r.W.WriteHeader(status) },
			})
			_, err := c.CallTool(t.Context(), "t", nil, nil)
			wantLost(t, err)
		})
	}
	t.Run("another call gets 404", func(t *testing.T) {
		srv := newServer(mcp.Options{})
		addHold(srv)
		var gone atomic.Bool
		web := transport.NewHTTPHandler(srv, nil)
		c := connect(t, client.HTTP{SSE: true, URL: serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if gone.Load() {
				http.NotFound(w, r)
			} else {
				web.ServeHTTP(w, r)
			}
		}))}, client.Options{})
		held := hold(t, c)
		gone.Store(true)
		if _, err := c.CallTool(t.Context(), "t", nil, nil); !errors.Is(err, client.ErrSessionExpired) {
			t.Errorf("the refused call: %v", err)
		}
		wantLost(t, <-held)
	})
	t.Run("the tool's own failure", func(t *testing.T) {
		c, s := scripted(t, legacy, client.Options{}, fake.Script{"tools/call": func(r *fake.Request) { r.Fail(400, -32000, "paid, but no receipt") }})
		if _, err := c.CallTool(t.Context(), "t", nil, nil); errors.Is(err, client.ErrSessionExpired) {
			t.Errorf("got %v", err)
		}
		_, _ = collect(c.Tools(t.Context()))
		wantCount(t, s, "initialize", 1)
	})
}

func TestResumingOutlastsAProxysError(t *testing.T) {
	var resumes atomic.Int32
	var s *fake.Server
	s = fake.Start(t, legacy, fake.Script{
		"tools/call": func(r *fake.Request) { r.Stream("id: e1\nretry: 1\ndata:\n\n") },
		"GET": func(r *fake.Request) {
			switch {
			case r.HTTP.Header.Get("Last-Event-ID") == "": // The session's own stream.
				r.W.WriteHeader(http.StatusMethodNotAllowed)
			case resumes.Add(1) == 1:
				r.W.WriteHeader(http.StatusBadGateway)
			default:
				r.Event(s.Got("tools/call")[0].Response(done))
			}
		},
	})
	text(t, connect(t, client.HTTP{URL: s.URL}, client.Options{}), "t", nil)
	if n := resumes.Load(); n != 2 {
		t.Errorf("the stream was resumed %d times, want 2", n)
	}
}

func TestEmptyCursor(t *testing.T) {
	const first = `{"tools":[{"name":"a"}],"nextCursor":""}`
	c, _ := scripted(t, modern, client.Options{}, fake.Script{"tools/list": func(r *fake.Request) {
		if string(r.Param("cursor")) == `""` {
			r.Reply(`{"tools":[{"name":"b"}]}`)
		} else {
			r.Reply(first)
		}
	}})
	if tools, err := collect(c.Tools(t.Context())); len(tools) != 2 || err != nil {
		t.Errorf("as a cursor: got %d tools and %v", len(tools), err)
	}
	for v, requests := range map[protocol.Version]int{modern: 2, legacy: 1} {
		c, s := scripted(t, v, client.Options{}, fake.Script{"tools/list": fake.Replies(first)})
		if tools, err := collect(c.Tools(t.Context())); len(tools) != 1 || err != nil {
			t.Errorf("as the end, in %s: got %d tools and %v", v, len(tools), err)
		}
		wantCount(t, s, "tools/list", requests)
	}
}

func TestMissingDirectoryIsNamed(t *testing.T) {
	to := subprocess("answers")
	to.Dir = filepath.Join(t.TempDir(), "nowhere")
	_, err := client.Connect(t.Context(), to, nil)
	wantError(t, err, "nowhere")
}
