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
	// Grow, if set, gives the buffer of an event space for more bytes. Its error is Next's.
	Grow func(buf []byte, more int) ([]byte, error)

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
	var data []byte // Each line is read into the space after it, so an event has one buffer.
	for {
		buf, err := r.appendLine(data)
		if err != nil {
			return Event{}, err
		}
		line := buf[len(data):]
		if data = buf[:len(data)]; !r.started {
			r.started, line = true, bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		if len(line) == 0 && hasID {
			r.LastID = e.ID
		}
		switch {
		case len(line) == 0 && (hasData || e.Name != "" || e.ID != "" || e.Retry > 0):
			if hasData {
				e.Data = data
			}
			return e, nil
		case string(name) == "data" && hasData:
			data = append(append(data, '\n'), value...)
		case string(name) == "data":
			data, hasData = append(data, value...), true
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
		if r.limit > 0 && len(data) > r.limit {
			return Event{}, ErrTooLarge
		}
	}
}

// appendLine appends the next line, which ends in CR, LF or both.
func (r *Reader) appendLine(buf []byte) (_ []byte, err error) {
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
		text, _, r.afterCR = bytes.Cut(text, []byte("\r"))
		if r.Grow != nil {
			if buf, err = r.Grow(buf, len(text)); err != nil {
				return nil, err
			}
		}
		buf = append(buf, text...)
		if r.afterCR || ended {
			_, _ = r.in.Discard(len(text) + 1)
			return buf, nil
		}
		_, _ = r.in.Discard(len(text))
		if r.limit > 0 && len(buf)-maxField > r.limit {
			return nil, ErrTooLarge
		}
	}
}
