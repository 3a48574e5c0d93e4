package schema

import (
	"bytes"
	"cmp"
	"slices"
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
	if fits && n.enum == nil && n.pattern == nil && n.format == nil && !n.numericText {
		return nil
	}
	text := unquote(c.scratch[:0], raw)
	if n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool { return e.raw[0] == '"' && e.text == string(text) }) {
		return c.unexpected(n, raw)
	}
	if n.format != nil && !n.format.fits(string(text)) {
		return c.unexpected(n, raw)
	}
	if !fits {
		if length := utf8.RuneCount(text); !n.length.holds(length) {
			return c.fault("expected %s, got %d", n.length.describe(length, "character"), length)
		}
	}
	if n.pattern != nil {
		if matched, err := c.matches(n.pattern, text); err != nil {
			return err
		} else if !matched {
			return c.fault("expected a string that matches %s, got %s", shorten(n.pattern.source, maxDetail), excerpt(raw))
		}
	}
	if !n.numericText {
		return nil
	}
	if number := jsontext.Value(bytes.TrimSpace(text)); number.Kind() == '0' && number.IsValid() {
		return c.inBounds(n, parseDecimal(nil, number), raw)
	}
	return c.fault("expected a number, got %s", excerpt(raw))
}

func (c *checker) number(n *node, raw []byte) error {
	d := parseDecimal(c.scratch[:0], raw)
	integer := n.kinds&kindFraction == 0
	switch {
	case integer && !d.isInteger():
		return c.unexpected(n, raw)
	case n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool {
		return kindOf(e.raw[0]) == kindNumber && e.number.compare(d) == 0
	}):
		return c.unexpected(n, raw)
	}
	if integer && c.mend && !isPlainInteger(raw) {
		if text := d.spell(); text != nil {
			c.replace(raw, Checked{Args: text, Given: text})
		}
	}
	return c.inBounds(n, d, raw)
}

func (c *checker) inBounds(n *node, d decimal, raw []byte) error {
	var relation string
	var limit *bound
	switch {
	case n.minimum != nil && d.compare(n.minimum.decimal) < 0:
		relation, limit = "of at least", n.minimum
	case n.maximum != nil && d.compare(n.maximum.decimal) > 0:
		relation, limit = "of at most", n.maximum
	case n.above != nil && d.compare(n.above.decimal) <= 0:
		relation, limit = "greater than", n.above
	case n.below != nil && d.compare(n.below.decimal) >= 0:
		relation, limit = "less than", n.below
	case n.step != nil && !d.isMultipleOf(n.step.decimal):
		return c.fault("expected a multiple of %s, got %s", n.step.text, excerpt(raw))
	default:
		return nil
	}
	return c.fault("expected %v %s %s, got %s", cmp.Or(n.kinds&kindNumber, kindNumber), relation, limit.text, excerpt(raw))
}
