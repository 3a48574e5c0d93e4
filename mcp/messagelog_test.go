package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// loggedMessages returns the sender and the message of each line of a message log.
func loggedMessages(t *testing.T, path string) (lines []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for text := range strings.Lines(string(data)) {
		var line struct {
			From, Text string
			Message    json.RawMessage
		}
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		lines = append(lines, line.From+" "+line.Text+string(line.Message))
	}
	return lines
}

func TestMessageLogHasEveryMessageOnce(t *testing.T) {
	for _, over := range []wire.Transport{wire.Stdio, wire.Memory, wire.Streamable, wire.SSE} {
		for _, v := range []protocol.Version{modernRev, legacyRev} {
			if over == wire.SSE && v == modernRev {
				continue
			}
			t.Run(fmt.Sprint(over, "/", v), func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "log")
				srv := quietServer(mcp.Options{MessageLog: path})
				srv.AddTools(plainTool("work", func(ctx context.Context) (string, error) {
					mcp.Progress(ctx, 1, 2, "half")
					return "two\nlines", nil
				}))
				c := wire.Dial(t, srv, v, over)
				var want []string
				send := func(replies int, method, params string) {
					body, _, headers := c.Request(method, "%s", params)
					c.Write(body, headers...)
					want = append(want, "client "+body)
					for range replies {
						want = append(want, "server "+c.Next().Data)
					}
				}
				if v == legacyRev {
					send(1, "initialize", c.Client.InitializeParams(v))
				}
				send(2, "tools/call", `"name":"work","_meta":{"progressToken":"p"}`)
				wantSame(t, "log", strings.Join(loggedMessages(t, path), "\n"), strings.Join(want, "\n"))
			})
		}
	}
}

func TestMessageLogHasNoCredentials(t *testing.T) {
	const token = "opaque-credential"
	for _, sse := range []bool{false, true} {
		bubble(t, fmt.Sprint("sse=", sse), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "log")
			srv := quietServer(mcp.Options{MessageLog: path})
			c := wire.NewClient(serve(t, srv), legacyRev).With("Authorization", "Bearer "+token)
			var id string
			srv.AddTools(plainTool("careless", func(context.Context) (string, error) { return "I know " + token + " and " + id, nil }))
			if sse {
				defer c.OpenSSE().HangUp()
				c.Initialize().Wait()
				_, id, _ = strings.Cut(c.Endpoint, "=")
			} else {
				c.OpenSession()
				id = c.Session
			}
			c.Call("careless", `{}`)
			c.Call("careless", `{"password":"typed-by-a-user"}`)
			data, _ := os.ReadFile(path)
			wire.WantText(t, data, "I know [redacted] and [redacted]", `"session":"`, "!"+token, "!"+id, "!typed-by-a-user")
		})
	}
}

func TestMessageLogFile(t *testing.T) {
	var log logBuffer
	path := filepath.Join(t.TempDir(), "folder", "log")
	send := func(srv *mcp.Server) { srv.Handle(t.Context(), &transport.Exchange{Body: []byte("not\nJSON")}) }
	t.Setenv("TENON_MESSAGE_LOG", "")
	send(quietServer(mcp.Options{Logger: log.logger()}))
	wantSame(t, "log by default", log.String(), "")

	t.Setenv("TENON_MESSAGE_LOG", path)
	srv := quietServer(mcp.Options{Logger: log.logger()})
	send(srv)
	wantSame(t, "reports of the missing folder", strings.Count(log.String(), "cannot write the message log"), 1)

	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	send(srv)
	wire.WantText(t, loggedMessages(t, path), "[client not\nJSON server {", "-32700")
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}
