package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func as(ctx context.Context, subject string) context.Context {
	return mcp.ContextWithCaller(ctx, &mcp.Caller{Subject: subject})
}

// overHTTPAs serves the requests of one signed-in user.
func overHTTPAs(t testing.TB, srv *mcp.Server, subject string) client.HTTP {
	h := transport.NewHTTPHandler(srv, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(w, r.WithContext(as(r.Context(), subject)))
	}))
	t.Cleanup(web.Close)
	return client.HTTP{URL: web.URL}
}

// person returns the options of a caller that gives its name to every kind of question.
func person(v protocol.Version, name string) client.Options {
	return client.Options{
		Version: v, MaxRounds: 9,
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}, Sampling: protocol.Fields{}, Roots: protocol.Fields{}},
		Answer: func(_ context.Context, q protocol.InputRequest) (any, error) {
			return json.RawMessage(fmt.Sprintf(map[string]string{
				protocol.MethodElicit:        `{"action":"accept","content":{"Name":%q}}`,
				protocol.MethodCreateMessage: `{"role":"assistant","model":"m","content":{"type":"text","text":%q}}`,
				protocol.MethodListRoots:     `{"roots":[{"uri":"file:///","name":%q}]}`,
			}[q.Method], name)), nil
		},
	}
}

// interview asks one question of each kind, one after the other.
func interview(ctx context.Context) (string, error) {
	greeting, err := greet(ctx)
	if err != nil {
		return "", err
	}
	sampled, err := mcp.Sample(ctx, "word", &protocol.CreateMessageParams{MaxTokens: 1, Messages: []protocol.SamplingMessage{{Role: "user", Content: []protocol.Content{protocol.Text("?")}}}})
	if err != nil {
		return "", err
	}
	roots, err := mcp.Roots(ctx, "roots")
	if err != nil {
		return "", err
	}
	return fmt.Sprint(greeting, " ", sampled.Content[0].Text, " ", roots[0].Name), nil
}

func ownUpstream(to client.Endpoint) gateway.Upstream {
	return gateway.Upstream{Name: "up", Endpoint: to, Relay: true}
}

func TestQuestionsCrossAllPairsAndReachTheirOwnCaller(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv := newServer(upstream)
		addTool(srv, "interview", interview)
		for _, to := range []client.Endpoint{overHTTP(t, srv), client.InMemory(t.Context(), srv)} {
			g := start(t, gateway.Options{}, ownUpstream(to))
			var all sync.WaitGroup
			for name, front := range map[string]client.Endpoint{
				"Ada": overHTTPAs(t, g.Server(), "ada"),
				"Bo":  overHTTPAs(t, g.Server(), "bo"),
				"Cy":  client.InMemory(t.Context(), g.Server()), // Anonymous, as on stdio.
				"Di":  client.InMemory(t.Context(), g.Server()),
			} {
				c := connect(t, front, person(caller, name))
				for range 3 {
					all.Go(func() {
						wantEqual(t, said(t.Context(), c, "up__interview", nil), fmt.Sprintf("hello %s %[1]s %[1]s", name))
					})
				}
			}
			all.Wait()
		}
	})
}

func TestALegacyUpstreamThatAsksIsCalledOnce(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		var calls atomic.Int32
		srv := counting(protocol.MethodCallTool, &calls)
		addTool(srv, "interview", interview)
		u := ownUpstream(client.InMemory(t.Context(), srv))
		u.Version = legacy
		c := connect(t, overHTTP(t, start(t, gateway.Options{}, u).Server()), person(caller, "Ada"))
		wantEqual(t, said(t.Context(), c, "up__interview", nil), "hello Ada Ada Ada")
		wantEqual(t, fmt.Sprint(calls.Load()), "1")
	}
}

func TestPromptsAndResourcesAskToo(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, ctx := newServer(upstream), t.Context()
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(ctx context.Context, _ struct{}) (string, error) { return greet(ctx) }))
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://r"}, func(ctx context.Context, _ string, _ map[string]string) (string, error) {
			return greet(ctx)
		}))
		g := start(t, gateway.Options{}, ownUpstream(client.InMemory(ctx, srv)))
		c := connect(t, overHTTP(t, g.Server()), person(caller, "Ada"))
		wantEqual(t, read(ctx, c, "a://r"), "hello Ada")
		if r, err := c.GetPrompt(ctx, "up__p", nil, nil); err != nil || r.Messages[0].Content.Text != "hello Ada" {
			t.Errorf("got %v, %v", r, err)
		}
	})
}

// asked makes a call that stops at a question, and returns what goes on with it.
func asked(t *testing.T, c *client.Client, tool string) *client.CallOptions {
	t.Helper()
	_, err := c.CallTool(t.Context(), tool, nil, nil)
	needs, ok := errors.AsType[*client.InputRequiredError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	answers := protocol.Fields{"name": []byte(`{"action":"accept","content":{"Name":"Ada"}}`)}
	return &client.CallOptions{Input: protocol.Input{RequestState: needs.Result.RequestState, InputResponses: answers}}
}

func TestAParkedCallTakesOnlyItsCallersAnswersOnceAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, ctx := newServer(legacy), t.Context()
		addTool(srv, "greet", greet)
		g := start(t, gateway.Options{Server: mcp.Options{Limits: mcp.Limits{AnswerTimeout: time.Minute}}}, ownUpstream(client.InMemory(ctx, srv)))
		opts := person(modern, "")
		opts.MaxRounds = -1
		ada, bo := connect(t, client.InMemory(as(ctx, "ada"), g.Server()), opts), connect(t, client.InMemory(as(ctx, "bo"), g.Server()), opts)

		next := asked(t, ada, "up__greet")
		if _, err := bo.CallTool(ctx, "up__greet", nil, next); err == nil {
			t.Error("another caller's answers were taken")
		}
		for _, want := range []string{"hello Ada", `server "up" is not waiting for these answers`} {
			r, err := ada.CallTool(ctx, "up__greet", nil, next)
			if err != nil {
				t.Fatal(err)
			}
			wantPrefix(t, r.Content[0].Text, want)
		}

		asked(t, ada, "up__greet")
		wantEqual(t, fmt.Sprint(g.Status()[0].Calls), "1")
		time.Sleep(2 * time.Minute)
		wantEqual(t, fmt.Sprint(g.Status()[0].Calls), "0")
	})
}

func TestACallerThatCannotAnswerIsTold(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv := newServer(upstream)
		addTool(srv, "greet", greet)
		g := start(t, gateway.Options{}, ownUpstream(overHTTP(t, srv)))
		r, err := connect(t, overHTTP(t, g.Server()), client.Options{Version: caller}).CallTool(t.Context(), "up__greet", nil, nil)
		refusal, refused := errors.AsType[*client.Error](err)
		if caller == modern && (!refused || refusal.Code != protocol.CodeMissingCapability) || caller == legacy && (err != nil || !r.IsError) {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

// Two anonymous callers from one address share a connection. A question on a stream does
// not say which call it belongs to.
func TestAQuestionThatCouldBeAnothersIsRefused(t *testing.T) {
	srv, began, finish := newServer(legacy), make(chan struct{}), make(chan struct{})
	addTool(srv, "greet", greet)
	addTool(srv, "wait", func(context.Context) (string, error) {
		close(began)
		<-finish
		return "done", nil
	})
	g := start(t, gateway.Options{}, ownUpstream(client.InMemory(t.Context(), srv)))
	front := overHTTP(t, g.Server())
	ada, bo := connect(t, front, person(modern, "Ada")), connect(t, front, person(modern, "Bo"))
	go func() {
		defer close(finish)
		<-began
		wantPrefix(t, said(t.Context(), ada, "up__greet", nil), "isError: ")
	}()
	wantEqual(t, said(t.Context(), bo, "up__wait", nil), "done")
}

func TestAnAbandonedCallsQuestionReachesNoOtherCaller(t *testing.T) {
	began, next, answer := make(chan struct{}), make(chan struct{}), make(chan string, 1)
	upstream := client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
		ours, theirs := net.Pipe()
		var conn atomic.Pointer[jsonrpc.Conn]
		conn.Store(jsonrpc.NewConn(jsonrpc.NewLineStream(theirs, theirs, nil), &jsonrpc.ConnOptions{Handler: func(ctx context.Context, m *jsonrpc.Message) (json.RawMessage, error) {
			switch name := string(m.Param("name")); {
			case m.Method == protocol.MethodInitialize:
				return []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`), nil
			case m.Method == protocol.MethodListTools:
				return []byte(`{"tools":[{"name":"late"},{"name":"wait"}]}`), nil
			case name == `"late"`: // It ignores the cancellation, and asks during the next call.
				close(began)
				<-next
				replies, err := conn.Load().Send(ctx, &jsonrpc.Message{ID: jsonrpc.IntID(1), Method: protocol.MethodElicit,
					Params: []byte(`{"message":"Name?","requestedSchema":{"type":"object","properties":{"Name":{"type":"string"}}}}`)})
				if err != nil {
					return nil, err
				}
				answer <- string(replies[0].Result)
			case name == `"wait"`:
				close(next)
				if got := <-answer; got != "" {
					t.Errorf("another caller answered: %s", got)
				}
			}
			return []byte(`{"content":[]}`), nil
		}}))
		return jsonrpc.NewLineStream(ours, ours, nil), nil
	})
	u := ownUpstream(upstream)
	u.Version = legacy
	g := start(t, gateway.Options{}, u)
	front := overHTTP(t, g.Server())
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		<-began
		giveUp()
	}()
	said(ctx, connect(t, front, person(modern, "Ada")), "up__late", nil)
	for g.Status()[0].Calls > 0 {
		time.Sleep(time.Millisecond)
	}
	if _, err := connect(t, front, person(modern, "Bo")).CallTool(t.Context(), "up__wait", nil, nil); err != nil {
		t.Error(err)
	}
}

func TestRootsThatAreWantedOutsideACall(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		var roots atomic.Value
		stream, answered := make(chan *fake.Request, 1), make(chan struct{})
		s := fake.Start(t, legacy, fake.Script{
			"GET": func(r *fake.Request) {
				r.Event(`{"jsonrpc":"2.0","id":"first","method":"roots/list"}`)
				for {
					select {
					case <-stream:
						r.Event(`{"jsonrpc":"2.0","id":"again","method":"roots/list"}`)
					case <-r.HTTP.Context().Done():
						return
					}
				}
			},
			protocol.NotifyRootsChanged: func(r *fake.Request) { stream <- r },
			"": func(r *fake.Request) {
				if r.Result != nil && roots.Swap(string(r.Result)) == nil {
					close(answered)
				}
			},
			"tools/call": func(r *fake.Request) {
				text, _ := json.Marshal(fmt.Sprint(roots.Load()))
				r.Reply(`{"content":[{"type":"text","text":` + string(text) + `}]}`)
			},
		})
		g := start(t, gateway.Options{}, ownUpstream(client.HTTP{URL: s.URL}))
		c := connect(t, overHTTP(t, g.Server()), person(caller, "Ada"))
		const want = `{"roots":[{"uri":"file:///","name":"Ada"}]}`
		// Over HTTP, the upstream's request may come only after the first call.
		for got, tries := "", 0; got != want; tries++ {
			if got = said(t.Context(), c, "up__t", nil); tries == 100 {
				t.Fatalf("%s: got %s", caller, got)
			}
		}
		<-answered
	}
}

// counters returns an endpoint whose every connection has a count of its own, as a
// subprocess would, and how many are open.
func counters(ctx context.Context) (client.Endpoint, *atomic.Int32) {
	open := new(atomic.Int32)
	return client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
		var count atomic.Int32
		srv := newServer(legacy)
		addTool(srv, "count", func(context.Context) (string, error) { return fmt.Sprint(count.Add(1)), nil })
		addTool(srv, "wait", func(ctx context.Context) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		})
		open.Add(1)
		return closing{transport.Pipe(ctx, srv, nil), sync.OnceFunc(func() { open.Add(-1) })}, nil
	}), open
}

type closing struct {
	jsonrpc.Stream
	closed func()
}

func (c closing) Close() error {
	c.closed()
	return c.Stream.Close()
}

func TestOwnConnectionsKeepStateApartAndAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		to, open := counters(ctx)
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: to, MaxConnections: 2, IdleTimeout: time.Minute})
		user := func(name string) *client.Client {
			return connect(t, client.InMemory(as(ctx, name), g.Server()), client.Options{})
		}
		count := func(c *client.Client) string { return said(ctx, c, "up__count", nil) }
		wantOpen := func(want string) {
			t.Helper()
			synctest.Wait()
			wantEqual(t, fmt.Sprint(open.Load(), g.Status()[0].Connections), want)
		}
		wantOpen("1 1") // The first caller takes over the one that showed it to be up.
		wantEqual(t, string(g.Status()[0].State), "up")

		ada, bo, cy := user("ada"), user("bo"), user("cy")
		wantEqual(t, count(ada)+count(ada)+count(bo)+count(ada), "1213")
		wantPrefix(t, count(cy), `isError: server "up": it has as many callers as it may have`)
		for range 3 { // Ada's new sessions push out her own, and never Bo's.
			synctest.Wait()
			wantEqual(t, count(user("ada")), "1")
		}
		wantEqual(t, count(bo), "2")
		wantOpen("2 2")

		waiting, stop := context.WithCancel(ctx)
		go said(waiting, bo, "up__wait", nil)
		time.Sleep(2 * time.Minute)
		wantOpen("1 1")
		wantEqual(t, count(bo)+count(cy), "31")
		stop()
		time.Sleep(2 * time.Minute)
		wantOpen("0 0")
		wantEqual(t, count(bo), "1")
	})
}

func TestAnOwnConnectionClosesWithItsSession(t *testing.T) {
	ctx, ended := t.Context(), make(chan string, 4)
	to, _ := counters(ctx)
	opts := gateway.Options{Server: mcp.Options{OnSessionEnd: func(session string) { ended <- session }}}
	g := start(t, opts, gateway.Upstream{Name: "up", Endpoint: to})
	stays := connect(t, overHTTP(t, g.Server()), client.Options{Version: legacy})
	wantEqual(t, said(ctx, stays, "up__count", nil), "1")
	for tool, srv := range map[string]*mcp.Server{"up__count": g.Server(), "count": g.Scoped("up")} {
		leaves := connect(t, overHTTP(t, srv), client.Options{Version: legacy})
		wantEqual(t, fmt.Sprint(said(ctx, leaves, tool, nil), " ", g.Status()[0].Connections), "1 2")
		leaves.Close()
		<-ended
		wantEqual(t, fmt.Sprint(g.Status()[0].Connections), "1")
	}
	wantEqual(t, said(ctx, stays, "up__count", nil), "2")
}

func TestAHiddenUpstreamGivesItsCallerNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		srv := mcp.NewServer("up", "1", &mcp.Options{Instructions: "Private."})
		addTool(srv, "t", func(context.Context) (string, error) { return "done", nil })
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://r"}, func(context.Context, string, map[string]string) (string, error) { return "text", nil }))
		g := start(t, gateway.Options{AllowUpstream: func(ctx context.Context, _ string) bool { return mcp.CallerFrom(ctx).Subject == "ada" }},
			gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv)})
		ada := connect(t, client.InMemory(as(ctx, "ada"), g.Scoped("up")), client.Options{})
		wantEqual(t, ada.Server().Instructions+said(ctx, ada, "t", nil), "Private.done")
		for prefix, front := range map[string]*mcp.Server{"up__": g.Server(), "": g.Scoped("up")} {
			bo := connect(t, client.InMemory(as(ctx, "bo"), front), client.Options{})
			wantEqual(t, bo.Server().Instructions, "")
			for tool, err := range bo.Tools(ctx) {
				t.Errorf("listed %v, %v", tool, err)
			}
			for _, name := range []string{prefix + "t", "t", prefix + "t_01234567"} {
				if _, err := bo.CallTool(ctx, name, nil, nil); err == nil {
					t.Errorf("%s was called", name)
				}
			}
			if _, err := bo.ReadResource(ctx, "a://r", nil); err == nil {
				t.Error("the resource was read")
			}
		}
		wantEqual(t, fmt.Sprint(g.Status()[0].Connections), "1")
	})
}
