package toolsearch

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/protocol"
)

const (
	maxNameBytes = 128
	// gatewayMark comes between an upstream's name and its tool's.
	gatewayMark = "__"
)

// nameRun matches the characters that a tool's name may have.
var nameRun = regexp.MustCompile(`[\w.-]+`)

// A span is a part of a query that may be a name.
type span struct{ start, end int }

// named returns the tools whose names a query holds, in its order. asked are those that
// it asks for. mentioned are those whose names are plain words in a sentence, as "search"
// is in "search for issues", and which may not be meant. A name without its upstream's
// stands for up to limit tools.
func named(query string, tools []*protocol.Tool, limit int) (asked, mentioned []string) {
	query = strings.TrimSpace(query)
	spans, folded := spansOf(query), foldASCII(query)
	hasLength := make([]bool, len(query)+1) // It rules out most tools without a search.
	for s := range spans {
		hasLength[s.end-s.start] = true
	}
	candidates := map[string][]string{} // By a part of folded.
	for _, t := range tools {
		for name, more := t.Name, true; more; _, name, more = strings.Cut(name, gatewayMark) {
			if len(name) > len(query) || !hasLength[len(name)] {
				continue
			}
			if key := foldASCII(name); strings.Contains(folded, key) {
				candidates[key] = append(candidates[key], t.Name)
			}
		}
	}

	var found []span
	isSentence, end := false, 0
	for s := range spans {
		if s.start >= end && candidates[folded[s.start:s.end]] != nil {
			isSentence = isSentence || strings.ContainsFunc(query[end:s.start], unicode.IsLetter)
			found, end = append(found, s), s.end
		}
	}
	isSentence = isSentence || strings.ContainsFunc(query[end:], unicode.IsLetter)

	for _, s := range found {
		text := query[s.start:s.end]
		names := candidates[folded[s.start:s.end]]
		exact := slices.Contains(names, text)
		switch isWord := isSentence && isPlainWord(query, s); {
		case exact && isWord:
			mentioned = append(mentioned, text)
		case exact:
			asked = append(asked, text)
		case !isWord: // The name in another case, or without its upstream's.
			slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
			asked = append(asked, names[:min(len(names), limit)]...)
		}
	}
	return distinct(asked), mentioned
}

// foldASCII is strings.ToLower for the letters of a name. It keeps every offset.
func foldASCII(text string) string {
	if !strings.ContainsFunc(text, unicode.IsUpper) {
		return text
	}
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// spansOf yields the spans by their start, and then the longest first. Since ".", "-" and
// "__" can be part of a name or stand beside one, a span may start and end at each. So a
// query can have too many spans to keep.
func spansOf(query string) iter.Seq[span] {
	runs := nameRun.FindAllStringIndex(query, -1)
	return func(yield func(span) bool) {
		if !yield(span{0, len(query)}) {
			return
		}
		for _, run := range runs {
			text := query[run[0]:run[1]]
			for start := range len(text) {
				if start > 0 && !isBreak(text, start-1) {
					continue
				}
				for end := min(len(text), start+maxNameBytes); end > start; end-- {
					if (end == len(text) || isBreak(text, end)) && !yield(span{run[0] + start, run[0] + end}) {
						return
					}
				}
			}
		}
	}
}

// isBreak reports whether the character at i can separate names. An underscore that joins two words cannot.
func isBreak(run string, i int) bool {
	if run[i] == '_' {
		return i == 0 || i == len(run)-1 || run[i-1] == '_' || run[i+1] == '_'
	}
	return run[i] == '.' || run[i] == '-'
}

var plainWord = regexp.MustCompile(`^[A-Za-z][a-z]*$`)

func isPlainWord(query string, s span) bool {
	const quotes = "\"'`"
	quoted := s.start > 0 && s.end < len(query) && query[s.start-1] == query[s.end] && strings.IndexByte(quotes, query[s.end]) >= 0
	return !quoted && plainWord.MatchString(query[s.start:s.end])
}

// distinct joins lists of names, and keeps the first of each.
func distinct(lists ...[]string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
