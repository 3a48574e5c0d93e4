package mcp_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

type speedTerms struct {
	A int `json:"a"`
	B int `json:"b"`
}

type speedSum struct {
	Sum int `json:"sum"`
}

type speedText struct {
	Text string `json:"text"`
}

// speedServer has that many tools and templates.
func speedServer(size int) *mcp.Server {
	srv := mcp.NewServer("speed", "1", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "echo"}, func(_ context.Context, in speedText) (speedText, error) { return in, nil }))
	for i := range size {
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: fmt.Sprint("add", i)}, func(_ context.Context, in speedTerms) (speedSum, error) {
			return speedSum{in.A + in.B}, nil
		}))
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: fmt.Sprintf("shelf://%05d/{id}", i)}, func(_ context.Context, _ string, vars map[string]string) (string, error) {
			return vars["id"], nil
		}))
	}
	return srv
}

func speedExchange(method, name, params string) transport.Exchange {
	return transport.Exchange{
		Header: http.Header{protocol.HeaderVersion: {"2026-07-28"}, protocol.HeaderMethod: {method}, protocol.HeaderName: {name}},
		Body: fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{%q:"2026-07-28",%q:{"name":"speed","version":"1"},%q:{}}}}`,
			method, params, protocol.MetaProtocolVersion, protocol.MetaClientInfo, protocol.MetaClientCapabilities),
	}
}

// speedRepeat returns a function that makes an exchange, as a transport would.
func speedRepeat(tb testing.TB, srv *mcp.Server, ex transport.Exchange, want string) func() {
	out := srv.Handle(tb.Context(), &ex)
	if !bytes.Contains(out.Reply, []byte(want)) {
		tb.Fatalf("the reply lacks %s: %.300s", want, out.Reply)
	}
	ex.Buffer = out.Reply[:0]
	return func() {
		if again := srv.Handle(context.Background(), &ex); len(again.Reply) != len(out.Reply) {
			tb.Fatalf("the reply changed: %.300s", again.Reply)
		}
	}
}

const speedAdd = `"name":"add0","arguments":{"a":1,"b":2},`

func speedCall(tb testing.TB, tools int) func() {
	return speedRepeat(tb, speedServer(tools), speedExchange(protocol.MethodCallTool, "add0", speedAdd), `{"sum":3}`)
}

func speedList(tb testing.TB, tools int) func() {
	return speedRepeat(tb, speedServer(tools), speedExchange(protocol.MethodListTools, "", ""), fmt.Sprintf(`"add%d"`, tools-1))
}

func speedSourceList(tb testing.TB, tools int) func() {
	src := new(listSource[mcp.Tool])
	for i := range tools {
		src.items = append(src.items, mcp.NewTool(mcp.ToolInfo{Name: fmt.Sprint("add", i)}, func(_ context.Context, in speedTerms) (speedSum, error) {
			return speedSum{in.A + in.B}, nil
		}))
	}
	srv := speedServer(0)
	srv.AddToolSource(src)
	return speedRepeat(tb, srv, speedExchange(protocol.MethodListTools, "", ""), fmt.Sprintf(`"add%d"`, tools-1))
}

func speedRead(tb testing.TB, templates int) func() {
	uri := fmt.Sprintf("shelf://%05d/last", templates-1)
	return speedRepeat(tb, speedServer(templates), speedExchange(protocol.MethodReadResource, uri, `"uri":"`+uri+`",`), `"text":"last"`)
}

func speedEcho(tb testing.TB, kilobytes int) func() {
	const line = `\tif err := check(\"a line of source text\"); err != nil {\n`
	args := `{"text":"` + strings.Repeat(line, kilobytes*1000/len(line)) + `"}`
	return speedRepeat(tb, speedServer(0), speedExchange(protocol.MethodCallTool, "echo", `"name":"echo","arguments":`+args+`,`), args)
}

func speedSessionCall(tb testing.TB, tools int) func() {
	srv := speedServer(tools)
	session := srv.Handle(tb.Context(), &transport.Exchange{
		Body: []byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"speed","version":"1"}}}`),
	}).SessionID
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + strings.TrimSuffix(speedAdd, ",") + `}}`
	return speedRepeat(tb, srv, transport.Exchange{SessionID: session, Body: []byte(body)}, `{"sum":3}`)
}

type speedSender struct{ got *sync.WaitGroup }

func (s speedSender) Send(transport.Event) error {
	s.got.Done()
	return nil
}

func speedChange(tb testing.TB, streams int) func() {
	srv := speedServer(1)
	var got, open sync.WaitGroup
	got.Add(streams)
	for range streams {
		ex := speedExchange(protocol.MethodListen, "", `"notifications":{"toolsListChanged":true},`)
		ex.Sender = speedSender{&got}
		open.Go(func() { srv.Handle(tb.Context(), &ex) })
	}
	tb.Cleanup(open.Wait)
	got.Wait()
	return func() {
		got.Add(streams)
		srv.ListChanged(mcp.KindTool)
		got.Wait()
	}
}

// speedFiles reads all pages of a folder's list.
func speedFiles(tb testing.TB, files int) func() {
	folder := fstest.MapFS{}
	for i := range files {
		folder[fmt.Sprintf("%d.txt", i)] = &fstest.MapFile{}
	}
	srv := speedServer(0)
	srv.AddResourceSource(mcp.NewFS(folder, nil))
	return func() {
		listed := 0
		for params := ""; listed == 0 || params != ""; {
			ex := speedExchange(protocol.MethodListResources, "", params)
			reply := srv.Handle(context.Background(), &ex).Reply
			if listed, params = listed+bytes.Count(reply, []byte(`"uri"`)), ""; listed == 0 {
				tb.Fatalf("%.300s", reply)
			}
			if cursor := speedCursor.Find(reply); cursor != nil {
				params = `"c` + string(cursor[len(`"nextC`):]) + ","
			}
		}
		if listed != files {
			tb.Fatalf("%d files were listed", listed)
		}
	}
}

var speedCursor = regexp.MustCompile(`"nextCursor":"[^"]*"`)

// speedUpdate replaces one resource among many, and reads it.
func speedUpdate(tb testing.TB, resources int) func() {
	srv, all := speedServer(0), make([]mcp.Resource, resources)
	for i := range all {
		all[i] = namedResource(fmt.Sprint("doc://", i))
	}
	srv.AddResources(all...)
	read := speedRepeat(tb, srv, speedExchange(protocol.MethodReadResource, "doc://7", `"uri":"doc://7",`), `"text":"doc://7"`)
	list := speedRepeat(tb, srv, speedExchange(protocol.MethodListResources, "", ""), `"doc://0"`)
	return func() {
		if err := srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindResource, Name: "doc://7"}}, Resources: all[7:8]}); err != nil {
			tb.Fatal(err)
		}
		read()
		list()
	}
}

// speedConnections opens HTTP+SSE streams, and closes them all.
func speedConnections(_ testing.TB, streams int) func() {
	srv := speedServer(0)
	return func() {
		ctx, hangUp := context.WithCancel(context.Background())
		var got, open sync.WaitGroup
		got.Add(streams)
		for range streams {
			open.Go(func() {
				srv.Handle(ctx, &transport.Exchange{Op: transport.OpConnect, Header: http.Header{}, Sender: speedSender{&got}})
			})
		}
		got.Wait()
		hangUp()
		open.Wait()
	}
}

// speedPoll gets a running task that has large arguments.
func speedPoll(tb testing.TB, kilobytes int) func() {
	srv := speedServer(0)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "task", Tasks: mcp.TasksRequired}, func(ctx context.Context, _ speedText) (string, error) {
		_, err := mcp.Detach(ctx)
		<-tb.Context().Done()
		return "", err
	}))
	withTasks := func(ex transport.Exchange) transport.Exchange {
		ex.Body = append(bytes.TrimSuffix(ex.Body, []byte("}}}}")), `"extensions":{"io.modelcontextprotocol/tasks":{}}}}}}`...)
		return ex
	}
	call := withTasks(speedExchange(protocol.MethodCallTool, "task", `"name":"task","arguments":{"text":"`+strings.Repeat("x", kilobytes*1000)+`"},`))
	_, rest, _ := strings.Cut(string(srv.Handle(tb.Context(), &call).Reply), `"taskId":"`)
	id, _, _ := strings.Cut(rest, `"`)
	return speedRepeat(tb, srv, withTasks(speedExchange("tasks/get", id, `"taskId":"`+id+`",`)), `"working"`)
}

var speedPaths = []struct {
	name, unit string
	prepare    func(testing.TB, int) func()
	size       int
	// The ceiling on allocations is fixed, plus each for every unit of size. Zero sets none.
	fixed, each int
}{
	{"call", "tools", speedCall, 100, 13, 0},
	{"session-call", "tools", speedSessionCall, 100, 42, 0},
	{"list", "tools", speedList, 100, 11, 0},
	{"source-list", "tools", speedSourceList, 200, 70, 0},
	{"read", "templates", speedRead, 100, 18, 0},
	{"echo", "kB", speedEcho, 100, 40, 0},
	{"change", "streams", speedChange, 500, 10, 8},
	{"poll", "kB", speedPoll, 100, 60, 0},
	{"all-pages", "files", speedFiles, 4000, 0, 0},
	{"update", "resources", speedUpdate, 10_000, 0, 0},
	{"connections", "streams", speedConnections, 500, 0, 0},
}

// BenchmarkGrowth runs each path at a size and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	for _, path := range speedPaths {
		for _, size := range []int{path.size, 10 * path.size} {
			b.Run(fmt.Sprintf("%s/%s=%d", path.name, path.unit, size), func(b *testing.B) {
				once := path.prepare(b, size)
				b.ReportAllocs()
				for b.Loop() {
					once()
				}
			})
		}
	}
}

func TestAllocationCeilings(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates, and empties pools at random")
	}
	for _, path := range speedPaths {
		if path.fixed == 0 {
			continue
		}
		for _, size := range []int{path.size, 10 * path.size} {
			t.Run(fmt.Sprintf("%s/%s=%d", path.name, path.unit, size), func(t *testing.T) {
				if got, ceiling := int(testing.AllocsPerRun(20, path.prepare(t, size))), path.fixed+path.each*size; got > ceiling {
					t.Errorf("%d allocations; the ceiling is %d", got, ceiling)
				}
			})
		}
	}
}
