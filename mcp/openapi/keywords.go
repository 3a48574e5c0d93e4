package openapi

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pb33f/libopenapi/datamodel/low/base"
)

// keywordTypes lists the plain keywords that are published, with the types that each
// constrains.
var keywordTypes = map[string]types{
	"minimum": typeNumeric, "maximum": typeNumeric, "exclusiveMinimum": typeNumeric, "exclusiveMaximum": typeNumeric,
	"multipleOf": typeNumeric, "minLength": typeString, "maxLength": typeString, "pattern": typeString,
	"format": typeString | typeNumeric, "contentEncoding": typeString,
	"minItems": typeArray, "maxItems": typeArray, "uniqueItems": typeArray,
	"minProperties": typeObject, "maxProperties": typeObject,
}

// readKeywords adds the plain keywords of part to s. One whose value is invalid is
// left out, since it would make clients refuse the tool; the API still checks the call.
// It reads the nodes, because the library's model rounds a bound to a float64.
func (s *schema) readKeywords(part node, patterns *patternChecker) {
	for key, n := range part.members() {
		applies, text := keywordTypes[key], n.text()
		if applies == 0 || text == "" {
			continue
		}
		var v value
		switch key {
		case "pattern":
			if patterns.valid(text) {
				v = appendString(nil, text)
			}
		case "format", "contentEncoding":
			v = appendString(nil, text)
		case "uniqueItems":
			if n.isTrue() {
				v = value("true")
			}
		case "minimum", "maximum":
			if exclusive := "exclusiveM" + key[1:]; part.get(exclusive).isTrue() {
				key = exclusive
			}
			v, _ = numberOf(n)
		case "exclusiveMinimum", "exclusiveMaximum":
			v, _ = numberOf(n)
		case "multipleOf":
			if exact, f := numberOf(n); f > 0 {
				v = exact
			}
		default: // A length or a count.
			if exact, f := numberOf(n); exact != nil && f >= 0 && f <= math.MaxInt32 {
				v = strconv.AppendInt(nil, int64(f), 10)
			}
		}
		if v != nil {
			s.constrain(keyword{member{key, v}, applies})
		}
	}
}

// numberOf reads a number, quoted or not. It returns nil for anything else.
func numberOf(n node) (value, float64) {
	v := convert(n.json(), typeNumber)
	f, err := strconv.ParseFloat(string(v), 64)
	if err != nil {
		return nil, 0
	}
	return v, f
}

// constrain adds a keyword. Of two bounds it keeps the tighter, and of others the first.
func (s *schema) constrain(k keyword) {
	i := slices.IndexFunc(s.keywords, func(old keyword) bool { return old.key == k.key })
	if i < 0 {
		s.keywords = append(s.keywords, k)
		return
	}
	old, _ := strconv.ParseFloat(string(s.keywords[i].value), 64)
	next, _ := strconv.ParseFloat(string(k.value), 64)
	if name := strings.ToLower(k.key); strings.Contains(name, "min") && next > old || strings.Contains(name, "max") && next < old {
		s.keywords[i] = k
	}
}

// statedValues are the enum or const, and the default, of one part of a schema.
type statedValues struct {
	listed   []node
	fallback node
}

func valuesIn(m *base.Schema) statedValues {
	if constant := m.Const.Value; constant != nil {
		return statedValues{[]node{{constant}}, node{m.Default.Value}}
	}
	return statedValues{node{m.Enum.ValueNode}.list(), node{m.Default.Value}}
}

// readValues reads enum, const and default, once the type is known.
func (s *schema) readValues(parts []statedValues) {
	for _, part := range parts {
		s.restrictTo(part.listed)
		if part.fallback.exists() && s.fallback == nil {
			s.fallback = s.valueOf(part.fallback)
		}
	}
	if s.enum == nil {
		return
	}
	var listed types
	for _, v := range s.enum {
		listed |= typeOf(v)
	}
	if s.types == 0 && listed&^typeNull == typeString {
		s.types = listed
	}
	if listed&typeNull == 0 && s.types != typeNull {
		s.types &^= typeNull
	}
}

// restrictTo narrows the enum to the listed values.
func (s *schema) restrictTo(listed []node) {
	var values []value
	seen := map[string]bool{}
	for _, n := range listed {
		if v := s.valueOf(n); v != nil && !seen[string(v)] {
			seen[string(v)] = true
			values = append(values, v)
		}
	}
	if s.enum == nil {
		s.enum = values
	} else if common := slices.DeleteFunc(slices.Clone(s.enum), func(v value) bool { return !seen[string(v)] }); len(common) > 0 {
		s.enum = common
	}
}

// valueOf returns n as a value of the schema's type, or nil if it cannot be one.
func (s *schema) valueOf(n node) value {
	if s.types&^typeNull == typeString && n.text() != "" { // YAML reads an unquoted 1.0 or 007 as a number.
		return appendString(nil, n.text())
	}
	return convert(n.json(), s.types)
}
