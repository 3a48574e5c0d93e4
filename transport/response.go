package transport

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/httpx/sse"
	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/limit/roster"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// httpChunk is how much a client must accept within each WriteTimeout.
const httpChunk = 256 << 10

// connParam is the query parameter that ties an HTTP+SSE post to its stream.
const connParam = "sessionId"

var errOver = errors.New("the response is over")

// A response is plain JSON until the first event turns it into a stream.
type response struct {
	ex      Exchange
	w       http.ResponseWriter
	r       *http.Request
	opts    *HTTPOptions
	accepts accepts
	// reserved is the memory of a large body. It belongs to ServeHTTP's goroutine.
	reserved reservation
	// authStatus is the status that the Authenticator wrote.
	authStatus int

	// These belong to quietCalls: due is the tick at which the stream is opened.
	roster.Place
	due uint64

	mu        sync.Mutex
	streaming bool
	keepAlive *time.Timer
	err       error
}

// canFlush looks for a flusher the way http.ResponseController does.
func canFlush(w http.ResponseWriter) bool {
	for {
		switch inner := w.(type) {
		case http.Flusher, interface{ FlushError() error }:
			return true
		case interface{ Unwrap() http.ResponseWriter }:
			w = inner.Unwrap()
		default:
			return false
		}
	}
}

func (res *response) Send(e Event) error {
	res.mu.Lock()
	defer res.mu.Unlock()
	res.send(e)
	return res.err
}

func (res *response) send(e Event) {
	if res.err != nil {
		return
	}
	var frame []byte
	if !res.streaming {
		res.openStream()
		frame = append(frame, sse.Comment...)
	}
	switch {
	case e.Conn != "":
		// A query alone resolves against whatever URL the client used.
		query := res.r.URL.Query()
		query.Set(connParam, e.Conn)
		frame = sse.Append(frame, sse.Event{Name: "endpoint", Data: []byte("?" + query.Encode())})
	case len(e.Data) > budget.Free && sse.IsOneLine(e.Data): // A copy would double its memory.
		res.write(sse.AppendStart(frame, sse.Event{Name: "message", ID: e.ID}))
		res.write(e.Data)
		frame = []byte(sse.End)
	case len(e.Data) > 0:
		frame = sse.Append(frame, sse.Event{Name: "message", ID: e.ID, Data: e.Data})
	case e.ID != "":
		frame = sse.Append(frame, sse.Event{ID: e.ID, Retry: time.Second})
	}
	res.push(frame)
}

func (res *response) openStream() {
	res.streaming = true
	h := res.w.Header()
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-store, no-transform")
	h.Set("X-Accel-Buffering", "no")
	if res.opts.KeepAlive > 0 {
		res.keepAlive = time.AfterFunc(res.opts.KeepAlive, res.comment)
	}
}

// keepWaiting opens the stream, unless the post is one that must get a 202.
func (res *response) keepWaiting() {
	if !res.mu.TryLock() {
		return // It is being written to already.
	}
	defer res.mu.Unlock()
	if res.err == nil && !res.streaming && wantsReply(res.ex.Body) {
		res.send(Event{})
	}
}

func wantsReply(body []byte) bool {
	accepted := jsonrpc.Limits{MaxDepth: -1, MaxBatch: -1} // The Handler has applied its own.
	messages, _ := jsonrpc.SplitBatch(body, accepted)
	if messages == nil {
		messages = [][]byte{body}
	}
	return slices.ContainsFunc(messages, func(data []byte) bool {
		m, _ := jsonrpc.Parse(data, accepted)
		return m.WantsReply()
	})
}

func (res *response) comment() {
	res.mu.Lock()
	defer res.mu.Unlock()
	if res.err == nil {
		res.push([]byte(sse.Comment))
		res.keepAlive.Reset(res.opts.KeepAlive)
	}
}

// push writes to the stream, and leaves no deadline to run out while it is quiet.
func (res *response) push(frame []byte) {
	control := http.NewResponseController(res.w)
	res.write(frame)
	if res.err == nil {
		if err := control.Flush(); !errors.Is(err, http.ErrNotSupported) {
			res.err = err
		}
	}
	if res.err == nil {
		_ = control.SetWriteDeadline(time.Time{})
	}
}

func (res *response) write(data []byte) {
	for chunk := range slices.Chunk(data, httpChunk) {
		if res.err != nil {
			return
		}
		res.extendDeadline()
		_, res.err = res.w.Write(chunk)
	}
}

func (res *response) extendDeadline() {
	var deadline time.Time
	if res.opts.WriteTimeout > 0 {
		deadline = time.Now().Add(res.opts.WriteTimeout)
	}
	_ = http.NewResponseController(res.w).SetWriteDeadline(deadline) // Not every writer has deadlines.
}

// finish writes the outcome. Once a stream is open, only its reply is left to send.
func (res *response) finish(out Outcome) {
	res.reserved.end()
	res.mu.Lock()
	defer res.mu.Unlock()
	// Writing may take long, and a handler's context may keep the response after that.
	res.ex.Body, res.ex.Buffer, res.ex.AfterReply = nil, nil, nil
	status := cmp.Or(out.Status, http.StatusOK)
	if !res.streaming {
		res.describe(out)
	}
	switch {
	case res.streaming, status == http.StatusOK && res.accepts.events && (!res.accepts.json || out.Reply == nil):
		res.send(Event{Data: out.Reply})
		if res.err == nil {
			res.extendDeadline() // For the end of the stream.
		}
	case out.Reply != nil:
		writeJSONHeader(res.w, status, len(out.Reply))
		res.write(out.Reply)
	default:
		if status == http.StatusOK {
			status = http.StatusAccepted
		}
		res.extendDeadline()
		res.w.WriteHeader(status)
	}
	res.err = errOver
}

func (res *response) describe(out Outcome) {
	if out.SessionID != "" {
		res.w.Header().Set(protocol.HeaderSession, out.SessionID)
	}
	if out.RetryAfter > 0 {
		res.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(out.RetryAfter.Seconds()))))
	}
	if out.Status == http.StatusUnauthorized {
		challenge := `Bearer error="invalid_token"`
		if auth, ok := res.opts.Auth.(interface{ InvalidTokenChallenge() string }); ok {
			challenge = auth.InvalidTokenChallenge()
		}
		res.w.Header().Set("WWW-Authenticate", challenge)
	} else if len(out.Scopes) > 0 {
		challenge := scopeChallenge
		if res.opts.Auth != nil {
			challenge = res.opts.Auth.Challenge
		}
		res.w.Header().Set("WWW-Authenticate", challenge(out.Scopes))
	}
}

// scopeChallenge is the challenge when the host service authenticates by itself.
func scopeChallenge(scopes []string) string {
	return `Bearer error="insufficient_scope", scope=` + strconv.QuoteToASCII(strings.Join(scopes, " "))
}

// stop keeps timers and stray goroutines off the writer once ServeHTTP returns.
func (res *response) stop() {
	res.reserved.end()
	res.mu.Lock()
	defer res.mu.Unlock()
	res.err = errOver
	if res.keepAlive != nil {
		res.keepAlive.Stop()
	}
}
