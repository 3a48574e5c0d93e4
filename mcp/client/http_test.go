package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

const (
	modern = protocol.V20260728
	legacy = protocol.V20251125

	done = `{"content":[{"type":"text","text":"done"}]}`
)

func connect(t *testing.T, to client.Endpoint, opts client.Options) *client.Client {
	t.Helper()
	opts.Logger = slog.New(slog.DiscardHandler)
	c, err := client.Connect(t.Context(), to, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func scripted(t *testing.T, v protocol.Version, opts client.Options, script fake.Script) (*client.Client, *fake.Server) {
	t.Helper()
	s := fake.Start(t, v, script)
	return connect(t, client.HTTP{URL: s.URL}, opts), s
}

func text(t *testing.T, c *client.Client, tool string, args any) string {
	t.Helper()
	r, err := c.CallTool(t.Context(), tool, args, nil)
	if err != nil {
		t.Fatal(err)
	}
	return r.Content[0].Text
}

func collect[T any](seq iter.Seq2[T, error]) (all []T, _ error) {
	for x, err := range seq {
		if err != nil {
			return all, err
		}
		all = append(all, x)
	}
	return all, nil
}

func wantCount(t *testing.T, s *fake.Server, method string, want int) {
	t.Helper()
	if got := len(s.Got(method)); got != want {
		t.Errorf("the server got %d of %s, want %d", got, method, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestLegacyAnswersToTheProbe(t *testing.T) {
	for name, probe := range map[string]func(*fake.Request){
		"400":               nil,
		"404":               func(r *fake.Request) { http.NotFound(r.W, r.HTTP) },
		"500":               func(r *fake.Request) { r.W.WriteHeader(500) },
		"202":               func(r *fake.Request) { r.W.WriteHeader(202) },
		"odd code":          func(r *fake.Request) { r.Fail(200, 7, "what?") },
		"silence":           func(r *fake.Request) { <-r.HTTP.Context().Done() },
		"hangs up":          func(*fake.Request) { panic(http.ErrAbortHandler) },
		"empty result":      fake.Replies(`{}`),
		"no modern version": fake.Replies(`{"supportedVersions":["2025-06-18"],"capabilities":{}}`),
	} {
		t.Run(name, func(t *testing.T) {
			c, s := scripted(t, protocol.V20250618, client.Options{ProbeTimeout: 50 * time.Millisecond},
				fake.Script{"server/discover": probe, "tools/call": fake.Replies(done)})
			text(t, c, "t", nil)
			h := s.Got("tools/call")[0].HTTP.Header
			if c.Server().Version != protocol.V20250618 || h.Get(protocol.HeaderVersion) != "2025-06-18" || h.Get(protocol.HeaderSession) != "session-1" {
				t.Errorf("settled on %s and sent %v", c.Server().Version, h)
			}
			c.Close()
			wantCount(t, s, "DELETE", 1)
		})
	}
}

func TestNoFallback(t *testing.T) {
	status := func(code int) func(*fake.Request) { return func(r *fake.Request) { r.W.WriteHeader(code) } }
	for _, tc := range []struct {
		name, want  string
		server, pin protocol.Version
		probe       func(*fake.Request)
		handshakes  int
	}{
		{"pinned modern", "no valid session", legacy, modern, nil, 0},
		{"pinned legacy", `speaks "2025-11-25", not 2025-06-18`, legacy, protocol.V20250618, nil, 1},
		{"unknown pin", "unknown revision", legacy, "2020-01-01", nil, 0},
		{"unauthorized", "HTTP 401", legacy, "", status(401), 0},
		{"unavailable", "HTTP 503", legacy, "", status(503), 0},
		{"a future revision", "too old", legacy, "", func(r *fake.Request) {
			r.W.WriteHeader(400)
			fmt.Fprint(r.W, `{"jsonrpc":"2.0","error":{"code":-32022,"message":"too old","data":{"supported":["2099-01-01"]}}}`)
		}, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := fake.Start(t, tc.server, fake.Script{"server/discover": tc.probe})
			_, err := client.Connect(t.Context(), client.HTTP{URL: s.URL}, &client.Options{Version: tc.pin})
			wantError(t, err, tc.want)
			wantCount(t, s, "initialize", tc.handshakes)
		})
	}
}

func TestUnfinishedResultsCostOneRequest(t *testing.T) {
	const asks = `{"resultType":"input_required","requestState":"s","inputRequests":{"q":{"method":"roots/list"}}}`
	answer := func(context.Context, protocol.InputRequest) (any, error) { return json.RawMessage(`{"roots":[]}`), nil }
	for rounds, calls := range map[int]int{-1: 1, 0: 17, 3: 4} {
		c, s := scripted(t, modern, client.Options{Answer: answer, MaxRounds: rounds, Capabilities: protocol.ClientCapabilities{Roots: protocol.Fields{}}}, fake.Script{"tools/call": fake.Replies(asks)})
		_, err := c.CallTool(t.Context(), "t", nil, nil)
		if e, ok := errors.AsType[*client.InputRequiredError](err); !ok || e.Result.RequestState != "s" {
			t.Errorf("got %v", err)
		}
		wantCount(t, s, "tools/call", calls)
	}
	c, s := scripted(t, modern, client.Options{MaxRounds: 3}, fake.Script{"tools/call": fake.Replies(`{"resultType":"task","taskId":"7","status":"working"}`)})
	_, err := c.CallTool(t.Context(), "t", nil, nil)
	if e, ok := errors.AsType[*client.TaskError](err); !ok || e.Task.TaskID != "7" {
		t.Errorf("got %v", err)
	}
	wantCount(t, s, "tools/call", 1)
	wantCount(t, s, "tasks/get", 0)
}

func TestExpiredSessionIsNotReplayed(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		c, s := scripted(t, legacy, client.Options{}, fake.Script{"tools/call": func(r *fake.Request) {
			if r.HTTP.Header.Get(protocol.HeaderSession) == "session-1" {
				r.Fail(status, -32000, "no such session")
			} else {
				r.Reply(done)
			}
		}})
		if _, err := c.CallTool(t.Context(), "t", nil, nil); !errors.Is(err, client.ErrSessionExpired) {
			t.Errorf("got %v", err)
		}
		wantCount(t, s, "tools/call", 1)
		text(t, c, "t", nil)
		wantCount(t, s, "initialize", 2)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := fake.Start(t, modern, nil)
	s := fake.Start(t, modern, fake.Script{"tools/call": func(r *fake.Request) {
		http.Redirect(r.W, r.HTTP, elsewhere.URL, http.StatusTemporaryRedirect)
	}})
	c := connect(t, client.HTTP{URL: s.URL, Client: &http.Client{}}, client.Options{})
	_, err := c.CallTool(t.Context(), "t", nil, nil)
	wantError(t, err, "redirects are not followed")
	wantCount(t, elsewhere, "tools/call", 0)
}

func TestEndpointAtAnotherOriginIsRefused(t *testing.T) {
	elsewhere := fake.Start(t, legacy, nil)
	s := fake.Start(t, legacy, fake.Script{"GET": func(r *fake.Request) { r.Stream("event: endpoint\ndata: " + elsewhere.URL + "\n\n") }})
	_, err := client.Connect(t.Context(), client.HTTP{URL: s.URL, SSE: true}, nil)
	wantError(t, err, "own origin")
	wantCount(t, elsewhere, "initialize", 0)
}

func TestBrokenStream(t *testing.T) {
	for _, v := range []protocol.Version{legacy, modern} {
		var s *fake.Server
		s = fake.Start(t, v, fake.Script{
			"tools/call": func(r *fake.Request) { r.Stream(": hello\r\n\r\nid: e1\r\nretry: 1\r\ndata:\r\n\r\n") },
			"GET": func(r *fake.Request) {
				switch r.HTTP.Header.Get("Last-Event-ID") {
				case "e1":
					r.Stream("id: e2\ndata:\n\n")
				case "e2":
					r.Event(s.Got("tools/call")[0].Response(done))
				default:
					r.W.WriteHeader(http.StatusMethodNotAllowed)
				}
			},
		})
		_, err := connect(t, client.HTTP{URL: s.URL}, client.Options{}).CallTool(t.Context(), "t", nil, nil)
		if v == legacy && err != nil {
			t.Errorf("a legacy stream was not resumed: %v", err)
		}
		if v == modern && (!errors.Is(err, jsonrpc.ErrClosed) || len(s.Got("GET")) > 0) {
			t.Errorf("a modern stream: %v", err)
		}
		wantCount(t, s, "tools/call", 1)
	}
}

func TestOneSizeLimit(t *testing.T) {
	big := strings.Repeat("x", 1<<20)
	result := `{"content":[{"type":"text","text":"` + big + `"}]}`
	size := len((&fake.Request{Message: &jsonrpc.Message{ID: jsonrpc.IntID(2)}}).Response(result))
	for name, reply := range map[string]func(*fake.Request){
		"JSON": fake.Replies(result),
		"SSE":  func(r *fake.Request) { r.Event(r.Response(result)) },
	} {
		for limit, fits := range map[int]bool{0: true, -1: true, size: true, size - 1: false} {
			c, _ := scripted(t, modern, client.Options{MaxMessageBytes: limit}, fake.Script{"tools/call": reply})
			r, err := c.CallTool(t.Context(), "t", nil, nil)
			if fits && (err != nil || r.Content[0].Text != big) || !fits && !errors.Is(err, jsonrpc.ErrTooLarge) {
				t.Errorf("%s, limit %d: %v", name, limit, err)
			}
			if _, err := collect(c.Tools(t.Context())); err != nil {
				t.Errorf("%s, limit %d, the next call: %v", name, limit, err)
			}
		}
	}
}

func TestLists(t *testing.T) {
	for name, tc := range map[string]struct {
		page  func(*fake.Request)
		tools int
		want  string
	}{
		"null":            {fake.Replies(`{"tools":null,"nextCursor":null}`), 0, ""},
		"a bad entry":     {fake.Replies(`{"tools":[null,{"name":5},{"name":"a"}]}`), 1, ""},
		"the same cursor": {fake.Replies(`{"tools":[{"name":"a"}],"nextCursor":"c"}`), 2, "never ends"},
		"ever new cursors": {func(r *fake.Request) {
			r.Reply(fmt.Sprintf(`{"tools":[{"name":"a"}],"nextCursor":"%s"}`, r.ID))
		}, 5, "more than 5 pages"},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := scripted(t, legacy, client.Options{MaxPages: 5}, fake.Script{"tools/list": tc.page})
			tools, err := collect(c.Tools(t.Context()))
			if len(tools) != tc.tools || tc.want == "" && err != nil {
				t.Errorf("got %d tools and %v", len(tools), err)
			}
			if tc.want != "" {
				wantError(t, err, tc.want)
			}
		})
	}
}

func TestNothingIsCachedOrLost(t *testing.T) {
	const result = `{"content":[{"type":"hologram","n":9007199254740993}],"structuredContent":{"n":9007199254740993},"x":1e400}`
	c, s := scripted(t, modern, client.Options{}, fake.Script{"tools/call": fake.Replies(result)})
	for range 2 {
		if tools, err := collect(c.Tools(t.Context())); len(tools) != 1 {
			t.Fatal(err)
		}
	}
	wantCount(t, s, "tools/list", 2)
	r, err := c.CallTool(t.Context(), "t", json.RawMessage(`{"n":9007199254740993}`), nil)
	if got, _ := json.Marshal(r); err != nil || string(got) != result {
		t.Errorf("got %s, %v", got, err)
	}
	if got := s.Got("tools/call")[0].Param("arguments"); string(got) != `{"n":9007199254740993}` {
		t.Errorf("sent %s", got)
	}
	_, err = c.CallTool(t.Context(), "t", []int{1}, nil)
	wantError(t, err, "want a JSON object")
}

func TestMirroredHeaders(t *testing.T) {
	c, s := scripted(t, modern, client.Options{}, fake.Script{"tools/call": fake.Replies(done), "tools/list": fake.Replies(`{"tools":[
		{"name":"bad","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"no spaces"}}}},
		{"name":"é","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A"}}}}]}`)})
	if tools, err := collect(c.Tools(t.Context())); len(tools) != 1 {
		t.Fatalf("got %d tools and %v", len(tools), err)
	}
	text(t, c, "é", map[string]string{"a": "x\r\nB: y"})
	h := s.Got("tools/call")[0].HTTP.Header
	if h.Get("Mcp-Name") != "=?base64?w6k=?=" || h.Get("Mcp-Param-A") != "=?base64?eA0KQjogeQ==?=" || h.Get("Mcp-Method") != "tools/call" {
		t.Errorf("sent %v", h)
	}
}

func TestServerErrorIsNotOurs(t *testing.T) {
	c, _ := scripted(t, modern, client.Options{}, nil)
	err := c.Call(t.Context(), "x/y", nil, nil, nil)
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != jsonrpc.CodeMethodNotFound {
		t.Errorf("got %v", err)
	}
	if _, ok := errors.AsType[*jsonrpc.Error](err); ok {
		t.Error("it unwraps to *jsonrpc.Error")
	}
}
