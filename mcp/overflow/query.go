package overflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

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
	if err = mcp.ReserveReply(ctx, k.memory(q, room)); err == nil {
		p, err = k.page(q, room)
	}
	if k.structured != nil {
		err = cmp.Or(k.structured.err, err)
	}
	return p, cmp.Or(k.main.err, err)
}

// memory returns about how many bytes a query holds at once.
func (k kept) memory(q query, room int) int {
	size := k.main.size
	if q.Pointer == "" && q.Pattern == "" {
		return 2 * min(size, 2*(runBytes+utf8.UTFMax*room))
	}
	piece := max(k.main.index.mostLoaded(), utf8.UTFMax*room)
	if k.structured != nil {
		size, piece = size+k.structured.size, max(piece, k.structured.index.mostLoaded())
	}
	held := 3 * min(piece, size) // As it was written, decoded and compact.
	if q.Pattern != "" {
		held += min(scanMemory, 3*size)
	}
	return held
}

func (k kept) page(q query, room int) (page, error) {
	switch {
	case q.Pointer == "" && q.Pattern == "":
		return pageOfText(k.main, q.Offset, room)
	case q.Pointer == "":
		f := newFinder(q.Pattern, k.main.index.JSONBlocks > 0 || k.structured != nil, q.Offset, room)
		if f.inDocument(k.main, ""); k.structured != nil {
			f.inDocument(k.structured, "structured content ")
		}
		return f.page()
	}
	roots := k.roots
	if q.Block > 0 {
		block := slices.Collect(k.main.roots(q.Block, q.Block))
		if len(block) == 0 {
			return page{}, fmt.Errorf("block %d of this result is missing or is not JSON; leave block out to look in all", q.Block)
		}
		roots = slices.Values(block)
	}
	s, remark, err := selectIn(roots, q.Pointer)
	if err != nil {
		return page{}, err
	}
	p, err := s.read(q, room-chars(remark))
	p.status += remark
	return p, err
}

// roots yields the largest JSON block, then the others, and then the structured content.
func (k kept) roots(yield func(root) bool) {
	x := &k.main.index
	for _, blocks := range [][2]int{{x.Largest, x.Largest}, {1, x.Largest - 1}, {x.Largest + 1, x.Blocks}} {
		for r := range k.main.roots(blocks[0], blocks[1]) {
			if !yield(r) {
				return
			}
		}
	}
	if k.structured != nil {
		for r := range k.structured.roots(1, 1) {
			yield(root{value: r.value})
		}
	}
}

func (s selection) read(q query, room int) (page, error) {
	container := isContainer(s.kind())
	switch {
	case q.Pattern == "" && container:
		return pageOfEntries(s, q.Offset, room)
	case q.Pattern == "":
		return pageOfText(s.text(), q.Offset, room)
	}
	f := newFinder(q.Pattern, container, q.Offset, room)
	if container {
		f.inContainer(s)
	} else {
		f.inText(&s.value, "")
	}
	return f.page()
}
