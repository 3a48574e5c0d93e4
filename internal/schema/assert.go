package schema

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// An asserter checks a value that has been read against the keywords that hold no subschema.
type asserter struct {
	budget
	scratch [128]byte // Spares short strings and numbers an allocation.
}

func (a *asserter) text(n *node, raw []byte) error {
	// A JSON string has no more characters than bytes, and at most 12 bytes each.
	size := len(raw) - len(`""`)
	fits := n.length.holds(size) && n.length.holds((size+11)/12)
	if fits && n.enum == nil && n.pattern == nil && n.format == nil && !n.numericText {
		return nil
	}
	text := unquote(a.scratch[:0], raw)
	if n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool { return e.raw[0] == '"' && e.text == string(text) }) {
		return a.unexpected(n, raw)
	}
	if n.format != nil && !n.format.fits(string(text)) {
		return a.unexpected(n, raw)
	}
	if !fits {
		if length := utf8.RuneCount(text); !n.length.holds(length) {
			return a.fault("expected %s, got %d", n.length.describe(length, "character"), length)
		}
	}
	if n.pattern != nil {
		if matched, err := a.matches(n.pattern, text); err != nil {
			return err
		} else if !matched {
			return a.fault("expected a string that matches %s, got %s", shorten(n.pattern.source, maxDetail), excerpt(raw))
		}
	}
	if !n.numericText {
		return nil
	}
	if number := jsontext.Value(bytes.TrimSpace(text)); number.Kind() == '0' && number.IsValid() {
		return a.inBounds(n, parseDecimal(nil, number), raw)
	}
	return a.fault("expected a number, got %s", excerpt(raw))
}

// number also returns the plain digits of an integer such as 1e2, if respell is set.
func (a *asserter) number(n *node, raw []byte, respell bool) (digits []byte, _ error) {
	d := parseDecimal(a.scratch[:0], raw)
	integer := n.kinds&kindFraction == 0
	switch {
	case integer && !d.isInteger():
		return nil, a.unexpected(n, raw)
	case n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool {
		return kindOf(e.raw[0]) == kindNumber && e.number.compare(d) == 0
	}):
		return nil, a.unexpected(n, raw)
	}
	if integer && respell && !isPlainInteger(raw) {
		digits = d.spell()
	}
	return digits, a.inBounds(n, d, raw)
}

func (a *asserter) inBounds(n *node, d decimal, raw []byte) error {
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
		return a.fault("expected a multiple of %s, got %s", n.step.text, excerpt(raw))
	default:
		return nil
	}
	return a.fault("expected %v %s %s, got %s", cmp.Or(n.kinds&kindNumber, kindNumber), relation, limit.text, excerpt(raw))
}

// compareWhole checks an object or an array against enum and uniqueItems.
func (a *asserter) compareWhole(n *node, raw []byte) error {
	if n.ref != nil || raw[0] != '{' && raw[0] != '[' || n.enum == nil && !n.unique {
		return nil
	}
	if err := a.spend(digestCost * len(raw)); err != nil {
		return err
	}
	if n.enum != nil {
		sum := digestOf(raw)
		if !slices.ContainsFunc(n.enum, func(e choice) bool { return e.digest == sum }) {
			return a.unexpected(n, raw)
		}
	}
	if !n.unique {
		return nil
	}
	first := map[digest]int{}
	for i, item := range elements(raw) {
		sum := digestOf(item)
		if j, repeated := first[sum]; repeated {
			return a.childFault(step{index: i}, "expected unique items, got %s as in item %d", excerpt(item), j)
		}
		first[sum] = i
	}
	return nil
}
