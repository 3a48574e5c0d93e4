// Package fakeserver is a scripted MCP server over HTTP that records what it is
// sent, for tests of the client and the gateway against servers that misbehave.
package fakeserver

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A Request is one HTTP request. For a GET or a DELETE, Method is that word.
type Request struct {
	*jsonrpc.Message
	HTTP *http.Request
	W    http.ResponseWriter
}

// A Script has a handler for each method that it does not leave to the defaults.
type Script map[string]func(*Request)

// A Server answers from a script.
type Server struct {
	URL string

	version  protocol.Version
	script   Script
	mu       sync.Mutex
	requests map[string][]*Request
}

// Start starts a server of one revision. By default it shakes hands or is
// discovered, lists one tool named "t", accepts notifications, and refuses the rest.
func Start(t testing.TB, version protocol.Version, script Script) *Server {
	s := &Server{version: version, script: script, requests: map[string][]*Request{}}
	web := httptest.NewServer(s)
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	s.URL = web.URL
	return s
}

// Got returns the requests for a method so far.
func (s *Server) Got(method string) []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[method]
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r := &Request{Message: &jsonrpc.Message{Method: req.Method}, HTTP: req, W: w}
	if req.Method == http.MethodPost {
		body, _ := io.ReadAll(req.Body)
		r.Message, _ = jsonrpc.Parse(body, jsonrpc.Limits{})
	}
	s.mu.Lock()
	s.requests[r.Method] = append(s.requests[r.Method], r)
	count := len(s.requests[r.Method])
	s.mu.Unlock()

	const capabilities = `"capabilities":{"tools":{},"prompts":{},"resources":{}}`
	switch {
	case s.script[r.Method] != nil:
		s.script[r.Method](r)
	case req.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !r.WantsReply():
		w.WriteHeader(http.StatusAccepted)
	case !s.version.HasMethod(r.Method):
		r.Fail(http.StatusBadRequest, -32000, "no valid session")
	case r.Method == protocol.MethodDiscover:
		r.Reply(fmt.Sprintf(`{"supportedVersions":[%q],%s}`, s.version, capabilities))
	case r.Method == protocol.MethodInitialize:
		w.Header().Set(protocol.HeaderSession, fmt.Sprint("session-", count))
		r.Reply(fmt.Sprintf(`{"protocolVersion":%q,"serverInfo":{"name":"fake","version":"1"},%s}`, s.version, capabilities))
	case r.Method == protocol.MethodListTools:
		r.Reply(`{"tools":[{"name":"t","inputSchema":{"type":"object"}}],"ttlMs":3600000,"cacheScope":"public"}`)
	default:
		r.Fail(http.StatusOK, jsonrpc.CodeMethodNotFound, "method not found")
	}
}

// Replies returns a handler that always gives one result.
func Replies(result string) func(*Request) { return func(r *Request) { r.Reply(result) } }

// Response returns the message that answers r with a result.
func (r *Request) Response(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result)
}

// Reply answers with plain JSON.
func (r *Request) Reply(result string) {
	r.W.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(r.W, r.Response(result))
}

// Fail answers with a JSON-RPC error.
func (r *Request) Fail(status, code int, message string) {
	r.W.Header().Set("Content-Type", "application/json")
	r.W.WriteHeader(status)
	_, _ = fmt.Fprintf(r.W, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, r.ID, code, message)
}

// Stream sends part of an event stream, as written.
func (r *Request) Stream(text string) {
	r.W.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	_, _ = io.WriteString(r.W, text)
	_ = http.NewResponseController(r.W).Flush()
}

// Event sends one message on an event stream.
func (r *Request) Event(message string) { r.Stream("data: " + message + "\n\n") }
