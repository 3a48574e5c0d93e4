package toolsearch

import (
	"iter"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// words yields the words of a text in lower case, without Latin accents. A word in
// camel case comes whole and in parts. Scripts that are written without spaces give each
// pair of neighbouring characters, and each Chinese character alone.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		runes := fold(text)
		for start, end := 0, 0; start < len(runes); start = end {
			class := classOf(runes[start])
			for end = start + 1; end < len(runes) && classOf(runes[end]) == class; {
				end++
			}
			if class == spaced && !yieldParts(runes[start:end], yield) || class == unspaced && !yieldPairs(runes[start:end], yield) {
				return
			}
		}
	}
}

// fold gives full-width and half-width forms their usual ones, and drops Latin accents.
func fold(text string) []rune {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return []rune(text)
	}
	return []rune(norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= 0x300 && r <= 0x36f {
			return -1
		}
		return r
	}, norm.NFKD.String(text))))
}

type class int

const (
	separator class = iota
	spaced
	unspaced
)

func classOf(r rune) class {
	switch {
	case !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r):
		return separator
	case r > unicode.MaxLatin1 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)):
		return unspaced
	}
	return spaced
}

func yieldParts(word []rune, yield func(string) bool) bool {
	start := 0
	for i := 1; i < len(word); i++ {
		if startsPart(word, i) {
			if !yield(strings.ToLower(string(word[start:i]))) {
				return false
			}
			start = i
		}
	}
	if start > 0 && !yield(strings.ToLower(string(word[start:]))) {
		return false
	}
	return yield(strings.ToLower(string(word)))
}

// startsPart finds the breaks in "getHTTPServer2", and none in "URLs".
func startsPart(word []rune, i int) bool {
	before, r, rest := word[i-1], word[i], word[i+1:]
	switch {
	case unicode.IsDigit(before) != unicode.IsDigit(r):
		return true
	case !unicode.IsUpper(r):
		return false
	case unicode.IsLower(before):
		return true
	}
	plural := len(rest) > 0 && rest[0] == 's' && (len(rest) == 1 || !unicode.IsLower(rest[1]))
	return len(rest) > 0 && unicode.IsLower(rest[0]) && !plural
}

func yieldPairs(run []rune, yield func(string) bool) bool {
	for i, r := range run {
		if (len(run) == 1 || unicode.Is(unicode.Han, r)) && !yield(string(r)) {
			return false
		}
		if i > 0 && !yield(string(run[i-1:i+1])) {
			return false
		}
	}
	return true
}

// A term is what the index holds of a word.
type term struct {
	text   string
	weight float32
}

// A stem has the weight 1. A loose term is one that related words share.
const (
	looseWeight = 0.4
	stopWeight  = 0.15
)

// prefixLength is how many letters two words must share to match loosely, as "repo" and
// "repository" or "finance" and "financial" do.
const prefixLength = 4

// termsOf returns a word's stem and its loose term. A stop word has a weak term, so
// that "turn on" and "turn off" still differ.
func termsOf(word string) []term {
	if english.IsStopWord(word) {
		return []term{{word, stopWeight}}
	}
	stem := term{english.Stem(word, true), 1}
	if action := actionOf(word); action != "" {
		return []term{stem, {action, looseWeight}}
	}
	if letters := []rune(stem.text); len(letters) >= prefixLength {
		return []term{stem, {string(letters[:prefixLength]), looseWeight}}
	}
	return []term{stem}
}

// actionOf groups the verbs that APIs and their users choose between for one action.
func actionOf(word string) string {
	switch word {
	case "create", "add", "new", "make", "insert", "post":
		return "create"
	case "get", "list", "show", "fetch", "read", "retrieve", "view", "describe":
		return "retrieve"
	case "update", "edit", "change", "modify", "set", "patch", "put", "rename":
		return "update"
	case "delete", "remove", "erase", "destroy", "drop":
		return "delete"
	case "search", "find", "query", "lookup":
		return "search"
	}
	return ""
}
