package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start serves srv until the test ends, and checks that it then stops cleanly.
func start(t *testing.T, srv *mcp.Server) (socket string) {
	dir, err := os.MkdirTemp("", "mcp") // The path of t.TempDir can be too long for a socket.
	must(t, err)
	socket = filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- serve(t.Context(), srv, listener) }()
	t.Cleanup(func() { must(t, errors.Join(<-served, os.RemoveAll(dir))) })
	return socket
}

// connect leaves the client open until the server has stopped.
func connect(t *testing.T, srv *mcp.Server, v protocol.Version) (c *client.Client) {
	t.Cleanup(func() {
		if c != nil {
			_ = c.Close()
		}
	})
	c, err := client.Connect(t.Context(), endpoint(start(t, srv)), &client.Options{Version: v})
	must(t, err)
	return c
}

func TestQuestion(t *testing.T) {
	socket := start(t, newServer())
	for _, v := range protocol.Versions() {
		want := "Hello, Ada, in " + string(v)
		if !v.Has(protocol.FormElicitation) {
			want = "not supported"
		}
		var out strings.Builder
		must(t, call(t.Context(), &out, socket, v))
		if !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %q, want %q", v, &out, want)
		}
	}
}

func TestCancellation(t *testing.T) {
	for _, v := range protocol.Versions() {
		t.Run(string(v), func(t *testing.T) {
			srv, stopped := newServer(), make(chan struct{})
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "wait"}, func(ctx context.Context, _ struct{}) (string, error) {
				mcp.Progress(ctx, 1, 0, "waiting")
				<-ctx.Done()
				close(stopped)
				return "", ctx.Err()
			}))
			c := connect(t, srv, v)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := c.CallTool(ctx, "wait", nil, &client.CallOptions{OnProgress: func(*protocol.ProgressParams) { cancel() }})
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v", err)
			}
			<-stopped
			must(t, c.Call(t.Context(), protocol.MethodListTools, nil, nil, nil))
		})
	}
}

func TestLargeCallsAtOnce(t *testing.T) {
	srv := newServer()
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "echo"}, func(_ context.Context, in nameForm) (string, error) { return in.Name, nil }))
	c := connect(t, srv, "")
	var calls sync.WaitGroup
	for _, letter := range "abcdefgh" {
		calls.Go(func() {
			want := strings.Repeat(string(letter), 1<<19)
			if got, err := c.CallTool(t.Context(), "echo", nameForm{want}, nil); err != nil || got.Content[0].Text != want {
				t.Errorf("call %c got another text, or the error %v", letter, err)
			}
		})
	}
	calls.Wait()
}

func TestBadFramesDoNotEndTheConnection(t *testing.T) {
	conn, err := net.Dial("unix", start(t, newServer()))
	must(t, err)
	stream := &frames{conn: conn}
	defer stream.Close()
	wantReply := func(want string) {
		t.Helper()
		if reply, err := stream.Read(); err != nil || !strings.Contains(string(reply), want) {
			t.Fatalf("got %s, %v; want %q", reply, err, want)
		}
	}

	must(t, binary.Write(conn, binary.BigEndian, uint32(maxFrame+1)))
	wantReply("too large") // Before any of it is sent.
	_, err = conn.Write(make([]byte, maxFrame+1))
	must(t, err)
	for _, garbage := range []string{"", "{"} {
		must(t, stream.Write([]byte(garbage)))
		wantReply("-32700")
	}
	must(t, stream.Write([]byte("{\n\"jsonrpc\": \"2.0\",\n\"id\": 1,\n\"method\": \"tools/list\"\n}")))
	wantReply("greet")
}

func TestFrameCutShort(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		_, _ = far.Write([]byte("\x00\x00\x00\x09{}"))
		_ = far.Close()
	}()
	if message, err := (&frames{conn: near}).Read(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", message, err)
	}
}
