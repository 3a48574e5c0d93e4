package jsonrpc

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// A Stream carries whole messages in both directions.
type Stream interface {
	// Read returns the next message or batch, which the caller then owns, or
	// io.EOF when the peer has no more. After an error that wraps ErrTooLarge,
	// reading can go on. One goroutine reads at a time.
	Read() ([]byte, error)
	// Write sends a message or batch, and does not keep it. It is safe for
	// concurrent use. Nothing interrupts it, so it needs a time limit of its own
	// for a peer that stops reading.
	Write(message []byte) error
	// Close delivers what was written and ends the stream. It must make a Read
	// that is waiting return, and may be called more than once.
	Close() error
}

// DefaultMaxMessageBytes is the size limit of a message unless an option sets
// another.
const DefaultMaxMessageBytes = 16 << 20

// ErrTooLarge reports a message over the size limit.
var ErrTooLarge = errors.New("message too large")

// LineOptions configure [NewLineStream]. Zero takes the default, and a negative
// value lifts the limit.
type LineOptions struct {
	// MaxMessageBytes limits a line that is read. The default is 16 MiB.
	MaxMessageBytes int
	// WriteTimeout is how long a peer may read nothing, once 1 MiB is waiting for
	// it or the stream is closing, before writes fail. The default is 30 s.
	WriteTimeout time.Duration
}

// NewLineStream returns a Stream of one message a line. It skips blank lines and
// byte order marks, and accepts CRLF and a last line with no newline. It writes
// indented JSON on one line, and coalesces concurrent writes. Close closes r and w
// if they are io.Closers; only that ends a Read that is waiting.
func NewLineStream(r io.Reader, w io.Writer, opts *LineOptions) Stream {
	o := *cmp.Or(opts, &LineOptions{})
	s := &lineStream{
		in:    bufio.NewReaderSize(r, 64<<10),
		limit: cmp.Or(o.MaxMessageBytes, DefaultMaxMessageBytes),
		out:   lineWriter{w: w, timeout: cmp.Or(o.WriteTimeout, 30*time.Second)},
	}
	s.close = sync.OnceValue(func() error {
		err := s.out.close()
		for _, end := range []any{w, r} {
			if c, ok := end.(io.Closer); ok {
				_ = c.Close() // r and w are often one connection, which closes once.
			}
		}
		return err
	})
	return s
}

type lineStream struct {
	in       *bufio.Reader
	limit    int
	skipping bool // The rest of an oversized line is still to be dropped.
	out      lineWriter
	close    func() error
}

const byteOrderMark = "\ufeff"

func (s *lineStream) Read() ([]byte, error) {
	var line []byte
	for {
		part, err := s.in.ReadSlice('\n')
		unfinished := errors.Is(err, bufio.ErrBufferFull)
		if s.skipping {
			s.skipping = unfinished
		} else {
			line = append(line, part...)
		}
		message := bytes.TrimPrefix(line, []byte(byteOrderMark))
		message = bytes.TrimSuffix(bytes.TrimSuffix(message, []byte("\n")), []byte("\r"))
		if s.limit > 0 && len(message) > s.limit {
			// Refused at once, without waiting for the end of the line.
			s.skipping = unfinished
			return nil, fmt.Errorf("%w: the limit is %d bytes (MaxMessageBytes)", ErrTooLarge, s.limit)
		}
		switch {
		case unfinished:
		case len(bytes.TrimSpace(message)) > 0:
			return message, nil
		case err != nil:
			return nil, err
		default:
			line = line[:0]
		}
	}
}

func (s *lineStream) Write(message []byte) error {
	for _, lineBreak := range []byte("\n\r") {
		if bytes.IndexByte(message, lineBreak) >= 0 { // In JSON it can only be white space.
			message = bytes.ReplaceAll(message, []byte{lineBreak}, []byte(" "))
		}
	}
	return s.out.write(message)
}

func (s *lineStream) Close() error { return s.close() }
