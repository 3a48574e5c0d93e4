package wire

import (
	"context"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// A Transport is a way for a Conn to reach its server.
type Transport string

// The transports.
const (
	Stdio      Transport = "stdio" // Lines on the operating system's pipes.
	Memory     Transport = "memory"
	Streamable Transport = "http"
	SSE        Transport = "sse"
)

// A Conn is a client on any transport, which puts all that the server writes in
// one queue. It uses real pipes and ports, so it is for tests outside a bubble.
type Conn struct {
	// Client writes the requests. A test may change its fields, but sends through the Conn.
	Client    *Client
	Transport Transport
	Methods   map[string]string // Of the requests, by id.
	OnMessage func(Message)     // If set, it sees each message that Next takes.
	HangUp    func()            // It ends the last HTTP request.

	stream  jsonrpc.Stream // Nil on HTTP.
	inbox   chan Message
	readers sync.WaitGroup
}

// Dial connects to srv, and sends no message.
func Dial(t *testing.T, srv *mcp.Server, v protocol.Version, over Transport) *Conn {
	t.Helper()
	c := &Conn{Client: NewClient(&Site{T: t}, v), Transport: over, Methods: map[string]string{}, inbox: make(chan Message, 100)}
	t.Cleanup(c.readers.Wait)
	switch over {
	case Memory:
		c.readStream(transport.Pipe(t.Context(), srv, nil))
	case Stdio:
		serverIn, clientOut, err := os.Pipe()
		must(t, err)
		clientIn, serverOut, err := os.Pipe()
		must(t, err)
		c.readers.Go(func() {
			_ = transport.ServeStream(t.Context(), srv, jsonrpc.NewLineStream(serverIn, serverOut, nil), nil)
		})
		c.readStream(jsonrpc.NewLineStream(clientIn, clientOut, nil))
	case Streamable, SSE:
		c.Client.Site = ServeLoopback(t, transport.NewHTTPHandler(srv, nil))
		t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
	}
	if over == SSE {
		c.roundTrip(http.MethodGet, "", nil)
		c.Client.setEndpoint(c.Next())
	}
	return c
}

func (c *Conn) readStream(stream jsonrpc.Stream) {
	t := c.Client.T
	c.stream = stream
	context.AfterFunc(t.Context(), func() { _ = stream.Close() })
	c.readers.Go(func() {
		for data, err := stream.Read(); err == nil; data, err = stream.Read() {
			c.inbox <- Message{Data: string(data), t: t}
		}
	})
}

// roundTrip waits for a response's headers, and queues its messages in the background.
func (c *Conn) roundTrip(method, body string, headers []string) {
	t := c.Client.T
	if c.Transport == SSE { // It has none of MCP's headers.
		headers = []string{"Mcp-Protocol-Version", ""}
	}
	var ctx context.Context
	ctx, c.HangUp = context.WithCancel(t.Context())
	res := c.Client.RoundTrip(c.Client.HTTPRequest(ctx, method, body, headers...))
	if id := res.Header.Get("Mcp-Session-Id"); id != "" {
		c.Client.Session = id
		if !strings.Contains(body, `"initialize"`) {
			t.Errorf("%s got a session id", body)
		}
	}
	if res.Header.Get("Content-Type") != "text/event-stream" && res.Status != http.StatusAccepted {
		if _, err := res.Body.Peek(1); err != nil {
			t.Errorf("%s got status %d and no body", body, res.Status)
		}
	}
	c.readers.Go(func() {
		res.readMessages(func(m Message) {
			if c.Transport == Streamable {
				m.status = res.Status
			}
			if m.Data != "" {
				c.inbox <- m
			}
		})
	})
}

// Write sends any body. The headers count only on Streamable HTTP.
func (c *Conn) Write(body string, headers ...string) {
	if c.stream != nil {
		must(c.Client.T, c.stream.Write([]byte(body)))
		return
	}
	c.roundTrip(http.MethodPost, body, headers)
}

// OpenStream opens a legacy session's own stream, if the transport needs one.
func (c *Conn) OpenStream() {
	if c.Transport == Streamable {
		c.roundTrip(http.MethodGet, "", nil)
	}
}

// Request is Client.Request, and also notes the method and returns the id.
func (c *Conn) Request(method, params string, args ...any) (body, id string, headers []string) {
	body, headers = c.Client.Request(method, params, args...)
	id = strconv.Itoa(c.Client.LastID())
	c.Methods[id] = method
	return body, id, headers
}

// Start sends a request.
func (c *Conn) Start(method, params string, args ...any) (id string) {
	body, id, headers := c.Request(method, params, args...)
	c.Write(body, headers...)
	return id
}

// Do sends a request, whose reply must be the next message.
func (c *Conn) Do(method, params string, args ...any) Message {
	c.Client.T.Helper()
	return c.WantNext("id", c.Start(method, params, args...))
}

// Notify sends a notification.
func (c *Conn) Notify(method, params string, args ...any) {
	c.Write(notification(method, params, args...))
}

// Answer responds to the server's request. The member is its "result" or "error".
func (c *Conn) Answer(request Message, member string) { c.Write(response(request, member)) }

// Next waits for the next message.
func (c *Conn) Next() (m Message) {
	c.Client.T.Helper()
	select {
	case m = <-c.inbox:
		if c.OnMessage != nil {
			c.OnMessage(m)
		}
	case <-time.After(time.Minute):
		c.Client.T.Fatal("no message came")
	}
	return m
}

// WantNext waits for the next message, and checks its fields.
func (c *Conn) WantNext(fields ...string) Message {
	c.Client.T.Helper()
	return c.Next().WantFields(fields...)
}

// WantEnd waits for the server to end every stream, with no further message.
func (c *Conn) WantEnd() {
	c.Client.T.Helper()
	c.readers.Wait()
	if len(c.inbox) > 0 {
		c.Client.T.Errorf("the server also sent %s", c.Next())
	}
}
