package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// A sender sends the requests of all of a document's tools.
type sender struct {
	client    *http.Client
	pool      http.RoundTripper // For a client that has no transport.
	clientFor func(context.Context) (*http.Client, error)
	prepare   func(*http.Request) error
	inProcess bool
}

// A response is the API's answer, with what is known of its request.
type response struct {
	*http.Response
	clock     *clock   // The caller stops it.
	url       *url.URL // Of the first request, as it was sent.
	lastURL   *url.URL // After redirects.
	bindings  []binding
	secrets   secrets
	inProcess bool
	accepted  bool // A write got 303 See Other. Response may answer the GET that followed.
}

func newSender(opts *Options) *sender {
	s := &sender{client: opts.Client, pool: newPool(), clientFor: opts.ClientFor, prepare: opts.Prepare, inProcess: opts.Handler != nil}
	if s.inProcess {
		s.client = &http.Client{Transport: handlerTransport{opts.Handler}}
	} else if s.client == nil {
		s.client = &http.Client{Timeout: time.Minute}
	}
	return s
}

// newPool keeps enough idle connections for concurrent calls. They all go to one host, for
// which http.DefaultTransport keeps only two. It returns nil if that has another type.
func newPool() http.RoundTripper {
	shared, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return nil
	}
	own := shared.Clone()
	own.MaxIdleConnsPerHost = 100
	// A response that waits for memory would otherwise fill a buffer of 4 MiB.
	own.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10}
	return own
}

func (s *sender) send(ctx context.Context, r *route, bindings []binding) (*response, error) {
	req, err := r.newRequest(ctx, bindings)
	if err != nil {
		return nil, err
	}
	client := s.client
	if s.clientFor != nil {
		if client, err = s.clientFor(ctx); err != nil {
			return nil, err
		}
	}
	own, body, cookies := fieldsOf(req), req.Body, req.Header.Get("Cookie")
	if s.prepare != nil {
		if err := s.prepare(req); err != nil {
			return nil, err
		}
	}
	mergeCookies(req, cookies, client.Jar)
	var added []field
	if req.Body != body {
		if added, err = bodyFields(req); err != nil {
			return nil, fmt.Errorf("the body that Prepare set: %w", err)
		}
	}
	watch, guarded := &watcher{next: cmp.Or(client.Transport, s.pool, http.DefaultTransport)}, *client
	guarded.Transport, guarded.Timeout = watch, 0
	guarded.CheckRedirect = func(next *http.Request, via []*http.Request) error { return checkRedirect(client, next, via) }
	timed, clock := startClock(req.Context(), client.Timeout)
	answer, err := guarded.Do(req.WithContext(timed)) //nolint:bodyclose // The caller closes it.
	sent, accepted := cmp.Or(watch.first, req), watch.sawOther && !reads(r.method)
	for _, f := range distinct(append(fieldsOf(req), fieldsOf(sent)...)) {
		// A segment is the caller's own even if Prepare has put another before it.
		if !slices.ContainsFunc(own, func(o field) bool { return o == f || o.in == inPath && f.in == inPath && o.value == f.value }) {
			added = append(added, f)
		}
	}
	secrets := r.secretsOf(bindings, added)
	if err != nil {
		clock.stop()
		return nil, secrets.redactError(sendFailure(r.method, accepted, withoutURL(err)))
	}
	return &response{
		Response: answer, clock: clock, url: sent.URL, lastURL: watch.last, bindings: bindings,
		secrets: secrets, inProcess: s.inProcess, accepted: accepted,
	}, nil
}

// A watcher sees each response of one call, redirects included.
type watcher struct {
	next     http.RoundTripper
	first    *http.Request // As it was sent. A transport adds its credentials to a copy.
	last     *url.URL
	sawOther bool // A response was 303 See Other.
}

func (w *watcher) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.next.RoundTrip(req)
	if resp != nil {
		w.first, w.last = cmp.Or(w.first, resp.Request, req), req.URL
		w.sawOther = w.sawOther || resp.StatusCode == http.StatusSeeOther
	}
	return resp, err
}

// checkRedirect stays within the origin. A client's transport may add credentials to every
// request, so removing headers would not keep them from another origin.
func checkRedirect(client *http.Client, next *http.Request, via []*http.Request) error {
	switch {
	case origin(next.URL) != origin(via[0].URL):
		return http.ErrUseLastResponse
	case next.Method != via[len(via)-1].Method && next.Response.StatusCode != http.StatusSeeOther:
		return http.ErrUseLastResponse // A write that became a GET would look like a success.
	case len(via) >= 10:
		return errors.New("stopped after 10 redirects")
	case client.CheckRedirect != nil:
		return client.CheckRedirect(next, via)
	}
	return nil
}

const mayHaveRun = "the API may have carried out the request, so check before you repeat it"

func acceptedNote(method string) string {
	return "The API accepted the " + method + " with HTTP 303 See Other, so do not repeat it."
}

// sendFailure tells the caller of a write whether it is safe to repeat.
func sendFailure(method string, accepted bool, err error) error {
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case accepted: // It is not wrapped, since mcp.ErrUnauthorized would make a client repeat the call.
		return errors.New(acceptedNote(method) + " Only the request for its outcome failed: " + err.Error())
	case reads(method) || network != nil && network.Op == "dial":
		return fmt.Errorf("the request to the API failed: %w", err)
	}
	return fmt.Errorf("the request to the API failed: %w; %s", err, mayHaveRun)
}

// withoutURL removes the URL from an error, since its query may hold a credential.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
