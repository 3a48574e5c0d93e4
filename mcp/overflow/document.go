package overflow

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
)

// charStep is how many characters lie between two offsets of an index.
const charStep = 16 << 10

// An index says where things are in a text, so that a reader need not load all of it.
type index struct {
	Chars   int             `json:"chars"`
	Offsets []int           `json:"offsets"`         // In bytes, of character 0, character charStep and so on.
	Blocks  json.RawMessage `json:"blocks,omitzero"` // Of jsonBlock. A page of text does not decode them.
}

// A jsonBlock is one of a result's texts that is JSON.
type jsonBlock struct {
	Number int `json:"block"` // Among the texts, from 1.
	outline
}

// indexOf indexes valid UTF-8.
func indexOf[T string | []byte](text T, blocks []jsonBlock) (x index) {
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			if x.Chars%charStep == 0 {
				x.Offsets = append(x.Offsets, i)
			}
			x.Chars++
		}
	}
	x.Blocks, _ = jsonx.Marshal(blocks) // They hold only strings and integers.
	return x
}

// A span is a range of bytes.
type span struct{ start, end int }

// A document is what one URI holds, opened for one request. After a read fails or the request
// ends, all loops over it stop, and err says why.
type document struct {
	ctx context.Context
	src io.ReaderAt
	err error

	size   int
	index  index
	isJSON bool // All of it is one JSON value.
}

// newDocument makes up for a missing index, given the part of the text that is JSON.
func newDocument(ctx context.Context, src *io.SectionReader, x index, jsonAt span) *document {
	d := &document{ctx: ctx, src: src, size: int(src.Size()), index: x}
	d.isJSON = d.size > 0 && jsonAt == span{0, d.size}
	if x.Offsets == nil {
		text := d.load(span{0, d.size})
		var blocks []jsonBlock
		if jsonAt.start < jsonAt.end && d.err == nil {
			blocks = []jsonBlock{{1, outline{Start: jsonAt.start + leadOf(text[jsonAt.start:]), End: jsonAt.end}}}
		}
		d.index = indexOf(text, blocks)
	}
	return d
}

// documentOf opens a text that is in memory.
func documentOf(ctx context.Context, text string) *document {
	var jsonAt span
	if written, _ := asJSON(text); written != nil {
		jsonAt.end = len(text)
	}
	return newDocument(ctx, io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), index{}, jsonAt)
}

func mimeType(isJSON bool) string {
	if isJSON {
		return "application/json"
	}
	return "text/plain"
}

// ok reports whether work on the document should go on.
func (d *document) ok() bool {
	if d.err == nil {
		d.err = d.ctx.Err()
	}
	return d.err == nil
}

// fill reads len(buf) bytes from an offset.
func (d *document) fill(buf []byte, offset int) bool {
	if d.ok() && len(buf) > 0 {
		if n, err := d.src.ReadAt(buf, int64(offset)); n < len(buf) {
			d.err = err
		}
	}
	return d.err == nil
}

// load returns nil if it fails.
func (d *document) load(s span) []byte {
	if s.start < 0 || s.start > s.end || s.end > d.size {
		d.err = errors.New("the stored result is damaged: its index points outside it")
		return nil
	}
	if buf := make([]byte, s.end-s.start); d.fill(buf, s.start) {
		return buf
	}
	return nil
}

// charsFrom returns the text from a character on: n characters or more, or all that are left.
func (d *document) charsFrom(offset, n int) string {
	at := func(step int) int {
		if step < len(d.index.Offsets) {
			return d.index.Offsets[step]
		}
		return d.size
	}
	text := string(d.load(span{at(offset / charStep), at((offset+n)/charStep + 1)}))
	return text[len(firstChars(text, offset%charStep)):]
}

// blocks returns the JSON blocks in order.
func (d *document) blocks() (blocks []jsonBlock) {
	if d.ok() {
		d.err = jsonx.Unmarshal(d.index.Blocks, &blocks)
	}
	return blocks
}
