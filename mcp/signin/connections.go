package signin

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/oauthx/fetch"
)

const (
	// maxIdleConns is also the bound for one host, where net/http would keep only two.
	maxIdleConns = 256
	// Closing a body reads this much of its rest, for this long, to save the connection.
	maxDrainBytes = 256 << 10
	maxDrainTime  = 50 * time.Millisecond
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// newPool returns a copy of http.DefaultTransport, or nil if that is of another type.
func newPool() http.RoundTripper {
	shared, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return nil
	}
	pool := shared.Clone()
	pool.MaxIdleConns, pool.MaxIdleConnsPerHost = maxIdleConns, maxIdleConns
	// A response that waits for memory, as in package openapi, would otherwise fill a buffer of 4 MiB.
	pool.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10}
	return pool
}

// reusingConnections returns a transport that keeps its connections for later requests.
// With no base, it has a pool of its own.
func reusingConnections(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = newPool()
	}
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		res, err := cmp.Or(base, http.DefaultTransport).RoundTrip(req)
		if err == nil && res.ProtoMajor == 1 && res.Body != nil && res.StatusCode != http.StatusSwitchingProtocols {
			res.Body = &drainingBody{body: res.Body}
		}
		return res, err
	})
}

// A drainingBody reads its rest when it is closed. HTTP/1 drops the connection otherwise.
type drainingBody struct {
	body    io.ReadCloser
	reading sync.Mutex
}

func (b *drainingBody) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	return b.body.Read(p)
}

func (b *drainingBody) Close() error {
	closeOnce := sync.OnceValue(b.body.Close)
	if b.reading.TryLock() { // Otherwise Close is meant to interrupt a Read.
		defer b.reading.Unlock()
		interrupt := time.AfterFunc(maxDrainTime, func() { _ = closeOnce() })
		defer interrupt.Stop()
		_, _ = io.CopyN(io.Discard, b.body, maxDrainBytes)
	}
	return closeOnce()
}

// buffering returns a client that reads a document before it returns the response. So a
// connection that breaks midway gives a *url.Error, and a malformed document does not.
func buffering(web *http.Client) *http.Client {
	buffered := *web
	buffered.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		res, _, err := readDocument(web.Transport, req)
		return res, err
	})
	return &buffered
}

// readDocument returns a response whose body has been read, and can be read again.
func readDocument(via http.RoundTripper, req *http.Request) (*http.Response, []byte, error) {
	res, err := via.RoundTrip(req)
	if err != nil || res.Body == nil {
		return res, nil, err
	}
	defer res.Body.Close()
	document, err := io.ReadAll(io.LimitReader(res.Body, fetch.MaxJSONBytes+1))
	if err != nil {
		return nil, nil, err
	}
	res.Body = io.NopCloser(bytes.NewReader(document))
	return res, document, nil
}
