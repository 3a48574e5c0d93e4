package overflow

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp"
)

const recordFormat = 1

// A header is the first line of a kept result. Its text follows, and then its structured
// content if the text does not hold that.
type header struct {
	Format    int    `json:"format"`
	Tool      string `json:"tool"`
	CallerTag string `json:"callerTag,omitzero"` // Whom a gateway made the call for.
	TextBytes int    `json:"textBytes"`
	// The largest block of the text that is JSON, if any.
	JSONStart int `json:"jsonStart"`
	JSONEnd   int `json:"jsonEnd"`

	// Earlier releases did not write these.
	ToolRecord json.RawMessage `json:"toolRecord,omitzero"`
	Text       index           `json:"text,omitzero"`
	Structured index           `json:"structured,omitzero"`
}

// encodeRecord completes a header, and returns it with the result.
func encodeRecord(h header, c *contents) []byte {
	var structured []byte
	var blocks []jsonBlock
	for i := range c.blocks {
		if b := &c.blocks[i]; b.json != nil {
			blocks = append(blocks, jsonBlock{b.number, outlineOf(b.written, b.start)})
		}
	}
	if b := c.largestJSON; b != nil {
		h.JSONStart, h.JSONEnd = b.start, b.start+len(b.text)
	}
	h.Format, h.TextBytes, h.Text = recordFormat, len(c.text), indexOf(c.text, blocks)
	if c.structured != nil && c.mirror == nil {
		structured = c.structured.raw
		h.Structured = indexOf(structured, []jsonBlock{{1, outlineOf(structured, 0)}})
	}
	head, _ := jsonx.Marshal(h) // It holds only strings, integers and valid JSON.
	stored := make([]byte, 0, len(head)+1+len(c.text)+len(structured))
	return append(append(append(append(stored, head...), '\n'), c.text...), structured...)
}

// A record is a kept result of which only the header has been read.
type record struct {
	header
	text, structured *io.SectionReader
}

// openRecord returns mcp.ErrNotFound for a value that something else has kept.
func openRecord(stored *io.SectionReader) (*record, error) {
	head, err := bufio.NewReader(stored).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var r record
	start := int64(len(head))
	if jsonx.Unmarshal(head, &r.header) != nil || r.Format != recordFormat ||
		r.JSONStart < 0 || r.JSONStart > r.JSONEnd || r.JSONEnd > r.TextBytes || int64(r.TextBytes) > stored.Size()-start {
		return nil, mcp.ErrNotFound
	}
	end := start + int64(r.TextBytes)
	r.text, r.structured = io.NewSectionReader(stored, start, end-start), io.NewSectionReader(stored, end, stored.Size()-end)
	return &r, nil
}

// documents returns the text, and the structured content or nil.
func (r *record) documents(ctx context.Context) (text, structured *document) {
	text = newDocument(ctx, r.text, r.Text, span{r.JSONStart, r.JSONEnd})
	if size := int(r.structured.Size()); size > 0 {
		structured = newDocument(ctx, r.structured, r.Structured, span{0, size})
	}
	return text, structured
}
