package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// An httpLink speaks Streamable HTTP: each call is one POST.
type httpLink struct {
	*web
	session *session
	legacy  atomic.Pointer[http.Header] // The session id and revision, after a handshake.

	// A legacy server's requests are served as if they came on a stream.
	questions chan []byte
	conn      *jsonrpc.Conn

	listening sync.Once
	opened    <-chan struct{} // Set by listening.
	farewells sync.RWMutex    // Held for reading while a cancellation is being sent.
}

func newHTTPLink(s *session, w *web) *httpLink {
	l := &httpLink{web: w, session: s, questions: make(chan []byte)}
	l.legacy.Store(&http.Header{})
	l.conn = s.serve(questionStream{l})
	return l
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
	defer context.AfterFunc(l.session.client.ctx, abort)()

	var result json.RawMessage
	resp, err := l.post(wire, v, m, body) //nolint:bodyclose // drain closes it.
	if err == nil {
		if m.Method == protocol.MethodInitialize {
			l.remember(protocol.HeaderSession, resp.Header.Get(protocol.HeaderSession))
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
	case ctx.Err() != nil || l.session.client.ctx.Err() != nil:
		if v.Has(protocol.Handshake) && cancellable(m) {
			l.cancel(m.ID)
		}
		return nil, cmp.Or(ctx.Err(), context.Canceled)
	}
	return nil, l.check(v, m, err)
}

func (l *httpLink) post(ctx context.Context, v protocol.Version, m *jsonrpc.Message, body []byte) (*http.Response, error) {
	send := func() (*http.Response, error) {
		return l.do(ctx, http.MethodPost, l.url.Load(), l.headers(v, m), body)
	}
	if m.Method == protocol.MethodInitialize || m.Method == protocol.MethodDiscover && !l.session.modern.Load() {
		return l.following(send)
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
			l.remember(protocol.HeaderVersion, string(v))
		}
		return *l.legacy.Load()
	}
	h := http.Header{protocol.HeaderVersion: {string(v)}, protocol.HeaderMethod: {m.Method}}
	if param := protocol.TargetParam(m.Method); param != "" {
		name, _ := jsonx.String(m.Param(param))
		h.Set(protocol.HeaderName, protocol.EncodeHeader(name))
		if tool := l.session.client.tools.get(name); tool != nil && m.Method == protocol.MethodCallTool {
			tool.bindings.Set(h, m.Param("arguments"))
		}
	}
	return h
}

// remember adds a header, during the handshake, to all later requests.
func (l *httpLink) remember(name, value string) {
	if value != "" {
		h := l.legacy.Load().Clone()
		h.Set(name, value)
		l.legacy.Store(&h)
	}
}

// check ends the session if a failure shows that it is of no more use.
func (l *httpLink) check(v protocol.Version, m *jsonrpc.Message, err error) error {
	e, refused := errors.AsType[*Error](err)
	switch {
	case !refused || m.Method == protocol.MethodDiscover:
	case e.Status == http.StatusNotFound && l.legacy.Load().Get(protocol.HeaderSession) != "":
		l.session.end(ErrSessionExpired)
		return ErrSessionExpired
	case e.Status == http.StatusBadRequest && e.Code == codeServerError && aboutSession.MatchString(e.Message) && m.Method != protocol.MethodInitialize:
		l.session.end(lost(err))
		return fmt.Errorf("%w: %w", ErrSessionExpired, err)
	case v.Has(protocol.Stateless) && (e.Code == protocol.CodeUnsupportedVersion || e.Status == http.StatusBadRequest && (e.Code == 0 || e.Code == codeServerError)):
		// The server may have gone back to an older revision.
		l.session.end(lost(err))
	}
	return err
}

// codeServerError is what many legacy servers give a request without a valid session.
// They give it to other failures too, which only the message tells apart.
const codeServerError = -32000

var aboutSession = regexp.MustCompile(`(?i)session|not initialized`)

// await reads the response to a POST up to the reply to id.
func (l *httpLink) await(ctx context.Context, v protocol.Version, id jsonrpc.ID, resp *http.Response) (json.RawMessage, error) {
	if isEventStream(resp) {
		return l.awaitEvent(ctx, v, id, resp)
	}
	data, err := l.readBody(resp)
	if err != nil {
		return nil, err
	}
	reply, err := l.receive(ctx, id, data)
	if reply == nil {
		return nil, cmp.Or(err, fmt.Errorf("HTTP %d with no reply to the request: %.200q", resp.StatusCode, data))
	}
	return outcome(reply)
}

// receive dispatches a message or batch, and returns the reply to id if it is there.
func (l *httpLink) receive(ctx context.Context, id jsonrpc.ID, data []byte) (reply *jsonrpc.Message, err error) {
	messages, _ := jsonrpc.SplitBatch(data, liftedLimits())
	if messages == nil {
		messages = [][]byte{data}
	}
	for _, data := range messages {
		m, fault := jsonrpc.Parse(data, liftedLimits())
		if fault != nil && fault.Code == jsonrpc.CodeParseError {
			data = mendText(data)
			m, fault = jsonrpc.Parse(data, liftedLimits())
		}
		// An error without an id can only be about this POST.
		mine := !id.IsZero() && m.IsResponse() && (m.ID == id || isUnaddressed(m))
		switch {
		case mine && fault != nil:
			err = fmt.Errorf("malformed reply: %s", fault.Message)
		case mine:
			reply = m
		case fault != nil || m.IsResponse(), m.WantsReply() && l.session.modern.Load():
		case m.WantsReply() || m.Method == protocol.NotifyCancelled:
			if m.WantsReply() && !id.IsZero() {
				l.session.askedIn.Store(m.ID, ctx)
				context.AfterFunc(ctx, func() { l.session.askedIn.CompareAndDelete(m.ID, ctx) })
			}
			select {
			case l.questions <- data:
			case <-l.session.ctx.Done():
			}
		default:
			l.session.notified(ctx, m)
		}
	}
	return reply, err
}

// tell sends a legacy server a message that has no reply.
func (l *httpLink) tell(ctx context.Context, method string, message []byte) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	if resp, err := l.do(ctx, method, l.url.Load(), *l.legacy.Load(), message); err == nil {
		_ = resp.Body.Close()
	} else if method == http.MethodPost && l.session.ctx.Err() == nil {
		l.session.client.opts.Logger.Warn("mcp client: could not deliver an answer or a cancellation", "error", err)
	}
}

// cancel stops a legacy call, which hanging up does not.
func (l *httpLink) cancel(id jsonrpc.ID) {
	params, _ := jsonx.Marshal(protocol.CancelledParams{RequestID: id})
	message, _ := (&jsonrpc.Message{Method: protocol.NotifyCancelled, Params: params}).Append(nil)
	if l.farewells.TryRLock() {
		go func() {
			defer l.farewells.RUnlock()
			l.tell(context.Background(), http.MethodPost, message)
		}()
	}
}

func (l *httpLink) close() {
	_ = l.conn.Close()
	l.farewells.Lock()
	defer l.farewells.Unlock()
	if l.legacy.Load().Get(protocol.HeaderSession) != "" && !errors.Is(context.Cause(l.session.ctx), ErrSessionExpired) {
		l.tell(context.Background(), http.MethodDelete, nil)
	}
	l.web.close()
}

// A questionStream reads a legacy server's requests, and posts the answers.
type questionStream struct{ link *httpLink }

func (q questionStream) Read() ([]byte, error) {
	select {
	case data := <-q.link.questions:
		return data, nil
	case <-q.link.session.ctx.Done():
		return nil, jsonrpc.ErrClosed
	}
}

func (q questionStream) Write(message []byte) error {
	q.link.tell(q.link.session.ctx, http.MethodPost, message)
	return nil
}

func (questionStream) Close() error { return nil }
