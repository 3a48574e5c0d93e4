package clientside_test

import (
	"context"
	"encoding/json"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "official" {
		_ = official().Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	m.Run()
}

// official returns a server on the official Go SDK.
func official() *sdk.Server {
	type terms struct {
		A int `json:"a"`
		B int `json:"b"`
	}
	srv := sdk.NewServer(&sdk.Implementation{Name: "official", Version: "1"}, &sdk.ServerOptions{PageSize: 1})
	for _, name := range []string{"add", "sum"} {
		sdk.AddTool(srv, &sdk.Tool{Name: name}, func(_ context.Context, _ *sdk.CallToolRequest, in terms) (*sdk.CallToolResult, map[string]int, error) {
			return nil, map[string]int{"sum": in.A + in.B}, nil
		})
	}
	srv.AddResourceTemplate(&sdk.ResourceTemplate{Name: "page", URITemplate: "official://pages/{id}"},
		func(_ context.Context, r *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: r.Params.URI, Text: "a page"}}}, nil
		})
	srv.AddPrompt(&sdk.Prompt{Name: "hi"}, func(context.Context, *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: &sdk.TextContent{Text: "a greeting"}}}}, nil
	})
	return srv
}

func serveOfficial(t *testing.T, wire string) string {
	srv := official()
	pick := func(*http.Request) *sdk.Server { return srv }
	var h http.Handler = sdk.NewStreamableHTTPHandler(pick, &sdk.StreamableHTTPOptions{Stateless: wire == "stateless"})
	if wire == "sse" {
		h = sdk.NewSSEHandler(pick, nil)
	}
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return web.URL
}

// serveEverything starts server-everything on a Unix socket, since on a port it
// would listen on every interface.
func serveEverything(t *testing.T, mode, path string) client.HTTP {
	dir, err := os.MkdirTemp("", "mcp") // t.TempDir can be too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "s")
	harness.Start(t, harness.Command{Path: harness.Node(t), Args: []string{harness.NodeBin("mcp-server-everything"), mode}, Env: []string{"PORT=" + socket}})
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	eventually(t, func() bool {
		conn, err := dial(t.Context(), "", "")
		return err == nil && conn.Close() == nil
	})
	return client.HTTP{URL: "http://localhost" + path, Client: &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not happen in a minute")
		}
	}
}

// A user makes requests, and checks that their results' JSON holds a text.
type user struct {
	*testing.T
	c      *client.Client
	prefix string
}

func connect(t *testing.T, to client.Endpoint, opts *client.Options) user {
	t.Helper()
	c, err := client.Connect(t.Context(), to, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return user{T: t, c: c}
}

func (u user) gets(want string) func(any, error) {
	return func(result any, err error) {
		u.Helper()
		if got, _ := json.Marshal(result); err != nil || !strings.Contains(string(got), want) {
			u.Errorf("got %.500s, %v; want %s", got, err, want)
		}
	}
}

func (u user) call(tool, args string) (*protocol.CallToolResult, error) {
	return u.c.CallTool(u.Context(), u.prefix+tool, json.RawMessage(args), nil)
}

func all[T any](list iter.Seq2[T, error]) (entries []T, _ error) {
	for entry, err := range list {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (u user) useOfficial() {
	ctx := u.Context()
	u.gets(`"` + u.prefix + `sum"`)(all(u.c.Tools(ctx)))
	u.gets(`"structuredContent":{"sum":5}`)(u.call("add", `{"a":2,"b":3}`))
	u.gets(`"isError":true`)(u.call("add", `{"a":"two"}`))
	u.gets("a page")(u.c.ReadResource(ctx, "official://pages/1", nil))
	u.gets("a greeting")(u.c.GetPrompt(ctx, u.prefix+"hi", nil, nil))
}

func (u user) useEverything() {
	ctx := u.Context()
	u.gets(`"` + u.prefix + `echo"`)(all(u.c.Tools(ctx)))
	u.gets("Echo: héllo")(u.call("echo", `{"message":"héllo"}`))
	u.gets(`"type":"image"`)(u.call("get-tiny-image", `{}`))
	u.gets(`"temperature":`)(u.call("get-structured-content", `{"location":"Chicago"}`))
	u.gets("demo://resource/static/")(all(u.c.Resources(ctx)))
	u.gets("Resource 3")(u.c.ReadResource(ctx, "demo://resource/dynamic/text/3", nil))
	u.gets("Oslo")(u.c.GetPrompt(ctx, u.prefix+"args-prompt", map[string]string{"city": "Oslo"}, nil))
	u.gets("Engineering")(u.c.Complete(ctx, &protocol.CompleteParams{
		Ref:      protocol.Reference{Type: protocol.RefPrompt, Name: u.prefix + "completable-prompt"},
		Argument: protocol.CompleteArgument{Name: "department", Value: "E"},
	}))
	var steps []float64
	u.gets("completed")(u.c.CallTool(ctx, u.prefix+"trigger-long-running-operation", json.RawMessage(`{"duration":0.1,"steps":2}`),
		&client.CallOptions{OnProgress: func(p *protocol.ProgressParams) { steps = append(steps, p.Progress) }}))
	u.gets("[1,2]")(steps, nil)

	const uri = "demo://resource/dynamic/text/1"
	sub, err := u.c.Subscribe(ctx, protocol.SubscriptionFilter{ResourceSubscriptions: []string{uri}})
	if err != nil {
		u.Fatal(err)
	}
	defer sub.Close()
	u.gets("Started")(u.call("toggle-subscriber-updates", `{}`))
	u.gets(uri)(sub.Next(ctx))
	u.gets("Stopped")(u.call("toggle-subscriber-updates", `{}`))
}

func (u user) useFilesystem(dir string) {
	path, _ := json.Marshal(filepath.Join(dir, "note.txt"))
	text := strings.Repeat("línea ", 200_000)
	u.gets(`"outputSchema"`)(all(u.c.Tools(u.Context())))
	u.gets("Successfully wrote")(u.call("write_file", `{"path":`+string(path)+`,"content":"`+text+`"}`))
	u.gets(text)(u.call("read_text_file", `{"path":`+string(path)+`}`))
	u.gets(`"isError":true`)(u.call("read_text_file", `{"path":`+strings.Replace(string(path), "note", "missing", 1)+`}`))
}

func TestClientWithTheOfficialSDK(t *testing.T) {
	for wire, want := range map[string]protocol.Version{"stdio": modern, "stateless": modern, "sessions": legacy, "sse": legacy} {
		t.Run(wire, func(t *testing.T) {
			var to client.Endpoint = client.Command{Path: os.Args[0], Args: []string{"official"}}
			if wire != "stdio" {
				to = client.HTTP{URL: serveOfficial(t, wire)}
			}
			u := connect(t, to, nil)
			u.gets(string(want))(u.c.Server().Version, nil)
			u.useOfficial()
			for _, v := range protocol.Versions()[1:] {
				connect(t, to, &client.Options{Version: v}).useOfficial()
			}
		})
	}
}

func TestClientWithEverything(t *testing.T) {
	for wire, to := range map[string]client.Endpoint{
		"stdio": client.Command{Path: harness.Node(t), Args: []string{harness.NodeBin("mcp-server-everything")}},
		"http":  serveEverything(t, "streamableHttp", "/mcp"),
		"sse":   serveEverything(t, "sse", "/sse"),
	} {
		t.Run(wire, func(t *testing.T) {
			u := connect(t, to, &client.Options{
				Capabilities: protocol.ClientCapabilities{Sampling: protocol.Fields{}},
				Answer: func(context.Context, protocol.InputRequest) (any, error) {
					return json.RawMessage(`{"role":"assistant","model":"m","content":{"type":"text","text":"a sampled reply"}}`), nil
				},
			})
			u.useEverything()
			u.gets("a sampled reply")(u.call("trigger-sampling-request", `{"prompt":"hi"}`))
		})
	}
}

func TestClientWithFilesystem(t *testing.T) {
	dir := t.TempDir()
	connect(t, client.Command{Path: harness.Node(t), Args: []string{harness.NodeBin("mcp-server-filesystem"), dir}}, nil).useFilesystem(dir)
}

func TestGatewayWithAllOfThem(t *testing.T) {
	dir := t.TempDir()
	gateway := startGateway(t, map[string]any{
		"everything": map[string]any{"command": harness.Node(t), "args": []string{harness.NodeBin("mcp-server-everything")}},
		"files":      map[string]any{"command": harness.Node(t), "args": []string{harness.NodeBin("mcp-server-filesystem"), dir}},
		"official":   map[string]any{"url": serveOfficial(t, "stateless")},
		"old":        map[string]any{"url": serveOfficial(t, "sse")},
		"broken":     map[string]any{"command": filepath.Join(dir, "no-such-server")},
	})
	eventually(t, func() bool { return strings.Count(gateway.Output(), "gateway: connected") == 4 })
	for _, v := range []protocol.Version{legacy, modern} {
		for _, form := range []string{"all", "scoped"} {
			t.Run(string(v)+"/"+form, func(t *testing.T) {
				of := func(server string) user {
					if form == "scoped" {
						return connect(t, client.HTTP{URL: gateway.URL() + "/" + server}, &client.Options{Version: v})
					}
					u := connect(t, client.HTTP{URL: gateway.URL()}, &client.Options{Version: v})
					u.prefix = server + "__"
					return u
				}
				of("everything").useEverything()
				of("files").useFilesystem(dir)
				of("official").useOfficial()
				of("old").useOfficial()
			})
		}
	}
	if err := gateway.Stop(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}

func TestGatewayOnStdio(t *testing.T) {
	path := writeConfig(t, map[string]any{"official": map[string]any{"command": os.Args[0], "args": []string{"official"}}})
	u := connect(t, client.Command{Path: harness.Build(t, "cmd/tenon"), Args: []string{"gateway", "-config", path}}, nil)
	u.prefix = "official__"
	u.useOfficial()
}
