package uritmpl

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// A Form says which spellings of a URI count as the same. In every form a % that
// starts no escape is a literal percent sign.
type Form int

// The forms, from the strictest.
const (
	// Strict tells a reserved character from its escape, as RFC 3986 does.
	Strict Form = iota
	// Loose does so only for the characters that give a URI its structure: / ? #
	// before the query, and & = # within it. Clients disagree on escaping the rest.
	Loose
	// Flat tells no character from its escape, like a handler of decoded variables.
	Flat
)

// keptEscaped has the characters whose escapes a form keeps: before the query, and in it.
var keptEscaped = [...][2]string{
	Strict: {"%:/?#[]@!$&'()*+,;=", "%:/?#[]@!$&'()*+,;="},
	Loose:  {"%/?#", "%&=#"},
	Flat:   {"%", "%"},
}

// A URI is the one spelling that a form has for a URI. It is comparable.
type URI struct {
	form Form
	text string
}

// Of returns a URI in this form.
func (f Form) Of(uri string) URI {
	if !strings.Contains(uri, "%") {
		return URI{f, uri}
	}
	text, kept := make([]byte, 0, len(uri)), keptEscaped[f][0]
	for uri != "" {
		c, size := firstByte(uri)
		switch {
		case uri[0] == '%' && strings.IndexByte(kept, c) >= 0:
			text = appendEscape(text, c)
		case uri[0] == '?':
			text, kept = append(text, c), keptEscaped[f][1]
		default:
			text = append(text, c)
		}
		uri = uri[size:]
	}
	return URI{f, escapeInvalid(text)}
}

// String returns the spelling.
func (u URI) String() string { return u.text }

// Decode replaces each escape, once. It leaves + and a stray % as they are.
func Decode(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for text != "" {
		c, size := firstByte(text)
		decoded, text = append(decoded, c), text[size:]
	}
	return string(decoded)
}

// firstByte returns the byte that text starts with, and the length of its spelling.
func firstByte(text string) (c byte, size int) {
	if len(text) >= 3 && text[0] == '%' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], []byte(text[1:3])); err == nil {
			return decoded[0], 3
		}
	}
	return text[0], 1
}

func appendEscape(text []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(text, '%', digits[c>>4], digits[c&15])
}

// escapeInvalid escapes the bytes that are not UTF-8, which a regexp cannot tell apart.
func escapeInvalid(text []byte) string {
	valid := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			valid = appendEscape(valid, text[0])
		} else {
			valid = append(valid, text[:size]...)
		}
		text = text[size:]
	}
	return string(valid)
}

// Escapes reports whether a decoded value has a NUL, or a segment that some system takes
// for the parent folder. Windows also separates with a backslash, and drops trailing spaces.
func Escapes(value string) bool {
	for segment := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '/' || r == '\\' }) {
		if strings.TrimRight(segment, " ") == ".." {
			return true
		}
	}
	return strings.Contains(value, "\x00")
}
