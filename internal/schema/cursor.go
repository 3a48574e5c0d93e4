package schema

import "github.com/tenon/tenon/internal/jsonx"

// A cursor reads a JSON text, and collects the edits to it.
type cursor struct {
	r     *jsonx.Reader
	data  []byte
	edits edits
}

// newCursor returns a cursor whose reader the caller must close.
func newCursor(data []byte) cursor { return cursor{r: jsonx.NewReader(data, true), data: data} }

func (c *cursor) offset() int { return int(c.r.InputOffset()) }

// upcoming returns the input from the start of the next value.
func (c *cursor) upcoming() []byte {
	rest := c.data[c.offset():]
	return rest[separators(rest):]
}

// replace rewrites raw, the value that has just been read.
func (c *cursor) replace(raw []byte, with Checked) {
	c.edits = append(c.edits, edit{c.offset() - len(raw), c.offset(), &with})
}
