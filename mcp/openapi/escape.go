package openapi

import (
	"regexp"
	"strconv"
	"strings"
)

// httpToken matches the name of a header or a cookie.
var httpToken = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// escaper returns the function that escapes the style's values in a query or a form.
func (s style) escaper() func(string) string {
	if s.reserved { // Those that would end the value or change it are still escaped.
		return func(text string) string { return escapeBut(text, ":/?@!$'()*,=") }
	}
	return escapeAll
}

// pathEscaper returns the function that escapes the style's values in a path. A semicolon
// is always escaped, since Java's servers read "..;" as "..".
func (s style) pathEscaper() func(string) string {
	kept := ""
	if s.reserved {
		kept = ":@!$&'()*+,="
	}
	if s.slashes {
		kept += "/"
	}
	return func(text string) string { return escapeBut(text, kept) }
}

func verbatim(text string) string { return text }

func escapeAll(text string) string { return escapeBut(text, "") }

// escapeLiteral escapes the fixed part of a path, which may be escaped already.
func escapeLiteral(text string) string {
	pieces := strings.Split(text, "%")
	for i, piece := range pieces {
		pieces[i] = escapeBut(piece, "/:@!$&'()*+,;=")
		if _, err := strconv.ParseUint(piece[:min(2, len(piece))], 16, 8); i > 0 && (err != nil || len(piece) < 2) {
			pieces[i] = "25" + pieces[i]
		}
	}
	return strings.Join(pieces, "%")
}

// escapeBut percent-encodes all but unreserved characters and those in kept.
func escapeBut(text, kept string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		alphanumeric := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
		if alphanumeric || strings.IndexByte("-._~", b) >= 0 || strings.IndexByte(kept, b) >= 0 {
			out.WriteByte(b)
		} else {
			out.Write([]byte{'%', "0123456789ABCDEF"[b>>4], "0123456789ABCDEF"[b&15]})
		}
	}
	return out.String()
}
