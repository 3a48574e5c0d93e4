package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	mib        = 1 << 20
	largeReply = 3500 << 10
	// replyMemory is the part of the default MaxHeldBytes that is for replies.
	replyMemory = 96 * mib
)

// fetch returns the length of a reply's text, or its failure.
func fetch(ctx context.Context, c *client.Client, method, order string) string {
	var raw json.RawMessage
	err := c.Call(ctx, method, json.RawMessage(fmt.Sprintf(map[string]string{
		"tools/call":          `{"name":"up__t","arguments":{"a":%q}}`,
		"resources/read":      `{"uri":"r://%s"}`,
		"prompts/get":         `{"name":"up__p","arguments":{"a":%q}}`,
		"completion/complete": `{"ref":{"type":"ref/prompt","name":"up__p"},"argument":{"name":"a","value":%q}}`,
	}[method], order)), &raw, nil)
	if started, ok := err.(*client.TaskError); ok { //nolint:errorlint // Call returns it bare.
		result, err := c.WaitTask(ctx, started.Task.TaskID, nil)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(len(result.Content[0].Text))
	}
	if first := strings.Index(string(raw), "xxx"); first >= 0 {
		return fmt.Sprint(strings.LastIndex(string(raw), "xxx") + 3 - first)
	}
	return fmt.Sprint(err, string(raw))
}

func holding(bytes int) gateway.Options {
	return gateway.Options{Server: mcp.Options{Limits: mcp.Limits{MaxHeldBytes: bytes}}}
}

func sized(bytes int) string { return fmt.Sprint("size-", bytes) }

func liveHeap() int {
	synctest.Wait()
	runtime.GC()
	runtime.GC() // The first leaves what pools hold.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func wantHeapWithin(t *testing.T, before, limit int) {
	t.Helper()
	grown := liveHeap() - before
	if t.Logf("the heap grew by %d MiB", grown/mib); grown > limit {
		t.Errorf("the heap grew by %d MiB, want at most %d", grown/mib, limit/mib)
	}
}

// stall starts 200 requests whose replies never end, and returns once nothing moves.
func stall(t *testing.T, c *client.Client, method string) (outcomes chan string) {
	outcomes = make(chan string, 200)
	for range 200 {
		go func() { outcomes <- fetch(t.Context(), c, method, sized(largeReply)+"-stall") }()
	}
	synctest.Wait()
	return outcomes
}

func TestStalledRepliesTakeOnlyTheirCallersShare(t *testing.T) {
	testenv.Large(t)
	for _, tc := range []struct {
		form, method string
		upstream     protocol.Version
	}{
		{"length", "tools/call", modern}, {"chunked", "tools/call", modern}, {"gzip", "tools/call", modern},
		{"event", "tools/call", modern}, {"lines", "tools/call", modern}, {"error", "tools/call", modern},
		{"task", "tools/call", modern}, {"event", "tools/call", legacy},
		{"chunked", "resources/read", modern}, {"chunked", "prompts/get", modern}, {"chunked", "completion/complete", modern},
	} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				up := &bulky{form: tc.form, version: tc.upstream}
				srv := up.front(t)
				ada, bo := connect(t, inBubbleAs(t, srv, "ada"), answering(modern)), connect(t, inBubbleAs(t, srv, "bo"), answering(modern))
				before := liveHeap()
				stall(t, ada, tc.method)
				wantEqual(t, fmt.Sprint(up.asked.Load()), "200")
				wantHeapWithin(t, before, replyMemory)
				for _, size := range []int{100, 100 << 10, mib} {
					wantEqual(t, fetch(t.Context(), bo, tc.method, sized(size)), fmt.Sprint(size))
				}
				wantEqual(t, fetch(t.Context(), ada, tc.method, sized(100)), "100")
			})
		})
	}
}

func TestAModestReplyGetsAheadOfStalledOnes(t *testing.T) {
	for _, tc := range []struct {
		form, caller string
		version      protocol.Version
	}{{"chunked", "", modern}, {"length", "", legacy}, {"event", "ada", modern}} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				other := upstreamWithList(mib)
				g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubble(t, &bulky{form: tc.form})},
					gateway.Upstream{Name: "other", Endpoint: inBubbleAs(t, other, "")})
				c := connect(t, inBubbleAs(t, g.Server(), tc.caller), client.Options{Version: tc.version})
				listed, before := names(t, c.Tools(t.Context())), liveHeap()
				stall(t, c, "tools/call")
				promptly := func(want string, do func() string) {
					began := time.Now()
					wantEqual(t, fmt.Sprintf("%.200s %v", do(), time.Since(began)), want+" 0s")
				}
				fromOther := func() string { return fmt.Sprint(len(said(t.Context(), c, "other__large", nil))) }
				promptly(fmt.Sprint(mib), fromOther)
				time.Sleep(time.Second)
				var calls sync.WaitGroup
				for _, size := range slices.Repeat([]int{20 << 10, 100 << 10, mib}, 4) {
					calls.Go(func() {
						promptly(fmt.Sprint(size), func() string { return fetch(t.Context(), c, "tools/call", sized(size)) })
					})
				}
				calls.Wait()

				for range 20 { // These take all the slots that their tool may have.
					go fetch(t.Context(), c, "tools/call", sized(largeReply)+"-stall")
					time.Sleep(time.Second)
				}
				wantHeapWithin(t, before, replyMemory)
				promptly(fmt.Sprint(mib), fromOther)
				promptly(listed, func() string { return names(t, c.Tools(t.Context())) })
				promptly(fmt.Sprint(mib), func() string { return fetch(t.Context(), c, "prompts/get", sized(mib)) })
			})
		})
	}
}

// upstreamWithList returns a server whose list of tools, and the result of "large", have so many bytes.
func upstreamWithList(bytes int) *mcp.Server {
	srv, text := newServer(), strings.Repeat("x", bytes)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "large", Description: text}, func(context.Context, struct{}) (string, error) { return text, nil }))
	return srv
}

func TestAnonymousSessionsHaveSharesOfMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := inBubbleAs(t, (&bulky{}).front(t), "")
		session := func() *client.Client { return connect(t, to, client.Options{Version: legacy}) }
		before := liveHeap()
		stall(t, session(), "tools/call")
		for _, size := range []int{100 << 10, largeReply, 20 * mib} {
			began := time.Now()
			wantEqual(t, fmt.Sprint(fetch(t.Context(), session(), "tools/call", sized(size)), " ", time.Since(began)), fmt.Sprint(size, " 0s"))
		}
		for range 100 {
			go fetch(t.Context(), session(), "tools/call", sized(largeReply)+"-stall")
		}
		wantHeapWithin(t, before, replyMemory)
	})
}

func TestHTTP2DoesNotBufferStalledReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h2 http.Protocols
		h2.SetUnencryptedHTTP2(true)
		site := wire.ServeHTTP(t, &http.Server{Handler: &bulky{}, Protocols: &h2})
		defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
		http.DefaultTransport = site.HTTP.Transport
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: site.URL}})
		ada := connect(t, inBubbleAs(t, g.Server(), "ada"), client.Options{})
		wantEqual(t, fetch(t.Context(), ada, "tools/call", sized(100)), "100")
		before := liveHeap()
		stall(t, ada, "tools/call")
		wantHeapWithin(t, before, replyMemory+200*256<<10)
	})
}

func TestTheLargestReplyPassesBesideStalledOnes(t *testing.T) {
	testenv.Large(t)
	synctest.Test(t, func(t *testing.T) {
		srv, size := (&bulky{}).front(t), 64*mib-1024
		stall(t, connect(t, inBubbleAs(t, srv, "ada"), client.Options{}), "tools/call")
		wantEqual(t, fetch(t.Context(), connect(t, inBubbleAs(t, srv, "bo"), client.Options{}), "tools/call", sized(size)), fmt.Sprint(size))
	})
}

func TestLargeRepliesWaitForTheirTurn(t *testing.T) {
	for _, form := range []string{"length", "event"} {
		synctest.Test(t, func(t *testing.T) {
			const size = mib / 4
			g := start(t, holding(4*mib), gateway.Upstream{Name: "up", Endpoint: inBubble(t, &bulky{form: form})})
			ada := connect(t, inBubbleAs(t, g.Server(), "ada"), client.Options{})
			var calls sync.WaitGroup
			for range 50 {
				calls.Go(func() { wantEqual(t, fetch(t.Context(), ada, "tools/call", sized(size)), fmt.Sprint(size)) })
			}
			calls.Wait()
		})
	}
}

func TestADroppedReplySaysThatItsCallRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := &bulky{form: "event"}
		outcomes := stall(t, connect(t, inBubbleAs(t, up.front(t), "ada"), client.Options{}), "tools/call")
		time.Sleep(2 * time.Minute)
		wire.WantText(t, <-outcomes, `"isError":true`, "ran the request", "MaxHeldBytes")
		wantEqual(t, fmt.Sprint(up.asked.Load()), "200")
	})
}

// leaveUnread makes 200 calls, and reads none of their replies.
func leaveUnread(c *wire.Client, tool string) {
	for range 200 {
		body, headers := c.Request("tools/call", `"name":%q`, tool)
		go c.HTTP.Do(c.HTTPRequest(c.T.Context(), http.MethodPost, body, headers...)) //nolint:errcheck // The test's end closes it.
	}
	synctest.Wait()
}

func TestRepliesForASlowReaderStayAtItsOwnProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, upstream, turn := strings.Repeat("x", mib/4), newServer(), make(chan struct{}, 1)
		addTool(upstream, "large", func(ctx context.Context) (string, error) {
			select {
			case <-turn:
			case <-ctx.Done():
			}
			return text, ctx.Err()
		})
		reads := new(atomic.Int32)
		to := client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			return largeReads{transport.Pipe(t.Context(), upstream, nil), reads}, nil
		})
		site := wire.Serve(t, start(t, holding(8*mib), gateway.Upstream{Name: "up", Endpoint: to}).Server(), transport.HTTPOptions{})
		leaveUnread(site.Join(modern, &mcp.Caller{Subject: "ada"}), "up__large")
		for range 40 {
			turn <- struct{}{}
			synctest.Wait()
		}
		if got := reads.Load(); got == 0 || got > 12 { // Replies have 3 MiB.
			t.Errorf("the gateway has read %d replies", got)
		}
	})
}

// largeReads counts the large messages that are read of a stream.
type largeReads struct {
	jsonrpc.Stream
	count *atomic.Int32
}

func (s largeReads) Read() ([]byte, error) {
	data, err := s.Stream.Read()
	if len(data) > mib/4 {
		s.count.Add(1)
	}
	return data, err
}

func TestRepliesForASlowReaderStayAtATenonUpstream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, upstream := strings.Repeat("x", largeReply), newServer()
		addTool(upstream, "large", func(context.Context) (string, error) { return text, nil })
		addTool(upstream, "small", func(context.Context) (string, error) { return "done", nil })
		srv := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, upstream, "gateway")}).Server()
		site := wire.Serve(t, srv, transport.HTTPOptions{})
		ada, bo := site.Join(modern, &mcp.Caller{Subject: "ada"}), connect(t, inBubbleAs(t, srv, "bo"), client.Options{})
		wantEqual(t, said(t.Context(), bo, "up__small", nil), "done")
		gate := make(chan struct{}) // All start before the first reply holds the others back.
		addTool(upstream, "late", func(context.Context) (string, error) { <-gate; return text, nil })
		before := liveHeap()
		leaveUnread(ada, "up__late")
		close(gate)
		wantHeapWithin(t, before, 2*replyMemory) // The upstream's is in this process too.
		began := time.Now()
		wantEqual(t, said(t.Context(), bo, "up__small", nil), "done")
		wantEqual(t, fmt.Sprint(len(said(t.Context(), bo, "up__large", nil)), time.Since(began)), fmt.Sprint(largeReply, time.Duration(0)))
	})
}

func TestALargeNotificationGivesItsRoomBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		upstream, text := newServer(), strings.Repeat("x", mib)
		addTool(upstream, "chatty", func(ctx context.Context) (string, error) {
			mcp.ClientLogger(ctx).Info(text)
			<-ctx.Done()
			return "", ctx.Err()
		})
		addTool(upstream, "large", func(context.Context) (string, error) { return text, nil })
		g := start(t, holding(16*mib), gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, upstream, "")})
		ada := connect(t, inBubbleAs(t, g.Server(), "ada"), client.Options{LogLevel: "info"})
		for range 10 {
			go said(t.Context(), ada, "up__chatty", nil)
		}
		synctest.Wait()
		began := time.Now()
		wantEqual(t, fmt.Sprint(len(said(t.Context(), ada, "up__large", nil)), time.Since(began)), fmt.Sprint(mib, time.Duration(0)))
	})
}
