package overflow

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// A matcher finds a text in any case, however JSON may spell it. A model has seen a result
// compact in its preview, as it was written in a page, and decoded through a pointer.
type matcher struct {
	literal, loose form
	hits           []span
	exact          *matcher // If set, it confirms a match in plain text, where white space counts.
}

// newMatcher returns a matcher for any of the patterns. If tight is set, it ignores white space
// beside JSON's punctuation.
func newMatcher(tight bool, patterns ...string) *matcher {
	m := &matcher{loose: form{unescapes: true, tight: tight}}
	if tight && !isSurelyJSON(patterns[0]) {
		m.exact = newMatcher(false, patterns...)
	}
	for _, pattern := range patterns {
		m.literal.seek([]byte(pattern))
		m.loose.seek([]byte(pattern))
		m.loose.seek(appendEscaped(nil, pattern))
		m.loose.seek([]byte(strings.ReplaceAll(pattern, " ", `\u0020`))) // An escaped space is never ignored.
	}
	return m
}

// isSurelyJSON reports whether a pattern is meant as JSON even in plain text, such as a log with
// an object on each line.
func isSurelyJSON(pattern string) bool {
	return strings.Contains(pattern, `":`) || strings.Contains(pattern, `, "`) || pattern == strings.TrimSpace(pattern) && jsontext.Value(pattern).IsValid()
}

// find returns the matches in order of their start. They last until the next call.
func (m *matcher) find(text []byte) []span {
	m.hits = m.loose.appendHits(m.hits[:0], text)
	if bytes.IndexByte(text, '\\') >= 0 { // A pattern may start or end within an escape.
		m.hits = m.literal.appendHits(m.hits, text)
	}
	slices.SortFunc(m.hits, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return slices.Compact(m.hits)
}

// confirms reports whether a match stands if the text around it is plain text.
func (m *matcher) confirms(text []byte, hit span) bool {
	if m.exact == nil {
		return true
	}
	reach := len(m.exact.literal.needles[0]) // For the white space at the pattern's ends.
	start := max(hit.start-reach, 0)
	return slices.ContainsFunc(m.exact.find(text[start:min(hit.end+reach, len(text))]), func(found span) bool {
		return start+found.start <= hit.start && hit.end <= start+found.end
	})
}

// A form is one spelling, in lower case, that both a text and its patterns are brought to.
type form struct {
	unescapes bool // Only the escapes that JSON needs stay.
	tight     bool
	needles   [][]byte

	folded []byte
	shifts []shift
}

// A shift says that the bytes from an offset of the folded text come from one of the source.
type shift struct{ folded, source int }

func (f *form) seek(pattern []byte) {
	f.fold(pattern)
	if len(f.folded) > 0 && !slices.ContainsFunc(f.needles, func(n []byte) bool { return bytes.Equal(n, f.folded) }) {
		f.needles = append(f.needles, bytes.Clone(f.folded))
	}
}

func (f *form) appendHits(hits []span, text []byte) []span {
	f.fold(text)
	for _, needle := range f.needles {
		shifts := f.shifts
		source := func(at int) int {
			for len(shifts) > 1 && shifts[1].folded <= at {
				shifts = shifts[1:]
			}
			return shifts[0].source + at - shifts[0].folded
		}
		for at := 0; ; at += len(needle) {
			next := bytes.Index(f.folded[at:], needle)
			if next < 0 {
				break
			}
			at += next
			hits = append(hits, span{source(at), min(source(at+len(needle)-1)+1, len(text))})
		}
	}
	return hits
}

func (f *form) fold(text []byte) {
	out := slices.Grow(f.folded[:0], len(text))
	f.shifts = append(f.shifts[:0], shift{})
	for i := 0; i < len(text); {
		c := text[i]
		if c < utf8.RuneSelf && c != '\\' && (c > ' ' || !f.tight) {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			out, i = append(out, c), i+1
			continue
		}
		before, n := len(out), 1
		switch {
		case c >= utf8.RuneSelf:
			var r rune
			r, n = utf8.DecodeRune(text[i:])
			if r < 0x3000 || r > 0x9fff { // Chinese and Japanese have no case, and the lookup is slow.
				r = foldCase(r)
			}
			out = utf8.AppendRune(out, r)
		case c != '\\':
			for i+n < len(text) && text[i+n] <= ' ' {
				n++
			}
			if i > 0 && i+n < len(text) && !isPunctuation(text[i-1]) && !isPunctuation(text[i+n]) {
				out = append(out, text[i:i+n]...)
			}
		case f.unescapes:
			out, n = appendUnescaped(out, text[i:])
		default:
			out = append(out, c)
		}
		if i += n; len(out)-before != n {
			f.shifts = append(f.shifts, shift{len(out), i})
		}
	}
	f.folded = out
}

func isPunctuation(c byte) bool {
	return c == '"' || c == ':' || c == ',' || c == '{' || c == '}' || c == '[' || c == ']'
}

// foldCase gives one rune for all cases of a letter, of which sigma has three.
func foldCase(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// appendUnescaped folds the escape that text starts with, and returns how much it has read.
func appendUnescaped(dst, text []byte) (_ []byte, n int) {
	r, n := codeUnit(text)
	switch {
	case bytes.HasPrefix(text, []byte(`\/`)):
		return append(dst, '/'), 2
	case n == 0 && bytes.HasPrefix(text, []byte(`\\`)):
		return append(dst, `\\`...), 2
	case n == 0:
		return append(dst, '\\'), 1
	case r < ' ' || r == '"' || r == '\\':
		return appendEscaped(dst, string(r)), n
	}
	if low, more := codeUnit(text[n:]); utf16.DecodeRune(r, low) != unicode.ReplacementChar {
		r, n = utf16.DecodeRune(r, low), n+more
	}
	return utf8.AppendRune(dst, foldCase(r)), n
}

// codeUnit reads an escape such as \u00e9, and returns its length or 0. JSON within a string has
// two backslashes there, or four if it is nested twice.
func codeUnit(text []byte) (_ rune, n int) {
	for n < min(len(text), 4) && text[n] == '\\' {
		n++
	}
	end := n + len("u0000")
	if n == 0 || n == 3 || len(text) < end || text[n] != 'u' {
		return 0, 0
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], text[n+1:end]); err != nil {
		return 0, 0
	}
	return rune(unit[0])<<8 | rune(unit[1]), end
}

// appendEscaped appends text as it is written within a JSON string.
func appendEscaped(dst []byte, text string) []byte {
	quoted := jsonx.AppendString(dst, text)
	return append(quoted[:len(dst)], quoted[len(dst)+1:len(quoted)-1]...)
}
