package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestAMessageWithTooManyValuesIsRefused(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxValues: 100}})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "any"}, func(context.Context, struct{ Items any }) (string, error) { return "ran", nil }))
		c := visit(t, srv, v)
		items := func(n int) string { return `{"Items":[` + strings.Repeat("{},", n) + `"a,b,c"]}` }
		c.Call("any", items(70)).OK("ran")
		refused := c.Call("any", items(100))
		wantSame(t, "the code", refused.Code(), jsonrpc.CodeInvalidRequest)
		refused.Last.WantFields("id", strconv.Itoa(c.LastID()), "error.message", "~100 values (Limits.MaxValues)")
	})
}

func TestABatchIsBoundedInCallsAndBytes(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}})
		g := addGate(srv)
		srv.AddTools(sizedTool(mcp.ToolInfo{Name: "sized"}))
		c := visit(t, srv, protocol.V20250326)
		batch := func(params string) *wire.Exchange {
			members := make([]string, 100)
			for i := range members {
				members[i], _ = c.Request("tools/call", "%s", params)
			}
			return c.Send(http.MethodPost, "["+strings.Join(members, ",")+"]")
		}
		waiting := batch(`"name":"wait"`)
		wantSame(t, "calls at once", g.entered.Load(), 16)
		close(g.open)
		wantSame(t, "results", strings.Count(waiting.Next().Data, "opened"), 100)

		results, errs := 0, 0
		for _, reply := range batch(`"name":"sized","arguments":{"Bytes":300000}`).Next().Items("") {
			if len(reply.Get("result.content.0.text")) == 300_000 {
				results++
			} else if strings.Contains(reply.Get("error.message"), "MaxHeldBytes") {
				errs++
			}
		}
		if results != 3 || errs != 97 {
			t.Errorf("%d results and %d errors, want the 3 that fit in 1 MiB and 97", results, errs)
		}
	})
}

func TestLargeRequestsWaitForMemory(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv, open := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}}), make(chan struct{})
		var running atomic.Int32
		srv.AddTools(namedTool("small"), mcp.NewTool(mcp.ToolInfo{Name: "hold"}, func(context.Context, struct{ Text string }) (string, error) {
			running.Add(1)
			<-open
			return "held", nil
		}))
		c := serve(t, srv).Join(modernRev, heavy)
		start := func(c *wire.Client, bytes int) *wire.Exchange {
			return c.Start("tools/call", `"name":"hold","arguments":{"Text":%q}`, strings.Repeat("x", bytes))
		}
		start(c, 500_000)
		start(c, 500_000)
		refused := start(c, 500_000)
		wantSame(t, "the heavy caller's calls", running.Load(), 2)
		start(c.As(light), 100_000)
		wantSame(t, "with another caller's", running.Load(), 3)
		c.Call("small", "{}").OK()
		refused.WantStatus(http.StatusServiceUnavailable).WantNext("error.message", "~MaxHeldBytes")

		late := start(c, 500_000)
		time.Sleep(time.Second)
		close(open)
		late.WantNext("result.content.0.text", "held")
	})
}

// addSlowTool adds "slow", which takes 20 s.
func addSlowTool(srv *mcp.Server) (ran *atomic.Int32) {
	type row struct {
		A [20]int64 `json:"a,omitzero"`
	}
	type input struct {
		Text string `json:"text,omitzero"`
		Rows []row  `json:"rows,omitzero"`
	}
	ran = new(atomic.Int32)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "slow"}, func(context.Context, input) (string, error) {
		ran.Add(1)
		time.Sleep(20 * time.Second)
		return "done", nil
	}))
	return ran
}

func TestLargeRequestsOutwaitSlowHandlers(t *testing.T) {
	rows := func(n int) string { return `{"rows":[` + strings.Repeat("{},", n) + `{}]}` }
	text := func(n int) string { return fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", n)) }
	for name, tc := range map[string]struct {
		tool, arguments string
		atOnce          int32
	}{
		"called directly":            {"slow", text(500_000), 2},
		"nested":                     {"outer", rows(7000), 2},
		"nested in a task":           {"task", rows(7000), 2},
		"nested, and larger as JSON": {"outer", fmt.Sprintf(`{"text":%q,"rows":"[%s{}]"}`, strings.Repeat("x", 200_000), strings.Repeat("{},", 5000)), 1},
	} {
		bubble(t, name, func(t *testing.T) {
			srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}})
			ran := addSlowTool(srv)
			outer := func(ctx context.Context, arguments map[string]any) (*protocol.CallToolResult, error) {
				if detached, err := mcp.Detach(ctx); err == nil {
					ctx = detached
				}
				encoded, _ := json.Marshal(arguments)
				return srv.CallTool(ctx, "slow", encoded)
			}
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "outer"}, outer), mcp.NewTool(mcp.ToolInfo{Name: "task", Tasks: mcp.TasksRequired}, outer))
			c := asTaskClient(serve(t, srv), nil)
			var calls []*wire.Exchange
			for range 3 {
				calls = append(calls, c.Start("tools/call", `"name":%q,"arguments":%s`, tc.tool, tc.arguments))
			}
			wantSame(t, "tools that run at once", ran.Load(), tc.atOnce)
			for _, call := range calls {
				call.WantStatus(http.StatusOK)
			}
			time.Sleep(time.Minute)
			wantSame(t, "tools that ran", ran.Load(), 3)
		})
	}
}

func TestAMemberDoesNotWaitForTheMemoryOfItsOwnBatch(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}})
		addSlowTool(srv)
		c := visit(t, srv, protocol.V20250326)
		member, _ := c.Request("tools/call", `"name":"slow","arguments":{"rows":[%s{}]}`, strings.Repeat("{},", 11_000))
		c.Send(http.MethodPost, "["+member+"]").Next().Items("")[0].WantFields("result.content.0.text", "done")
	})
}

func TestAMemberThatOutgrowsItsBatchIsToldToComeAlone(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}})
		addSlowTool(srv)
		c := visit(t, srv, protocol.V20250326)
		member, _ := c.Request("tools/call", `"name":"slow","arguments":{"rows":"[%s{}]"}`, strings.Repeat("{},", 100_000))
		c.Send(http.MethodPost, "["+member+"]").Next().Items("")[0].WantFields("error.code", "-31503", "error.message", "~send it by itself")
		c.Send(http.MethodPost, member).WantNext("result.content.0.text", "done")
	})
}

func TestBodiesOfUnknownLengthArriveTogether(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		ran := addSlowTool(srv)
		handler := transport.NewHTTPHandler(srv, nil)
		upload := func(bytes int) (finish func()) {
			body, w := io.Pipe()
			req := httptest.NewRequest(http.MethodPost, "/", body)
			req.Header.Set("Content-Type", "application/json")
			go handler.ServeHTTP(httptest.NewRecorder(), req)
			end := make(chan struct{})
			go func() {
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow","arguments":{"text":"%s"`, strings.Repeat("x", bytes))
				<-end
				fmt.Fprint(w, "}}}")
				w.Close()
			}()
			synctest.Wait()
			return func() { close(end) }
		}
		var unfinished []func()
		for range 20 {
			unfinished = append(unfinished, upload(100_000))
		}
		upload(100_000)()
		synctest.Wait()
		wantSame(t, "calls beside 20 unfinished uploads", ran.Load(), 1)

		for range 3 { // The last of these has to reserve its memory.
			unfinished = append(unfinished, upload(10<<20))
		}
		for _, finish := range unfinished {
			finish()
		}
		time.Sleep(time.Minute)
		wantSame(t, "calls in the end", ran.Load(), 24)
	})
}

func TestARequestThatWaitsForMemoryDoesNotHoldUpItsConnection(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}})
		ran := addSlowTool(srv)
		c, start := connectSlowly(t, srv), time.Now()
		for range 4 {
			c.request("tools/call", fmt.Sprintf(`"name":"slow","arguments":{"text":%q}`, strings.Repeat("x", 500_000)))
		}
		c.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, c.LastID()))
		c.request("ping", "")
		wantSame(t, "the first reply", c.next(), fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{}}`+"\n", c.LastID()))
		wantSame(t, "the wait for it", time.Since(start), 0)
		wantSame(t, "tools that run at once", ran.Load(), 2)
		for range 3 {
			wantSame(t, "a call is served", strings.Contains(c.next(), "done"), true)
		}
		wantSame(t, "tools that ran, without the cancelled one", ran.Load(), 3)
	})
}

// A slowLink takes 20 s to start a reply.
type slowLink struct{ http.ResponseWriter }

func (w slowLink) WriteHeader(status int) {
	time.Sleep(20 * time.Second)
	w.ResponseWriter.WriteHeader(status)
}

func TestASmallCallOutwaitsTheDownloadsOfOtherAnonymousClients(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}})
		srv.AddTools(sizedTool(mcp.ToolInfo{Name: "sized"}))
		handler := transport.NewHTTPHandler(srv, nil)
		call := func(w http.ResponseWriter, bytes int) {
			body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"sized","arguments":{"Bytes":%d}}}`, bytes)
			req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
			req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
			handler.ServeHTTP(w, req)
		}
		for range 3 {
			go call(slowLink{httptest.NewRecorder()}, 1_200_000)
			synctest.Wait()
		}
		small, start := httptest.NewRecorder(), time.Now()
		call(small, 1)
		wantSame(t, "the status", small.Code, http.StatusOK)
		wantSame(t, "the wait", time.Since(start), 20*time.Second)
		time.Sleep(time.Minute)
	})
}

// A slowClient is a connection whose client writes lines, and reads only when the test does.
type slowClient struct {
	net.Conn
	*wire.Client
	replies *bufio.Reader
}

func connectSlowly(t *testing.T, srv *mcp.Server) *slowClient {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	go func() { _ = transport.ServeStream(t.Context(), srv, jsonrpc.NewLineStream(far, far, nil), nil) }()
	c := &slowClient{near, wire.NewClient(nil, legacyRev), bufio.NewReader(near)}
	c.request("initialize", c.InitializeParams(legacyRev))
	c.next()
	return c
}

func (c *slowClient) write(line string) {
	fmt.Fprintln(c.Conn, line)
	synctest.Wait()
}

func (c *slowClient) request(method, params string) {
	body, _ := c.Request(method, "%s", params)
	c.write(body)
}

func (c *slowClient) next() string {
	line, _ := c.replies.ReadString('\n')
	return line
}

func TestAClientThatReadsNothingIsStillHeard(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		var runs atomic.Int32
		var answer atomic.Value
		srv.AddTools(
			plainTool("large", func(context.Context) (string, error) {
				runs.Add(1)
				return strings.Repeat("x", 1<<20), nil
			}),
			plainTool("ask", func(ctx context.Context) (string, error) {
				form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
				answer.Store(form.Word)
				return "", err
			}))
		c := connectSlowly(t, srv)
		c.request("tools/call", `"name":"wait"`)
		waiting := c.LastID()
		c.request("tools/call", `"name":"ask"`)
		var question struct{ ID json.RawMessage }
		if err := json.Unmarshal([]byte(c.next()), &question); err != nil {
			t.Fatal(err)
		}
		for range 20 {
			c.request("tools/call", `"name":"large"`)
		}
		if ran := runs.Load(); ran > 6 { // The window holds four, and the stream buffers two.
			t.Errorf("%d calls ran while no reply was read", ran)
		}

		for _, id := range []int{waiting, c.LastID()} {
			c.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id))
		}
		c.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, question.ID, replicaAccept("heard")))
		wantSame(t, "cancelled calls", g.cancelled.Load(), 1)
		wantSame(t, "the answer", answer.Load(), "heard")
		for range 20 { // All but the cancelled one, and the reply of ask.
			c.next()
		}
		synctest.Wait()
		wantSame(t, "calls that ran in the end", runs.Load(), 19)
	})
}

func TestALargeReplyCrossesReplicasThroughTheStore(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 1 << 20}}, func(t *testing.T, f *replicaFleet) {
		f.tools(sizedTool(mcp.ToolInfo{Name: "sized"}))
		c, stream := replicaSSE(f.a, f.b)
		events, err := f.opts.Store.Subscribe(t.Context(), "tenon:fleet:events")
		if err != nil {
			t.Fatal(err)
		}
		call := func(bytes int) {
			c.At(f.b.site).Start("tools/call", `"name":"sized","arguments":{"Bytes":%d}`, bytes).WantStatus(http.StatusAccepted)
		}
		for range 3 {
			call(3 << 20)
			wantSame(t, "the length of the text", len(stream.Next().Get("result.content.0.text")), 3<<20)
			wantSame(t, "the broadcast is small", len(<-events) < 1000, true)
		}
		call(5 << 20)
		stream.WantNext("id", strconv.Itoa(c.LastID()), "error.message", "~MaxStoredBytes")
		call(1)
		stream.WantNext("result.content.0.text", "x")
	})
}

func TestDecodedArgumentsAreCountedUntilTheToolReturns(t *testing.T) {
	type wide struct {
		A [1000]int64 `json:"a,omitzero"`
	}
	type input struct {
		Text  string `json:"text,omitzero"`
		Wide  []wide `json:"wide,omitzero"`
		Items []any  `json:"items,omitzero"`
	}
	for name, tc := range map[string]struct {
		arguments string
		tasks     mcp.TaskSupport
	}{
		"in a task":        {fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 500_000)), mcp.TasksOptional},
		"as structs":       {`{"wide":[` + strings.Repeat("{},", 140) + `{}]}`, mcp.TasksNever},
		"within a string":  {`{"items":"[` + strings.Repeat("0,", 30_000) + `0]"}`, mcp.TasksNever},
		"structs, as task": {`{"wide":[` + strings.Repeat("{},", 140) + `{}]}`, mcp.TasksOptional},
	} {
		bubble(t, name, func(t *testing.T) {
			srv, open := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}}), make(chan struct{})
			var ran atomic.Int32
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "hold", Tasks: tc.tasks}, func(ctx context.Context, _ input) (string, error) {
				ran.Add(1)
				_, _ = mcp.Detach(ctx) // Only some of the tools may.
				<-open
				return "", nil
			}))
			c := asTaskClient(serve(t, srv), nil)
			start := func() *wire.Exchange { return c.Start("tools/call", `"name":"hold","arguments":%s`, tc.arguments) }
			start()
			start()
			start().WantStatus(http.StatusServiceUnavailable).WantNext("error.message", "~MaxHeldBytes")
			start()
			wantSame(t, "tools that run at once", ran.Load(), 2)
			close(open)
			synctest.Wait()
			wantSame(t, "tools that ran in the end", ran.Load(), 3)
		})
	}
}

func TestATaskThatRunsAgainWaitsForMemory(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv, open := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 8 << 20}}), make(chan struct{})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "asks", Tasks: mcp.TasksRequired}, func(ctx context.Context, _ struct{ Text string }) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err == nil {
				_, err = mcp.Elicit[replicaForm](ctx, "q", "Which word?")
			}
			if err == nil {
				<-open
			}
			return "", err
		}))
		c := asTaskClient(serve(t, srv), nil)
		var ids [3]string
		for i := range ids {
			ids[i] = c.Call("asks", fmt.Sprintf(`{"Text":%q}`, strings.Repeat("x", 500_000))).Result("taskId")
		}
		c.AnswerTask(ids[0], "q", replicaAccept("a")).WantStatus(http.StatusOK)
		c.AnswerTask(ids[1], "q", replicaAccept("b")).WantStatus(http.StatusOK)
		c.AnswerTask(ids[2], "q", replicaAccept("c")).WantStatus(http.StatusServiceUnavailable)
		close(open)
		c.AnswerTask(ids[2], "q", replicaAccept("c")).WantStatus(http.StatusOK)
		c.WantTask(ids[2], "completed")
	})
}

func TestNothingLargeFromAClientIsBroadcast(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 1 << 20}}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaTool(mcp.ToolInfo{Name: "question"}, f.ask))
		c := replicaLegacy(f.a, legacyRev)
		events, err := f.opts.Store.Subscribe(t.Context(), "tenon:fleet:events")
		if err != nil {
			t.Fatal(err)
		}
		for bytes, want := range map[int]string{3 << 20: "~word xxx", 5 << 20: "~MaxStoredBytes"} {
			call := c.StartCall("question")
			c.At(f.b.site).Answer(call.WantNext("method", "elicitation/create"), `"result":`+replicaAccept(strings.Repeat("x", bytes)))
			call.WantNext("result.content.0.text", want)
		}
		long := strings.Repeat("x", 1<<20)
		c.Notify("notifications/cancelled", `"requestId":%q`, long).WantStatus(http.StatusAccepted)
		c.Send(http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"result":{}}`, long)).WantStatus(http.StatusAccepted)
		for len(events) > 0 {
			if size := len(<-events); size > 1000 {
				t.Errorf("%d bytes went to every replica", size)
			}
		}
	})
}

func TestALargeReadIsLoggedAsOne(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		var log logBuffer
		srv, text := quietServer(mcp.Options{Logger: log.logger()}), strings.Repeat("x", 8<<20)
		srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "dump://{key}"}, text, nil))
		visit(t, srv, modernRev).Read("dump://secret")
		wire.WantText(t, &log, "reply is very large", "name=dump://{key}", "smaller resources", "!secret", "!tool")
	})
}

func TestASessionsURIsAreCapped(t *testing.T) {
	for maxSubscriptions, fit := range map[int]int{0: 26, 100: 26, 2000: 52} {
		bubble(t, fmt.Sprint(maxSubscriptions), func(t *testing.T) {
			srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxSubscriptions: maxSubscriptions}})
			srv.AddResources(namedResource("long://{key}"))
			c := serve(t, srv).Join(legacyRev, heavy)
			change := func(method string, i int) *wire.Reply { return c.Do(method, `"uri":"long://%04993d"`, i) }
			for i := range fit {
				change("resources/subscribe", i).OK()
			}
			change("resources/subscribe", fit).Want(200, -32602, "Limits.MaxSubscriptions")
			change("resources/subscribe", 0).OK()
			change("resources/unsubscribe", 0).OK()
			change("resources/subscribe", fit).OK()
		})
	}
}

func TestASessionsOldestStreamsGiveWay(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(namedResource("a://r"))
		site := serve(t, srv)
		c, other := site.Join(legacyRev, heavy), site.Join(legacyRev, heavy).Send(http.MethodGet, "").WantStatus(http.StatusOK)
		c.Do("resources/subscribe", `"uri":"a://r"`).OK()
		var streams []*wire.Exchange
		for range 10 {
			streams = append(streams, c.Send(http.MethodGet, "").WantStatus(http.StatusOK))
		}
		for i, stream := range streams {
			wantSame(t, fmt.Sprint("stream ", i, " ended"), stream.Ended(), i < 2)
		}
		wantSame(t, "another session's stream ended", other.Ended(), false)
		srv.ResourceUpdated("a://r")
		wire.WantText(t, streams[9].ReadyText(), "notifications/resources/updated")
	})
}

func TestAnswersAreCountedWhileACallWaitsForMore(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxHeldBytes: 1 << 20}})
		srv.AddTools(plainTool("twice", func(ctx context.Context) (string, error) {
			_, err := mcp.Elicit[replicaForm](ctx, "first", "Which word?")
			if err == nil {
				_, err = mcp.Elicit[replicaForm](ctx, "second", "And then?")
			}
			return "both", err
		}))
		c := serve(t, srv).Join(legacyRev, heavy)
		start := func() (finish func()) {
			call := c.StartCall("twice")
			c.Answer(call.WantNext("method", "elicitation/create"), `"result":`+replicaAccept(strings.Repeat("x", 50_000)))
			second := call.WantNext("method", "elicitation/create")
			if strings.Contains(call.ReadyText(), "MaxHeldBytes") {
				return nil
			}
			return func() {
				c.Answer(second, `"result":`+replicaAccept("done"))
				call.WantNext("result.content.0.text", "both")
			}
		}
		for range 2 { // The memory of the first calls comes back.
			var waiting []func()
			for finish := start(); finish != nil && len(waiting) < 10; finish = start() {
				waiting = append(waiting, finish)
			}
			if n := len(waiting); n < 3 || n > 5 { // An answer's own request may still be counted.
				t.Errorf("%d calls wait, want those whose answers fit in the caller's 295 kB", n)
			}
			for _, finish := range waiting {
				finish()
			}
		}
	})
}
