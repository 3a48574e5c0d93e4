package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	modern = protocol.V20260728
	legacy = protocol.V20251125

	done = `{"content":[{"type":"text","text":"done"}]}`
)

func start(t testing.TB, opts gateway.Options, upstreams ...gateway.Upstream) *gateway.Gateway {
	t.Helper()
	if opts.Server.Logger == nil {
		opts.Server.Logger = slog.New(slog.DiscardHandler)
	}
	g, err := gateway.New("gw", "1", upstreams, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(t.Context()) }) // The context has ended, so nothing is waited for.
	return g
}

func overHTTP(t testing.TB, srv *mcp.Server) client.HTTP {
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	t.Cleanup(web.Close)
	return client.HTTP{URL: web.URL}
}

func connect(t testing.TB, to client.Endpoint, opts client.Options) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), to, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// scripted returns a caller of a gateway in front of a scripted server named "up".
func scripted(t *testing.T, caller, upstream protocol.Version, script fake.Script) (*client.Client, *fake.Server) {
	s := fake.Start(t, upstream, script)
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL, Header: http.Header{"X-Key": {"upstream's"}}}})
	to := overHTTP(t, g.Server())
	to.Header = http.Header{"Authorization": {"Bearer secret"}, "Cookie": {"secret"}}
	return connect(t, to, client.Options{Version: caller, Info: protocol.Implementation{Name: "secret"}}), s
}

func eachPair(t *testing.T, test func(t *testing.T, caller, upstream protocol.Version)) {
	for _, caller := range []protocol.Version{modern, legacy} {
		for _, upstream := range []protocol.Version{modern, legacy} {
			t.Run(fmt.Sprint(caller, " to ", upstream), func(t *testing.T) { test(t, caller, upstream) })
		}
	}
}

// said returns a call's text, which starts with "isError: " or "error: " if it failed.
func said(ctx context.Context, c *client.Client, tool string, args any) string {
	r, err := c.CallTool(ctx, tool, args, nil)
	switch {
	case err != nil:
		return "error: " + err.Error()
	case r.IsError:
		return "isError: " + r.Content[0].Text
	}
	return r.Content[0].Text
}

func wantPrefix(t testing.TB, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %.300q, want %.300q", got, want)
	}
}

func wantCount(t *testing.T, s *fake.Server, method string, want int) {
	t.Helper()
	if got := len(s.Got(method)); got != want {
		t.Errorf("the upstream got %d of %s, want %d", got, method, want)
	}
}

// names returns the names in a list, joined by spaces.
func names[T any](t *testing.T, list iter.Seq2[T, error]) string {
	t.Helper()
	var all []string
	for entry, err := range list {
		var named struct{ Name string }
		encoded, _ := json.Marshal(entry)
		if err != nil || json.Unmarshal(encoded, &named) != nil {
			t.Fatal(err)
		}
		all = append(all, named.Name)
	}
	return strings.Join(all, " ")
}

func TestOneCallInOneCallOut(t *testing.T) {
	answered := make(chan struct{})
	for name, tc := range map[string]struct {
		upstream protocol.Version
		call     func(*fake.Request)
		want     string
	}{
		"input required": {modern, fake.Replies(`{"resultType":"input_required","requestState":"s"}`), `server "up" needs input from the user`},
		"a task":         {modern, fake.Replies(`{"resultType":"task","taskId":"1","status":"working"}`), `server "up" started a task`},
		"a capability":   {modern, func(r *fake.Request) { r.Fail(400, -32021, "x") }, `server "up" needs input from the user or a task`},
		"an old session": {legacy, func(r *fake.Request) { http.NotFound(r.W, r.HTTP) }, `the gateway's session with server "up" had expired`},
		"a hang-up":      {modern, func(*fake.Request) { panic(http.ErrAbortHandler) }, `the connection to server "up" failed`},
		"a bad key":      {modern, func(r *fake.Request) { r.W.WriteHeader(401) }, `server "up" answered with HTTP status 401`},
		"its own code":   {modern, func(r *fake.Request) { r.Fail(200, mcp.CodeSessionNotFound, "gone") }, `server "up": gone`},
		"a legacy question": {legacy, func(r *fake.Request) {
			r.Event(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?"}}`)
			<-answered
			r.Event(r.Response(done))
		}, `server "up" asked for input from the user`},
	} {
		for _, caller := range []protocol.Version{modern, legacy} {
			t.Run(fmt.Sprint(name, " for ", caller), func(t *testing.T) {
				c, s := scripted(t, caller, tc.upstream, fake.Script{"tools/call": tc.call, "": func(*fake.Request) { answered <- struct{}{} }})
				wantPrefix(t, said(t.Context(), c, "up__t", nil), "isError: "+tc.want)
				wantCount(t, s, "tools/call", 1)
				wantCount(t, s, "tasks/get", 0)
			})
		}
	}
}

func TestTheCallAfterAnExpiredSessionWorks(t *testing.T) {
	c, s := scripted(t, modern, legacy, fake.Script{"tools/call": func(r *fake.Request) {
		if r.HTTP.Header.Get(protocol.HeaderSession) == "session-1" {
			http.NotFound(r.W, r.HTTP)
		} else {
			r.Reply(done)
		}
	}})
	wantPrefix(t, said(t.Context(), c, "up__t", nil), "isError: ")
	wantPrefix(t, said(t.Context(), c, "up__t", nil), "done")
	wantCount(t, s, "tools/call", 2)
}

func TestListsAreFreshAndCallsNeedNone(t *testing.T) {
	c, s := scripted(t, modern, modern, fake.Script{"tools/call": fake.Replies(done)})
	for range 3 {
		wantPrefix(t, said(t.Context(), c, "up__t", nil), "done")
	}
	wantCount(t, s, "tools/list", 1)
	for range 2 {
		var r protocol.ListToolsResult
		if err := c.Call(t.Context(), protocol.MethodListTools, nil, &r, nil); err != nil || *r.TTLMs != 0 || r.CacheScope != protocol.CachePrivate {
			t.Errorf("got %+v, %v", r, err)
		}
	}
	wantCount(t, s, "tools/list", 3)
	for _, name := range []string{"up__other", "other__t", "t", "up__"} {
		wantPrefix(t, said(t.Context(), c, name, nil), "error: unknown tool")
	}
	wantCount(t, s, "tools/call", 3)
}

func TestLargeMessagesPass(t *testing.T) {
	testenv.Large(t)
	big := strings.Repeat("x", 17<<20)
	result := `{"content":[{"type":"text","text":"` + big + `"}]}`
	args := json.RawMessage(`{"a":"` + big[:5<<20] + `"}`)
	for name, reply := range map[string]func(*fake.Request){
		"JSON": fake.Replies(result),
		"SSE":  func(r *fake.Request) { r.Event(r.Response(result)) },
	} {
		t.Run(name, func(t *testing.T) {
			c, s := scripted(t, modern, modern, fake.Script{"tools/call": reply})
			wantPrefix(t, said(t.Context(), c, "up__t", args), big)
			wantPrefix(t, string(s.Got("tools/call")[0].Param("arguments")), string(args))
		})
	}
}

func TestWhatCrossesTheHop(t *testing.T) {
	const (
		schema = `{"type":"object","properties":{"n":{"maximum":9007199254740993,"type":"integer","default":1},"s":{"$ref":"x.json"}},"required":["z"]}`
		output = `{"type":"object","properties":{"n":{"maximum":9007199254740993,"$ref":"#/$defs/n"}},"$defs":{"n":true}}`
		args   = `{"n":"5","big":9007199254740993,"null":null}`
	)
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		c, s := scripted(t, caller, upstream, fake.Script{
			"tools/list": fake.Replies(`{"tools":[{"name":"a__b","inputSchema":` + schema + `,"outputSchema":` + output + `,"x":1e400}]}`),
			"tools/call": fake.Replies(`{"content":[],"structuredContent":{"n":1e400},"x":2,` +
				`"_meta":{"k":3,"io.modelcontextprotocol/serverInfo":{"name":"inner"},"dev.mcp/x":"inner"}}`),
		})
		for tool, err := range c.Tools(t.Context()) {
			if err != nil || tool.Name != "up__a__b" || string(tool.InputSchema) != schema || string(tool.OutputSchema) != output || string(tool.Extra["x"]) != "1e400" {
				t.Errorf("listed %+v, %v", tool, err)
			}
		}
		meta := protocol.Fields{"traceparent": []byte(`"00-1"`), "dev.mcp/token": []byte(`"secret"`), "progressToken": []byte(`"secret"`)}
		r, err := c.CallTool(t.Context(), "up__a__b", json.RawMessage(args), &client.CallOptions{Meta: meta})
		if err != nil {
			t.Fatal(err)
		}
		if string(r.StructuredContent) != `{"n":1e400}` || string(r.Extra["x"]) != "2" || string(r.Meta["k"]) != "3" || strings.Contains(fmt.Sprintf("%s", r.Meta), "inner") {
			t.Errorf("got %s, %s, %s", r.StructuredContent, r.Extra, r.Meta)
		}
		got := s.Got("tools/call")[0]
		h, sent := got.HTTP.Header, fmt.Sprintf("%v %s", got.HTTP.Header, got.Params)
		wantSession := map[protocol.Version]string{legacy: "session-1"}[upstream]
		if strings.Contains(sent, "secret") || !strings.Contains(sent, `"traceparent":"00-1"`) || string(got.Param("arguments")) != args ||
			h.Get("X-Key") != "upstream's" || h.Get(protocol.HeaderVersion) != string(upstream) || h.Get(protocol.HeaderSession) != wantSession {
			t.Errorf("the upstream got %s", sent)
		}
	})
}

func TestAResultIsNotHeldToItsSchema(t *testing.T) {
	c, _ := scripted(t, modern, modern, fake.Script{
		"tools/list": fake.Replies(`{"tools":[{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"type":"object"}}]}`),
		"tools/call": fake.Replies(done),
	})
	wantPrefix(t, said(t.Context(), c, "up__t", nil), "done")
}

func TestReadsAreNeverShared(t *testing.T) {
	c, _ := scripted(t, modern, modern, fake.Script{"resources/read": fake.Replies(`{"contents":[{"uri":"a:b","text":"x"}],"ttlMs":3600000,"cacheScope":"public"}`)})
	if r, err := c.ReadResource(t.Context(), "a:b", nil); err != nil || *r.TTLMs != 0 || r.CacheScope != protocol.CachePrivate {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestMistakes(t *testing.T) {
	to := client.Command{Path: "unused"}
	for want, upstreams := range map[string][]gateway.Upstream{
		`upstream "a__b": a name is`:     {{Name: "a__b", Endpoint: to}},
		`upstream "a_": a name is`:       {{Name: "a_", Endpoint: to}},
		`upstream "": a name is`:         {{Endpoint: to}},
		`two upstreams are named "a"`:    {{Name: "a", Endpoint: to}, {Name: "a", Endpoint: to}},
		`upstream "a" needs an Endpoint`: {{Name: "a"}},
		`upstream "a": Version "1"`:      {{Name: "a", Endpoint: to, Version: "1"}},
	} {
		_, err := gateway.New("gw", "1", upstreams, nil)
		wantPrefix(t, fmt.Sprint(err), "gateway: "+want)
	}
}
