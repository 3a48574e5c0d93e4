package overflow

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxMatch is the most characters of a line or an entry that a match shows.
	maxMatch = 2000
	// maxLabel is the most characters of the pointer that says where a match is.
	maxLabel = 200
	// maxSearchDepth ends the descent into a value, each level of which reads it again.
	maxSearchDepth = 32
)

// A finder lists the lines of text, and the entries of JSON, that have a pattern.
type finder struct {
	matches
	width     int // Of a match, without its label.
	written   *matcher
	inStrings *matcher // For a long string, which is searched once it is decoded.
}

func newFinder(pattern string, hasJSON bool, offset, room int) *finder {
	// In plain text, a pattern such as " 2:" is not meant as JSON.
	tight := strings.ContainsAny(pattern, `"{}[]`) || hasJSON && strings.ContainsAny(pattern, ":,")
	decoded, err := jsontext.AppendUnquote(nil, `"`+pattern+`"`)
	if err != nil {
		decoded = nil
	}
	return &finder{
		matches: matches{offset: offset, room: room}, width: min(maxMatch, room/2),
		written: newMatcher(tight, pattern), inStrings: newMatcher(tight, pattern, string(decoded)),
	}
}

// inDocument searches a document. label comes before each place.
func (f *finder) inDocument(d *document, label string) {
	s := newScanner(d, span{0, d.size}, f.written)
	for r := range d.roots(1, d.index.Blocks) {
		if s.excerpts(r.Start, f.width, label, &f.matches); !s.before(r.End) {
			continue
		}
		w := walk{f, s, label}
		if d.index.JSONBlocks > 1 {
			w.label = r.name() + " "
		}
		// One of several blocks is like an item of a list, which is shown whole if it can be.
		w.visit(&r.value, func() string { return "" }, 0, d.index.JSONBlocks == 1 || r.kind() == '[')
	}
	s.excerpts(d.size, f.width, label, &f.matches)
}

// inContainer searches a list or an object.
func (f *finder) inContainer(v selection) {
	w := walk{f, newScanner(v.doc, span{v.Start, v.End}, f.written), ""}
	w.visit(&v.value, func() string { return v.pointer }, 0, true)
}

// inText searches a string once it is decoded.
func (f *finder) inText(v *value, label string) {
	d := v.text()
	newScanner(d, span{0, d.size}, f.inStrings).excerpts(d.size, f.width, label, &f.matches)
	v.doc.ok()
}

// A walk finds the JSON entries in which a scanner's matches lie.
type walk struct {
	*finder
	scanner *scanner
	label   string
}

// visit lists a value in which, or in whose name, the next match lies. It looks inside the value
// if open is set, or if that is too large to show.
func (w walk) visit(v *value, pointer func() string, depth int, open bool) {
	place := func() string { return w.label + clip("/"+strings.TrimPrefix(pointer(), "/"), maxLabel) }
	list := func() {
		if w.count() {
			w.show(place() + ": " + clip(string(firstChars(compact(v.appendHead(nil)), w.width+1)), w.width))
		}
	}
	large := v.size() > w.width && (v.size() > maxShrinkage*w.width || charsIn(compact(v.raw())) > w.width)
	before := w.total
	switch {
	case v.kind() == '"' && large:
		w.inText(v, place()+" ")
	case isContainer(v.kind()) && (open || large) && depth < maxSearchDepth:
		if w.scanner.before(v.Start) {
			list()
			w.scanner.skipTo(v.Start)
		}
		for e := range v.entries(func(_, end int) bool { return w.scanner.before(end) }) {
			w.visit(&e.value, func() string { return childPointer(pointer(), e.key()) }, depth+1, e.name != nil && e.kind() == '[')
		}
	}
	if w.total == before {
		list()
	}
	w.scanner.skipTo(v.End)
}
