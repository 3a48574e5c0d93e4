package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/httpx/sse"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/mcp/internal/wait"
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

// An eventReader reads and resumes the event streams of Streamable HTTP: those of
// calls, and the session's own.
type eventReader struct {
	session    *httpSession
	dispatcher *dispatcher
	limit      int

	listening sync.Once
	opened    <-chan struct{} // Set by listening.
}

// read dispatches a stream's messages until the reply to id, or an error.
func (r *eventReader) read(ctx context.Context, id jsonrpc.ID, resp *http.Response, at *position) (*jsonrpc.Message, error) {
	events := sse.NewReader(resp.Body, r.limit)
	events.LastID, events.Retry = at.lastID, at.retry
	meter := intake.MeterOf(ctx)
	events.Grow = func(buf []byte, more int) ([]byte, error) { return meter.Grow(ctx, buf, more, -1) }
	for {
		meter.Keep(ctx, nil)
		e, err := events.Next()
		meter.Keep(ctx, e.Data)
		at.lastID, at.retry = events.LastID, events.Retry
		if errors.Is(err, sse.ErrTooLarge) {
			return nil, tooLarge(r.limit)
		} else if errors.Is(err, intake.ErrNoRoom) {
			return nil, err
		} else if err != nil {
			return nil, lost(fmt.Errorf("the stream ended before the reply: %s", err.Error()))
		}
		if isMessage(e) {
			if reply, err := r.dispatcher.receive(ctx, id, e.Data); reply != nil || err != nil {
				return reply, err
			}
		}
	}
}

// await reads a call's stream, resuming a legacy one that has event ids.
func (r *eventReader) await(ctx context.Context, v protocol.Version, id jsonrpc.ID, resp *http.Response) (json.RawMessage, error) {
	at := position{retry: defaultRetry}
	reply, err := r.read(ctx, id, resp, &at)
	resumable := v.Has(protocol.Handshake)
	for failures := 0; resumable && at.lastID != "" && errors.Is(err, jsonrpc.ErrClosed) && failures < maxResumes; {
		if err := wait.For(ctx, at.pause(0)); err != nil {
			return nil, err
		}
		failures++
		if resp, err = r.session.get(ctx, at.lastID); err == nil {
			failures = 0 // A server may be polled for as long as the call takes.
			reply, err = r.read(ctx, id, resp, &at)
			discard(resp)
		} else if !errors.Is(err, jsonrpc.ErrClosed) {
			e, refused := errors.AsType[*Error](err)
			if refused && e.Status == http.StatusNotFound {
				r.session.life.end(ErrSessionExpired)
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

func (r *eventReader) listen() <-chan struct{} {
	r.listening.Do(func() {
		tried, done := context.WithTimeout(r.session.life.ctx, headerWait)
		r.opened = tried.Done()
		go r.keepListening(done)
	})
	return r.opened
}

// keepListening holds the session's own stream open, if the server has one.
func (r *eventReader) keepListening(tried func()) {
	ctx := r.session.life.ctx
	at := position{retry: defaultRetry}
	for failures, offered := 0, false; ; failures++ {
		resp, err := r.session.get(ctx, at.lastID)
		tried()
		e, refused := errors.AsType[*Error](err)
		switch {
		case err == nil:
			failures, offered = 0, true
			if _, err := r.read(ctx, jsonrpc.ID{}, resp, &at); errors.Is(err, jsonrpc.ErrTooLarge) {
				at.lastID = "" // Resuming would bring the same message.
			}
			discard(resp)
		case refused && e.Status == http.StatusNotFound && offered:
			r.session.life.end(ErrSessionExpired)
		case refused && offered:
			_ = r.session.checkExpiry(ctx, "", err) // It ends ctx if the session is gone.
			if e.Status == http.StatusBadRequest {
				at.lastID = "" // The server may no longer have that event.
			}
		case errors.Is(err, errNoStream), refused && e.Status < 500 && !e.hidesEra() && !offered:
			return
		}
		if wait.For(ctx, at.pause(failures)) != nil {
			return
		}
	}
}
