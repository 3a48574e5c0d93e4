package overflow

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/schema"
)

// A page is a part of a document, and a sentence that says which part.
type page struct {
	text, status string
	next         int // The offset of the next page, or 0 on the last.
}

// texts returns the page's text if it has any, and its status.
func (p page) texts() []string {
	status := "[" + p.status + " This is the end.]"
	if p.next > 0 {
		status = fmt.Sprintf("[%s For more, repeat the call with offset %d.]", p.status, p.next)
	}
	if p.text == "" {
		return []string{status}
	}
	return []string{p.text, status}
}

func pastEnd(offset, total int, unit string) error {
	return fmt.Errorf("offset %d is past the end: there are %d %s", offset, total, unit)
}

func pageOfText(d *document, offset, room int) (page, error) {
	total := entriesIn(d.index.Runs)
	if offset > total {
		return page{}, pastEnd(offset, total, "characters")
	}
	p := page{text: firstLines(d.charsFrom(offset, 2*room), room)} // It looks ahead for the end of a line.
	end := offset + chars(p.text)
	if p.status = fmt.Sprintf("Characters %d to %d of %d.", offset, end, total); end < total {
		p.next = end
	}
	return p, nil
}

// maxShrinkage is how many bytes of JSON, with its white space and escapes, are taken to
// make one character at most. A value that is larger by this measure does not fit.
const maxShrinkage = 16

// pageOfEntries returns a list or an object with the whole entries that fit. An entry that
// is too large by itself is shortened, and has a page of its own.
func pageOfEntries(s selection, offset, room int) (page, error) {
	total, unit := s.count(), entryUnit(s.kind())
	if offset > total {
		return page{}, pastEnd(offset, total, unit)
	}
	text, left := []byte{s.kind()}, room-len("[]")
	end, remark := offset, ""
	for e := range s.entries(func(nextIndex, _ int) bool { return nextIndex > offset }) {
		label := e.appendLabel(nil, end > offset)
		left -= charsIn(label)
		if e.size() <= maxShrinkage*room {
			if whole := compact(e.raw()); fits(whole, left) {
				text, left, end = append(append(text, label...), whole...), left-charsIn(whole), end+1
				continue
			}
		}
		if end == offset {
			end, remark = end+1, " It is too large to show; read without a pointer for it."
			if short, ok := newNode(compact(e.appendHead(nil)), schema.Place{}).shorten(left); ok {
				text = append(append(text, label...), short.json...)
				remark = " It is shortened; for all of it, use pointer " + placeName(childPointer(s.pointer, e.key())) + " and no offset."
			}
		}
		break
	}
	p := page{text: string(append(text, closing(s.kind())))}
	p.status = fmt.Sprintf("%d of the %d %s at %s, from index %d.%s", end-offset, total, unit, placeName(s.pointer), offset, remark)
	if end < total {
		p.next = end
	}
	return p, nil
}

// matches counts all the matches of a search, and keeps those that make one page.
type matches struct {
	offset, room int
	total, shown int
	text         strings.Builder
}

// count counts a match, and reports whether to show it.
func (m *matches) count() bool {
	m.total++
	return m.total > m.offset && m.room > 0
}

func (m *matches) show(match string) {
	if m.shown == 0 {
		match = clip(match, m.room-2)
	}
	if m.room -= chars(match) + 1; m.room >= 0 {
		m.text.WriteString(match + "\n")
		m.shown++
	}
}

func (m *matches) page() (page, error) {
	if m.offset > m.total {
		return page{}, pastEnd(m.offset, m.total, "matches, and with a pattern the offset counts those")
	}
	p := page{text: m.text.String(), status: fmt.Sprintf("%d of %d matches.", m.shown, m.total)}
	if end := m.offset + m.shown; end < m.total {
		p.next = end
	}
	return p, nil
}
