package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tenon/tenon/internal/httpx/sse"
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
)

// A legacySSE is the HTTP+SSE transport: one GET brings all that the server sends,
// and its first event says where to POST.
type legacySSE struct {
	*web
	session  *session
	link     *streamLink
	events   *sse.Reader
	endpoint *url.URL
	ready    chan struct{} // Closed once link is set.
}

func openLegacySSE(ctx context.Context, s *session, w *web) (link, error) {
	defer context.AfterFunc(ctx, func() { s.end(ctx.Err()) })()
	stream, stop := context.WithCancel(context.WithoutCancel(ctx)) // A RoundTripper sees the values of ctx.
	context.AfterFunc(s.ctx, stop)
	resp, err := w.following(func() (*http.Response, error) { return w.openStream(stream, nil) })
	if err != nil {
		w.close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	context.AfterFunc(s.ctx, func() {
		stop() // Go 1.27 drains the body of a live request when it is closed, and waits for its reader to do so.
		discard(resp)
	})
	t := &legacySSE{web: w, session: s, events: sse.NewReader(clip(resp.Body, w.limit)), ready: make(chan struct{})}
	var e sse.Event
	for err == nil && len(e.Data) == 0 {
		e, err = t.events.Next()
	}
	if err != nil || e.Name != "endpoint" {
		return nil, cmp.Or(ctx.Err(), errors.New("the stream did not start with an endpoint event"))
	}
	// Another origin would get this one's credentials.
	if t.endpoint, err = w.url.Load().Parse(string(e.Data)); err != nil || !sameOrigin(w.url.Load(), t.endpoint) {
		return nil, fmt.Errorf("the endpoint %.200q is not at the server's own origin", e.Data)
	}
	t.link = newStreamLink(s, t)
	close(t.ready)
	return t.link, nil
}

func (t *legacySSE) Read() ([]byte, error) {
	for {
		e, err := t.events.Next()
		if errors.Is(err, sse.ErrTooLarge) {
			t.session.end(lost(tooLarge(t.limit)))
		}
		if err != nil || isMessage(e) {
			return e.Data, err
		}
	}
}

func (t *legacySSE) Write(message []byte) error {
	resp, err := t.do(t.session.ctx, http.MethodPost, t.endpoint, nil, append([]byte(nil), message...))
	if err == nil {
		return resp.Body.Close()
	}
	e, refused := errors.AsType[*Error](err)
	if !refused {
		return err
	}
	if e.Status == http.StatusNotFound {
		t.session.end(lost(errors.New("the server ended the session"))) // Other calls may have run.
		err = ErrSessionExpired
	}
	// One refused request fails alone.
	<-t.ready
	var id jsonrpc.ID
	if jsonx.Member(message, "method") != nil && id.UnmarshalJSON(jsonx.Member(message, "id")) == nil {
		t.link.fail(id, err)
	}
	return nil
}

func (t *legacySSE) Close() error {
	t.session.end(jsonrpc.ErrClosed)
	t.close()
	return nil
}
