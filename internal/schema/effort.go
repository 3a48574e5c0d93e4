package schema

import (
	"strconv"

	"github.com/tenon/tenon/internal/jsonx"
)

// An effort is what jsonschema-go may still spend on one value. It tries every
// alternative and quotes the value at every level, so under a recursive schema a
// hundred bytes of input could otherwise take hours.
type effort struct {
	visits int64 // Pairs of a subschema and a value.
	bytes  int64 // Read here, or copied into its errors.
}

// affordable estimates from above, within the same allowance, whether judging a
// value against s takes work in proportion to its size.
func affordable(s *subschema, value []byte) bool {
	size := int64(len(value))
	e := effort{visits: 20_000 + 4*size, bytes: 1<<24 + 256*size}
	return e.spend(s, value, 1)
}

func (e *effort) spend(s *subschema, value []byte, depth int64) bool {
	if s == nil {
		return true
	}
	kind, size := kindOf(value[0]), int64(len(value))
	refused := kind&s.node.kinds == 0 && s.ref == nil
	if e.visits--; refused || kind == kindString {
		e.bytes -= depth * size
	} else if len(s.children) > 0 {
		e.bytes -= size
	}
	if e.visits < 0 || e.bytes < 0 {
		return false
	}
	if refused {
		return true
	}
	all := func(value []byte, list ...*subschema) bool {
		for _, next := range list {
			if !e.spend(next, value, depth+1) {
				return false
			}
		}
		return true
	}
	if len(s.children) == 0 {
		return all(value, s.inPlace...)
	}
	rest := []*subschema{s.child("additionalProperties"), s.child("unevaluatedProperties")}
	var patterns []*subschema
	for pattern := range jsonx.Members(s.node.keyword("patternProperties")) {
		patterns = append(patterns, s.child("patternProperties", string(pattern)))
	}
	for key, member := range jsonx.Members(value) {
		declared := s.child("properties", string(key))
		if !all(member, declared) || !all(member, patterns...) || declared == nil && !all(member, rest...) {
			return false
		}
	}
	rest = []*subschema{s.child("items"), s.child("additionalItems"), s.child("unevaluatedItems"), s.child("contains")}
	for i, element := range jsonx.Elements(value) {
		if at := strconv.Itoa(i); !all(element, s.child("prefixItems", at), s.child("items", at)) || !all(element, rest...) {
			return false
		}
	}
	return all(value, s.inPlace...)
}
