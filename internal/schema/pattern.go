package schema

import (
	"encoding/hex"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Limits on one match of a pattern that needs backtracking.
const (
	maxMatchTime     = 500 * time.Millisecond
	maxBacktrackSize = 1 << 20 // In words of memory.
)

// A pattern is an ECMA-262 regular expression. Package regexp runs it, in linear
// time, unless it needs lookaround, a backreference or a count over 1,000.
type pattern struct {
	source       string
	linear       *regexp.Regexp
	instructions int64 // Of linear.
	backtracking *regexp2.Regexp
	untimed      func() *regexp2.Regexp // The same, for a fake clock.
}

// compilePattern also takes the syntax that only RE2 has, such as (?i) and \z.
func compilePattern(source string) (*pattern, error) {
	translated, emptyClass := toRE2(source)
	linear, linearErr := regexp.Compile(translated)
	if linearErr == nil && !emptyClass {
		return linearPattern(source, linear), nil
	}
	limit := regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSize)
	text, flags := spellEscapes(source), regexp2.ECMAScript|regexp2.Unicode
	backtracking, err := regexp2.Compile(text, flags, limit)
	switch {
	case err == nil:
	case linearErr == nil: // Such as [^]], which only RE2 reads as one class.
		return linearPattern(source, linear), nil
	case strings.Contains(strings.ToLower(source), `\p{`): // Without the Unicode flag, it would match the letter p.
		return nil, err
	default:
		text, flags = source, regexp2.ECMAScript
		if backtracking, err = regexp2.Compile(text, flags, limit); err != nil {
			return nil, err
		}
	}
	backtracking.MatchTimeout = maxMatchTime
	untimed := sync.OnceValue(func() *regexp2.Regexp { return regexp2.MustCompile(text, flags, limit) })
	return &pattern{source: source, backtracking: backtracking, untimed: untimed}, nil
}

func linearPattern(source string, re *regexp.Regexp) *pattern {
	parsed, _ := syntax.Parse(re.String(), syntax.Perl) // Package regexp has done both steps.
	program, _ := syntax.Compile(parsed.Simplify())
	return &pattern{source: source, linear: re, instructions: int64(len(program.Inst))}
}

// The members of ECMA-262's \s and \S. Each starts and ends with a class escape, so
// that a hyphen beside it makes no range.
const (
	spaces    = `\s\v\x{2028}\x{2029}\x{feff}\p{Zs}\s`
	nonSpaces = `\d\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}\d`
)

var (
	// patternToken matches RE2's quoted text, a code unit that is no surrogate, any
	// other escape, a POSIX class, the start of a class, or one character.
	patternToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\u(?:[0-9a-cA-CefEF][[:xdigit:]]|[dD][0-7])[[:xdigit:]]{2}|\\.|\[:\^?[a-z]+:\]|\[\^?\]?|.`)
	dotAllFlag   = regexp.MustCompile(`\(\?[imU]*s`)
	anyEscape    = regexp.MustCompile(`(?s)\\.`)
)

// toRE2 rewrites what the two syntaxes read differently. It reports a class that
// starts with "]", which ECMA-262 reads as empty.
func toRE2(source string) (translated string, emptyClass bool) {
	inClass, dotAll := false, dotAllFlag.MatchString(source)
	translated = patternToken.ReplaceAllStringFunc(source, func(token string) string {
		switch {
		case token == `\s` || token == `\S`:
			members := spaces
			if token == `\S` {
				members = nonSpaces
			}
			if inClass {
				return members
			}
			return "[" + members + "]"
		case strings.HasPrefix(token, `\u`) && len(token) > 2:
			return `\x{` + token[2:] + `}`
		case token == "." && !inClass && !dotAll:
			return `[^\n\r\x{2028}\x{2029}]`
		case strings.HasPrefix(token, "[:"):
		case token[0] == '[' && !inClass:
			inClass, emptyClass = true, emptyClass || strings.HasSuffix(token, "]")
		case token[0] != '\\' && strings.HasSuffix(token, "]"):
			inClass = false
		}
		return token
	})
	return translated, emptyClass
}

// spellEscapes writes needless escapes such as \_ in hexadecimal. They are common,
// and ECMA-262 refuses them beside Unicode classes.
func spellEscapes(source string) string {
	return anyEscape.ReplaceAllStringFunc(source, func(escape string) string {
		if strings.Contains(" !\"#%&',-:;<=>@_`~", escape[1:]) {
			return `\x` + hex.EncodeToString([]byte(escape[1:]))
		}
		return escape
	})
}
