package clientcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// TestMain is also the server that the tests run as a command.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "serve" {
		fmt.Fprintln(os.Stderr, "starting up")
		_ = newServer().Run(context.Background(), nil)
		return
	}
	os.Exit(m.Run())
}

type order struct {
	Item  string   `json:"item" jsonschema:"what to buy"`
	Count int64    `json:"count,omitzero"`
	Rush  bool     `json:"rush,omitzero"`
	Tags  []string `json:"tags,omitzero"`
}

type address struct {
	City  string `json:"city"`
	Floor int    `json:"floor,omitzero"`
}

func newServer() *mcp.Server {
	text := func(name string, f func(context.Context) (string, error)) mcp.Tool {
		return mcp.NewTool(mcp.ToolInfo{Name: name}, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) })
	}
	srv := mcp.NewServer("shop", "1.2", &mcp.Options{Instructions: "Buy things."})
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "order", Description: "Order an item.\nMore."}, func(ctx context.Context, in order) (string, error) {
			mcp.Progress(ctx, 1, 2, "packing")
			return fmt.Sprintf("%q %d %t %q", in.Item, in.Count, in.Rush, in.Tags), nil
		}),
		text("fail", func(context.Context) (string, error) { return "", errors.New("sold \x1b[2Jout") }),
		text("hang", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }),
		text("ship", func(ctx context.Context) (string, error) {
			to, err := mcp.Elicit[address](ctx, "to", "Where to?")
			return fmt.Sprint(to), err
		}),
		text("pay", func(ctx context.Context) (string, error) {
			return "paid", mcp.ElicitURL(ctx, "pay", "Pay here.", "https://pay.example.com/1")
		}),
		text("roots", func(ctx context.Context) (string, error) {
			roots, err := mcp.Roots(ctx, "roots")
			return fmt.Sprint(roots), err
		}),
		mcp.NewTool(mcp.ToolInfo{Name: "job", Tasks: mcp.TasksRequired}, func(context.Context, struct{}) (string, error) { return "done", nil }),
	)
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "shop://logo", Name: "logo", MIMEType: "image/png"},
		func(context.Context, string, map[string]string) ([]byte, error) { return []byte{0x89, 0, 0xff}, nil }))
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "review"}, func(_ context.Context, in struct {
		Item string `json:"item"`
	}) (string, error) {
		return "Review " + in.Item, nil
	}))
	return srv
}

// An outcome is what one run gives. want checks that stdout is equal and stderr contained.
type outcome struct {
	status         int
	stdout, stderr string
}

func runCLI(t *testing.T, sys *command.System, stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	sys.Stdin, sys.Stdout, sys.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := New().Run(t.Context(), sys, append([]string{"-tokens", filepath.Join(t.TempDir(), "tokens.json")}, args...))
	return outcome{command.Report(&stderr, err), stdout.String(), stderr.String()}
}

func (got outcome) want(t *testing.T, what any, want outcome) {
	t.Helper()
	if got.status != want.status || got.stdout != want.stdout || !strings.Contains(got.stderr, want.stderr) {
		t.Errorf("%v:\n got %#v\nwant %#v", what, got, want)
	}
}

func serve(t *testing.T) string {
	web := httptest.NewServer(transport.NewHTTPHandler(newServer(), nil))
	t.Cleanup(web.Close)
	return web.URL
}

func TestActionsInBothEras(t *testing.T) {
	url := serve(t)
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		for _, c := range []struct {
			words, stdin string
			want         outcome
		}{
			{"info", "", outcome{0, "shop 1.2, protocol " + version + "\n\nBuy things.\n", ""}},
			{"tools order", "", outcome{0, "order\n\nOrder an item.\nMore.\n\n  item (string; required)\n      what to buy\n  count (integer)\n  rush (boolean)\n  tags (list of string)\n", ""}},
			{"call order item=007 count=9007199254740993 rush=yes tags=a,b", "", outcome{0, `"007" 9007199254740993 true ["a" "b"]` + "\n", "50% packing"}},
			{`call order item=a=b tags:=["a,b"]`, "", outcome{0, `"a=b" 0 false ["a,b"]` + "\n", ""}},
			{"call order -", "\ufeff{\"item\": \"x\"}\r\n", outcome{0, `"x" 0 false []` + "\n", ""}},
			{"call order item=x count=many", "", outcome{2, "", "count: want integer"}},
			{"call order {item}", "", outcome{2, "", "not JSON"}},
			{"call order", "", outcome{1, "", "item"}},
			{"call fail", "", outcome{1, "", "sold \ufffd[2Jout"}},
			{"call nothing", "", outcome{3, "", "nothing"}},
			{"call hang -timeout 200ms", "", outcome{3, "", "no answer in time"}},
			{"call ship", "y\r\nOslo\r\n3\r\n", outcome{0, "{Oslo 3}\n", "The server asks: Where to?"}},
			{"call ship", "y\nOslo\n\n", outcome{0, "{Oslo 0}\n", ""}},
			{"call ship", "y\nOslo\nhigh\n", outcome{2, "", "tenon: floor: want integer"}},
			{"call ship", "n\n", outcome{1, "", "declined"}},
			{"call ship", "", outcome{1, "", "no more input"}},
			{"call pay", "y\n", outcome{0, "paid\n", "https://pay.example.com/1"}},
			{"resources", "", outcome{0, "shop://logo  logo\n", ""}},
			{"read shop://logo", "", outcome{0, "\x89\x00\xff", ""}},
			{"prompts", "", outcome{0, "review item=  \n", ""}},
			{"prompt review item=tea", "", outcome{0, "user: Review tea\n", ""}},
			{"buy", "", outcome{2, "", `no action "buy"`}},
			{"read", "", outcome{2, "", "wrong number of arguments"}},
		} {
			runCLI(t, &command.System{}, c.stdin, append([]string{url, "-protocol", version}, strings.Fields(c.words)...)...).want(t, version+" "+c.words, c.want)
		}
	}
}

func TestTaskAndRoots(t *testing.T) {
	url, dir := serve(t), t.TempDir()
	runCLI(t, &command.System{}, "", url, "call", "job").want(t, "job", outcome{0, "done\n", ""})
	if got := runCLI(t, &command.System{}, "", url, "-root", dir, "call", "roots"); !strings.Contains(got.stdout, filepath.ToSlash(dir)) {
		t.Errorf("got %+v", got)
	}
}

func TestACallWaitsThroughAnInterimResult(t *testing.T) {
	srv := mcp.NewServer("shop", "1", &mcp.Options{Limits: mcp.Limits{TaskWait: 10 * time.Millisecond}})
	waited := make(chan struct{}, 1)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "export", Tasks: mcp.TasksOptional}, func(ctx context.Context, _ struct{}) (string, error) {
		ctx, err := mcp.Detach(ctx)
		select {
		case <-waited:
		case <-ctx.Done():
		}
		return "exported", err
	}))
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Name == "wait_for_task" && len(waited) == 0 {
				waited <- struct{}{}
			}
			return next(ctx, req)
		}
	})
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	defer web.Close()
	runCLI(t, &command.System{}, "", web.URL, "-protocol", "2025-11-25", "call", "export").want(t, "export", outcome{0, "exported\n", ""})
}

func TestJSONOfAFailedCall(t *testing.T) {
	got := runCLI(t, &command.System{}, "", serve(t), "call", "fail", "-json")
	var result protocol.CallToolResult
	if err := json.Unmarshal([]byte(got.stdout), &result); err != nil || got.status != 1 || !result.IsError || result.Content[0].Text != "sold \x1b[2Jout" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCommand(t *testing.T) {
	runCLI(t, &command.System{}, "y\nOslo\n\n", "call", "ship", "--", os.Args[0], "-json", "serve").want(t, "ship", outcome{0, "{Oslo 0}\n", "starting up"})
	runCLI(t, &command.System{}, "", "--", "no-such-program").want(t, "missing", outcome{3, "", "no-such-program"})
}

// scripted serves a fixed "result" or "error" member for each method, and counts the requests.
func scripted(t *testing.T, replies map[string]string) (url string, counts map[string]*atomic.Int32) {
	counts = map[string]*atomic.Int32{}
	for method := range replies {
		counts[method] = new(atomic.Int32)
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
		}
		if json.NewDecoder(r.Body).Decode(&req) != nil || req.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		reply, ok := replies[req.Method]
		if ok {
			counts[req.Method].Add(1)
		} else {
			reply = `"error":{"code":-32601,"message":"unknown method"}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, req.ID, reply)
	}))
	t.Cleanup(web.Close)
	return web.URL, counts
}

func TestARequiredPageIsShown(t *testing.T) {
	url, _ := scripted(t, map[string]string{
		"initialize": `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`,
		"tools/list": `"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`,
		"tools/call": `"error":{"code":-32042,"message":"sign in","data":` +
			`{"elicitations":[{"mode":"url","elicitationId":"1","message":"Connect.","url":"https://example.com/connect"}]}}`,
	})
	runCLI(t, &command.System{}, "", url, "call", "t").want(t, "call", outcome{3, "", "\n  https://example.com/connect\n"})
}

func TestAnErrorsDataIsShown(t *testing.T) {
	for data, want := range map[string]string{
		`{"field":"due_date"}`:                "(code -32602)\ndata: {\"field\":\"due_date\"}\n",
		`"` + strings.Repeat("x", 9998) + `"`: "x… (10000 bytes in all)\n",
	} {
		url, _ := scripted(t, map[string]string{
			"initialize": `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`,
			"tools/list": `"result":{"tools":[{"name":"t"}]}`,
			"tools/call": `"error":{"code":-32602,"message":"bad date","data":` + data + `}`,
		})
		runCLI(t, &command.System{}, "", url, "call", "t").want(t, "call", outcome{3, "", want})
	}
}

func TestATaskThatCannotBeAnsweredIsCancelled(t *testing.T) {
	url, counts := scripted(t, map[string]string{
		"server/discover": `"result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`,
		"tools/list":      `"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`,
		"tools/call":      `"result":{"resultType":"task","taskId":"1","status":"working"}`,
		"tasks/get":       `"result":{"taskId":"1","status":"input_required","inputRequests":{"q":{"method":"roots/list"}}}`,
		"tasks/cancel":    `"result":{}`,
	})
	runCLI(t, &command.System{}, "", url, "call", "t").want(t, "call", outcome{3, "", "roots/list"})
	if n := counts["tasks/cancel"].Load(); n != 1 {
		t.Errorf("got %d cancellations", n)
	}
}

func TestServerOfAFile(t *testing.T) {
	url := serve(t)
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir()) // The user's own bans would hold for the file.
	runCLI(t, &command.System{}, "", "shop").want(t, "no file", outcome{2, "", "name a server"})
	err := os.WriteFile(".mcp.json", []byte(`{"inputs": [{"id": "key", "password": true}], "mcpServers": {
		"shop": {"url": "`+url+`", "includeTools": ["order", "hang"], "timeout": "100ms"},
		"other": {"url": "`+url+`", "headers": {"Key": "${input:key}"}}}}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	for words, want := range map[string]outcome{
		"":               {0, "other\nshop\n", ""},
		"shop":           {0, "hang   \norder  Order an item.\n", ""},
		"shop call fail": {2, "", `.mcp.json does not allow the tool "fail"`},
		"shop call hang": {3, "", "no answer in time"},
		"other":          {2, "", "set the environment variable INPUT_KEY"},
		"shoop":          {2, "", `no server is named "shoop"`},
	} {
		runCLI(t, &command.System{}, "", strings.Fields(words)...).want(t, words, want)
	}
}

func TestAFilesWarningsAreShown(t *testing.T) {
	path, url := filepath.Join(t.TempDir(), "servers.json"), serve(t)
	err := os.WriteFile(path, []byte(`{"mcpServers": {"shop": {"url": "`+url+`", "includeTools": ["hang"]}}, "stray": {"url": "`+url+`"}}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	const warning = "/stray: ignored: if this is a server"
	for words, want := range map[string]outcome{"": {0, "shop\n", warning}, "shop -timeout 1m": {0, "hang  \n", warning}, "stray": {2, "", warning}} {
		runCLI(t, &command.System{}, "", append(strings.Fields(words), "-config", path)...).want(t, words, want)
	}
}

func TestAKeyboardIsAskedAgain(t *testing.T) {
	var stderr strings.Builder
	term := newTerminal(strings.NewReader("maybe\ny\n\nhuge\ns\na,z\na, b\n\n"), &stderr, &stderr)
	term.inIsKeyboard = true
	result, err := term.elicit(t.Context(), []byte(`{"message": "?", "requestedSchema": {"required": ["size"], "properties": {
		"size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}]},
		"extras": {"type": "array", "items": {"enum": ["a", "b"]}},
		"count": {"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}], "default": 2}}, "$defs": {"n": {"type": "integer"}}}}`))
	if err != nil || string(result.Content) != `{"count":2,"extras":["a","b"],"size":"s"}` || !strings.Contains(stderr.String(), "count (integer; default 2)") {
		t.Errorf("got %+v, %v after:\n%s", result, err, &stderr)
	}
}
