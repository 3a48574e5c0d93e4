package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
)

// A handlerTransport serves requests with a handler. As over a socket, the handler's writes
// wait until the response is read, so a response that waits for memory takes none.
type handlerTransport struct{ handler http.Handler }

func (t handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	inner := req.Clone(unrouted{ctx})
	inner.RequestURI, inner.Host = req.URL.RequestURI(), cmp.Or(req.Host, req.URL.Host)
	inner.URL.Scheme, inner.URL.Host, inner.URL.User = "", "", nil
	inner.RemoteAddr = "0.0.0.0:0" // Not loopback, which a handler might trust.
	if inner.Body == nil {
		inner.Body = http.NoBody
	}

	reader, writer := io.Pipe()
	w := &pipeWriter{
		header: http.Header{}, body: writer, discards: req.Method == http.MethodHead,
		resp: &http.Response{ContentLength: -1, Request: req}, started: make(chan struct{}), closed: make(chan bool, 1),
	}
	body := &pipeBody{PipeReader: reader, stop: cancel, done: make(chan struct{})}
	context.AfterFunc(ctx, func() {
		writer.CloseWithError(ctx.Err())
		w.closed <- true
	})
	go body.serve(t.handler, w, inner)
	select {
	case <-w.started:
	case <-body.done:
	}
	if w.resp.StatusCode == 0 {
		_ = body.Close() // It has no error.
		return nil, cmp.Or(req.Context().Err(), errAborted)
	}
	w.resp.Body = body
	return w.resp, nil
}

var errAborted = errors.New("the handler aborted its response")

// A pipeBody is the body of a handler's response.
type pipeBody struct {
	*io.PipeReader
	stop     func()
	done     chan struct{}
	panicked string // Set before done is closed.
}

// serve runs a handler. As in net/http, the panic http.ErrAbortHandler only ends it.
func (b *pipeBody) serve(handler http.Handler, w *pipeWriter, req *http.Request) {
	err := errAborted
	defer close(b.done)
	defer req.Body.Close()
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so.
			b.panicked = fmt.Sprintf("%v\n%s", cause, debug.Stack())
		}
		w.body.CloseWithError(err)
	}()
	handler.ServeHTTP(w, req)
	if err = req.Context().Err(); err == nil {
		w.WriteHeader(http.StatusOK)
	}
}

// Close tells the handler to stop, and waits for it. Its panic goes on in the tool's call.
func (b *pipeBody) Close() error {
	b.stop()
	if <-b.done; b.panicked != "" {
		panic(b.panicked)
	}
	return nil
}

// An unrouted context hides the route that the chi router chose for the MCP request. A
// chi router that found it would use that method and path, so a GET would run as a POST.
type unrouted struct{ context.Context }

func (c unrouted) Value(key any) any {
	// This is chi.RouteCtxKey, known by its name so that chi need not be imported.
	if named, ok := key.(fmt.Stringer); ok && named.String() == "chi context value RouteContext" {
		return nil
	}
	return c.Context.Value(key)
}

// A pipeWriter is the http.ResponseWriter of a handler.
type pipeWriter struct {
	header   http.Header
	body     *io.PipeWriter
	discards bool
	resp     *http.Response // Its status and headers are set before started is closed.
	started  chan struct{}
	closed   chan bool
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	if w.resp.StatusCode == 0 && status >= http.StatusOK {
		w.resp.StatusCode, w.resp.Header = status, w.header.Clone()
		close(w.started)
	}
}

func (w *pipeWriter) Write(data []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); w.discards || len(data) == 0 {
		return len(data), nil
	}
	return w.body.Write(data)
}

func (w *pipeWriter) Flush() { w.WriteHeader(http.StatusOK) }

// CloseNotify is for gin, whose Stream panics on a writer without it.
func (w *pipeWriter) CloseNotify() <-chan bool { return w.closed }
