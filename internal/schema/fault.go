package schema

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on an error's text, in faults and in bytes.
const (
	maxFaults  = 20
	maxExcerpt = 60
	maxPath    = 160
	maxDetail  = 400
)

// faults is an error of one line a fault.
type faults []string

func (f faults) Error() string { return strings.Join(f, "\n") }

// A step is a key of an object or, if index is not negative, a place in an array.
type step struct {
	key   []byte
	index int
}

// located puts a path such as items[2].name before a message.
func located(path []step, message string) string {
	var b strings.Builder
	for _, s := range path {
		key := shorten(s.key, maxExcerpt)
		switch {
		case s.index >= 0:
			fmt.Fprintf(&b, "[%d]", s.index)
		case key == "" || strings.ContainsFunc(key, needsQuotes):
			fmt.Fprintf(&b, "[%q]", key)
		case b.Len() > 0:
			b.WriteString("." + key)
		default:
			b.WriteString(key)
		}
	}
	if b.Len() == 0 {
		return message
	}
	return shorten(b.String(), maxPath) + ": " + message
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// shorten cuts the middle out of long text, and keeps it on one line.
func shorten[S ~string | ~[]byte](text S, limit int) string {
	if len(text) > limit {
		head, tail := limit*2/3, len(text)-limit/3
		for head > 0 && !utf8.RuneStart(text[head]) {
			head--
		}
		for tail < len(text) && !utf8.RuneStart(text[tail]) {
			tail++
		}
		return shorten(text[:head], limit) + "…" + shorten(text[tail:], limit)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(text))
}

// An excerpt shows a JSON value in a message.
type excerpt []byte

func (e excerpt) String() string { return shorten(e, maxExcerpt) }

func quote(key string) string { return strconv.Quote(shorten(key, maxExcerpt)) }

// listing joins up to maxDetail bytes of n entries, and counts the rest.
func listing(n int, entry func(int) string) string {
	var b strings.Builder
	for i := range n {
		if b.Len() > maxDetail {
			return fmt.Sprintf("%s and %d more", b.String(), n-i)
		}
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(shorten(entry(i), maxExcerpt))
	}
	return b.String()
}
