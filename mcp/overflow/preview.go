package overflow

import (
	"slices"
	"time"

	"github.com/tenon/tenon/protocol"
)

// usualNotice is about the size of a notice and its link.
const usualNotice = 400

// A preview builds the reply to a result that is over its budget.
type preview struct {
	*contents
	result   *protocol.CallToolResult
	contract contract
	meter    meter
	budget   int

	uri string // Empty if the result could not be kept.
	ttl time.Duration
}

func newPreview(result *protocol.CallToolResult, c contract, m meter, budget int) *preview {
	return &preview{contents: contentsOf(result, c.validator.Root(), budget), result: result, contract: c, meter: m, budget: budget}
}

// needsStructured reports whether clients would refuse a reply without structured content.
func (p *preview) needsStructured() bool {
	return p.structured != nil && p.contract.declared && !p.result.IsError
}

// leavesNothingOut reports whether only the structured content is too large, and must go whole.
func (p *preview) leavesNothingOut() bool {
	text := protocol.CallToolResult{Content: p.result.Content}
	if !p.needsStructured() || len(text.Content) == 0 || p.meter.size(&text, countChars) > p.budget {
		return false
	}
	_, marked := p.shortenStructured(p.budget - usualNotice)
	return marked == nil
}

// reply returns the preview, its notice and its links. The notice depends on what the
// preview leaves out, so the room for the preview shrinks until all of them fit.
func (p *preview) reply() *protocol.CallToolResult {
	for room, step := p.budget-usualNotice, 8; ; step *= 2 {
		reply := p.layOut(max(room, 0))
		over := p.meter.size(reply, countChars) - p.budget
		if over > 0 && room > 0 {
			room -= over + step
			continue
		}
		if reply.StructuredContent == nil && p.needsStructured() { // It goes whole, beyond the budget.
			reply.StructuredContent = p.structured.raw
		}
		return reply
	}
}

// layOut returns a reply whose preview has room characters at most. It lacks structured
// content of which no marked preview fits.
func (p *preview) layOut(room int) *protocol.CallToolResult {
	reply, n := *p.result, notice{preview: p}
	short, shortSize := p.shortBlocks(room)
	room -= shortSize
	var structured shortened
	if p.structured != nil {
		structured, reply.StructuredContent = p.shortenStructured(room)
		room -= charsIn(reply.StructuredContent)
		n.structuredCuts = structured.cuts
		if reply.StructuredContent == nil {
			n.structuredWhole, n.structuredDropped = p.needsStructured(), !p.needsStructured()
		}
	}
	reply.Content = nil
	share, wholeOnly, firstShown := max(p.fairShare(room, short), room/4), false, true
	for i := range p.blocks {
		b := &p.blocks[i]
		if !b.kept {
			reply.Content = append(reply.Content, b.Content)
			continue
		}
		if short[b] {
			reply.Content = append(reply.Content, b.with(b.text))
			continue
		}
		limit := min(share, room) - b.overhead()
		text, shown := b.text, b.chars <= limit
		if !shown && !wholeOnly {
			text, shown = p.shortenBlock(b, limit, structured, &n)
		} else if !shown {
			n.add(b, "", nil)
		}
		if shown {
			reply.Content = append(reply.Content, b.with(text))
			room -= chars(text) + b.overhead()
		}
		firstShown = firstShown && (shown || i > 0)
		// Later blocks that need a cut would be mere scraps.
		wholeOnly = wholeOnly || !shown || b.chars > limit && room < share/2
	}
	text, links := n.blocks()
	if firstShown {
		reply.Content = append(append(reply.Content, text), links...)
	} else { // No other block may pass for the first.
		reply.Content = slices.Concat([]protocol.Content{text}, reply.Content, links)
	}
	return &reply
}

// shortenBlock returns as much of a block as fits in room beside its mark, if any does.
func (p *preview) shortenBlock(b *block, room int, structured shortened, n *notice) (text string, shown bool) {
	if b.json != nil && fits(b.json.raw, room) { // It loses only white space.
		return string(b.json.raw), true
	}
	note := p.note("", room)
	room -= chars(note) + markOverhead
	text, cuts, shown := string(structured.json), structured.cuts, true
	if b != p.mirror || len(cuts) == 0 || chars(text) > room {
		text, cuts, shown = b.shorten(room)
	}
	if n.add(b, text, cuts); !shown {
		return "", false
	}
	return b.marked(text, note), true
}

// shortenStructured returns structured content that fits the contract, without and with
// its mark, or nothing. It takes half of the room, unless the text needs less or the
// contract more.
func (p *preview) shortenStructured(room int) (s shortened, marked []byte) {
	suffix := ""
	if p.mirror == nil {
		suffix = structuredSuffix
	}
	for _, share := range []int{max(room/2, room-p.chars), room} {
		if fits(p.structured.raw, share) {
			return shortened{json: p.structured.raw}, p.structured.raw
		}
		for _, note := range slices.Compact([]string{p.note(suffix, share), briefNote}) {
			if s, ok := p.structured.shorten(share - chars(note) - markOverhead); ok {
				if marked := markToFit(s, note, p.contract); marked != nil {
					return s, marked
				}
			}
		}
	}
	return shortened{}, nil
}

// note returns the notice in brief, for a part that has room characters.
func (p *preview) note(suffix string, room int) string {
	note := briefNote + " For the rest, call " + ToolName + " with uri " + p.uri + suffix
	if p.uri == "" {
		note = briefNote + " The rest is unavailable."
	}
	if 2*chars(note) > room {
		return briefNote
	}
	return note
}

// shortBlocks returns the blocks that stay whole whatever else is cut, and their size. These
// are often a tool's own notes. Of a result with many short blocks, they are the last few.
func (p *preview) shortBlocks(room int) (short map[*block]bool, size int) {
	const few, leastForOthers = 3, 60
	var candidates []*block
	total := 0
	for i := range slices.Backward(p.blocks) {
		if b := &p.blocks[i]; b.kept && b != p.mirror && b.size() <= max(p.budget/10, minBudget/2) {
			candidates, total = append(candidates, b), total+b.size()
		}
	}
	if total > room/2 {
		candidates = candidates[:min(len(candidates), few)]
	}
	short = map[*block]bool{}
	for _, b := range candidates {
		if size+b.size() <= room-leastForOthers {
			short[b], size = true, size+b.size()
		}
	}
	return short, size
}

// fairShare returns the size at which to cut the larger blocks, so that the smaller ones
// stay whole and all fit in room.
func (p *preview) fairShare(room int, short map[*block]bool) int {
	var sizes []int
	for i := range p.blocks {
		if b := &p.blocks[i]; b.kept && !short[b] {
			sizes = append(sizes, b.size())
		}
	}
	slices.Sort(sizes)
	left := room
	for i, size := range sizes {
		if share := left / (len(sizes) - i); size > share {
			return share
		}
		left -= size
	}
	return room
}
