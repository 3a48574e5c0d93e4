package overflow

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
)

var errDamaged = errors.New("the stored result is damaged: its index does not fit it")

// A document is what one URI holds, opened for one request. After a read fails or the request
// ends, all loops over it stop, and err says why.
type document struct {
	ctx context.Context
	err error

	src, tables *io.SectionReader
	size        int
	index       index
	isJSON      bool // All of it is one JSON value.
}

// newDocument makes up for a missing index, given the part of the text that is JSON.
func newDocument(ctx context.Context, src, tables *io.SectionReader, x index, jsonAt span) *document {
	d := &document{ctx: ctx, src: src, tables: tables, size: int(src.Size()), index: x}
	d.isJSON = d.size > 0 && jsonAt == span{0, d.size}
	if x.Runs == nil {
		text := d.load(span{0, d.size})
		var blocks []outline
		if jsonAt.start < jsonAt.end && d.err == nil {
			blocks = []outline{{Start: jsonAt.start + leadOf(text[jsonAt.start:]), End: jsonAt.end}}
		}
		var w indexer
		d.index = w.index(runsOf(text), blocks, len(blocks))
		d.tables = sectionOf(w.tables)
	}
	return d
}

func sectionOf(b []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}

// documentOf opens a text that is in memory.
func documentOf(ctx context.Context, text string) *document {
	var jsonAt span
	if written, _ := asJSON(text); written != nil {
		jsonAt.end = len(text)
	}
	return newDocument(ctx, io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), nil, index{}, jsonAt)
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
func (d *document) fill(buf []byte, from *io.SectionReader, offset int) bool {
	if d.ok() && len(buf) > 0 {
		if n, err := from.ReadAt(buf, int64(offset)); n < len(buf) {
			d.err = err
		}
	}
	return d.err == nil
}

// load returns nil if it fails.
func (d *document) load(s span) []byte { return d.loadFrom(d.src, s) }

func (d *document) loadFrom(from *io.SectionReader, s span) []byte {
	if s.start < 0 || s.start > s.end || int64(s.end) > from.Size() {
		d.err = errDamaged
		return nil
	}
	if buf := make([]byte, s.end-s.start); d.fill(buf, from, s.start) {
		return buf
	}
	return nil
}

// charsFrom returns the text from a character on: n characters or more, or all that are left.
func (d *document) charsFrom(offset, n int) string {
	runs, start := d.index.Runs, 0
	for ; len(runs) > 0 && offset >= runs[0].Entries; runs = runs[1:] {
		start, offset = runs[0].End, offset-runs[0].Entries
	}
	end := start
	for n += offset; len(runs) > 0 && n > 0; runs = runs[1:] {
		end, n = runs[0].End, n-runs[0].Entries
	}
	text := d.load(span{start, end})
	return string(text[len(firstChars(text, offset)):])
}
