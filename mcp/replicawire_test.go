package mcp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/sse"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A replicaJSON is a message, or a part of one.
type replicaJSON string

// at returns a nested value: a string as its text, others as JSON, and "" if absent.
func (m replicaJSON) at(path string) string {
	value := json.RawMessage(m)
	for name := range strings.SplitSeq(path, ".") {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(value, &members)
		value = members[name]
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// want takes pairs of a path and its value, or "~" and a part of its value.
func (m replicaJSON) want(t *testing.T, pairs ...string) replicaJSON {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		part, loose := strings.CutPrefix(pairs[i+1], "~")
		if got := m.at(pairs[i]); got != part && (!loose || !strings.Contains(got, part)) {
			t.Fatalf("%s = %.300q, want %q, in %.1000s", pairs[i], got, pairs[i+1], m)
		}
	}
	return m
}

// A replicaResponse is an http.ResponseWriter that a test reads while it is written.
type replicaResponse struct {
	t      *testing.T
	header http.Header
	body   io.Writer
	hangUp context.CancelFunc
	events chan sse.Event // A plain body is one event.
	lastID string

	start   sync.Once
	started chan struct{}
	code    int
}

func (r *replicaResponse) Header() http.Header { return r.header }
func (r *replicaResponse) Flush()              { r.WriteHeader(http.StatusOK) }

func (r *replicaResponse) WriteHeader(code int) {
	r.start.Do(func() {
		r.code = code
		close(r.started)
	})
}

func (r *replicaResponse) Write(p []byte) (int, error) {
	r.Flush()
	return r.body.Write(p)
}

func (r *replicaResponse) read(body io.Reader) {
	defer close(r.events)
	<-r.started
	if !strings.HasPrefix(r.header.Get("Content-Type"), "text/event-stream") {
		if data, _ := io.ReadAll(body); len(data) > 0 {
			r.events <- sse.Event{Data: data}
		}
		return
	}
	for events := sse.NewReader(body, 64<<20); ; {
		e, err := events.Next()
		if err != nil {
			return
		}
		e.Data = []byte(string(e.Data))
		r.events <- e
	}
}

func (r *replicaResponse) status(want int) *replicaResponse {
	r.t.Helper()
	if <-r.started; r.code != want {
		r.t.Fatalf("status %d, want %d: %s", r.code, want, (<-r.events).Data)
	}
	return r
}

// next waits for the next message, and returns "" at the end.
func (r *replicaResponse) next() replicaJSON {
	r.t.Helper()
	for {
		select {
		case e, open := <-r.events:
			if r.lastID = cmp.Or(e.ID, r.lastID); len(e.Data) > 0 || !open {
				return replicaJSON(e.Data)
			}
		case <-time.After(10 * time.Minute):
			r.t.Fatal("no message came")
		}
	}
}

func (r *replicaResponse) want(pairs ...string) replicaJSON {
	r.t.Helper()
	return r.next().want(r.t, pairs...)
}

func (r *replicaResponse) wantEnd() {
	r.t.Helper()
	if m := r.next(); m != "" {
		r.t.Fatalf("got %s, want the end of the stream", m)
	}
}

// ready returns the messages that come with no time passing.
func (r *replicaResponse) ready() (all []replicaJSON) {
	for synctest.Wait(); len(r.events) > 0; {
		e := <-r.events
		if r.lastID = cmp.Or(e.ID, r.lastID); len(e.Data) > 0 {
			all = append(all, replicaJSON(e.Data))
		}
	}
	return all
}

// A replicaClient speaks HTTP by hand, to the replica of a test's choice.
type replicaClient struct {
	t            *testing.T
	version      protocol.Version
	capabilities string
	caller       *mcp.Caller
	session      string
	endpoint     string // Of an HTTP+SSE connection.
	lastRequest  int
}

func replicaModern(t *testing.T) *replicaClient {
	return &replicaClient{t: t, version: protocol.V20260728, capabilities: `{"elicitation":{}}`}
}

func taskClient(t *testing.T) *replicaClient {
	return &replicaClient{t: t, version: protocol.V20260728, capabilities: `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`}
}

func replicaLegacy(t *testing.T, to *replicaNode, version protocol.Version) *replicaClient {
	t.Helper()
	c := &replicaClient{t: t, version: version}
	r := c.initialize(to).status(http.StatusOK)
	c.session = r.header.Get("Mcp-Session-Id")
	return c
}

// replicaSSE opens an HTTP+SSE connection on one replica, and shakes hands on another.
func replicaSSE(t *testing.T, holder, other *replicaNode) (*replicaClient, *replicaResponse) {
	t.Helper()
	c := &replicaClient{t: t}
	stream := c.do(holder, http.MethodGet, "").status(http.StatusOK)
	_, query, _ := strings.Cut(string(stream.next()), "?")
	c.endpoint, c.version = "?"+query, protocol.V20250618
	c.initialize(other).status(http.StatusAccepted)
	stream.want("result.protocolVersion", string(c.version))
	return c, stream
}

func (c *replicaClient) initialize(to *replicaNode) *replicaResponse {
	return c.request(to, "initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}`, c.version))
}

// do takes further headers in pairs.
func (c *replicaClient) do(to *replicaNode, method, body string, headers ...string) *replicaResponse {
	ctx, hangUp := context.WithCancel(mcp.ContextWithCaller(c.t.Context(), c.caller))
	req := httptest.NewRequestWithContext(ctx, method, "http://localhost/mcp"+c.endpoint, strings.NewReader(body))
	headers = append(headers, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", string(c.version), "Mcp-Session-Id", c.session)
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			req.Header.Set(headers[i], headers[i+1])
		}
	}
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { reader.Close() })
	r := &replicaResponse{t: c.t, header: http.Header{}, body: writer, hangUp: hangUp, events: make(chan sse.Event, 1000), started: make(chan struct{})}
	go r.read(reader)
	go func() {
		to.handler.ServeHTTP(r, req)
		r.Flush()
		writer.Close()
	}()
	return r
}

func (c *replicaClient) request(to *replicaNode, method, params string) *replicaResponse {
	c.lastRequest++
	meta, p := `"progressToken":"p"`, replicaJSON(params)
	var headers []string
	if c.version.Has(protocol.Stateless) {
		meta += fmt.Sprintf(`,"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":%s`, c.version, c.capabilities)
		headers = []string{"Mcp-Method", method, "Mcp-Name", cmp.Or(p.at("name"), p.at("taskId"))}
	}
	if params != "{}" {
		params = "{," + params[1:]
	}
	return c.do(to, http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"_meta":{%s}%s}`, c.lastRequest, method, meta, params[1:]), headers...)
}

func (c *replicaClient) call(to *replicaNode, tool string) *replicaResponse {
	return c.request(to, "tools/call", fmt.Sprintf(`{"name":%q}`, tool))
}

func replicaAccept(word string) string {
	return fmt.Sprintf(`{"action":"accept","content":{"word":%q}}`, word)
}

func (c *replicaClient) answer(to *replicaNode, question replicaJSON, word string) *replicaResponse {
	return c.do(to, http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"result":%s}`, question.at("id"), replicaAccept(word)))
}

func (c *replicaClient) cancelLast(to *replicaNode) *replicaResponse {
	return c.do(to, http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, c.lastRequest))
}

func (c *replicaClient) listen(to *replicaNode, filter string) *replicaResponse {
	c.t.Helper()
	stream := c.request(to, "subscriptions/listen", `{"notifications":`+filter+`}`)
	stream.want("method", "notifications/subscriptions/acknowledged")
	return stream
}

// start returns the id of a new task.
func (c *replicaClient) start(to *replicaNode, tool string) string {
	c.t.Helper()
	return c.call(to, tool).want("result.resultType", "task", "result.status", "working").at("result.taskId")
}

func (c *replicaClient) task(to *replicaNode, verb, id string) *replicaResponse {
	synctest.Wait()
	return c.request(to, "tasks/"+verb, fmt.Sprintf(`{"taskId":%q,"inputResponses":{}}`, id))
}

// wantTask takes paths within the task.
func (c *replicaClient) wantTask(to *replicaNode, id, status string, pairs ...string) replicaJSON {
	c.t.Helper()
	m := c.task(to, "get", id).want("result.resultType", "complete", "result.status", status)
	return replicaJSON(m.at("result")).want(c.t, pairs...)
}

func (c *replicaClient) update(to *replicaNode, id, key, word string) *replicaResponse {
	synctest.Wait()
	return c.request(to, "tasks/update", fmt.Sprintf(`{"taskId":%q,"inputResponses":{%q:%s}}`, id, key, replicaAccept(word)))
}
