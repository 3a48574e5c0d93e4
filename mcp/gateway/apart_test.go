package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// tally returns a server whose tool counts the calls of each session or connection.
func tally(versions ...protocol.Version) *mcp.Server {
	var counts sync.Map
	srv := stocked("a", versions...)
	addTool(srv, "count", func(ctx context.Context) (string, error) {
		n, _ := counts.LoadOrStore(mcp.RequestFrom(ctx).Session, new(atomic.Int32))
		return fmt.Sprint(n.(*atomic.Int32).Add(1)), nil
	})
	return srv
}

func count(t *testing.T, callers ...*client.Client) (counts string) {
	for _, c := range callers {
		counts += said(t.Context(), c, "up__count", nil)
	}
	return counts
}

func signedIn(t *testing.T, g *gateway.Gateway, v protocol.Version) (ada, bo *client.Client) {
	return connect(t, overHTTPAs(t, g.Server(), "ada"), client.Options{Version: v}), connect(t, overHTTPAs(t, g.Server(), "bo"), client.Options{Version: v})
}

func TestCallersShareOnlyAnUpstreamThatKeepsNoState(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		sse := overHTTP(t, tally(legacy))
		sse.SSE = true
		for name, tc := range map[string]struct {
			up   gateway.Upstream
			want string
		}{
			"a legacy stream":  {gateway.Upstream{Endpoint: client.InMemory(t.Context(), tally(legacy))}, "121 2"},
			"a modern stream":  {gateway.Upstream{Endpoint: client.InMemory(t.Context(), tally(modern))}, "121 2"},
			"a legacy session": {gateway.Upstream{Endpoint: new(overHTTP(t, tally(legacy)))}, "121 2"},
			"HTTP+SSE":         {gateway.Upstream{Endpoint: sse}, "121 2"},
			"modern HTTP":      {gateway.Upstream{Endpoint: overHTTP(t, tally())}, "123 1"},
			"Shared":           {gateway.Upstream{Endpoint: overHTTP(t, tally(legacy)), Shared: true}, "123 1"},
		} {
			t.Run(fmt.Sprint(caller, " to ", name), func(t *testing.T) {
				tc.up.Name = "up"
				g := start(t, gateway.Options{}, tc.up)
				ada, bo := signedIn(t, g, caller)
				wantEqual(t, fmt.Sprint(count(t, ada, ada, bo), " ", g.Status()[0].Connections), tc.want)
			})
		}
	}
}

// behindProxy serves anonymous requests, with a header that a proxy would add.
func behindProxy(t *testing.T, srv *mcp.Server, name, value string) client.HTTP {
	h := transport.NewHTTPHandler(srv, &transport.HTTPOptions{AllowedHosts: []string{"mcp.example.com"}})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return client.HTTP{URL: web.URL}
}

func wantWaysOut(t *testing.T, got any, ways ...string) {
	t.Helper()
	for _, way := range ways {
		if !strings.Contains(fmt.Sprint(got), way) {
			t.Errorf("%q does not name %s", got, way)
		}
	}
}

func TestAnAnonymousRequestThroughAProxyIsRefused(t *testing.T) {
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via", "CF-Connecting-IP", "True-Client-IP", "Host"} {
		t.Run(name, func(t *testing.T) {
			ctx, ways := t.Context(), []string{"authenticate", "session", "Shared"}
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: overHTTP(t, tally(legacy))},
				gateway.Upstream{Name: "free", Endpoint: overHTTP(t, stocked("b"))},
				gateway.Upstream{Name: "one", Endpoint: client.InMemory(ctx, stocked("c")), Shared: true})
			front := behindProxy(t, g.Server(), name, "mcp.example.com")
			c := connect(t, front, client.Options{})
			wantEqual(t, names(t, c.Tools(ctx)), "up__count up__say up__wipe free__say free__wipe one__say one__wipe")
			wantWaysOut(t, count(t, c), ways...)
			wantWaysOut(t, read(ctx, c, "a://home"), "authenticate")
			_, err := c.Subscribe(ctx, protocol.SubscriptionFilter{ResourceSubscriptions: []string{"a://home"}})
			wantWaysOut(t, err, ways...)
			_, err = c.GetPrompt(ctx, "up__say", map[string]string{"mood": "glad"}, nil)
			wantWaysOut(t, err, ways...)
			scoped := connect(t, behindProxy(t, g.Scoped("up"), name, "mcp.example.com"), client.Options{})
			wantWaysOut(t, scoped.Call(ctx, protocol.MethodListTools, nil, nil, nil), ways...)

			wantEqual(t, said(ctx, c, "free__wipe", nil)+said(ctx, c, "one__wipe", nil), "wipedwiped")
			signed := overHTTPAs(t, g.Server(), "ada")
			signed.Header = http.Header{"Via": {"1.1 proxy"}}
			local := behindProxy(t, g.Server(), "Host", "localhost:8080")
			wantEqual(t, count(t, connect(t, front, client.Options{Version: legacy}), connect(t, signed, client.Options{}), connect(t, local, client.Options{})), "111")
		})
	}
}

func TestAnUpstreamThatChangesItsEra(t *testing.T) {
	var current atomic.Value
	restart := func(v protocol.Version) {
		srv := tally(v)
		if old := current.Swap(srv); old != nil {
			_ = old.(*mcp.Server).Shutdown(t.Context())
		}
	}
	restart(modern)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		transport.NewHTTPHandler(current.Load().(*mcp.Server), nil).ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: web.URL}})
	ada, bo := signedIn(t, g, modern)
	proxied := connect(t, behindProxy(t, g.Server(), "Via", "1.1 proxy"), client.Options{})
	firstCount := func(c *client.Client) (got string) {
		for range 1000 {
			if got = count(t, c); !strings.HasPrefix(got, "isError") {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		return got
	}
	wantEqual(t, count(t, ada, bo, proxied), "123")
	restart(legacy)
	wantEqual(t, firstCount(ada)+count(t, bo, ada), "112")
	for range 2 { // The second waits for the session that the first refusal opened.
		wantWaysOut(t, count(t, proxied), "Shared")
	}
	restart(modern)
	wantEqual(t, firstCount(proxied), "1")
}

func TestCookiesOfASharedUpstreamStayWithTheirCaller(t *testing.T) {
	for _, v := range []protocol.Version{modern, legacy} {
		var issued atomic.Int32
		s := fake.Start(t, v, fake.Script{
			"initialize": fake.Replies(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`), // It issues no session.
			"tools/list": fake.Replies(`{"tools":[{"name":"count"}]}`),
			"tools/call": func(r *fake.Request) {
				cart, err := r.HTTP.Cookie("cart")
				if err != nil {
					cart = &http.Cookie{Name: "cart", Value: fmt.Sprint(issued.Add(1))}
					http.SetCookie(r.W, cart)
				}
				r.Reply(`{"content":[{"type":"text","text":"` + cart.Value + `"}]}`)
			},
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}})
		ada, bo := signedIn(t, g, modern)
		proxied := connect(t, behindProxy(t, g.Server(), "Via", "1.1 proxy"), client.Options{})
		wantEqual(t, fmt.Sprint(count(t, ada, bo, ada, bo, proxied, proxied), " ", g.Status()[0].Connections), "121234 1")
	}
}

// processes is an endpoint that starts a server for each connection, as a command does.
type processes struct {
	mu      sync.Mutex
	started []*mcp.Server
	open    atomic.Int32
}

func (p *processes) upstream(ctx context.Context) gateway.Upstream {
	return gateway.Upstream{Name: "up", Endpoint: client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
		srv := tally(legacy)
		addTool(srv, "touch", func(context.Context) (string, error) {
			srv.ResourceUpdated("a://home")
			return "", nil
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		p.started = append(p.started, srv)
		p.open.Add(1)
		return closing{transport.Pipe(ctx, srv, nil), sync.OnceFunc(func() { p.open.Add(-1) })}, nil
	})}
}

func (p *processes) all() []*mcp.Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.started
}

func TestOneClientOnStdioHasOneProcessForGood(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		synctest.Test(t, func(t *testing.T) {
			var p processes
			g := start(t, gateway.Options{}, p.upstream(t.Context()))
			c := connect(t, client.InMemory(t.Context(), g.Server()), person(caller, "Ada"))
			wantEqual(t, count(t, c), "1")
			time.Sleep(48 * time.Hour)
			wantEqual(t, fmt.Sprint(count(t, c), " ", len(p.all())), "2 1")
			c.Close()
			synctest.Wait()
			wantEqual(t, fmt.Sprint(p.open.Load(), len(p.all())), "0 1")
		})
	}
}

func TestASessionForEachCallPushesNobodyOut(t *testing.T) {
	var p processes
	up := p.upstream(t.Context())
	up.MaxConnections = 4
	g := start(t, gateway.Options{}, up)
	front, opts := overHTTP(t, g.Server()), client.Options{Version: legacy}
	ada, _ := signedIn(t, g, legacy)
	steady := connect(t, front, opts)
	wantEqual(t, count(t, ada, steady, steady), "112")
	for range 20 {
		wantEqual(t, count(t, connect(t, front, opts)), "1")
		if n := p.open.Load(); n > 4 {
			t.Fatalf("%d processes", n)
		}
	}
	wantEqual(t, count(t, ada, steady), "23")
}

func TestAFullUpstreamIsListedAndNamesTheWaysOut(t *testing.T) {
	var p processes
	up := p.upstream(t.Context())
	up.MaxConnections = 1
	g := start(t, gateway.Options{}, up)
	ada, bo := signedIn(t, g, modern)
	listed := names(t, bo.Tools(t.Context()))
	wantEqual(t, count(t, ada), "1") // Bo has only listed, and so loses nothing.
	wantEqual(t, names(t, bo.Tools(t.Context())), listed)
	wantWaysOut(t, count(t, bo), "MaxConnections", "IdleTimeout", "Shared")
	wantEqual(t, count(t, ada), "2")
}

// hearing subscribes, and returns a function that gives what has come since its last call.
// It is for a synctest bubble.
func hearing(t *testing.T, c *client.Client, filter protocol.SubscriptionFilter) func() string {
	t.Helper()
	sub, err := c.Subscribe(t.Context(), filter)
	if err != nil {
		t.Fatal(err)
	}
	return func() string {
		var heard []string
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		synctest.Wait()
		for change, err := sub.Next(ctx); err == nil; change, err = sub.Next(ctx) {
			heard = append(heard, change.URI+strings.TrimPrefix(strings.TrimSuffix(change.Method, protocol.NotifyResourceUpdated), "notifications/"))
		}
		return strings.Join(heard, " ")
	}
}

var home = protocol.SubscriptionFilter{ResourceSubscriptions: []string{"a://home"}}

func TestAnUpdateReachesOnlyTheCallerWhoseConnectionHadIt(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		synctest.Test(t, func(t *testing.T) {
			var p processes
			ctx := t.Context()
			g := start(t, gateway.Options{}, p.upstream(ctx))
			ada, bo := connect(t, client.InMemory(as(ctx, "ada"), g.Server()), client.Options{Version: caller}), connect(t, client.InMemory(as(ctx, "bo"), g.Server()), client.Options{Version: caller})
			adas, bos := hearing(t, ada, home), hearing(t, bo, home)
			for range 2 {
				said(ctx, ada, "up__touch", nil)
				wantEqual(t, adas()+"|"+bos(), "a://home|")
				said(ctx, bo, "up__touch", nil)
				wantEqual(t, adas()+"|"+bos(), "|a://home")
			}
		})
	}
}

func TestASubscriptionOutlivesItsConnection(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		synctest.Test(t, func(t *testing.T) {
			var p processes
			ctx := t.Context()
			up := p.upstream(ctx)
			up.IdleTimeout = time.Minute
			g := start(t, gateway.Options{}, up)
			heard := hearing(t, connect(t, client.InMemory(ctx, g.Server()), client.Options{Version: caller}), home)
			wantLive := func(first string) {
				t.Helper()
				time.Sleep(time.Hour)
				wantEqual(t, heard(), first)
				all := p.all()
				all[len(all)-1].ResourceUpdated("a://home")
				wantEqual(t, heard(), "a://home")
			}
			wantLive(map[protocol.Version]string{legacy: "a://home"}[caller]) // Only a listen is known to be open.
			for _, up.Shared = range []bool{false, true, false} {
				up.IdleTimeout = 0
				mustUpdate(t, g, gateway.Changes{Set: []gateway.Upstream{up}})
				wantLive("a://home")
			}
		})
	}
}

func TestASubscriptionResumesOnceItsUpstreamIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, next := t.Context(), stocked("a")
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, stocked("a")), Shared: true})
		heard := hearing(t, connect(t, client.InMemory(ctx, g.Server()), client.Options{}), home)
		mustUpdate(t, g, gateway.Changes{Set: []gateway.Upstream{{Name: "up", Endpoint: startingFor(ctx, 50*time.Second, next)}}})
		time.Sleep(5 * time.Minute)
		wantEqual(t, heard(), "a://home")
		next.ResourceUpdated("a://home")
		wantEqual(t, heard(), "a://home")
	})
}

func TestASignedInCallersStateEndsWithItsSession(t *testing.T) {
	ended := make(chan string, 4)
	g := start(t, gateway.Options{Server: mcp.Options{OnSessionEnd: func(session string) { ended <- session }}}, new(processes).upstream(t.Context()))
	sse := overHTTPAs(t, g.Server(), "ada")
	sse.SSE = true
	for _, front := range []client.Endpoint{sse, overHTTPAs(t, g.Server(), "ada"), client.InMemory(as(t.Context(), "ada"), g.Server())} {
		c := connect(t, front, client.Options{Version: legacy})
		wantEqual(t, count(t, c, c), "12")
		c.Close()
		<-ended
		wantEqual(t, fmt.Sprint(g.Status()[0].Connections), "0")
	}
}

func TestAListenForListChangesKeepsItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p processes
		up := p.upstream(t.Context())
		up.IdleTimeout = time.Minute
		c := connect(t, client.InMemory(t.Context(), start(t, gateway.Options{}, up).Server()), client.Options{})
		heard := hearing(t, c, protocol.SubscriptionFilter{ToolsListChanged: true})
		names(t, c.Tools(t.Context()))
		time.Sleep(time.Hour)
		p.all()[0].ListChanged(mcp.KindTool)
		wantEqual(t, heard(), "tools/list_changed")
	})
}

func TestAnUpdateStopsWhenAllowHidesTheResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hidden atomic.Bool
		ctx, srv := t.Context(), stocked("a")
		g := start(t, gateway.Options{Allow: func(context.Context, string, mcp.Item) bool { return !hidden.Load() }},
			gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv), Shared: true})
		heard := hearing(t, connect(t, client.InMemory(ctx, g.Server()), client.Options{}), home)
		hidden.Store(true)
		srv.ResourceUpdated("a://home")
		wantEqual(t, heard(), "")
	})
}

func TestManySubscriptionsPushOutNoOpenStreams(t *testing.T) {
	testenv.Large(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, srv := t.Context(), stocked("a")
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv), Shared: true})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		heard := hearing(t, c, home)
		var many protocol.SubscriptionFilter
		for i := range 1000 {
			many.ResourceSubscriptions = append(many.ResourceSubscriptions, fmt.Sprint("a://pages/", i))
		}
		_, err := c.Subscribe(ctx, many)
		wantWaysOut(t, err, "already follows 1000")
		srv.ResourceUpdated("a://home")
		wantEqual(t, heard(), "a://home")
	})
}

func TestStartingSaysNothingOfTheLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p processes
		ctx := t.Context()
		opts := gateway.Options{Server: mcp.Options{Store: mcp.NewMemoryStore(), Keys: [][]byte{make([]byte, 32)}}}
		upstreams := []gateway.Upstream{p.upstream(ctx), {Name: "one", Endpoint: client.InMemory(ctx, stocked("b")), Shared: true}}
		g := start(t, opts, upstreams...)
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		heard := hearing(t, c, protocol.SubscriptionFilter{ToolsListChanged: true, PromptsListChanged: true, ResourcesListChanged: true})
		listed := names(t, c.Tools(ctx))
		piecemeal := start(t, opts)
		for _, u := range upstreams {
			mustUpdate(t, piecemeal, gateway.Changes{Set: []gateway.Upstream{u}})
		}
		for _, replica := range []*gateway.Gateway{g, piecemeal, start(t, opts, upstreams...)} {
			wantEqual(t, names(t, connect(t, client.InMemory(ctx, replica.Server()), client.Options{}).Tools(ctx)), listed)
		}
		wantEqual(t, heard(), "")
	})
}

func TestTheFirstUpstreamOfAServingGatewayIsAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, gateway.Options{})
		heard := hearing(t, connect(t, client.InMemory(t.Context(), g.Server()), client.Options{}), protocol.SubscriptionFilter{ToolsListChanged: true})
		mustUpdate(t, g, gateway.Changes{Set: []gateway.Upstream{new(processes).upstream(t.Context())}})
		wantEqual(t, heard(), "tools/list_changed")
	})
}

func TestASubprocessLogsToItsOwnCaller(t *testing.T) {
	var logged atomic.Int32
	ctx, srv := t.Context(), newServer()
	addTool(srv, "log", func(ctx context.Context) (string, error) {
		mcp.ClientLogger(ctx).Error("careful")
		return "", nil
	})
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv)})
	c := connect(t, overHTTPAs(t, g.Server(), "ada"), client.Options{LogLevel: "info", OnLog: func(context.Context, *protocol.LogParams) { logged.Add(1) }})
	said(ctx, c, "up__log", nil)
	wantEqual(t, fmt.Sprint(logged.Load()), "1")
}

func TestARelayedTaskOutlivesItsCallersConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, srv := t.Context(), newServer()
		addTask(srv, "slow", func(ctx context.Context) (string, error) {
			_, err := mcp.Detach(ctx)
			time.Sleep(time.Minute)
			return "done", err
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv), Relay: true})
		opts := answering(modern)
		opts.MaxRounds = -1
		first := connect(t, client.InMemory(as(ctx, "ada"), g.Server()), opts)
		_, err := first.CallTool(ctx, "up__slow", nil, nil)
		started, ok := errors.AsType[*client.TaskError](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		first.Close()
		r, err := connect(t, client.InMemory(as(ctx, "ada"), g.Server()), opts).WaitTask(ctx, started.Task.TaskID, nil)
		if err != nil || r.Content[0].Text != "done" {
			t.Errorf("got %+v, %v", r, err)
		}
		synctest.Wait()
		wantEqual(t, fmt.Sprint(g.Status()[0].Connections), "0")
	})
}
