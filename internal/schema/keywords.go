package schema

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tenon/tenon/internal/jsonx"
)

// plainAssertions lists the keywords that set enforces.
var plainAssertions = map[string]bool{
	"type": true, "enum": true, "const": true, "pattern": true, "uniqueItems": true,
	"minimum": true, "maximum": true, "exclusiveMinimum": true, "exclusiveMaximum": true, "multipleOf": true,
	"minLength": true, "maxLength": true, "minItems": true, "maxItems": true, "minProperties": true, "maxProperties": true,
}

// keywordKinds gives the type of a keyword's value, where set has no closer check.
var keywordKinds = map[string]kinds{
	"$schema": kindString, "$id": kindString, "$ref": kindString, "$dynamicRef": kindString, "$anchor": kindString,
	"$dynamicAnchor": kindString, "$comment": kindString, "title": kindString, "description": kindString,
	"format": kindString, "pattern": kindString, "contentEncoding": kindString, "contentMediaType": kindString,
	"deprecated": kindBoolean, "readOnly": kindBoolean, "writeOnly": kindBoolean, "uniqueItems": kindBoolean,
	"enum": kindArray, "examples": kindArray, "dependentRequired": kindObject,
	"minimum": kindNumber, "maximum": kindNumber, "multipleOf": kindNumber,
}

func typed(name string) *node {
	n := newNode()
	n.setText("type", name)
	return n
}

// record publishes a keyword without enforcing it.
func (n *node) record(name string, value []byte) {
	if i := slices.IndexFunc(n.keywords, func(k keyword) bool { return k.name == name }); i >= 0 {
		n.keywords[i].value = value
	} else {
		n.keywords = append(n.keywords, keyword{name, value})
	}
}

// setText is set for a string that is known to suit the keyword.
func (n *node) setText(name, text string) { _ = n.set(name, jsonx.AppendString(nil, text)) }

// set publishes a keyword, and enforces it if it holds no subschema.
func (n *node) set(name string, value []byte) (err error) {
	if want, known := keywordKinds[name]; known && kindOf(value[0]) != want {
		return fmt.Errorf("%s is not %v", excerpt(value), want)
	}
	n.record(name, value)
	switch name {
	case "type":
		return n.setType(value)
	case "nullable": // From OpenAPI 3.0.
		n.nullable = string(value) == "true"
	case "enum":
		n.setEnum(jsonx.Elements(value))
	case "const":
		n.setEnum([][]byte{value})
	case "minimum":
		n.minimum = newBound(string(value))
	case "maximum":
		n.maximum = newBound(string(value))
	case "exclusiveMinimum":
		n.above, err = exclusiveBound(value)
	case "exclusiveMaximum":
		n.below, err = exclusiveBound(value)
	case "multipleOf":
		if n.step = newBound(string(value)); n.step.sign <= 0 {
			err = fmt.Errorf("%s is not greater than 0", excerpt(value))
		}
	case "minLength", "maxLength":
		err = n.length.set(name, value)
	case "minItems", "maxItems":
		err = n.count.set(name, value)
	case "minProperties", "maxProperties":
		err = n.keys.set(name, value)
	case "minContains", "maxContains":
		_, err = size(value)
	case "uniqueItems":
		n.unique = string(value) == "true"
	case "required":
		_, err = names(value)
	case "pattern":
		text, _ := jsonx.String(value)
		n.pattern, err = compilePattern(text)
	}
	return err
}

func (s *span) set(keyword string, value []byte) (err error) {
	if keyword[:3] == "min" {
		s.min, err = size(value)
	} else {
		s.max, err = size(value)
		s.capped = true
	}
	return err
}

func (n *node) setType(value []byte) error {
	list := [][]byte{value}
	if value[0] == '[' {
		list = jsonx.Elements(value)
	}
	var allowed kinds
next:
	for _, raw := range list {
		name, _ := jsonx.String(raw)
		for _, entry := range kindNames {
			if entry.name == name {
				allowed |= entry.kinds
				continue next
			}
		}
		return fmt.Errorf("%s is not a JSON Schema type", excerpt(raw))
	}
	n.kinds &= allowed
	return nil
}

// setEnum allows only the values that an earlier enum or const allows too.
func (n *node) setEnum(values [][]byte) {
	var enum []choice
	var allowed kinds
	for _, raw := range values {
		if n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool { return digestOf(e.raw) == digestOf(raw) }) {
			continue
		}
		c, kind := choice{raw: raw, text: string(raw)}, kindOf(raw[0])
		switch kind {
		case kindObject, kindArray:
			c.digest = digestOf(raw)
		case kindString:
			c.text, _ = jsonx.String(raw)
		case kindNumber:
			c.number = parseDecimal(nil, raw)
		}
		enum, allowed = append(enum, c), allowed|kind
	}
	n.enum, n.kinds = enum, n.kinds&allowed
}

func exclusiveBound(value []byte) (*bound, error) {
	switch kindOf(value[0]) {
	case kindNumber:
		return newBound(string(value)), nil
	case kindBoolean:
		return nil, fmt.Errorf("%s is not a number; give the bound itself, since only draft-04 and OpenAPI 3.0 take a boolean", value)
	}
	return nil, fmt.Errorf("%s is not a number", excerpt(value))
}

// size reads a count. One that no value could reach is lowered to what an int holds.
func size(value []byte) (int, error) {
	if kindOf(value[0]) == kindNumber {
		if d := parseDecimal(nil, value); d.sign >= 0 && d.isInteger() {
			if n, err := strconv.Atoi(string(d.spell())); err == nil {
				return n, nil
			}
			return math.MaxInt, nil
		}
	}
	return 0, fmt.Errorf("%s is not a whole number of 0 or more", excerpt(value))
}

// names reads a list of keys, which may be missing.
func names(value []byte) (list []string, err error) {
	if value == nil {
		return nil, nil
	}
	if !allStrings(value) {
		return nil, fmt.Errorf("%s is not an array of property names", excerpt(value))
	}
	for _, raw := range elements(value) {
		name, _ := jsonx.String(raw)
		list = append(list, name)
	}
	return list, nil
}
