package openapi

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/pb33f/libopenapi/datamodel/low"
)

// A style is how a parameter's value is written, as OpenAPI defines it.
type style struct {
	name      string
	delimiter string // Between the items of a value that is not exploded.
	explode   bool
	reserved  bool   // Reserved characters need no escaping.
	nested    string // The delimiter of each level of lists within the list, in Swagger.
}

var (
	formStyle   = style{name: "form", delimiter: ",", explode: true}
	simpleStyle = style{name: "simple", delimiter: ","}

	// delimiters are by style, and by Swagger's collectionFormat.
	delimiters = map[string]string{"spaceDelimited": " ", "pipeDelimited": "|", "ssv": " ", "tsv": "\t", "pipes": "|"}
)

// A styling is what a parameter or an encoding says about its style.
type styling struct {
	style, collectionFormat string
	explode                 low.NodeReference[bool]
	allowReserved           bool
	nested                  string // As in style.
}

// in returns the style for a location, with that location's defaults.
func (how styling) in(in location) style {
	s := formStyle
	if in == inPath || in == inHeader {
		s = simpleStyle
	}
	if how.collectionFormat != "" {
		s.delimiter, s.explode = cmp.Or(delimiters[how.collectionFormat], ","), how.collectionFormat == "multi"
		s.nested = how.nested
		return s
	}
	s.name = cmp.Or(how.style, s.name)
	s.delimiter = cmp.Or(delimiters[s.name], ",")
	s.explode = how.explode.Value || s.name == "form" && how.explode.IsEmpty()
	s.reserved = in != inPath && in != inCookie && how.allowReserved
	return s
}

// allowedIn accepts simple and form anywhere, since documents mix them up and the
// meaning is clear.
func (s style) allowedIn(in location) bool {
	switch s.name {
	case "simple", "form":
		return true
	case "label", "matrix":
		return in == inPath
	case "spaceDelimited", "pipeDelimited", "deepObject":
		return in == inQuery || in == inField
	}
	return false
}

// A pair is one key=value of a query, a form or a cookie. Only its value is escaped.
type pair struct{ key, value string }

// pairs writes a value in one of the styles of a query.
func (s style) pairs(key string, v value, escape func(string) string) ([]pair, error) {
	if s.name == "deepObject" {
		return deepPairs(nil, key, v, escape), nil
	}
	v, err := flatten(v, s.nested)
	if err != nil {
		return nil, err
	}
	if !s.explode || !isComposite(v) {
		joined, err := s.join(v, s.delimiter, escape)
		return []pair{{key, joined}}, err
	}
	var pairs []pair
	for _, m := range membersOf(v) {
		switch {
		case v.Kind() == '[':
			pairs = append(pairs, pair{key, escape(textOf(m.value))})
		case m.value.Kind() == '[':
			for _, item := range membersOf(m.value) {
				pairs = append(pairs, pair{m.key, escape(textOf(item.value))})
			}
		default:
			pairs = append(pairs, pair{m.key, escape(textOf(m.value))})
		}
	}
	return pairs, nil
}

// deepPairs writes key[a][0]=value. OpenAPI defines one level; the rest is the
// convention of Rails, PHP and Stripe.
func deepPairs(pairs []pair, key string, v value, escape func(string) string) []pair {
	if !isComposite(v) {
		return append(pairs, pair{key, escape(textOf(v))})
	}
	for i, m := range membersOf(v) {
		if v.Kind() == '[' {
			m.key = strconv.Itoa(i)
		}
		pairs = deepPairs(pairs, key+"["+m.key+"]", m.value, escape)
	}
	return pairs
}

// expand writes a value in one of the styles of a path or a header.
func (s style) expand(key string, v value, escape func(string) string) (string, error) {
	prefix, delimiter := "", s.delimiter
	switch {
	case s.name == "label" && s.explode:
		prefix, delimiter = ".", "."
	case s.name == "label":
		prefix = "."
	case s.name == "matrix" && s.explode && v.Kind() == '{':
		prefix, delimiter = ";", ";"
	case s.name == "matrix":
		prefix = ";" + escape(key) + "="
		if s.explode {
			delimiter = prefix
		}
	}
	v, err := flatten(v, s.nested)
	if err != nil {
		return "", err
	}
	joined, err := s.join(v, delimiter, escape)
	return prefix + joined, err
}

// flatten makes a string of each list within a list, with the delimiters of style.nested.
func flatten(v value, nested string) (value, error) {
	if nested == "" || v.Kind() != '[' {
		return v, nil
	}
	items, inner := itemsOf(v), style{delimiter: nested[:1]}
	for i, item := range items {
		item, err := flatten(item, nested[1:])
		if err != nil {
			return nil, err
		}
		text, err := inner.join(item, inner.delimiter, verbatim)
		if err != nil {
			return nil, err
		}
		items[i] = appendString(nil, text)
	}
	return listOf(items), nil
}

// join writes the items of a list or an object between delimiters. It refuses an item
// that the API would read as two.
func (s style) join(v value, delimiter string, escape func(string) string) (string, error) {
	if !isComposite(v) {
		return escape(textOf(v)), nil
	}
	if delimiter == " " || delimiter == "\t" || delimiter == "|" {
		delimiter = escape(delimiter)
	}
	var items []string
	for _, m := range membersOf(v) {
		key, text := escape(m.key), escape(textOf(m.value))
		if delimiter == "." {
			key, text = strings.ReplaceAll(key, ".", "%2E"), strings.ReplaceAll(text, ".", "%2E")
		}
		if strings.Contains(key, delimiter) || strings.Contains(text, delimiter) {
			return "", fmt.Errorf("an item cannot contain %q, which separates the items", s.delimiter)
		}
		switch {
		case v.Kind() == '[':
			items = append(items, text)
		case s.explode:
			items = append(items, key+"="+text)
		default:
			items = append(items, key, text)
		}
	}
	return strings.Join(items, delimiter), nil
}

// escaper returns the function that escapes the style's values in a URL or a form.
func (s style) escaper() func(string) string {
	if s.reserved { // Those that would end the value or change it are still escaped.
		return func(text string) string { return escapeBut(text, ":/?@!$'()*,=") }
	}
	return escapeAll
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

func joinPairs(pairs []pair, separator string) string {
	written := make([]string, len(pairs))
	for i, p := range pairs {
		written[i] = escapeBut(p.key, "$") + "=" + p.value
	}
	return strings.Join(written, separator)
}
