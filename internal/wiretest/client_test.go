package wiretest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// The tests compare revisions by date, so that they do not rest on the revision
// table that they check.
const (
	v20241105 = "2024-11-05"
	v20250326 = "2025-03-26"
	v20250618 = "2025-06-18"
	v20251125 = "2025-11-25"
	v20260728 = "2026-07-28"

	everyCapability = `{"roots":{},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}}}`
)

type delivery struct {
	data   []byte
	status int // Zero off HTTP.
}

// A client writes raw messages, and records all that the server writes.
type client struct {
	t                   *testing.T
	srv                 *mcp.Server
	revision, transport string
	capabilities        string
	meta                string // More members of _meta, each with a comma after it.

	write      func(body string, h http.Header)
	openStream func() // The legacy GET, if the transport needs one.
	hangUp     func() // Ends the last HTTP request.
	session    string
	inbox      chan delivery
	running    sync.WaitGroup

	methods  map[string]string // Of the requests sent, by id.
	received []message
}

func dial(t *testing.T, srv *mcp.Server, revision, transport string) *client {
	c := &client{
		t: t, srv: srv, revision: revision, transport: transport, capabilities: everyCapability,
		inbox: make(chan delivery, 100), methods: map[string]string{}, openStream: func() {},
	}
	t.Cleanup(c.running.Wait)
	transports[transport](c)
	return c
}

func (c *client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) modern() bool { return c.revision >= v20260728 }

// since returns the first value from a revision on, and the second before it.
func since[T any](c *client, revision string, from, before T) T {
	if c.revision >= revision {
		return from
	}
	return before
}

func (c *client) initialize(revision string) message {
	return c.call("initialize", `"protocolVersion":"`+revision+`","capabilities":`+c.capabilities+`,"clientInfo":{"name":"raw","version":"1"}`)
}

func (c *client) headers() http.Header {
	h := http.Header{}
	if c.session != "" {
		h.Set("Mcp-Session-Id", c.session)
	}
	if c.modern() || c.session != "" && c.revision >= v20250618 {
		h.Set("Mcp-Protocol-Version", c.revision)
	}
	return h
}

// request returns a request, its id and its headers. params are the members of an object.
func (c *client) request(method, params string) (body, id string, h http.Header) {
	id, h = strconv.Itoa(len(c.methods)), c.headers()
	c.methods[id] = method
	meta := c.meta + `"progressToken":"p"`
	if c.modern() {
		meta += `,"io.modelcontextprotocol/protocolVersion":"` + c.revision + `","io.modelcontextprotocol/clientCapabilities":` + c.capabilities
		h.Set("Mcp-Method", method)
		sent := message{c: c, value: c.decode([]byte("{" + params + "}"))}
		for path, header := range map[string]string{"name": "Mcp-Name", "uri": "Mcp-Name", "taskId": "Mcp-Name", "arguments.x": "Mcp-Param-X"} {
			if value := sent.at(path); value != nil {
				h.Set(header, protocol.EncodeHeader(fmt.Sprint(value)))
			}
		}
	}
	if params != "" {
		params += ","
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":{` + params + `"_meta":{` + meta + `}}}`, id, h
}

func (c *client) send(method, params string) (id string) {
	body, id, h := c.request(method, params)
	c.write(body, h)
	return id
}

func (c *client) notify(method, params string) {
	c.write(`{"jsonrpc":"2.0","method":"`+method+`","params":{`+params+`}}`, c.headers())
}

// call sends a request, whose reply must be the next message.
func (c *client) call(method, params string) message {
	c.t.Helper()
	id := c.send(method, params)
	return c.next().want("id", id)
}

func (c *client) callTool(name string) message {
	c.t.Helper()
	return c.call("tools/call", `"name":"`+name+`"`)
}

func (c *client) decode(data []byte) (value any) {
	c.t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	c.must(decoder.Decode(&value))
	return value
}

func (c *client) next() message {
	c.t.Helper()
	select {
	case d := <-c.inbox:
		m := message{c, d, c.decode(d.data)}
		c.received = append(c.received, m)
		m.checkEra()
		return m
	case <-time.After(time.Minute):
		c.t.Fatal("the server sent nothing")
		return message{}
	}
}

// A message is one that the server wrote.
type message struct {
	c *client
	delivery
	value any
}

// at follows a path of keys and indexes, joined by dots. $ stands for MCP's prefix.
func (m message) at(path string) any {
	value := m.value
	for step := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		value = object[strings.Replace(step, "$", "io.modelcontextprotocol/", 1)]
		if i, err := strconv.Atoi(step); err == nil && i < len(array) {
			value = array[i]
		}
	}
	return value
}

// json returns what is at a path, with its keys in order, or null.
func (m message) json(path string) string {
	encoded, _ := json.Marshal(m.at(path))
	return string(encoded)
}

// want takes paths and their JSON in turn. "null" also stands for nothing.
func (m message) want(pairs ...string) message {
	m.c.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if want, _ := json.Marshal(m.c.decode([]byte(pairs[i+1]))); m.json(pairs[i]) != string(want) {
			m.c.t.Fatalf("%s is %s, want %s, in\n%s", pairs[i], m.json(pairs[i]), want, m.data)
		}
	}
	return m
}

func (m message) wantText(path, text string) message {
	m.c.t.Helper()
	if !strings.Contains(m.json(path), text) {
		m.c.t.Errorf("%s lacks %q in\n%s", path, text, m.data)
	}
	return m
}

// wantError also checks the status, on the transport where it carries meaning.
func (m message) wantError(code, status int) message {
	m.c.t.Helper()
	if m.c.transport == streamable && m.status != status {
		m.c.t.Errorf("status %d, want %d, with\n%s", m.status, status, m.data)
	}
	return m.want("error.code", strconv.Itoa(code))
}

// checkEra checks what the open schemas cannot: that neither era gets the other's fields.
func (m message) checkEra() {
	t := m.c.t
	t.Helper()
	if !m.c.modern() {
		for _, key := range []string{`"resultType"`, `"ttlMs"`, `"cacheScope"`, `"io.modelcontextprotocol/`} {
			if bytes.Contains(m.data, []byte(key)) {
				t.Errorf("a legacy client got %s in\n%s", key, m.data)
			}
		}
		return
	}
	if m.c.session != "" || m.at("method") != nil && m.at("id") != nil {
		t.Errorf("a modern client got a session or a request: %q, %s", m.c.session, m.data)
	}
	if m.at("result") != nil {
		m.want("result._meta.$serverInfo.name", `"wire"`).wantText("result.resultType", `"`)
	}
}
