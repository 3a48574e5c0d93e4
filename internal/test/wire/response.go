package wire

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/httpx/sse"
)

// A Response is an HTTP response whose body is read only when the test reads it.
type Response struct {
	Status int
	Header http.Header
	Body   *bufio.Reader

	t *testing.T
}

func newResponse(t *testing.T, res *http.Response) *Response {
	return &Response{res.StatusCode, res.Header, bufio.NewReader(res.Body), t}
}

// WantBody checks the status, and reads the rest of the body to check its parts.
func (r *Response) WantBody(status int, parts ...string) *Response {
	r.t.Helper()
	body, err := io.ReadAll(r.Body)
	if r.Status != status || err != nil {
		r.t.Errorf("got status %d, want %d: %.300s (%v)", r.Status, status, body, err)
	}
	WantText(r.t, body, parts...)
	return r
}

// WantHeader checks all the values of a header, joined by ", ".
func (r *Response) WantHeader(name, value string) *Response {
	r.t.Helper()
	if got := strings.Join(r.Header.Values(name), ", "); got != value {
		r.t.Errorf("%s is %q, want %q", name, got, value)
	}
	return r
}

// Frame reads one event or comment of a stream, as it was written.
func (r *Response) Frame() (frame string) {
	r.t.Helper()
	for !strings.HasSuffix(frame, "\n\n") {
		line, err := r.Body.ReadString('\n')
		frame += line
		if err != nil {
			r.t.Fatalf("after %q: %v", frame, err)
		}
	}
	return frame
}

// Event is Frame, but skips comments.
func (r *Response) Event() string {
	r.t.Helper()
	for {
		if frame := r.Frame(); frame[0] != ':' {
			return frame
		}
	}
}

// readMessages sends each event of a stream, or else the whole body, to out.
// It reports whether the body was cut short.
func (r *Response) readMessages(out func(Message)) (broken bool) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") {
		body, err := io.ReadAll(r.Body)
		if len(body) > 0 {
			out(Message{Data: strings.TrimSpace(string(body)), t: r.t})
		}
		return err != nil
	}
	events := sse.NewReader(r.Body, 0)
	for {
		e, err := events.Next()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		out(Message{Data: string(e.Data), t: r.t, eventID: e.ID, isEndpoint: e.Name == "endpoint"})
	}
}
