package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/internal/httpx/sse"
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/intake"
)

const (
	mediaJSON   = "application/json"
	mediaEvents = "text/event-stream"
)

// A web sends the requests of both HTTP transports.
type web struct {
	url    atomic.Pointer[url.URL]
	header http.Header
	client http.Client
	pool   *http.Transport // Set if it is the session's own.
	limit  int
}

// do sends one request. A status other than 2xx is an *Error.
func (w *web) do(ctx context.Context, method string, to *url.URL, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, values := range w.header {
		for _, value := range values {
			req.Header.Add(name, value)
		}
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	req.Header.Set("Accept", mediaEvents)
	if method == http.MethodPost {
		req.Header.Set("Accept", mediaJSON+", "+mediaEvents)
		req.Header.Set("Content-Type", mediaJSON)
	}
	for name, values := range header {
		req.Header[name] = values
	}
	resp, err := w.client.Do(req)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err // The URL may hold a key.
		}
		if _, refused := errors.AsType[*Error](err); refused && ctx.Err() == nil { // From a RoundTripper that could not sign in.
			return nil, err
		}
		return nil, cmp.Or(ctx.Err(), lost(err))
	}
	if resp.StatusCode/100 != 2 {
		defer discard(resp)
		return nil, refusal(ctx, resp)
	}
	return resp, nil
}

// maxRedirects bounds the redirects of one request.
const maxRedirects = 5

// following calls send again for each redirect within the origin, and keeps the
// URL that it ends at. It is only for requests that have no effect to repeat.
func (w *web) following(send func() (*http.Response, error)) (*http.Response, error) {
	for redirects := 0; ; redirects++ {
		from := w.url.Load()
		resp, err := send()
		e, refused := errors.AsType[*Error](err)
		if !refused || e.Status/100 != 3 || e.Header.Get("Location") == "" || redirects == maxRedirects {
			return resp, err
		}
		to, invalid := from.Parse(e.Header.Get("Location"))
		if invalid != nil || !sameOrigin(from, to) {
			return nil, err
		}
		to.User = from.User
		w.url.Store(to)
	}
}

func sameOrigin(a, b *url.URL) bool {
	port := map[string]string{"http": "80", "https": "443"}[a.Scheme]
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && cmp.Or(a.Port(), port) == cmp.Or(b.Port(), port)
}

func (w *web) close() {
	if w.pool != nil {
		w.pool.CloseIdleConnections()
	}
}

// maxRefusal is how much is read of the body of an error.
const maxRefusal = 1 << 20

func refusal(ctx context.Context, resp *http.Response) *Error {
	body, _ := intake.MeterOf(ctx).ReadAll(ctx, io.LimitReader(resp.Body, maxRefusal), min(resp.ContentLength, maxRefusal)) // The status is enough without it.
	var reply struct {
		Error *jsonrpc.Error `json:"error"`
	}
	e := &Error{Message: http.StatusText(resp.StatusCode)}
	switch text := strings.TrimSpace(string(body)); {
	case jsonx.Unmarshal(body, &reply) == nil && reply.Error != nil:
		e = serverError(reply.Error)
	case resp.StatusCode/100 == 3:
		location, _, _ := strings.Cut(resp.Header.Get("Location"), "?")
		e.Message = fmt.Sprintf("redirected to %.200q; redirects are not followed, except within the origin while connecting, so give the final URL", location)
	case text != "":
		e.Message += fmt.Sprintf(" %.200q", text)
	}
	e.Status, e.Header = resp.StatusCode, resp.Header
	return e
}

func discard(resp *http.Response) { _ = resp.Body.Close() }

func isEventStream(resp *http.Response) bool {
	media, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return media == mediaEvents
}

// readBody reads a response that is one message.
func (w *web) readBody(ctx context.Context, resp *http.Response) ([]byte, error) {
	var body io.Reader = resp.Body
	if w.limit > 0 {
		if resp.ContentLength > int64(w.limit) {
			return nil, tooLarge(w.limit)
		}
		body = io.LimitReader(body, max(int64(w.limit), int64(w.limit)+1)) // The sum can overflow.
	}
	data, err := intake.MeterOf(ctx).ReadAll(ctx, body, resp.ContentLength)
	switch {
	case errors.Is(err, intake.ErrNoRoom):
		return nil, err
	case err != nil:
		return nil, lost(err)
	case w.limit > 0 && len(data) > w.limit:
		return nil, tooLarge(w.limit)
	}
	return data, nil
}

var errNoStream = errors.New("the answer to a GET is no event stream")

func (w *web) openStream(ctx context.Context, header http.Header) (*http.Response, error) {
	resp, err := w.do(ctx, http.MethodGet, w.url.Load(), header, nil)
	if err == nil && !isEventStream(resp) {
		discard(resp)
		return nil, errNoStream
	}
	return resp, err
}

func isMessage(e sse.Event) bool { return len(e.Data) > 0 && (e.Name == "" || e.Name == "message") }
