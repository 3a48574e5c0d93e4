package client_test

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/transport"
)

// A streamWatcher reports the error of a GET's context at the time that its body is closed.
type streamWatcher chan error

func (w streamWatcher) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil && req.Method == http.MethodGet {
		resp.Body = watchedBody{resp.Body, req.Context(), w}
	}
	return resp, err
}

type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	closed chan<- error
}

func (b watchedBody) Close() error {
	b.closed <- b.ctx.Err()
	return b.ReadCloser.Close()
}

func TestLegacyStreamIsCancelledBeforeItsBodyIsClosed(t *testing.T) {
	url := serveHTTP(t, transport.NewHTTPHandler(newServer(mcp.Options{}), nil))
	closed := make(streamWatcher, 1)
	for range 50 {
		connect(t, client.HTTP{URL: url, SSE: true, Client: &http.Client{Transport: closed}}, client.Options{}).Close()
		if err := <-closed; err == nil {
			t.Fatal("the body was closed while its request was live")
		}
	}
}
