package transport_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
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

// overHTTP runs f in a bubble, against a new server.
func overHTTP(t *testing.T, opts *transport.HTTPOptions, f func(*testing.T, *server, *wire.Site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t)
		f(t, srv, wire.ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(srv, opts)}))
	})
}

// openSession initializes, and returns the header that joins the session.
func openSession(s *wire.Site) []string {
	return []string{"Mcp-Session-Id", s.Post(initialize).WantBody(200).Header.Get("Mcp-Session-Id")}
}

func wantElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); got != want {
		t.Errorf("%v passed, want %v", got, want)
	}
}
