package overflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp"
)

// A query says which page of a result to read.
type query struct {
	Offset  int    `json:"offset,omitempty" minimum:"0" jsonschema:"Where to go on from. Each page gives the offset of the next."`
	Pattern string `json:"pattern,omitempty" maxLength:"200" jsonschema:"Return only the lines or list items that contain this text, in any case. It is not a regular expression."`
	Pointer string `json:"pointer,omitempty" maxLength:"2000" jsonschema:"A JSON Pointer such as /items/20, to read one part of a JSON result. A list or an object comes in pages of whole entries; / is the top level."`
	Block   int    `json:"block,omitempty" minimum:"0" jsonschema:"The block for the pointer, if a page or a match has named one."`
}

// A kept result is the document of a URI, and the structured content beside it, if any.
type kept struct{ main, structured *document }

// read returns a page of room characters at most.
func (k kept) read(ctx context.Context, q query, room int) (p page, err error) {
	room = min(room, max(k.main.size, minBudget)*maxShrinkage) // So that a huge budget sets no memory aside.
	if q.Pointer == "" && q.Pattern == "" {
		if err = mcp.ReserveReply(ctx, 2*min(k.main.size, utf8.UTFMax*2*(room+charStep))); err == nil {
			p, err = pageOfText(k.main.charsFrom, k.main.index.Chars, q.Offset, room)
		}
	} else {
		p, err = k.readParts(ctx, q, room)
	}
	if k.structured != nil {
		err = cmp.Or(k.structured.err, err)
	}
	return p, cmp.Or(k.main.err, err)
}

func (k kept) readParts(ctx context.Context, q query, room int) (page, error) {
	var blocks, structured []root
	for _, b := range k.main.blocks() {
		blocks = append(blocks, root{value{outline: b.outline, doc: k.main}, b.Number})
	}
	size := k.main.size
	if k.structured != nil {
		for _, b := range k.structured.blocks() {
			structured = append(structured, root{value: value{outline: b.outline, doc: k.structured}})
		}
		size += k.structured.size
	}
	roots, most := slices.Concat(blocks, structured), 0
	for _, r := range roots {
		most = max(most, r.mostLoaded())
	}
	// A piece is held as it was written, decoded and compact.
	if err := mcp.ReserveReply(ctx, 3*min(most, size)+min(scanMemory, 3*size)); err != nil {
		return page{}, err
	}
	if q.Pointer == "" {
		f := newFinder(q.Pattern, len(roots) > 0, q.Offset, room)
		if f.inDocument(k.main, blocks, ""); k.structured != nil {
			f.inDocument(k.structured, structured, "structured content ")
		}
		return f.page()
	}
	if q.Block > 0 {
		if roots = slices.DeleteFunc(roots, func(r root) bool { return r.block != q.Block }); len(roots) == 0 {
			return page{}, fmt.Errorf("block %d of this result is missing or is not JSON; leave block out to look in all", q.Block)
		}
	}
	s, remark, err := selectIn(roots, q.Pointer)
	if err != nil {
		return page{}, err
	}
	p, err := s.read(q, room-chars(remark))
	p.status += remark
	return p, err
}

func (s selection) read(q query, room int) (page, error) {
	if isContainer(s.kind()) {
		if q.Pattern == "" {
			return pageOfEntries(s, q.Offset, room)
		}
		f := newFinder(q.Pattern, true, q.Offset, room)
		f.inContainer(s)
		return f.page()
	}
	text, isString := jsonx.String(s.raw())
	if !isString {
		text = string(s.raw())
	}
	if q.Pattern == "" {
		return pageOfText(func(offset, _ int) string { return text[len(firstChars(text, offset)):] }, chars(text), q.Offset, room)
	}
	f := newFinder(q.Pattern, false, q.Offset, room)
	f.inText(s.doc, text, "")
	return f.page()
}
