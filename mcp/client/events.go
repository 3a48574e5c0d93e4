package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tenon/tenon/internal/httpx/sse"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	// maxResumes is how many times in a row a call's stream may fail to resume.
	maxResumes = 5
	// defaultRetry is the wait before a stream is opened again, unless the server
	// names one. minRetry keeps a wait of zero from becoming a busy loop.
	defaultRetry = time.Second
	minRetry     = 10 * time.Millisecond
	// maxBackoff bounds how far failures lengthen that wait.
	maxBackoff = time.Minute
	// headerWait is how long to wait for a stream to open, as some servers hold
	// its headers back until the first event.
	headerWait = time.Second
)

// A position is where to resume an event stream, and when.
type position struct {
	lastID string
	retry  time.Duration
}

func (p *position) pause(failures int) time.Duration {
	retry := max(p.retry, minRetry)
	return max(retry, min(min(retry, maxBackoff)<<min(failures, 10), maxBackoff))
}

func isMessage(e sse.Event) bool { return len(e.Data) > 0 && (e.Name == "" || e.Name == "message") }

// readEvents dispatches a stream's messages until the reply to id, or an error.
func (l *httpLink) readEvents(ctx context.Context, id jsonrpc.ID, resp *http.Response, at *position) (*jsonrpc.Message, error) {
	events := sse.NewReader(resp.Body, l.limit)
	events.LastID, events.Retry = at.lastID, at.retry
	for {
		e, err := events.Next()
		at.lastID, at.retry = events.LastID, events.Retry
		if errors.Is(err, sse.ErrTooLarge) {
			return nil, tooLarge(l.limit)
		} else if err != nil {
			return nil, lost(fmt.Errorf("the stream ended before the reply: %s", err.Error()))
		}
		if isMessage(e) {
			if reply, err := l.receive(ctx, id, e.Data); reply != nil || err != nil {
				return reply, err
			}
		}
	}
}

// awaitEvent reads a call's stream, resuming a legacy one that has event ids.
func (l *httpLink) awaitEvent(ctx context.Context, v protocol.Version, id jsonrpc.ID, resp *http.Response) (json.RawMessage, error) {
	at := position{retry: defaultRetry}
	reply, err := l.readEvents(ctx, id, resp, &at)
	resumable := v.Has(protocol.Handshake)
	for failures := 0; resumable && at.lastID != "" && errors.Is(err, jsonrpc.ErrClosed) && failures < maxResumes; {
		if err := sleep(ctx, at.pause(0)); err != nil {
			return nil, err
		}
		failures++
		if resp, err = l.get(ctx, &at); err == nil {
			failures = 0 // A server may be polled for as long as the call takes.
			reply, err = l.readEvents(ctx, id, resp, &at)
			discard(resp)
		} else if !errors.Is(err, jsonrpc.ErrClosed) {
			e, refused := errors.AsType[*Error](err)
			if refused && e.Status == http.StatusNotFound {
				l.session.end(ErrSessionExpired)
			}
			resumable = refused && e.Status >= http.StatusTooManyRequests
			// The call was accepted, so this must not pass for a refusal of it.
			err = lost(fmt.Errorf("the stream broke, and resuming it failed: %s", err.Error()))
		}
	}
	if err != nil {
		return nil, err
	}
	return outcome(reply)
}

var errNoStream = errors.New("the answer to a GET is no event stream")

// get opens a legacy stream at a position.
func (l *httpLink) get(ctx context.Context, at *position) (*http.Response, error) {
	header := l.legacy.Load().Clone()
	if at.lastID != "" {
		header.Set("Last-Event-ID", at.lastID)
	}
	return l.openStream(ctx, header)
}

func (w *web) openStream(ctx context.Context, header http.Header) (*http.Response, error) {
	resp, err := w.do(ctx, http.MethodGet, w.url.Load(), header, nil)
	if err == nil && !isEventStream(resp) {
		discard(resp)
		return nil, errNoStream
	}
	return resp, err
}

func (l *httpLink) listen() <-chan struct{} {
	l.listening.Do(func() {
		tried, done := context.WithTimeout(l.session.ctx, headerWait)
		l.opened = tried.Done()
		go l.keepListening(done)
	})
	return l.opened
}

// keepListening holds the session's own stream open, if the server has one.
func (l *httpLink) keepListening(tried func()) {
	ctx := l.session.ctx
	at := position{retry: defaultRetry}
	for failures, offered := 0, false; ; failures++ {
		resp, err := l.get(ctx, &at)
		tried()
		e, refused := errors.AsType[*Error](err)
		switch {
		case err == nil:
			failures, offered = 0, true
			if _, err := l.readEvents(ctx, jsonrpc.ID{}, resp, &at); errors.Is(err, jsonrpc.ErrTooLarge) {
				at.lastID = "" // Resuming would bring the same message.
			}
			discard(resp)
		case refused && e.Status == http.StatusNotFound && offered:
			l.session.end(ErrSessionExpired)
		case refused && e.Status == http.StatusBadRequest && offered:
			l.session.end(lost(err))
		case errors.Is(err, errNoStream), refused && e.Status < 500 && !e.hidesEra() && !offered:
			return
		}
		if sleep(ctx, at.pause(failures)) != nil {
			return
		}
	}
}
