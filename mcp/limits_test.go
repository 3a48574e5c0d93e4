package mcp_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestLimitsOfAMessage(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	inEras(t, func(t *testing.T, v protocol.Version) {
		with := func(limits mcp.Limits, maxBytes int) *wire.Client {
			srv := quietServer(mcp.Options{Limits: limits})
			srv.AddTools(toolTaking[any](mcp.ToolInfo{Name: "t"}))
			srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "a://{key}"}, "", nil))
			return wire.Serve(t, srv, transport.HTTPOptions{MaxMessageBytes: maxBytes}).Join(v, nil)
		}
		usual, low, lifted := with(mcp.Limits{}, 0), with(mcp.Limits{MaxDepth: 6, MaxURIBytes: 9}, 1000), with(mcp.Limits{MaxDepth: -1, MaxURIBytes: -1}, -1)

		usual.Call("t", nested(126)).OK()
		usual.Call("t", nested(127)).Want(400, -32600, "128")
		low.Call("t", nested(5)).Want(400, -32600, "6 levels")
		lifted.Call("t", nested(1000)).OK()

		long := "a://" + strings.Repeat("k", 8<<10-4)
		usual.Read(long).OK()
		low.Read("a://123456").Want(200, -32602, "Limits.MaxURIBytes")
		lifted.Read(long + "k").OK()
		for method, params := range uses(v, mcp.Item{Kind: mcp.KindResource, Name: long + "k"}) {
			usual.Do(method, "%s", params).Want(200, -32602, "8192")
		}

		low.Call("t", fmt.Sprintf(`{"a":%q}`, long[:1000])).Want(413, -32600, "1000")
	})
}

func TestBatchLimit(t *testing.T) {
	for limit, most := range map[int]int{0: 100, 2: 2} {
		bubble(t, fmt.Sprint(most), func(t *testing.T) {
			p := visit(t, quietServer(mcp.Options{Limits: mcp.Limits{MaxBatch: limit}}), protocol.V20250326)
			const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
			batch := func(n int) *wire.Reply { return p.Send("POST", "["+strings.Repeat(ping+",", n-1)+ping+"]").Reply() }
			wantSame(t, "replies", strings.Count(batch(most).OK().Text, "result"), most)
			batch(most+1).Want(400, -32600, fmt.Sprint(most))
		})
	}
}

func TestFullServerRefusesCallsOnly(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxCalls: 1}})
		g := addGate(srv)
		p := visit(t, srv, v)
		call := p.StartCall("wait")
		wantSame(t, "Retry-After", p.Call("wait", "{}").Want(503, mcp.CodeUnavailable, "Limits.MaxCalls").Header.Get("Retry-After"), "1")
		wantSame(t, "a stream is refused", p.Follow().Ended(), false)
		if v != modernRev {
			p.Do("ping", "").OK()
		}
		close(g.open)
		call.Reply().OK()
		p.Call("wait", "{}").OK()
	})
}

func TestFullServerTakesCancellationsAndAnswers(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxCalls: 1}})
		g := addGate(srv)
		srv.AddTools(plainTool("ask", askName))
		c := dial(srv, answering(acceptAnn))
		synctest.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		go c.CallTool(ctx, "wait", nil, nil) //nolint:errcheck // It is cancelled.
		synctest.Wait()
		wire.WantText(t, outcomeOf(c.CallTool(t.Context(), "ask", nil, nil)), "Limits.MaxCalls")
		cancel()
		synctest.Wait()
		wantSame(t, "cancelled", g.cancelled.Load(), 1)
		wantSame(t, "answer", outcomeOf(c.CallTool(t.Context(), "ask", nil, nil)), "{Ann 30}")
	})
}

func TestStreamLimits(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxStreams: 1, MaxSubscriptions: 2}})
		srv.AddResources(namedResource("a://{key}"))
		p := visit(t, srv, v)
		stream := p.Follow("a://1", "a://2")
		if v == modernRev {
			p.Do("subscriptions/listen", `"notifications":{}`).Want(503, mcp.CodeUnavailable, "Limits.MaxStreams")
		} else {
			p.Send("GET", "").Reply().Want(503, mcp.CodeUnavailable, "Limits.MaxStreams")
		}
		wire.NewClient(p.Site, legacyRev).Send("GET", "").Reply().Want(503, mcp.CodeUnavailable, "Limits.MaxStreams")
		p.Read("a://1").OK()
		stream.HangUp()
		synctest.Wait()

		if v == modernRev {
			p.Do("subscriptions/listen", `"notifications":{"resourceSubscriptions":["a://1","a://2","a://3"]}`).Want(200, -32602, "Limits.MaxSubscriptions")
		} else {
			p.Do("resources/subscribe", `"uri":"a://3"`).Want(200, -32602, "Limits.MaxSubscriptions")
		}
		stream = p.Follow("a://2")
		srv.ResourceUpdated("a://3")
		srv.ResourceUpdated("a://2")
		wire.WantText(t, stream.ReadyText(), "a://2", "!a://3")
	})
}

func TestHandlerTimeouts(t *testing.T) {
	sleep := func(ctx context.Context) (string, error) {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(24 * time.Hour):
			return "slept", nil
		}
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, tt := range []struct {
			server, own, want time.Duration
			method, params    string
		}{
			{0, 0, 10 * time.Minute, "tools/call", `"name":"x"`},
			{time.Second, 0, time.Second, "tools/call", `"name":"x"`},
			{time.Second, time.Hour, time.Hour, "tools/call", `"name":"x"`},
			{time.Second, -1, 0, "tools/call", `"name":"x"`},
			{-1, 0, 0, "tools/call", `"name":"x"`},
			{0, 0, 10 * time.Minute, "resources/read", `"uri":"a://x"`},
			{time.Second, 0, time.Second, "prompts/get", `"name":"x"`},
		} {
			srv := quietServer(mcp.Options{Limits: mcp.Limits{HandlerTimeout: tt.server}})
			typed := func(ctx context.Context, _ struct{}) (string, error) { return sleep(ctx) }
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "x", Timeout: tt.own}, typed))
			srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "x"}, typed))
			srv.AddResources(plainResource("a://x", sleep))
			start, call := time.Now(), visit(t, srv, v).Start(tt.method, "%s", tt.params)
			if call.Wait(); tt.want == 0 {
				call.Reply().OK("slept")
				continue
			}
			wantSame(t, "time", time.Since(start), tt.want)
			status := 504
			if tt.want > 15*time.Second { // The reply has become a stream by then.
				status = 200
			}
			call.Reply().Want(status, mcp.CodeTimeout, "timed out after "+tt.want.String())
		}
	})
}

func TestTimeoutHoldsForAToolThatIgnoresItsContext(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxCalls: 1}})
		srv.AddTools(plainTool("quick", func(context.Context) (string, error) { return "", nil }),
			mcp.NewTool(mcp.ToolInfo{Name: "deaf", Timeout: time.Second}, func(context.Context, struct{}) (string, error) {
				time.Sleep(time.Minute)
				panic("late")
			}))
		p := visit(t, srv, v)
		start, call := time.Now(), p.StartCall("deaf")
		call.Wait()
		wantSame(t, "time", time.Since(start), time.Second)
		call.Reply().Want(504, mcp.CodeTimeout, "timed out after 1s")
		p.Call("quick", "{}").Want(503, mcp.CodeUnavailable, "Limits.MaxCalls")
		time.Sleep(time.Minute)
		p.Call("quick", "{}").OK()
	})
}

func TestWaitingForAnAnswerIsNotToolTime(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{HandlerTimeout: time.Second}})
		srv.AddTools(plainTool("ask", askName))
		opts := answering(acceptAnn)
		answer := opts.Answer
		opts.Answer = func(ctx context.Context, q protocol.InputRequest) (any, error) {
			time.Sleep(time.Minute)
			return answer(ctx, q)
		}
		wantSame(t, "answer", outcomeOf(dial(srv, opts).CallTool(t.Context(), "ask", nil, nil)), "{Ann 30}")
	})
}

func TestClientThatStopsReadingDelaysNoOne(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxStreams: 2}})
		srv.AddTools()
		// A comment would wait on a mutex, which stops the fake clock.
		p := wire.Serve(t, srv, transport.HTTPOptions{KeepAlive: -1}).Join(legacyRev, nil)
		p.RoundTrip(p.Join(legacyRev, nil).HTTPRequest(t.Context(), "GET", "")) // It is never read.
		stream := p.Follow()
		for range 200 {
			srv.ListChanged(mcp.KindTool)
			wire.WantText(t, stream.ReadyText(), protocol.NotifyToolsChanged)
		}
		p.Follow().Reply().Want(503, mcp.CodeUnavailable)
		time.Sleep(31 * time.Second)
		wantSame(t, "a stream is refused", p.Follow().Ended(), false)
	})
}

func TestRateLimit(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.Use(mcp.RateLimit(0.5, 2))
		srv.AddTools(namedTool("t"))
		s := serve(t, srv)
		ann, bob := s.Join(v, &mcp.Caller{Subject: "ann"}), s.Join(v, &mcp.Caller{Subject: "bob"})
		for range 2 {
			time.Sleep(time.Hour)
			ann.Call("t", "{}").OK()
			ann.As(&mcp.Caller{Subject: "ann"}).Call("t", "{}").OK()
			refused := ann.Call("t", "{}").Want(429, mcp.CodeRateLimited, `"retryAfterMs":2000`)
			wantSame(t, "Retry-After", refused.Header.Get("Retry-After"), "2")
			ann.Notify("notifications/cancelled", `"requestId":1`).Reply().Want(202, 0)
			bob.Call("t", "{}").OK()
			time.Sleep(2 * time.Second)
			ann.Call("t", "{}").OK()
			ann.Call("t", "{}").Want(429, mcp.CodeRateLimited)
		}
	})
	bubble(t, "by address", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.Use(mcp.RateLimit(1, 1))
		for _, tt := range []struct {
			peer   string
			status int
		}{
			{"192.0.2.1:1", 200}, {"192.0.2.1:2", 429}, {"[::ffff:192.0.2.1]:3", 429}, {"192.0.2.2:1", 200},
			{"[2001:db8::1]:1", 200}, {"[2001:db8::2]:1", 429}, {"[2001:db8:0:1::1]:1", 200},
			{"192.0.2.3", 200}, {"192.0.2.3:1", 429}, {"2001:db8:0:2::1", 200}, {"", 200}, {"@", 429},
		} {
			out := srv.Handle(t.Context(), &transport.Exchange{Peer: tt.peer, Body: []byte(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)})
			wantSame(t, tt.peer, out.Status, tt.status)
		}
	})
	bubble(t, "a custom method without an id", func(t *testing.T) {
		srv, runs := quietServer(mcp.Options{}), 0
		srv.Use(mcp.RateLimit(1, 1))
		srv.AddMethod(mcp.MethodInfo{Name: "acme/rebuild"}, func(context.Context, *mcp.Request) (protocol.Result, error) { runs++; return nil, nil })
		for _, status := range []int{202, 429} {
			wantSame(t, "status", srv.Handle(t.Context(), &transport.Exchange{Body: []byte(`{"jsonrpc":"2.0","method":"acme/rebuild"}`)}).Status, status)
		}
		wantSame(t, "runs", runs, 1)
	})
	bubble(t, "answers are free", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.Use(mcp.RateLimit(1, 2))
		srv.AddTools(plainTool("ask", askName))
		opts := answering(acceptAnn)
		opts.Version = legacyRev
		c, err := client.Connect(t.Context(), client.InMemory(t.Context(), srv), &opts)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		wantSame(t, "answer", outcomeOf(c.CallTool(t.Context(), "ask", nil, nil)), "{Ann 30}")
	})
}
