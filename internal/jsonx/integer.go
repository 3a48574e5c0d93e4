package jsonx

import (
	"math/big"
	"regexp"
	"strconv"
)

// shortNumber is a JSON number that is cheap to read exactly.
var shortNumber = regexp.MustCompile(`^-?(0|[1-9]\d{0,30})(\.\d{1,30})?([eE][+-]?\d{1,2})?$`)

// Integer returns the integer that a JSON number or string spells exactly, such as 2 for
// 2.0, 2e0 or "2". Peers that store an id in a float or a string echo it in those ways.
func Integer(raw string) (n int64, ok bool) {
	if n, err := strconv.ParseInt(raw, 10, 64); err == nil {
		return n, true
	}
	if text, quoted := String([]byte(raw)); quoted {
		raw = text
	}
	if !shortNumber.MatchString(raw) {
		return 0, false
	}
	value, ok := new(big.Rat).SetString(raw)
	if !ok || !value.IsInt() || !value.Num().IsInt64() {
		return 0, false
	}
	return value.Num().Int64(), true
}
