package client

import (
	"bytes"
	"errors"
	"io"
	"math"
)

// edge is how much of each end of an oversized message is searched for its id.
const edge = 256

// clip cuts the middle out of each line far over limit, so that it costs no more
// memory, is still too long, and keeps its id. It returns the new longest line.
func clip(r io.Reader, limit int) (io.Reader, int) {
	if limit < 0 || limit > math.MaxInt-2*edge {
		return r, -1
	}
	return &clipper{in: r, keep: limit + edge}, limit + 2*edge
}

type clipper struct {
	in     io.Reader
	keep   int
	passed int    // Bytes of this line so far, up to keep.
	tail   []byte // The last bytes after those.
	out    bytes.Buffer
	err    error
}

func (c *clipper) Read(p []byte) (int, error) {
	for c.out.Len() == 0 && c.err == nil && len(p) > 0 {
		var n int
		n, c.err = c.in.Read(p)
		for rest := p[:n]; len(rest) > 0; {
			text, _, _ := bytes.Cut(rest, []byte("\n"))
			text, _, _ = bytes.Cut(text, []byte("\r"))
			kept := min(len(text), c.keep-c.passed)
			c.passed += kept
			c.out.Write(text[:kept])
			c.tail = append(c.tail, text[kept:]...)
			c.tail = c.tail[max(0, len(c.tail)-edge):]
			if rest = rest[len(text):]; len(rest) > 0 {
				c.out.Write(append(c.tail, rest[0]))
				c.passed, c.tail, rest = 0, nil, rest[1:]
			}
		}
		if errors.Is(c.err, io.EOF) {
			c.out.Write(c.tail)
		}
	}
	if c.out.Len() == 0 {
		return 0, c.err
	}
	return c.out.Read(p)
}
