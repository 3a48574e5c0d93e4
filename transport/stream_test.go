package transport_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// wantLines expects one line for each text, in order.
func wantLines(t *testing.T, out string, texts ...string) {
	t.Helper()
	lines := strings.SplitAfter(out, "\n")
	if len(lines) != len(texts)+1 {
		t.Fatalf("want %d lines, got:\n%.2000s", len(texts), out)
	}
	for i, text := range texts {
		wire.WantText(t, lines[i], text)
	}
}

func TestInputThatEnds(t *testing.T) {
	const discover = `{"jsonrpc":"2.0","id":"d","method":"server/discover","params":{` + modernMeta + `}}`
	setLevel := `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"error"}}`
	for name, c := range map[string]struct {
		in   []string
		want []string
		took time.Duration
	}{
		"nothing":      {},
		"saved oddly":  {[]string{"\ufeff" + ping + "\r", "\r", " ", ping}, []string{pong, pong}, 0},
		"garbage":      {[]string{"hello", `{"jsonrpc":`, ping}, []string{"-32700", "-32700", pong}, 0},
		"too long":     {[]string{strings.Repeat("x", 1<<20), ping}, []string{"MaxMessageBytes", pong}, 0},
		"never answer": {[]string{`{"method":"a"}`, `{"jsonrpc":"2.0","id":1,"error":1}`, pong, ping}, []string{pong}, 0},
		"both eras":    {[]string{discover, initialize, initialize, setLevel, discover}, []string{"supportedVersions", "serverInfo", "serverInfo", pong, "supportedVersions"}, 0},
		"calls drain":  {[]string{job{Seconds: 20, Text: "late"}.call(2, legacyMeta), ping}, []string{pong, "late"}, 20 * time.Second},
		"drain ends":   {[]string{job{Seconds: 500}.call(2, legacyMeta)}, []string{`"id":2`}, 30 * time.Second},
		"listen ends":  {[]string{listen}, []string{"acknowledged", `"id":"l","result"`, "notifications/cancelled"}, 0},
		"cancelled": {
			[]string{job{Seconds: 500}.call(2, modernMeta), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`, ping},
			[]string{pong}, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out bytes.Buffer
				lines, start := jsonrpc.NewLineStream(strings.NewReader(strings.Join(c.in, "\n")), &out, &jsonrpc.LineOptions{MaxMessageBytes: 1000}), time.Now()
				if err := transport.ServeStream(t.Context(), newServer(t), lines, nil); err != nil {
					t.Error(err)
				}
				wantElapsed(t, start, c.took)
				wantLines(t, out.String(), c.want...)
			})
		})
	}
}

func exchange(t *testing.T, stream jsonrpc.Stream, message string) string {
	t.Helper()
	if err := stream.Write([]byte(message)); err != nil {
		t.Fatal(err)
	}
	reply, err := stream.Read()
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

func TestPipeSizeLimit(t *testing.T) {
	testenv.Large(t)
	text := strings.Repeat("x", 17<<20)
	call := job{Text: text}.call(1, legacyMeta)
	for limit, want := range map[int]string{0: "16777216 bytes", -1: text} {
		synctest.Test(t, func(t *testing.T) {
			stream := transport.Pipe(t.Context(), newServer(t), &transport.StdioOptions{MaxMessageBytes: limit})
			defer stream.Close()
			wire.WantText(t, exchange(t, stream, call), want)
			wire.WantText(t, exchange(t, stream, ping), pong)
		})
	}
}

func TestClosingAPipeCancelsItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t)
		stream := transport.Pipe(t.Context(), srv, nil)
		for id := range 100 {
			wire.WantText(t, exchange(t, stream, job{Reports: 1, Seconds: 500}.call(id, legacyMeta)), "progress")
		}
		_ = stream.Close()
		srv.wantJobs(t, 0, 100)
	})
}

func TestServeStreamEndsWithItsContext(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second} {
		for range 20 {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), after)
				defer cancel()
				in, _ := io.Pipe()
				start := time.Now()
				if err := transport.ServeStream(ctx, newServer(t), jsonrpc.NewLineStream(in, io.Discard, nil), nil); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("after %v: %v", after, err)
				}
				wantElapsed(t, start, after)
			})
		}
	}
}

func TestShutdownEndsAPipeAfterItsReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t)
		stream := transport.Pipe(t.Context(), srv, nil)
		defer stream.Close()
		time.AfterFunc(time.Second, func() { _ = srv.Shutdown(t.Context()) })
		wire.WantText(t, exchange(t, stream, job{Seconds: 60, Text: "done"}.call(1, legacyMeta)), "done")
		if _, err := stream.Read(); !errors.Is(err, io.EOF) {
			t.Errorf("after the reply: %v", err)
		}
		late := transport.Pipe(t.Context(), srv, nil)
		refusal, _ := late.Read()
		wire.WantText(t, string(refusal), `"code":-31503`, "shutting down")
		if _, err := late.Read(); err == nil || !strings.Contains(err.Error(), "shutting down") {
			t.Errorf("a new pipe: %v", err)
		}
	})
}

func TestStreamClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, start := newServer(t), time.Now()
		in, client := io.Pipe()
		_, out := io.Pipe()
		ended := make(chan error)
		go func() { ended <- transport.ServeStream(t.Context(), srv, jsonrpc.NewLineStream(in, out, nil), nil) }()
		go func() {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(client, job{Text: "x", Repeats: 10_000}.call(1, legacyMeta)+"\n")
			}
		}()
		synctest.Wait()
		srv.ListChanged(mcp.KindTool)
		other := transport.Pipe(t.Context(), srv, nil)
		defer other.Close()
		wire.WantText(t, exchange(t, other, ping), pong)
		wantElapsed(t, start, 0)
		if err := <-ended; err == nil || !strings.Contains(err.Error(), "WriteTimeout") {
			t.Error(err)
		}
		wantElapsed(t, start, 30*time.Second)
	})
}

func TestCallsThatDrainKeepTheirSettingsAndNotices(t *testing.T) {
	const (
		setLevel  = `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"debug"}}`
		subscribe = `{"jsonrpc":"2.0","id":2,"method":"resources/subscribe","params":{"uri":"a://b"}}`
		follow    = `{"jsonrpc":"2.0","id":2,"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":["a://b"]},` + modernMeta + `}}`
		touch     = `{"jsonrpc":"2.0","id":3,"method":"touch"}`
	)
	for script, want := range map[string][]string{
		strings.Join([]string{initialize, setLevel, subscribe, touch}, "\n"): {"resources/updated", "touching", `"id":3,"result"`},
		follow + "\n" + touch: {"resources/updated", `"id":2,"result"`, `"id":3,"result"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			srv, start := newServer(t), time.Now()
			srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://b"}, func(context.Context, string, map[string]string) (string, error) { return "", nil }))
			srv.AddMethod(mcp.MethodInfo{Name: "touch"}, func(ctx context.Context, _ *mcp.Request) (protocol.Result, error) {
				time.Sleep(time.Second)
				mcp.ClientLogger(ctx).Debug("touching")
				srv.ResourceUpdated("a://b")
				return nil, nil
			})
			var out bytes.Buffer
			if err := transport.ServeStream(t.Context(), srv, jsonrpc.NewLineStream(strings.NewReader(script), &out, nil), nil); err != nil {
				t.Error(err)
			}
			wantElapsed(t, start, time.Second)
			wire.WantText(t, out.String(), want...)
		})
	}
}

func TestStreamPeer(t *testing.T) {
	srv := newServer(t)
	srv.AddMethod(mcp.MethodInfo{Name: "who"}, func(_ context.Context, req *mcp.Request) (protocol.Result, error) { return nil, errors.New(req.Peer) })
	var out bytes.Buffer
	lines := jsonrpc.NewLineStream(strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"who"}`), &out, nil)
	if err := transport.ServeStream(t.Context(), srv, lines, &transport.StreamOptions{Peer: "127.0.0.1:7"}); err != nil {
		t.Error(err)
	}
	wantLines(t, out.String(), "127.0.0.1:7")
}
