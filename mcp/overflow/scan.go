package overflow

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"
)

const (
	// scanBytes is the size of a scanner's window.
	scanBytes = 128 << 10
	// scanMargin is how much of the window lies before and after its matches. It holds the
	// longest excerpt, and the longest pattern with each character escaped.
	scanMargin = 8 << 10
	// scanMemory is about what a search holds: two windows, their folded forms and their matches.
	scanMemory = 16 * scanBytes
)

// A scanner moves a window over a part of a document, and gives the matches in order.
type scanner struct {
	doc     *document
	matcher *matcher // No other scanner uses it meanwhile.
	end     int

	window   []byte
	base     int    // The offset of the window.
	searched int    // Matches that start before this offset have been found.
	hits     []span // Those that have not been taken, as places in the window.

	counted      int // The offset up to which lines and chars are counted.
	lines, chars int
	shown        int // The offset at which the last excerpt ends.
}

func newScanner(d *document, part span, m *matcher) *scanner {
	return &scanner{
		doc: d, matcher: m, end: part.end, window: make([]byte, 0, min(part.end-part.start, scanBytes)),
		base: part.start, searched: part.start, counted: part.start, shown: part.start,
	}
}

// before reports whether the middle of the next match comes before an offset. The middle
// places a match that reaches into the punctuation around a JSON entry.
func (s *scanner) before(offset int) bool {
	for len(s.hits) == 0 && s.searched < offset && s.slide() {
	}
	return len(s.hits) > 0 && s.base+(s.hits[0].start+s.hits[0].end-1)/2 < offset
}

// skipTo drops the matches before an offset.
func (s *scanner) skipTo(offset int) {
	for s.before(offset) {
		s.hits = s.hits[1:]
	}
}

func (s *scanner) slide() bool {
	if s.searched == s.end {
		return false
	}
	base := max(s.searched-scanMargin, s.base)
	s.countTo(base)
	kept := copy(s.window, s.window[base-s.base:])
	s.window, s.base = s.window[:min(cap(s.window), s.end-base)], base
	from := s.searched
	if s.searched = base + len(s.window); s.searched < s.end {
		s.searched -= scanMargin
	}
	if !s.doc.fill(s.window[kept:], s.doc.src, base+kept) {
		s.searched = s.end
		return false
	}
	s.hits = slices.DeleteFunc(s.matcher.find(s.window), func(hit span) bool { return base+hit.start < from || base+hit.start >= s.searched })
	return true
}

func (s *scanner) countTo(offset int) {
	if offset > s.counted {
		passed := s.window[s.counted-s.base : offset-s.base]
		s.lines, s.chars, s.counted = s.lines+bytes.Count(passed, []byte("\n")), s.chars+charsIn(passed), offset
	}
}

// excerpts lists each line before an offset that has a match. A line of over width characters
// gives an excerpt for each stretch of it that does.
func (s *scanner) excerpts(end, width int, label string, found *matches) {
	for ; s.before(end); s.hits = s.hits[1:] {
		hit, w := s.hits[0], s.window
		if s.base+hit.end <= s.shown || !s.matcher.confirms(w, hit) {
			continue
		}
		reach := width * utf8.UTFMax
		line := span{max(hit.start-reach, 0), min(hit.end+reach, len(w))}
		line.start += bytes.LastIndexByte(w[line.start:hit.start], '\n') + 1
		if i := bytes.IndexByte(w[hit.end-1:line.end], '\n'); i >= 0 {
			line.end = hit.end + i
		}
		shown := span{max(line.start, min(s.shown-s.base, hit.start)), line.end}
		if shown.end-shown.start > width {
			if charsIn(w[shown.start:hit.end]) > width {
				shown.start = hit.start
				for lead := (width - charsIn(w[hit.start:hit.end])) / 2; lead > 0; lead-- {
					_, n := utf8.DecodeLastRune(w[:shown.start])
					shown.start -= n
				}
			}
			shown.end = shown.start + len(firstChars(w[shown.start:shown.end], width))
		}
		if s.shown = s.base + shown.end; !found.count() {
			continue
		}
		s.countTo(s.base + shown.start)
		text := string(bytes.TrimRight(w[shown.start:shown.end], "\r\n"))
		if shown.start > line.start {
			text = "…" + text
		}
		if w[shown.end-1] != '\n' && s.shown < s.end {
			text += "…"
		}
		found.show(fmt.Sprintf("%sline %d, offset %d: %s", label, s.lines+1, s.chars, text))
	}
}
