package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// inBackground runs f, and returns its value when asked.
func inBackground[T any](f func() T) chan T {
	done := make(chan T, 1)
	go func() { done <- f() }()
	return done
}

func TestShutdownDrainsHTTP(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		p := visit(t, srv, v)
		stream, call := p.Follow(), p.StartCall("wait")
		done := inBackground(func() error { return errors.Join(srv.Shutdown(t.Context()), p.Server.Shutdown(t.Context())) })

		ended := stream.Reply()
		if v == modernRev {
			ended.OK(`"resultType":"complete"`, protocol.MetaSubscriptionID)
		}
		wantSame(t, "the stream was cut", ended.Broken, false)
		p.Call("wait", "{}").Want(503, mcp.CodeUnavailable, "shutting down")
		time.Sleep(time.Minute)
		wantSame(t, "returned early", len(done), 0)
		close(g.open)
		call.Reply().OK("opened")
		wantSame(t, "error", <-done, nil)
		wantSame(t, "a second time", srv.Shutdown(t.Context()), nil)
	})
}

func TestShutdownStillTakesAnswers(t *testing.T) {
	onWires(t, protocol.Handshake|protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("ask", askName))
		opts := answering("")
		done := make(chan error, 1)
		opts.Answer = func(ctx context.Context, q protocol.InputRequest) (any, error) {
			go func() { done <- srv.Shutdown(t.Context()) }()
			time.Sleep(time.Minute)
			return answering(acceptAnn).Answer(ctx, q)
		}
		wantSame(t, "answer", outcomeOf(dial(srv, opts).CallTool(t.Context(), "ask", nil, nil)), "{Ann 30}")
		wantSame(t, "error", <-done, nil)
	})
}

func TestShutdownCancelsAtTheDeadline(t *testing.T) {
	onWires(t, 0, func(t *testing.T, v protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		srv.AddMethod(mcp.MethodInfo{Name: "x/wait"}, func(ctx context.Context, _ *mcp.Request) (protocol.Result, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		c := dial(srv, client.Options{})
		sub, err := c.Subscribe(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true})
		if err != nil {
			t.Fatal(err)
		}
		call := inBackground(func() string { return outcomeOf(c.CallTool(t.Context(), "wait", nil, nil)) })
		custom := inBackground(func() string { return outcomeOf(nil, c.Call(t.Context(), "x/wait", nil, nil, nil)) })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		wantSame(t, "error", srv.Shutdown(ctx), context.DeadlineExceeded)
		wantSame(t, "time", time.Since(start), time.Minute)
		wantSame(t, "cancelled", g.cancelled.Load(), 1)
		wire.WantText(t, <-call, "shut down", "-31503")
		wire.WantText(t, <-custom, "shut down", "-31503")
		if v == modernRev { // A legacy client may open its stream again.
			_, err := sub.Next(t.Context())
			wantSame(t, "end of the subscription", err, io.EOF)
		}
	})
}

func TestShutdownOutlastsNoStubbornTool(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		release := make(chan struct{})
		defer close(release)
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("t", func(context.Context) (string, error) { <-release; return "", nil }))
		visit(t, srv, v).StartCall("t")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		start := time.Now()
		wantSame(t, "error", srv.Shutdown(ctx), context.Canceled)
		wantSame(t, "time", time.Since(start), time.Second)
	})
}

// A urlWatcher is a log that passes on the URL that Run serves.
type urlWatcher chan string

func (w urlWatcher) Write(line []byte) (int, error) {
	if url := regexp.MustCompile(`http://\S+`).Find(line); url != nil {
		w <- string(url)
	}
	return len(line), nil
}

func TestRunOverHTTP(t *testing.T) {
	for addr, grace := range map[string]time.Duration{":0": -1, "0": time.Nanosecond} {
		urls, entered, finish := make(urlWatcher, 1), make(chan struct{}), make(chan struct{})
		srv := quietServer(mcp.Options{Logger: slog.New(slog.NewTextHandler(urls, nil))})
		srv.AddTools(plainTool("t", func(ctx context.Context) (string, error) {
			close(entered)
			select {
			case <-finish:
				return "finished", nil
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		done := inBackground(func() error { return srv.Run(ctx, &mcp.RunOptions{Addr: addr, Grace: grace}) })
		url := <-urls
		wire.WantText(t, url, "http://127.0.0.1:", "/mcp")
		c, err := client.Connect(t.Context(), client.HTTP{URL: url}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		sub, err := c.Subscribe(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true})
		if err != nil {
			t.Fatal(err)
		}
		call := inBackground(func() string { return outcomeOf(c.CallTool(t.Context(), "t", nil, nil)) })
		<-entered
		stop()
		_, err = sub.Next(t.Context())
		wantSame(t, "end of the stream", err, io.EOF)
		if grace < 0 {
			close(finish)
			wantSame(t, "result", <-call, "finished")
			wantSame(t, "error", <-done, nil)
		} else {
			wire.WantText(t, <-call, "shut down")
			wantSame(t, "cut short", errors.Is(<-done, context.DeadlineExceeded), true)
		}
	}
}

func TestRunReportsATakenAddress(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	wire.WantText(t, quietServer(mcp.Options{}).Run(t.Context(), &mcp.RunOptions{Addr: taken.Addr().String()}), taken.Addr().String())
}

// TestRunOverStdio is also the server, in a process of its own.
func TestRunOverStdio(t *testing.T) {
	if os.Getenv("TENON_TEST_RUN") != "" {
		ctx, stop := context.WithCancel(t.Context())
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("stop", func(call context.Context) (string, error) {
			stop()
			return "finished", call.Err()
		}), namedTool("t"))
		if err := srv.Run(ctx, nil); err != nil {
			t.Fatal(err)
		}
		return
	}
	for tool, want := range map[string]string{"t": `"text":"t"`, "stop": `"text":"finished"`} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRunOverStdio$")
		cmd.Env = append(os.Environ(), "TENON_TEST_RUN=1")
		input, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(input, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`+"\n", tool)
		if tool == "t" { // The other stops with its input open.
			input.Close()
		}
		output, err := cmd.Output()
		wantSame(t, "exit", err, nil)
		wire.WantText(t, output, want)
	}
}
