package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// A refusal is a status and a body, in which $id stands for the request's id.
type refusal struct {
	status int
	body   string
}

func coded(status, code int, message string) refusal {
	return refusal{status, fmt.Sprintf(`{"jsonrpc":"2.0","id":$id,"error":{"code":%d,"message":%q}}`, code, message)}
}

// A moody server is a real one, which refuses some methods from a given moment until the next handshake.
type moody struct {
	*client.Client
	refusing          atomic.Bool
	handshakes, calls atomic.Int32
	release           chan struct{}
}

func startMoody(t *testing.T, sse bool, with refusal, refuses func(method string) bool) *moody {
	srv := newServer(mcp.Options{})
	addTool(srv, "t", func(context.Context) (string, error) { return "done", nil })
	s, web := &moody{release: addHold(srv)}, transport.NewHTTPHandler(srv, nil)
	url := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		m, _ := jsonrpc.Parse(body, jsonrpc.Limits{})
		switch m.Method {
		case protocol.MethodInitialize:
			s.handshakes.Add(1)
			s.refusing.Store(false)
		case protocol.MethodCallTool:
			s.calls.Add(1)
		}
		if m.Method == "" || !s.refusing.Load() || !refuses(m.Method) {
			web.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(with.status)
		_, _ = io.WriteString(w, strings.ReplaceAll(with.body, "$id", m.ID.String()))
	}))
	s.Client = connect(t, client.HTTP{URL: url, SSE: sse}, client.Options{Version: legacy})
	return s
}

func everyMethod(string) bool { return true }

func (s *moody) want(t *testing.T, handshakes, calls int32) {
	t.Helper()
	if got, want := [2]int32{s.handshakes.Load(), s.calls.Load()}, [2]int32{handshakes, calls}; got != want {
		t.Errorf("handshakes and calls: got %v, want %v", got, want)
	}
}

func TestALostSessionFailsOneCall(t *testing.T) {
	for _, with := range []refusal{
		{400, "Bad Request: No valid session ID provided"},
		{400, ""},
		{400, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Bad Request: Missing session ID"}}`},
		{400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"Invalid session ID"}}`},
		coded(400, -32600, "Invalid Request"),
		{401, "Unauthorized: Session not found"},
		{409, "stale"},
		{410, ""},
		{422, "Unexpected message, expect initialize request"},
		coded(500, -32603, "Session not found"),
		coded(503, -32001, "Unknown session"),
		coded(200, -32600, "Invalid Request"),
		coded(200, -32001, "Session expired"),
		coded(200, -32001, "Session does not exist"),
		coded(200, -32000, "Session ID is invalid"),
		coded(200, -32000, "Bad session"),
		coded(500, -32603, "No transport found for sessionId"),
		{200, `{"jsonrpc":"2.0","id":"err_7","error":{"code":-32600,"message":"Server not initialized"}}`},
	} {
		for _, sse := range []bool{false, true} {
			if sse && with.status == 200 { // The body of such a POST is not read.
				continue
			}
			t.Run(fmt.Sprint(with, sse), func(t *testing.T) {
				s := startMoody(t, sse, with, everyMethod)
				s.refusing.Store(true)
				if _, err := s.CallTool(patient(t), "t", nil, nil); !errors.Is(err, client.ErrSessionExpired) {
					t.Errorf("got %v", err)
				}
				s.want(t, 1, 1)
				var next sync.WaitGroup
				for range 4 {
					next.Go(func() {
						if _, err := s.CallTool(patient(t), "t", nil, nil); err != nil {
							t.Error(err)
						}
					})
				}
				next.Wait()
				s.want(t, 2, 5)
			})
		}
	}
}

func TestALostHandshakeIsFoundThoughPingsPass(t *testing.T) {
	for _, with := range []refusal{
		coded(200, -32600, "Received request before initialization was complete"),
		coded(200, -32602, "Invalid request parameters"),
		coded(200, -32600, "Not initialized"),
		coded(200, -32600, "bad request"),
		coded(400, -32000, "Bad Request: not initialized"),
		coded(200, 0, `method "tools/call" is invalid during session initialization`),
	} {
		s := startMoody(t, false, with, func(method string) bool { return method != protocol.MethodPing })
		s.refusing.Store(true)
		if _, err := s.CallTool(patient(t), "t", nil, nil); !errors.Is(err, client.ErrSessionExpired) {
			t.Errorf("%v: got %v", with, err)
		}
		text(t, s.Client, "t", nil)
		s.want(t, 2, 2)
	}
}

func TestAStockRefusalOfACallNeedsNoProbe(t *testing.T) {
	for _, with := range []refusal{
		{400, "Bad Request: No valid session ID provided\n"},
		coded(400, -32602, "Bad Request: No valid session ID provided"),
		coded(200, -32600, "Invalid Request"),
		coded(200, -32600, "Session not found"),
	} {
		s := startMoody(t, false, with, func(method string) bool { return method == protocol.MethodCallTool })
		s.refusing.Store(true)
		if _, err := s.CallTool(patient(t), "t", nil, nil); !errors.Is(err, client.ErrSessionExpired) {
			t.Errorf("%v: got %v", with, err)
		}
		text(t, s.Client, "t", nil)
		s.want(t, 2, 2)
	}
}

func TestAnUnknownMethodKeepsTheSession(t *testing.T) {
	s := startMoody(t, false, coded(200, -32600, "Invalid Request"), func(method string) bool { return method == "x/get" })
	s.refusing.Store(true)
	wantError(t, s.Call(patient(t), "x/get", nil, nil, nil), "Invalid Request")
	text(t, s.Client, "t", nil)
	s.want(t, 1, 1)
}

// staleFirst refuses the calls of the first session.
func staleFirst(r *fake.Request) {
	if r.HTTP.Header.Get(protocol.HeaderSession) == "session-1" {
		r.Fail(400, -32000, "Mcp-Session-Id is stale")
	} else {
		r.Reply(done)
	}
}

func TestTheCallAfterAProbeWithNoVerdictWorks(t *testing.T) {
	for name, first := range map[string]func(r *fake.Request, giveUp func()){
		"the caller gives up":   func(r *fake.Request, giveUp func()) { giveUp(); staleFirst(r) },
		"the server is not up":  func(r *fake.Request, _ func()) { r.W.WriteHeader(http.StatusBadGateway) },
		"the connection breaks": func(*fake.Request, func()) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			var probed atomic.Bool
			ctx, giveUp := context.WithCancel(patient(t))
			defer giveUp()
			c, s := scripted(t, legacy, client.Options{}, fake.Script{"tools/call": staleFirst, "tools/list": func(r *fake.Request) {
				if probed.Swap(true) {
					staleFirst(r)
				} else {
					first(r, giveUp)
				}
			}})
			_, err := c.CallTool(ctx, "t", nil, nil)
			wantError(t, err, "stale")
			text(t, c, "t", nil)
			wantCount(t, s, "tools/call", 2)
		})
	}
}

func TestConcurrentRefusalsMakeOneProbe(t *testing.T) {
	const calls = 20
	var arrived, returned sync.WaitGroup
	arrived.Add(calls)
	c, s := scripted(t, legacy, client.Options{}, fake.Script{"tools/list": staleFirst, "tools/call": func(r *fake.Request) {
		arrived.Done()
		arrived.Wait()
		staleFirst(r)
	}})
	for range calls {
		returned.Go(func() {
			if _, err := c.CallTool(patient(t), "t", nil, nil); !errors.Is(err, client.ErrSessionExpired) {
				t.Errorf("got %v", err)
			}
		})
	}
	returned.Wait()
	wantCount(t, s, "tools/list", 1)
}

func TestANotificationFindsALostSession(t *testing.T) {
	s := startMoody(t, false, refusal{400, ""}, everyMethod)
	s.refusing.Store(true)
	if err := s.Notify(patient(t), protocol.NotifyRootsChanged, nil); !errors.Is(err, client.ErrSessionExpired) {
		t.Errorf("got %v", err)
	}
	text(t, s.Client, "t", nil)
}

func TestOtherRefusalsKeepTheSession(t *testing.T) {
	calls := func(method string) bool { return method == protocol.MethodCallTool }
	for _, test := range []struct {
		with    refusal
		refuses func(string) bool
	}{
		{refusal{400, "Bad Request"}, calls},
		{coded(400, -32000, "session_name is too long"), calls},
		{coded(400, -32602, "browser session not found"), calls},
		{coded(400, -32001, "Unknown session: shell-7"), calls},
		{refusal{400, `{"detail":"Missing session_id argument"}`}, calls},
		{coded(200, -32600, "Session not found: tab-2"), calls},
		{coded(200, -32602, "Invalid request parameters"), calls},
		{coded(400, -32600, "Invalid Request: no such date"), calls},
		{refusal{401, "Unauthorized"}, everyMethod},
		{refusal{429, "session expired its quota"}, everyMethod},
		{refusal{500, ""}, everyMethod},
		{coded(200, -32000, "Rate limit exceeded"), everyMethod},
		{refusal{503, ""}, everyMethod},
	} {
		for _, sse := range []bool{false, true} {
			if sse && test.with.status == 200 {
				continue
			}
			t.Run(fmt.Sprint(test.with, sse), func(t *testing.T) {
				s := startMoody(t, sse, test.with, test.refuses)
				held := hold(t, s.Client)
				s.refusing.Store(true)
				_, err := s.CallTool(patient(t), "t", nil, nil)
				if _, refused := errors.AsType[*client.Error](err); !refused || errors.Is(err, client.ErrSessionExpired) {
					t.Errorf("got %v", err)
				}
				s.refusing.Store(false)
				close(s.release)
				if err := <-held; err != nil {
					t.Errorf("the other call: %v", err)
				}
				text(t, s.Client, "t", nil)
				s.want(t, 1, 3)
			})
		}
	}
}

func TestARefusedStreamEndsOnlyALostSession(t *testing.T) {
	for _, lost := range []bool{false, true} {
		var gets atomic.Int32
		subscribed, reopened := make(chan struct{}), make(chan struct{})
		unlessLost := func(r *fake.Request) {
			if lost {
				r.Fail(http.StatusGone, -32000, "gone")
			} else {
				r.Reply(`{}`)
			}
		}
		c, s := scripted(t, legacy, client.Options{}, fake.Script{
			"ping": unlessLost, "tools/list": unlessLost, "tools/call": fake.Replies(done),
			"GET": func(r *fake.Request) {
				switch {
				case gets.Add(1) == 1:
					r.Stream("id: e1\nretry: 1\ndata:\n\n")
					<-subscribed
				case lost:
					r.W.WriteHeader(http.StatusGone)
				case r.HTTP.Header.Get("Last-Event-ID") != "":
					http.Error(r.W, "Invalid event ID format", http.StatusBadRequest)
				default:
					r.Stream(":\n\n")
					close(reopened)
					<-r.HTTP.Context().Done()
				}
			},
		})
		sub, err := c.Subscribe(t.Context(), protocol.SubscriptionFilter{})
		if close(subscribed); err != nil {
			t.Fatal(err)
		}
		if lost {
			if _, err := sub.Next(patient(t)); !errors.Is(err, client.ErrSessionExpired) {
				t.Errorf("the subscription ended with %v", err)
			}
			continue
		}
		select {
		case <-reopened:
		case <-patient(t).Done():
			t.Fatal("the stream was not opened again")
		}
		text(t, c, "t", nil)
		wantCount(t, s, "initialize", 1)
	}
}
