package transport_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

// Most tests run in a synctest bubble: its clock is exact, and it fails on a
// leaked goroutine.

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`
	ping       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	pong       = `{"jsonrpc":"2.0","id":1,"result":{}}`
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"progressToken":1}`
	legacyMeta = `"_meta":{"progressToken":1}`
	listen     = `{"jsonrpc":"2.0","id":"l","method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},` + modernMeta + `}}`
)

func modernHeaders(method string) []string {
	return []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", "work"}
}

// job is what the tool "work" does: it reports, waits, and returns Text repeated.
type job struct {
	Reports uint8  `json:"reports,omitzero"`
	Seconds uint16 `json:"seconds,omitzero"`
	Text    string `json:"text,omitzero"`
	Repeats int    `json:"repeats,omitzero" minimum:"0"`
}

func (j job) call(id any, meta string) string {
	args, _ := json.Marshal(j)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":"work","arguments":%s,%s}}`, id, args, meta)
}

// A server counts the jobs that finished and that were cancelled.
type server struct {
	*mcp.Server
	mu                  sync.Mutex
	finished, cancelled int
}

func newServer(t testing.TB) *server {
	s := &server{Server: mcp.NewServer("test", "1", &mcp.Options{Logger: slog.New(slog.DiscardHandler)})}
	s.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "work"}, s.work))
	t.Cleanup(func() { _ = s.Shutdown(t.Context()) })
	return s
}

func (s *server) work(ctx context.Context, j job) (string, error) {
	for i := range j.Reports {
		mcp.Progress(ctx, float64(i), 0, "")
	}
	select {
	case <-time.After(time.Duration(j.Seconds) * time.Second):
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		s.cancelled++
		return "", ctx.Err()
	}
	s.finished++
	return strings.Repeat(j.Text, 1+j.Repeats), nil
}

func (s *server) wantJobs(t *testing.T, finished, cancelled int) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished != finished || s.cancelled != cancelled {
		t.Errorf("%d jobs finished and %d were cancelled, want %d and %d", s.finished, s.cancelled, finished, cancelled)
	}
}

// A site is a real http.Server and its client, joined by net.Pipe so that both run
// in a bubble. It is the server's net.Listener.
type site struct {
	t      *testing.T
	url    string
	client *http.Client
	conns  chan net.Conn
	closed chan struct{}
}

func (s *site) Accept() (net.Conn, error) {
	select {
	case c := <-s.conns:
		return c, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *site) Close() error   { close(s.closed); return nil }
func (s *site) Addr() net.Addr { return &net.UnixAddr{} }

func (s *site) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	s.conns <- far
	return near, nil
}

func serve(t *testing.T, srv *http.Server) *site {
	s := &site{t: t, url: "http://localhost/mcp", conns: make(chan net.Conn), closed: make(chan struct{})}
	s.client = &http.Client{
		Transport:     &http.Transport{DialContext: s.dial, Protocols: srv.Protocols},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	go func() { _ = srv.Serve(s) }()
	t.Cleanup(func() {
		_ = srv.Close()
		s.client.CloseIdleConnections()
	})
	return s
}

// overHTTP runs f in a bubble, against a new server.
func overHTTP(t *testing.T, opts *transport.HTTPOptions, f func(*testing.T, *server, *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t)
		f(t, srv, serve(t, &http.Server{Handler: transport.NewHTTPHandler(srv, opts)}))
	})
}

// request takes header names and values in turn. An empty value removes a default.
func (s *site) request(ctx context.Context, method string, body io.Reader, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, s.url, body)
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	req.Host = req.Header.Get("Host")
	return req
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   *bufio.Reader
}

func (s *site) do(req *http.Request) *reply {
	s.t.Helper()
	res, err := s.client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = res.Body.Close() })
	return &reply{s.t, res.StatusCode, res.Header, bufio.NewReader(res.Body)}
}

func (s *site) send(method, body string, headers ...string) *reply {
	s.t.Helper()
	return s.do(s.request(s.t.Context(), method, strings.NewReader(body), headers...))
}

func (s *site) post(body string, headers ...string) *reply {
	s.t.Helper()
	return s.send(http.MethodPost, body, headers...)
}

// session initializes, and returns the header that joins the session.
func (s *site) session() []string {
	return []string{"Mcp-Session-Id", s.post(initialize).want(200).header.Get("Mcp-Session-Id")}
}

// want reads the rest of the body, which must hold each text.
func (r *reply) want(status int, texts ...string) *reply {
	r.t.Helper()
	body, err := io.ReadAll(r.body)
	if r.status != status || err != nil {
		r.t.Errorf("got status %d, want %d: %.300s (%v)", r.status, status, body, err)
	}
	wantTexts(r.t, string(body), texts...)
	return r
}

func (r *reply) wantHeader(name, value string) *reply {
	r.t.Helper()
	if got := strings.Join(r.header.Values(name), ", "); got != value {
		r.t.Errorf("%s is %q, want %q", name, got, value)
	}
	return r
}

// frame reads one event or comment.
func (r *reply) frame() (frame string) {
	r.t.Helper()
	for !strings.HasSuffix(frame, "\n\n") {
		line, err := r.body.ReadString('\n')
		if frame += line; err != nil {
			r.t.Fatalf("after %q: %v", frame, err)
		}
	}
	return frame
}

func (r *reply) event() string {
	r.t.Helper()
	for {
		if frame := r.frame(); frame[0] != ':' {
			return frame
		}
	}
}

func wantTexts(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%.500q lacks %.100q", got, text)
		}
	}
}

func wantElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got != want {
		t.Errorf("%v passed, want %v", got, want)
	}
}
