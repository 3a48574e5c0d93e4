package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestLooseCapabilities(t *testing.T) {
	for _, capabilities := range []string{
		`{"tools":{},"experimental":[]}`, `{"tools":[],"logging":[],"extensions":[]}`, `{"tools":true,"prompts":false}`,
		`{"tools":{"listChanged":"yes"}}`, `{"tools":{},"extensions":{"a.b/c":[]}}`,
	} {
		c, _ := scripted(t, legacy, client.Options{}, fake.Script{
			"initialize": fake.Replies(`{"protocolVersion":"2025-11-25","serverInfo":{"name":"s","version":1.5},"capabilities":` + capabilities + `}`),
		})
		if got := c.Server(); got.Capabilities.Tools == nil || got.Capabilities.Prompts != nil || got.Info.Version != "1.5" {
			t.Errorf("%s: got %+v", capabilities, got)
		}
	}
}

func TestLooseResults(t *testing.T) {
	for _, data := range []string{"+/8=", "+/8", "-_8", `+/\n8=`} {
		c, _ := scripted(t, legacy, client.Options{}, fake.Script{
			"tools/call":     fake.Replies(`{"content":[{"type":"image","mimeType":"a/b","data":"` + data + `"}],"structuredContent":null,"_meta":[]}`),
			"resources/read": fake.Replies(`{"contents":[{"uri":"a:b","blob":"` + data + `"}]}`),
		})
		if r, err := c.CallTool(t.Context(), "t", nil, nil); err != nil || string(r.Content[0].Data) != "\xfb\xff" || r.StructuredContent != nil {
			t.Errorf("%s: got %+v, %v", data, r, err)
		}
		if r, err := c.ReadResource(t.Context(), "a:b", nil); err != nil || string(r.Contents[0].Blob) != "\xfb\xff" {
			t.Errorf("%s: read %+v, %v", data, r, err)
		}
	}
}

// lineServer is a legacy server on a stream, which answers a call with a format
// that takes the id.
func lineServer(format string) client.Endpoint {
	return client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
		return &lines{format: format, out: make(chan string, 64), closed: make(chan struct{})}, nil
	})
}

type lines struct {
	format  string
	out     chan string
	closed  chan struct{}
	closing sync.Once
}

func (l *lines) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) Read() ([]byte, error) {
	select {
	case line := <-l.out:
		return []byte(line), nil
	case <-l.closed:
		return nil, jsonrpc.ErrClosed
	}
}

func (l *lines) Write(message []byte) error {
	format := l.format
	m, _ := jsonrpc.Parse(message, jsonrpc.Limits{})
	if m.Method != protocol.MethodCallTool {
		format = `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25","capabilities":{}}}`
	}
	if m.WantsReply() {
		for line := range strings.SplitSeq(fmt.Sprintf(format, m.ID), "\n") {
			l.out <- line
		}
	}
	return nil
}

func TestUncleanLinesNeverHangACall(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":%s,"result":{"content":[],"structuredContent":{"n":null}}}`
	for format, want := range map[string]string{
		strings.Replace(reply, "null", "NaN", 1):           `{"n":null}`,
		strings.Replace(reply, "null", "-Infinity", 1):     `{"n":null}`,
		strings.Replace(reply, "null", "\"a\tNaN\"", 1):    `{"n":"a\u0009NaN"}`,
		"working..." + reply:                               `{"n":null}`,
		"\x1b[0m" + reply + " done":                        `{"n":null}`,
		`{"jsonrpc":"2.0","method":"x"}` + reply:           `{"n":null}`,
		strings.Replace(reply, `"jsonrpc":"2.0",`, "", 1):  `{"n":null}`,
		"{\n  " + reply[1:len(reply)-1] + "\n}":            `{"n":null}`,
		strings.Replace(reply, "[]", `[{"n":1,"n":2}]`, 1): `{"n":null}`,
		strings.Replace(reply, "null", "None", 1):          "malformed reply",
		reply[:len(reply)-9]:                               "malformed reply",
		strings.ReplaceAll(reply, `"`, `'`):                "malformed reply",
	} {
		synctest.Test(t, func(t *testing.T) {
			r, err := connect(t, lineServer(format), client.Options{}).CallTool(patient(t), "t", nil, nil)
			got := fmt.Sprint(err)
			if err == nil {
				got = string(r.StructuredContent)
			}
			if !strings.HasPrefix(got, want) {
				t.Errorf("%q: got %s, want %s", format, got, want)
			}
		})
	}
}

func TestAFailedProbeIsNoVerdict(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"500":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"408":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestTimeout) },
		"reset": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"slow":  nil,
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			web, shaken := transport.NewHTTPHandler(newServer(mcp.Options{}), nil), make(chan struct{})
			url := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch n := requests.Add(1); {
				case n == 1 && fail != nil:
					fail(w, r)
					return
				case n == 1:
					<-shaken
				case n == 2:
					close(shaken)
				}
				web.ServeHTTP(w, r)
			}))
			if got := connect(t, client.HTTP{URL: url}, client.Options{ProbeTimeout: 2 * time.Second}).Server().Version; got != modern {
				t.Errorf("settled on %s", got)
			}
		})
	}
}

func TestCookiesAndRedirects(t *testing.T) {
	for _, v := range []protocol.Version{legacy, modern} {
		srv := newServer(mcp.Options{Versions: []protocol.Version{v}})
		addTool(srv, "t", func(context.Context) (string, error) { return "done", nil })
		web, mux := transport.NewHTTPHandler(srv, nil), http.NewServeMux()
		var first atomic.Bool
		mux.HandleFunc("/mcp/", func(w http.ResponseWriter, r *http.Request) {
			if _, err := r.Cookie("node"); !first.Swap(true) {
				http.SetCookie(w, &http.Cookie{Name: "node", Value: "1"})
			} else if err != nil {
				http.NotFound(w, r)
				return
			}
			web.ServeHTTP(w, r)
		})
		other := fake.Start(t, v, nil)
		mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
		url := serveHTTP(t, mux)
		if got := text(t, connect(t, client.HTTP{URL: url + "/mcp"}, client.Options{}), "t", nil); got != "done" {
			t.Errorf("got %q", got)
		}
		_, err := client.Connect(t.Context(), client.HTTP{URL: url + "/away"}, nil)
		wantError(t, err, "give the final URL")
		wantCount(t, other, "server/discover", 0)
	}
}

func TestPingsOnTheSessionsStreamAreAnswered(t *testing.T) {
	answered := make(chan string, 1)
	scripted(t, legacy, client.Options{}, fake.Script{
		"GET": func(r *fake.Request) {
			r.Event(`{"jsonrpc":"2.0","id":"p","method":"ping"}`)
			<-r.HTTP.Context().Done()
		},
		"": func(r *fake.Request) { answered <- r.ID.String() + string(r.Result) },
	})
	if got := <-answered; got != `"p"{}` {
		t.Errorf("got %s", got)
	}
}

func TestAnEmptyIDClearsThePlaceToResume(t *testing.T) {
	resumed := make(chan string, 16)
	streams := []string{"retry: 1\nid: a\ndata:\n\n", ": nothing\n\n", "id\ndata:\n\nid: cut"}
	var count atomic.Int32
	scripted(t, legacy, client.Options{}, fake.Script{"GET": func(r *fake.Request) {
		resumed <- r.HTTP.Header.Get("Last-Event-ID")
		if n := int(count.Add(1)); n <= len(streams) {
			r.Stream(streams[n-1])
		} else {
			<-r.HTTP.Context().Done()
		}
	}})
	if got := strings.Join([]string{<-resumed, <-resumed, <-resumed, <-resumed}, ","); got != ",a,a," {
		t.Errorf("resumed at %q", got)
	}
}

// flakyTasks returns a client of a server that refuses so many polls, and a task's id.
func flakyTasks(t *testing.T, refusals int32, cancels *atomic.Int32) (*client.Client, string) {
	var polls atomic.Int32
	srv := newServer(mcp.Options{})
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if (req.Method == protocol.MethodGetTask || req.Method == protocol.MethodUpdateTask) && polls.Add(1) <= refusals {
				return nil, &jsonrpc.Error{Code: mcp.CodeRateLimited, Message: "slow down", Data: []byte(`{"retryAfterMs":7000}`)}
			}
			if req.Method == protocol.MethodCancelTask {
				cancels.Add(1)
			}
			return next(ctx, req)
		}
	})
	addTool(srv, "t", func(ctx context.Context) (string, error) {
		_, err := mcp.Detach(ctx)
		return "done", err
	})
	c := connect(t, client.InMemory(t.Context(), srv), client.Options{
		Capabilities: protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}},
	})
	_, err := c.CallTool(t.Context(), "t", nil, nil)
	started, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	return c, started.Task.TaskID
}

func TestRefusedPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cancels atomic.Int32
		c, id := flakyTasks(t, 2, &cancels)
		began := time.Now()
		if _, err := c.WaitTask(t.Context(), id, nil); err != nil || time.Since(began) != 14*time.Second || cancels.Load() != 0 {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		c, id = flakyTasks(t, 1000, &cancels)
		_, err := c.WaitTask(t.Context(), id, nil)
		if wantError(t, err, "slow down"); cancels.Load() != 1 {
			t.Error("giving up did not cancel the task")
		}
		c, id = flakyTasks(t, 1000, &cancels)
		_, err = c.WaitTask(t.Context(), id, &client.CallOptions{Input: protocol.Input{InputResponses: protocol.Fields{"q": []byte("{}")}}})
		if wantError(t, err, "slow down"); cancels.Load() != 2 {
			t.Error("giving up on an answer did not cancel the task")
		}
	})
}

func TestPollsHonourRetryAfter(t *testing.T) {
	var polls []time.Time
	c, _ := scripted(t, modern, client.Options{}, fake.Script{"tasks/get": func(r *fake.Request) {
		switch polls = append(polls, time.Now()); len(polls) {
		case 1:
			r.Reply(`{"taskId":"1","status":"working","pollIntervalMs":10}`)
		case 2:
			r.W.WriteHeader(http.StatusBadGateway)
		case 3:
			r.W.Header().Set("Retry-After", "1")
			r.W.WriteHeader(http.StatusTooManyRequests)
		default:
			r.Reply(`{"taskId":"1","status":"completed","result":` + done + `}`)
		}
	}})
	if _, err := c.WaitTask(t.Context(), "1", nil); err != nil || polls[3].Sub(polls[2]) < time.Second {
		t.Errorf("got %v after polls at %v", err, polls)
	}
}

func TestAToolThatNeedsLegacyTasks(t *testing.T) {
	c, s := scripted(t, legacy, client.Options{}, fake.Script{
		"initialize":   fake.Replies(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"tasks":{"requests":{"tools":{"call":{}}}}}}`),
		"tools/list":   fake.Replies(`{"tools":[{"name":"t","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]}`),
		"tools/call":   fake.Replies(`{"task":{"taskId":"7","status":"working"}}`),
		"tasks/result": fake.Replies(done),
	})
	for i := range 2 {
		if got := text(t, c, "t", nil); got != "done" || s.Got("tools/call")[i].Param("task") == nil {
			t.Errorf("got %q after %s", got, s.Got("tools/call")[i].Params)
		}
	}
	wantCount(t, s, "tools/list", 1)
}

func TestUndeclaredQuestionsAreRefused(t *testing.T) {
	for _, question := range []string{`{"method":"roots/list"}`, `{"method":"elicitation/create","params":{"mode":"url","url":"https://example.com","message":"?"}}`} {
		c, s := scripted(t, modern, client.Options{
			Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}}, MaxRounds: 1,
			Answer: func(context.Context, protocol.InputRequest) (any, error) { return nil, errors.New("it was asked") },
		}, fake.Script{"tools/call": fake.Replies(`{"resultType":"input_required","inputRequests":{"q":` + question + `}}`)})
		_, err := c.CallTool(t.Context(), "t", nil, nil)
		wantError(t, err, "did not declare")
		wantCount(t, s, "tools/call", 1)
	}
}

func TestAnEmptyStateIsEchoed(t *testing.T) {
	c, s := scripted(t, modern, client.Options{MaxRounds: 1}, fake.Script{"tools/call": func(r *fake.Request) {
		if string(r.Param("requestState")) == `""` {
			r.Event(`{"jsonrpc":"2.0","id":"p","method":"ping"}`)
			r.Event(r.Response(done))
		} else {
			r.Reply(`{"resultType":"input_required","requestState":""}`)
		}
	}})
	if got := text(t, c, "t", nil); got != "done" {
		t.Errorf("got %q", got)
	}
	c.Close()
	wantCount(t, s, "", 0) // A modern server's request gets no response.
}

func TestCheckResult(t *testing.T) {
	c, _ := scripted(t, modern, client.Options{}, fake.Script{
		"tools/list": fake.Replies(`{"tools":[{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"type":"object","required":["n"]}}]}`),
	})
	wantError(t, c.CheckResult("t", &protocol.CallToolResult{}), "has not been listed")
	if _, err := collect(c.Tools(t.Context())); err != nil {
		t.Fatal(err)
	}
	wantError(t, c.CheckResult("t", &protocol.CallToolResult{}), "no structured content")
	wantError(t, c.CheckResult("t", &protocol.CallToolResult{StructuredContent: []byte(`{}`)}), "does not fit")
	for _, good := range []*protocol.CallToolResult{{IsError: true}, {StructuredContent: []byte(`{"n":1}`)}} {
		if err := c.CheckResult("t", good); err != nil {
			t.Error(err)
		}
	}
}

func TestCustomMethods(t *testing.T) {
	type skill struct {
		URI string `json:"uri"`
	}
	c, _ := scripted(t, modern, client.Options{}, fake.Script{
		"skills/get": func(r *fake.Request) { r.Reply(`{"uri":` + string(r.Param("uri")) + `}`) },
		"skills/list": func(r *fake.Request) {
			r.Reply(map[string]string{"": `{"skills":[{"uri":"a"},7],"nextCursor":"2"}`, `"2"`: `{"skills":[{"uri":"b"}]}`}[string(r.Param("cursor"))])
		},
	})
	var got skill
	if err := c.Call(t.Context(), "skills/get", skill{"a"}, &got, nil); err != nil || got.URI != "a" {
		t.Errorf("got %v, %v", got, err)
	}
	all, err := collect(client.List[skill](t.Context(), c, "skills/list", "skills", nil))
	if encoded, _ := json.Marshal(all); err != nil || string(encoded) != `[{"uri":"a"},{"uri":"b"}]` {
		t.Errorf("listed %s, %v", encoded, err)
	}
	pages, err := collect(client.Pages[skill](t.Context(), c, "skills/list", "skills", "2", nil))
	if err != nil || len(pages) != 1 || pages[0].Cursor != "2" || pages[0].Entries[0].URI != "b" {
		t.Errorf("resumed with %v, %v", pages, err)
	}
}

func TestAModernServersRequestIsNotAnswered(t *testing.T) {
	const question = `{"jsonrpc":"2.0","id":"q","method":"roots/list"}`
	opts := client.Options{
		Version: modern, Capabilities: protocol.ClientCapabilities{Roots: protocol.Fields{}},
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			t.Error("the question reached Answer")
			return protocol.ListRootsResult{}, nil
		},
	}
	c, s := scripted(t, modern, opts, fake.Script{"tools/call": func(r *fake.Request) {
		r.Event(question)
		r.Event(r.Response(done))
	}})
	text(t, c, "t", nil)
	c.Close()
	wantCount(t, s, "", 0)

	synctest.Test(t, func(t *testing.T) {
		srv := newServer(mcp.Options{})
		addTool(srv, "t", func(context.Context) (string, error) { return "done", nil })
		c := connect(t, client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
			return &intruding{t: t, Stream: transport.Pipe(t.Context(), srv, nil), request: question}, nil
		}), opts)
		text(t, c, "t", nil)
		synctest.Wait()
	})
}

// intruding is a stream that has a request before its second message, and takes no response.
type intruding struct {
	jsonrpc.Stream
	t       *testing.T
	request string
	reads   int
	held    []byte
}

func (s *intruding) Read() (message []byte, err error) {
	switch s.reads++; s.reads {
	case 2:
		s.held, err = s.Stream.Read()
		return []byte(s.request), err
	case 3:
		return s.held, nil
	}
	return s.Stream.Read()
}

func (s *intruding) Write(message []byte) error {
	if m, _ := jsonrpc.Parse(message, jsonrpc.Limits{}); m.IsResponse() {
		s.t.Errorf("the client sent %s", message)
	}
	return s.Stream.Write(message)
}
