package wire

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// An Exchange is an HTTP request whose response is read in the background.
// Its methods that wait let the fake clock run. The others let the server do all
// that it can with no time passing, so they work only in a bubble.
type Exchange struct {
	ID          int    // Of the request, if Client.Start sent it.
	LastEventID string // Of the events that the test has taken.
	HangUp      func()

	t             *testing.T
	messages      chan Message
	started, done chan struct{}
	status        int // Set before started is closed, as is header.
	header        http.Header
	broken        bool // Set before done is closed.
}

func (s *Site) start(req *http.Request) *Exchange {
	ctx, hangUp := context.WithCancel(req.Context())
	e := &Exchange{HangUp: hangUp, t: s.T, messages: make(chan Message, 1000), started: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(e.messages)
		defer close(e.done)
		res, err := s.HTTP.Do(req.WithContext(ctx))
		if err != nil {
			close(e.started)
			return
		}
		defer res.Body.Close()
		e.status, e.header = res.StatusCode, res.Header
		close(e.started)
		e.broken = newResponse(s.T, res).readMessages(func(m Message) { e.messages <- m })
	}()
	s.settle()
	return e
}

// settle lets a server in a bubble do all that it can with no time passing.
func (s *Site) settle() {
	if s.inMemory {
		synctest.Wait()
	}
}

// Status waits for the status. It is 0 if the request failed.
func (e *Exchange) Status() int {
	<-e.started
	return e.status
}

// Header waits for the headers.
func (e *Exchange) Header() http.Header {
	<-e.started
	return e.header
}

// WantStatus waits for the status, and stops the test if it is another.
func (e *Exchange) WantStatus(status int) *Exchange {
	e.t.Helper()
	if e.Status() != status {
		e.t.Fatalf("got status %d, want %d: %.2000s", e.status, status, e.Next())
	}
	return e
}

// Next waits for the next message. At the end of the response, its Data is empty.
func (e *Exchange) Next() Message {
	e.t.Helper()
	for {
		select {
		case m, open := <-e.messages:
			if !open {
				return Message{t: e.t}
			}
			e.LastEventID = cmp.Or(m.eventID, e.LastEventID)
			if m.Data != "" {
				return m
			}
		case <-time.After(10 * time.Minute):
			e.t.Fatal("no message came")
		}
	}
}

// WantNext waits for the next message, and checks its fields.
func (e *Exchange) WantNext(fields ...string) Message {
	e.t.Helper()
	return e.Next().WantFields(fields...)
}

// WantEnd waits for the response to end with no further message.
func (e *Exchange) WantEnd() {
	e.t.Helper()
	if m := e.Next(); m.Data != "" {
		e.t.Fatalf("got %s, want the end of the stream", m)
	}
}

// Wait waits for the response to end, and leaves its messages to be taken.
func (e *Exchange) Wait() { <-e.done }

// Ready takes the messages that come with no time passing.
func (e *Exchange) Ready() (all []Message) {
	for synctest.Wait(); len(e.messages) > 0; synctest.Wait() {
		for range len(e.messages) {
			m := <-e.messages
			e.LastEventID = cmp.Or(m.eventID, e.LastEventID)
			if m.Data != "" {
				all = append(all, m)
			}
		}
	}
	return all
}

// ReadyText is Ready as text, with one message a line.
func (e *Exchange) ReadyText() string { return joinLines(e.Ready()) }

func joinLines(messages []Message) string {
	lines := make([]string, len(messages))
	for i, m := range messages {
		lines[i] = m.Data
	}
	return strings.Join(lines, "\n")
}

// Ended reports whether the response ends with no time passing.
func (e *Exchange) Ended() bool {
	synctest.Wait()
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// Reply takes the rest of a response, which must end with no time passing.
func (e *Exchange) Reply() *Reply {
	e.t.Helper()
	if !e.Ended() {
		e.t.Fatalf("the exchange is still open, after %s", e.ReadyText())
	}
	messages := e.Ready()
	r := &Reply{Status: e.status, Header: e.header, Text: joinLines(messages), Last: Message{t: e.t}, Broken: e.broken}
	if len(messages) > 0 {
		r.Last = messages[len(messages)-1]
	}
	return r
}
