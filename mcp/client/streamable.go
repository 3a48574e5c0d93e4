package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tenon/tenon/internal/httpx/mirror"
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// An httpLink speaks Streamable HTTP: each call is one POST.
type httpLink struct {
	web        *web
	life       lifetime
	inbox      *inbox
	tools      *toolTable
	session    *httpSession
	dispatcher *dispatcher
	events     *eventReader
	conn       *jsonrpc.Conn // Serves a legacy server's requests as if they came on a stream.
}

func newHTTPLink(w *web, opts linkOptions) *httpLink {
	s := &httpSession{web: w, life: opts.life, log: opts.log, checkExpiry: opts.checkExpiry}
	s.header.Store(&http.Header{})
	d := &dispatcher{session: s, inbox: opts.inbox, questions: make(chan []byte)}
	return &httpLink{
		web: w, life: opts.life, inbox: opts.inbox, tools: opts.tools, session: s, dispatcher: d,
		events: &eventReader{session: s, dispatcher: d, limit: opts.limit},
		conn:   opts.inbox.serve(d),
	}
}

func (l *httpLink) send(ctx context.Context, v protocol.Version, m *jsonrpc.Message) (json.RawMessage, error) {
	body, err := m.Append(nil)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	// The request outlives ctx once it is answered, so that its connection can be
	// drained and used again.
	wire, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	defer context.AfterFunc(l.life.closed, abort)()

	var result json.RawMessage
	resp, err := l.post(wire, v, m, body) //nolint:bodyclose // drain closes it.
	if err == nil {
		if m.Method == protocol.MethodInitialize {
			l.session.remember(protocol.HeaderSession, resp.Header.Get(protocol.HeaderSession))
		}
		if m.WantsReply() {
			result, err = l.await(wire, v, m.ID, resp)
		}
		drain(resp, abort)
	} else {
		defer abort()
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil || l.life.closed.Err() != nil:
		if v.Has(protocol.Handshake) && cancellable(m) {
			l.session.cancel(m.ID)
		}
		return nil, cmp.Or(ctx.Err(), context.Canceled)
	}
	return nil, l.check(v, m, err)
}

func (l *httpLink) post(ctx context.Context, v protocol.Version, m *jsonrpc.Message, body []byte) (*http.Response, error) {
	send := func() (*http.Response, error) {
		return l.web.do(ctx, http.MethodPost, l.web.url.Load(), l.headers(v, m), body)
	}
	if m.Method == protocol.MethodInitialize || m.Method == protocol.MethodDiscover && !l.inbox.modern.Load() {
		return l.web.following(send)
	}
	return send()
}

// drain reads what little follows a reply, without holding up the caller.
func drain(resp *http.Response, abort context.CancelFunc) {
	if !isEventStream(resp) {
		discard(resp)
		abort()
		return
	}
	go func() {
		defer abort()
		defer discard(resp)
		defer time.AfterFunc(time.Second, abort).Stop()
		_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	}()
}

func (l *httpLink) headers(v protocol.Version, m *jsonrpc.Message) http.Header {
	if v.Has(protocol.Handshake) {
		if m.Method == protocol.NotifyInitialized {
			l.session.remember(protocol.HeaderVersion, string(v))
		}
		return *l.session.header.Load()
	}
	h := http.Header{protocol.HeaderVersion: {string(v)}, protocol.HeaderMethod: {m.Method}}
	if param := mirror.TargetParam(m.Method); param != "" {
		name, _ := jsonx.String(m.Param(param))
		h.Set(protocol.HeaderName, protocol.EncodeHeader(name))
		if tool := l.tools.get(name); tool != nil && m.Method == protocol.MethodCallTool {
			tool.bindings.Set(h, m.Param("arguments"))
		}
	}
	return h
}

// check ends the session if a failure shows that it is of no more use.
func (l *httpLink) check(v protocol.Version, m *jsonrpc.Message, err error) error {
	e, refused := errors.AsType[*Error](err)
	switch {
	case !refused || m.Method == protocol.MethodDiscover:
	case e.Status == http.StatusNotFound && l.session.hasID():
		l.life.end(ErrSessionExpired)
		return ErrSessionExpired
	case v.Has(protocol.Stateless) && (e.Code == protocol.CodeUnsupportedVersion || e.Status == http.StatusBadRequest && (e.Code == 0 || e.Code == codeServerError)):
		// The server may have gone back to an older revision.
		l.life.end(lost(err))
	}
	return err
}

// codeServerError is what many legacy servers give a request without a valid session.
const codeServerError = -32000

// await reads the response to a POST up to the reply to id.
func (l *httpLink) await(ctx context.Context, v protocol.Version, id jsonrpc.ID, resp *http.Response) (json.RawMessage, error) {
	if isEventStream(resp) {
		return l.events.await(ctx, v, id, resp)
	}
	data, err := l.web.readBody(ctx, resp)
	if err != nil {
		return nil, err
	}
	reply, err := l.dispatcher.receive(ctx, id, data)
	if reply == nil {
		if m, _ := jsonrpc.Parse(data, liftedLimits()); err == nil && m.Error != nil { // Some servers make up an id for it.
			return outcome(m)
		}
		return nil, cmp.Or(err, fmt.Errorf("HTTP %d with no reply to the request: %.200q", resp.StatusCode, data))
	}
	return outcome(reply)
}

func (l *httpLink) listen() <-chan struct{} { return l.events.listen() }

func (l *httpLink) stateful() bool { return l.session.hasID() }

func (l *httpLink) close() {
	_ = l.conn.Close()
	l.session.close()
	l.web.close()
}
