package openapi

import (
	"cmp"
	"fmt"
	"slices"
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
	whole     bool   // An object is written as JSON under its own name, and not taken apart.
	slashes   bool   // A path value may have several segments.
}

var (
	formStyle   = style{name: "form", delimiter: ",", explode: true}
	simpleStyle = style{name: "simple", delimiter: ","}
	// fieldStyle is that of a form's field whose encoding states none.
	fieldStyle = style{name: "form", delimiter: ",", explode: true, whole: true}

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
		s.nested, s.whole = how.nested, in == inField
		return s
	}
	s.name = cmp.Or(how.style, s.name)
	s.delimiter = cmp.Or(delimiters[s.name], ",")
	s.explode = how.explode.Value || (s.name == "form" || s.name == "cookie") && how.explode.IsEmpty()
	s.reserved = how.allowReserved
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
	case "cookie":
		return in == inCookie
	case "spaceDelimited", "pipeDelimited", "deepObject":
		return in == inQuery || in == inField
	}
	return false
}

// A pair is one key=value of a query, a form or a cookie. Only its value is escaped.
type pair struct{ key, value string }

// isUndefined reports whether a value is null, or a list with nothing else in it. A style
// cannot express these, and "key=" would be read as the empty string.
func isUndefined(v value) bool {
	return v.Kind() == 'n' || v.Kind() == '[' && len(definedMembers(v)) == 0
}

func definedMembers(v value) []member {
	return slices.DeleteFunc(membersOf(v), func(m member) bool { return isUndefined(m.value) })
}

// omits reports whether the style has nothing to write for a value.
func (s style) omits(v value) bool {
	return isUndefined(v) || v.Kind() == '{' && !s.whole && len(definedMembers(v)) == 0
}

// pairs writes a value in one of the styles of a query.
func (s style) pairs(key string, v value, escape func(string) string) ([]pair, error) {
	switch {
	case s.name == "deepObject":
		return deepPairs(nil, key, v, escape), nil
	case s.omits(v):
		return nil, nil
	case s.whole && v.Kind() == '{':
		return []pair{{key, escape(textOf(v))}}, nil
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
	for _, m := range definedMembers(v) {
		switch {
		case v.Kind() == '[':
			pairs = append(pairs, pair{key, escape(textOf(m.value))})
		case m.value.Kind() == '[':
			for _, item := range definedMembers(m.value) {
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
	if !isComposite(v) && v.Kind() != 'n' {
		return append(pairs, pair{key, escape(textOf(v))})
	}
	index := 0 // It has no gaps, at which servers would read the list as an object.
	for _, m := range membersOf(v) {
		if v.Kind() == '[' {
			m.key = strconv.Itoa(index)
		}
		before := len(pairs)
		if pairs = deepPairs(pairs, key+"["+m.key+"]", m.value, escape); len(pairs) > before {
			index++
		}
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
	items, inner := slices.DeleteFunc(itemsOf(v), isUndefined), style{delimiter: nested[:1]}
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
	for _, m := range definedMembers(v) {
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

func joinPairs(pairs []pair, separator string) string {
	written := make([]string, len(pairs))
	for i, p := range pairs {
		written[i] = escapeBut(p.key, "$") + "=" + p.value
	}
	return strings.Join(written, separator)
}
