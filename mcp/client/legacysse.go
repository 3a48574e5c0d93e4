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
	life     lifetime
	waiting  *waitlist
	events   *sse.Reader
	endpoint *url.URL
}

func openLegacySSE(ctx context.Context, w *web, opts linkOptions) (link, error) {
	life := opts.life
	defer context.AfterFunc(ctx, func() { life.end(ctx.Err()) })()
	stream, stop := context.WithCancel(context.WithoutCancel(ctx)) // A RoundTripper sees the values of ctx.
	context.AfterFunc(life.ctx, stop)
	resp, err := w.following(func() (*http.Response, error) { return w.openStream(stream, nil) })
	if err != nil {
		w.close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	context.AfterFunc(life.ctx, func() {
		stop() // Go 1.27 drains the body of a live request when it is closed, and waits for its reader to do so.
		discard(resp)
	})
	t := &legacySSE{web: w, life: life, waiting: &waitlist{log: opts.log}, events: sse.NewReader(clip(resp.Body, w.limit))}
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
	return newStreamLink(t, t.waiting, opts), nil
}

func (t *legacySSE) Read() ([]byte, error) {
	for {
		e, err := t.events.Next()
		if errors.Is(err, sse.ErrTooLarge) {
			t.life.end(lost(tooLarge(t.limit)))
		}
		if err != nil || isMessage(e) {
			return e.Data, err
		}
	}
}

func (t *legacySSE) Write(message []byte) error {
	resp, err := t.do(t.life.ctx, http.MethodPost, t.endpoint, nil, append([]byte(nil), message...))
	if err == nil {
		return resp.Body.Close()
	}
	e, refused := errors.AsType[*Error](err)
	if !refused {
		return err
	}
	if e.Status == http.StatusNotFound {
		t.life.end(lost(errors.New("the server ended the session"))) // Other calls may have run.
		err = ErrSessionExpired
	}
	// One refused request fails alone.
	var id jsonrpc.ID
	if jsonx.Member(message, "method") != nil && id.UnmarshalJSON(jsonx.Member(message, "id")) == nil {
		t.waiting.fail(id, err)
	}
	return nil
}

func (t *legacySSE) Close() error {
	t.life.end(jsonrpc.ErrClosed)
	t.close()
	return nil
}
