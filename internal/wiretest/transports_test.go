package wiretest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/tenon/tenon/internal/sse"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/transport"
)

// The transports. Each sets a client's write, and puts what it reads in the inbox.
var transports = map[string]func(*client){
	"stdio":    overPipes,
	"memory":   func(c *client) { c.useStream(transport.Pipe(c.t.Context(), c.srv, nil)) },
	streamable: overStreamableHTTP,
	"sse":      overHTTPAndSSE,
}

const streamable = "http"

func (c *client) useStream(stream jsonrpc.Stream) {
	c.write = func(body string, _ http.Header) { c.must(stream.Write([]byte(body))) }
	context.AfterFunc(c.t.Context(), func() { _ = stream.Close() })
	c.running.Go(func() {
		for data, err := stream.Read(); err == nil; data, err = stream.Read() {
			c.inbox <- delivery{data: data}
		}
	})
}

func overPipes(c *client) {
	serverIn, clientOut, err := os.Pipe()
	c.must(err)
	clientIn, serverOut, err := os.Pipe()
	c.must(err)
	c.running.Go(func() {
		_ = transport.ServeStream(c.t.Context(), c.srv, jsonrpc.NewLineStream(serverIn, serverOut, nil), nil)
	})
	c.useStream(jsonrpc.NewLineStream(clientIn, clientOut, nil))
}

// listenHTTP returns a function that makes a request and, in the background, reads
// its reply into the inbox.
func (c *client) listenHTTP(endpoints chan<- string) func(method, query, body string, h http.Header) {
	site := httptest.NewServer(transport.NewHTTPHandler(c.srv, nil))
	c.t.Cleanup(func() {
		_ = c.srv.Shutdown(c.t.Context())
		site.Close()
	})
	return func(method, query, body string, h http.Header) {
		ctx, cancel := context.WithCancel(c.t.Context())
		c.hangUp = cancel
		req, err := http.NewRequestWithContext(ctx, method, site.URL+query, strings.NewReader(body))
		c.must(err)
		req.Header = h
		h.Set("Content-Type", "application/json")
		h.Set("Accept", "application/json, text/event-stream")
		res, err := site.Client().Do(req)
		c.must(err)
		if id := res.Header.Get("Mcp-Session-Id"); id != "" {
			if c.session = id; !strings.Contains(body, `"initialize"`) {
				c.t.Errorf("%s got a session id", body)
			}
		}
		c.running.Go(func() {
			defer res.Body.Close()
			if res.Header.Get("Content-Type") != "text/event-stream" {
				if data, _ := io.ReadAll(res.Body); len(data) > 0 {
					c.inbox <- delivery{data, res.StatusCode}
				} else if res.StatusCode != http.StatusAccepted {
					c.t.Errorf("%s got status %d", body, res.StatusCode)
				}
				return
			}
			events := sse.NewReader(res.Body, 0)
			for e, err := events.Next(); err == nil; e, err = events.Next() {
				if e.Name == "endpoint" {
					endpoints <- string(e.Data)
				} else if len(e.Data) > 0 {
					c.inbox <- delivery{e.Data, res.StatusCode}
				}
			}
		})
	}
}

func overStreamableHTTP(c *client) {
	do := c.listenHTTP(nil)
	c.write = func(body string, h http.Header) { do("POST", "", body, h) }
	c.openStream = func() { do("GET", "", "", c.headers()) }
}

func overHTTPAndSSE(c *client) {
	endpoints := make(chan string, 1)
	do := c.listenHTTP(endpoints)
	do("GET", "", "", http.Header{})
	query := <-endpoints
	c.write = func(body string, _ http.Header) { do("POST", query, body, http.Header{}) }
}
