package openapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const redacted = "[redacted]"

// A secret is a credential that one request carried.
type secret struct {
	after string // If set, value is secret only after this text.
	value string
}

// secrets are in order of length, longest first, since one may contain another.
type secrets []secret

func (s *secrets) add(one secret) {
	if !slices.Contains(*s, one) {
		*s = append(*s, one)
		slices.SortStableFunc(*s, func(a, b secret) int { return len(b.value) - len(a.value) })
	}
}

// redact replaces each secret in text, also where a URL, JSON or HTML has escaped it.
func (s secrets) redact(text []byte) []byte {
	for _, one := range s {
		if !one.mayBeIn(text) {
			continue
		}
		pattern := one.pattern()
		replace := func(text []byte) []byte { return pattern.ReplaceAll(text, []byte("${1}"+redacted)) }
		if !one.isNumber() || !json.Valid(text) {
			text = replace(text)
			continue
		}
		text = jsonScalar.ReplaceAllFunc(text, func(scalar []byte) []byte { // JSON stays valid.
			if string(scalar) == one.value {
				return []byte(`"` + redacted + `"`)
			} else if scalar[0] == '"' {
				return replace(scalar)
			}
			return scalar
		})
	}
	return text
}

var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

func (s secret) isNumber() bool { return s.after == "" && strings.Trim(s.value, "0123456789") == "" }

func (s secrets) redactString(text string) string { return string(s.redact([]byte(text))) }

// overwrite keeps the length of bytes, on which binary formats depend.
func (s secrets) overwrite(data []byte) []byte {
	for _, one := range s {
		if whole := []byte(one.after + one.value); bytes.Contains(data, whole) {
			data = bytes.ReplaceAll(data, whole, []byte(one.after+strings.Repeat("*", len(one.value))))
		}
	}
	return data
}

// withoutTail drops the end of a text that was cut, where the start of a secret could stand.
func (s secrets) withoutTail(text []byte) []byte {
	if len(s) == 0 {
		return text
	}
	return text[:max(len(text)-len(`\u0000`)*len(s[0].value), 0)]
}

// A redactedError still wraps its cause, which decides how the server reports it.
type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

func (s secrets) redactError(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{s.redactString(err.Error()), err}
}

// isPlain is true of the characters that no encoder escapes.
func isPlain(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// mayBeIn is a plain scan, which spares most responses the pattern.
func (s secret) mayBeIn(text []byte) bool {
	runs := strings.FieldsFunc(s.value, func(r rune) bool { return !isPlain(r) })
	return !slices.ContainsFunc(runs, func(run string) bool { return !bytes.Contains(text, []byte(run)) })
}

// pattern has the text before the secret as its first group.
func (s secret) pattern() *regexp.Regexp {
	start, end := "", ""
	if last, _ := utf8.DecodeLastRuneInString(s.value); len(s.value) < 16 && isPlain(last) {
		end = `\b` // A short secret may be the start of a word,
		if s.isNumber() {
			start = `(?:\b|%3[dD]|\\u003[dD])` // or a part of a number.
		}
	}
	return regexp.MustCompile("(" + start + spellings(s.after) + ")" + spellings(s.value) + end)
}

var entities = map[rune]string{'&': "amp", '<': "lt", '>': "gt", '"': "quot", '\'': "apos"}

// spellings returns a pattern for text as it is, escaped in a URL once or twice, in JSON, and in HTML.
func spellings(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if isPlain(r) {
			pattern.WriteRune(r)
			continue
		}
		var inURL, inJSON strings.Builder
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&inURL, "%%(?:25)?%02x", b)
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&inJSON, `\\+u%04x`, unit)
		}
		ways := []string{inURL.String(), inJSON.String(), fmt.Sprintf("&#(?:0*%d|x0*%x);", r, r), regexp.QuoteMeta(url.QueryEscape(string(r)))}
		if name := entities[r]; name != "" {
			ways = append(ways, "&"+name+";")
		}
		if r == ' ' { // It may have been a plus sign that nobody escaped.
			ways = append(ways, `%(?:25)?2b`, `\\+u002b`)
		}
		literal := regexp.QuoteMeta(string(r))
		if strings.ContainsRune(`"/\`, r) {
			literal = `\\*` + literal
		}
		fmt.Fprintf(&pattern, "(?:(?i:%s)|%s)", strings.Join(ways, "|"), literal)
	}
	return pattern.String()
}
