package overflow

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/state/kv"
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
	// The indexes' tables follow the structured content. A small record has them here instead,
	// since an earlier release can open it during an upgrade, and expects nothing there.
	TableBytes int    `json:"tableBytes,omitzero"`
	Tables     []byte `json:"tables,omitzero"`
}

// encodeRecord completes a header, and returns it with the result.
func encodeRecord(h header, c *contents) []byte {
	var w indexer
	var blocks []outline
	for i := range c.blocks {
		if b := &c.blocks[i]; b.json != nil {
			blocks = append(blocks, w.outline(b.written, b.start))
		} else if b.kept {
			blocks = append(blocks, outline{})
		}
	}
	largest := 0
	if b := c.largestJSON; b != nil {
		h.JSONStart, h.JSONEnd, largest = b.start, b.start+len(b.text), b.number
	}
	h.Format, h.TextBytes, h.Text = recordFormat, len(c.text), w.index(runsOf(c.text), blocks, largest)
	var structured []byte
	if c.structured != nil && c.mirror == nil {
		structured = c.structured.raw
		h.Structured = w.index(runsOf(structured), []outline{w.outline(structured, 0)}, 1)
	}
	size, tables := len(c.text)+len(structured)+len(w.tables), w.tables
	if size <= kv.PartBytes {
		h.Tables, tables = tables, nil
	}
	h.TableBytes = len(tables)
	head, _ := jsonx.Marshal(h) // It holds only strings, integers and valid JSON.
	stored := append(append(make([]byte, 0, len(head)+1+size), head...), '\n')
	return append(append(append(stored, c.text...), structured...), tables...)
}

// A record is a kept result of which only the header has been read.
type record struct {
	header
	text, structured, tables *io.SectionReader
}

// openRecord returns mcp.ErrNotFound for a value that something else has kept.
func openRecord(stored *io.SectionReader) (*record, error) {
	head, err := bufio.NewReader(stored).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var r record
	err = jsonx.Unmarshal(head, &r.header)
	start, tablesAt := int64(len(head)), stored.Size()-int64(r.TableBytes)
	if err != nil || r.Format != recordFormat || r.TableBytes < 0 ||
		r.JSONStart < 0 || r.JSONStart > r.JSONEnd || r.JSONEnd > r.TextBytes || int64(r.TextBytes) > tablesAt-start {
		return nil, mcp.ErrNotFound
	}
	end := start + int64(r.TextBytes)
	r.text, r.structured = io.NewSectionReader(stored, start, end-start), io.NewSectionReader(stored, end, tablesAt-end)
	if r.tables = sectionOf(r.Tables); r.TableBytes > 0 {
		r.tables = io.NewSectionReader(stored, tablesAt, int64(r.TableBytes))
	}
	return &r, nil
}

// documents returns the text, and the structured content or nil.
func (r *record) documents(ctx context.Context) (text, structured *document) {
	text = newDocument(ctx, r.text, r.tables, r.Text, span{r.JSONStart, r.JSONEnd})
	if size := int(r.structured.Size()); size > 0 {
		structured = newDocument(ctx, r.structured, r.tables, r.Structured, span{0, size})
	}
	return text, structured
}
