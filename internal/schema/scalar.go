package schema

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// unquote appends the text of a valid JSON string.
func unquote(dst, raw []byte) []byte {
	dst, _ = jsontext.AppendUnquote(dst, raw) // The only error reports a U+FFFD replacement.
	return dst
}

func (c *checker) text(n *node, raw []byte) error {
	// A JSON string has no more characters than bytes, and at most 12 bytes each.
	size := len(raw) - len(`""`)
	fits := n.length.holds(size) && n.length.holds((size+11)/12)
	if fits && n.enum == nil && n.pattern == nil && !n.dateTime {
		return nil
	}
	text := unquote(c.scratch[:0], raw)
	if n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool { return e.raw[0] == '"' && e.text == string(text) }) {
		return c.mismatch(n.expected(), raw)
	}
	if n.dateTime && (len(text) > maxExcerpt || new(time.Time).UnmarshalText(text) != nil) {
		return c.mismatch(n.expected(), raw)
	}
	if !fits {
		if length := utf8.RuneCount(text); !n.length.holds(length) {
			return c.fault(n.length.broken(length, "character"))
		}
	}
	if n.pattern != nil && !n.pattern.Match(text) {
		return c.mismatch("a string that matches "+shorten(n.pattern.String(), maxDetail), raw)
	}
	return nil
}

func (c *checker) number(n *node, raw []byte) error {
	d := parseDecimal(c.scratch[:0], raw)
	integer := n.kinds&kindFraction == 0
	switch {
	case integer && !d.isInteger():
		return c.mismatch(n.expected(), raw)
	case n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool {
		return kindOf(e.raw[0]) == kindNumber && e.number.compare(d) == 0
	}):
		return c.mismatch(n.expected(), raw)
	case n.minimum != nil && d.compare(n.minimum.decimal) < 0:
		return c.mismatch((n.kinds&kindNumber).String()+" of at least "+n.minimum.text, raw)
	case n.maximum != nil && d.compare(n.maximum.decimal) > 0:
		return c.mismatch((n.kinds&kindNumber).String()+" of at most "+n.maximum.text, raw)
	case n.step != nil && !d.isMultipleOf(n.step.decimal):
		return c.mismatch("a multiple of "+n.step.text, raw)
	}
	if integer && c.mend && !isPlainInteger(raw) {
		if text := d.spell(); text != nil {
			c.replace(raw, Checked{Args: text, Given: text})
		}
	}
	return nil
}
