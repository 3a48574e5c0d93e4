package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// ErrTooLarge reports an event over a Reader's limit.
var ErrTooLarge = errors.New("event too large")

const (
	byteOrderMark = "\ufeff"
	// maxField bounds every field but data, and leaves room for a field's name.
	maxField = 64 << 10
)

// A Reader reads a stream of events.
type Reader struct {
	// LastID and Retry say where and when to resume the stream. Set them to go on
	// from an earlier stream. An empty id clears LastID, and a retry counts even
	// in an event that is cut short.
	LastID string
	Retry  time.Duration

	in      *bufio.Reader
	limit   int
	started bool
	afterCR bool
}

// NewReader returns a Reader of events with at most limit bytes of data, or of
// any size if limit is not positive.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReader(r), limit: limit}
}

// Next returns the next event that has any field, even one with no data, since
// its ID and Retry still count. An event that the stream ends in is dropped.
// After an error, the Reader is of no more use.
func (r *Reader) Next() (Event, error) {
	var e Event
	var hasData, hasID bool
	for {
		line, err := r.line()
		if err != nil {
			return Event{}, err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		if len(line) == 0 && hasID {
			r.LastID = e.ID
		}
		switch {
		case len(line) == 0 && (hasData || e.Name != "" || e.ID != "" || e.Retry > 0):
			return e, nil
		case string(name) == "data" && hasData:
			e.Data = append(append(e.Data, '\n'), value...)
		case string(name) == "data":
			e.Data, hasData = value, true
		case len(value) > maxField:
		case string(name) == "event":
			e.Name = string(value)
		case string(name) == "id" && bytes.IndexByte(value, 0) < 0:
			e.ID, hasID = string(value), true
		case string(name) == "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				e.Retry = time.Duration(ms) * time.Millisecond
				r.Retry = e.Retry
			}
		}
		if r.limit > 0 && len(e.Data) > r.limit {
			return Event{}, ErrTooLarge
		}
	}
}

// line returns the next line, which ends in CR, LF or both.
func (r *Reader) line() ([]byte, error) {
	var line []byte
	for {
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		part, _ := r.in.Peek(r.in.Buffered())
		if r.afterCR {
			r.afterCR = false
			if part[0] == '\n' {
				_, _ = r.in.Discard(1)
				continue
			}
		}
		text, _, ended := bytes.Cut(part, []byte("\n"))
		if text, _, r.afterCR = bytes.Cut(text, []byte("\r")); r.afterCR || ended {
			line = append(line, text...)
			_, _ = r.in.Discard(len(text) + 1)
			if !r.started {
				r.started, line = true, bytes.TrimPrefix(line, []byte(byteOrderMark))
			}
			return line, nil
		}
		line = append(line, text...)
		_, _ = r.in.Discard(len(text))
		if r.limit > 0 && len(line)-maxField > r.limit {
			return nil, ErrTooLarge
		}
	}
}
