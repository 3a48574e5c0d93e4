package toolsearch

import (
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
	spans := spansOf(query)
	candidates := map[string][]string{}     // By a span's text, in lower case.
	hasLength := make([]bool, len(query)+1) // It rules out most tools without a look-up.
	for _, s := range spans {
		candidates[strings.ToLower(query[s.start:s.end])], hasLength[s.end-s.start] = nil, true
	}
	for _, t := range tools {
		for name, more := t.Name, true; more; _, name, more = strings.Cut(name, gatewayMark) {
			if len(name) > len(query) || !hasLength[len(name)] {
				continue
			}
			key := strings.ToLower(name)
			if names, ok := candidates[key]; ok {
				candidates[key] = append(names, t.Name)
			}
		}
	}

	var found []span
	isSentence, end := false, 0
	for _, s := range spans {
		if s.start >= end && candidates[strings.ToLower(query[s.start:s.end])] != nil {
			isSentence = isSentence || strings.ContainsFunc(query[end:s.start], unicode.IsLetter)
			found, end = append(found, s), s.end
		}
	}
	isSentence = isSentence || strings.ContainsFunc(query[end:], unicode.IsLetter)

	for _, s := range found {
		text := query[s.start:s.end]
		names := candidates[strings.ToLower(text)]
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

// spansOf returns the spans by their start, and then the longest first. Since ".", "-" and
// "__" can be part of a name or stand beside one, a span may start and end at each.
func spansOf(query string) []span {
	spans := []span{{0, len(query)}}
	for _, run := range nameRun.FindAllStringIndex(query, -1) {
		text := query[run[0]:run[1]]
		for start := range len(text) {
			if start > 0 && !isBreak(text, start-1) {
				continue
			}
			for end := min(len(text), start+maxNameBytes); end > start; end-- {
				if end == len(text) || isBreak(text, end) {
					spans = append(spans, span{run[0] + start, run[0] + end})
				}
			}
		}
	}
	return spans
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
