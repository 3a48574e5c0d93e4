package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
)

// kinds is a set of JSON Schema types.
type kinds uint8

const (
	kindObject kinds = 1 << iota
	kindArray
	kindString
	kindInteger
	kindFraction
	kindBoolean
	kindNull
	kindNumber = kindInteger | kindFraction
	kindAny    = kindNull<<1 - 1
)

var kindNames = []struct {
	kinds        kinds
	name, phrase string
}{
	{kindObject, "object", "an object"},
	{kindArray, "array", "an array"},
	{kindString, "string", "a string"},
	{kindNumber, "number", "a number"},
	{kindInteger, "integer", "an integer"},
	{kindBoolean, "boolean", "a boolean"},
	{kindNull, "null", "null"},
}

// kindOf classifies a JSON value by its first byte.
func kindOf(first byte) kinds {
	switch first {
	case '{':
		return kindObject
	case '[':
		return kindArray
	case '"':
		return kindString
	case 't', 'f':
		return kindBoolean
	case 'n':
		return kindNull
	}
	return kindNumber
}

func (k kinds) String() string {
	var phrases []string
	for _, entry := range kindNames {
		if k&entry.kinds == entry.kinds {
			phrases, k = append(phrases, entry.phrase), k&^entry.kinds
		}
	}
	if phrases == nil {
		return "no value"
	}
	return strings.Join(phrases, " or ")
}

// A node is the prepared form of one subschema.
type node struct {
	keywords []keyword // As published, but for the structure that inference adds.
	written  bool      // The keywords are a whole hand-written schema.

	ref      *node // If set, it judges the value in this node's place.
	nullable bool  // Null passes, whatever the rest says.
	full     *validator

	kinds            kinds
	enum             []choice
	minimum, maximum *bound
	step             *bound // Of multipleOf.
	length, count    span   // Of a string; of an array.
	pattern          *regexp.Regexp
	dateTime         bool

	items      *node
	properties []property
	index      map[string]int // Into properties, by name.
	others     *node          // For undeclared keys.
	closed     bool
}

type keyword struct {
	name  string
	value []byte
}

type property struct {
	name     string
	node     *node
	required bool
	noNull   bool   // Null is no value, though the node allows it.
	fallback []byte // The member to add when the key is absent.
}

// A choice is a scalar value of an enum.
type choice struct {
	raw    []byte
	text   string
	number decimal
}

// A span bounds a length. The zero value allows any.
type span struct {
	min, max int
	capped   bool
}

func (s span) holds(n int) bool { return n >= s.min && (!s.capped || n <= s.max) }

func newNode() *node { return &node{kinds: kindAny} }

func typed(name string) *node {
	n := newNode()
	n.setText("type", name)
	return n
}

// target follows references to the node that judges a value.
func (n *node) target() *node {
	for n.ref != nil {
		n = n.ref
	}
	return n
}

func (n *node) allowsNull() bool {
	return n.nullable || n.ref != nil && n.ref.allowsNull() || n.ref == nil && n.kinds&kindNull != 0
}

func (n *node) keyword(name string) []byte {
	for _, k := range n.keywords {
		if k.name == name {
			return k.value
		}
	}
	return nil
}

func (n *node) addProperty(p property) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[p.name] = len(n.properties)
	n.properties = append(n.properties, p)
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
	n.record(name, value)
	switch name {
	case "type":
		return n.setType(value)
	case "enum":
		n.setEnum(jsonx.Elements(value))
	case "const":
		n.setEnum([][]byte{value})
	case "minimum":
		n.minimum, err = numberBound(value)
	case "maximum":
		n.maximum, err = numberBound(value)
	case "multipleOf":
		if n.step, err = numberBound(value); err == nil && n.step.sign <= 0 {
			err = fmt.Errorf("%s is not greater than 0", excerpt(value))
		} else if err == nil && len(n.step.digits) > maxStepDigits {
			n.step = nil
		}
	case "minLength":
		n.length.min, err = size(value)
	case "maxLength":
		n.length.max, err = size(value)
		n.length.capped = true
	case "minItems":
		n.count.min, err = size(value)
	case "maxItems":
		n.count.max, err = size(value)
		n.count.capped = true
	case "pattern":
		text, _ := jsonx.String(value)
		n.pattern, err = regexp.Compile(text)
	}
	return err
}

func (n *node) setType(value []byte) error {
	names := jsonx.Elements(value)
	if names == nil {
		names = [][]byte{value}
	}
	var allowed kinds
next:
	for _, raw := range names {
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

// setEnum leaves an enum that holds objects or arrays to jsonschema-go.
func (n *node) setEnum(values [][]byte) {
	var enum []choice
	var allowed kinds
	for _, raw := range values {
		c, kind := choice{raw: raw, text: string(raw)}, kindOf(raw[0])
		switch kind {
		case kindObject, kindArray:
			return
		case kindString:
			c.text, _ = jsonx.String(raw)
		case kindNumber:
			c.number = parseDecimal(nil, raw)
		}
		enum, allowed = append(enum, c), allowed|kind
	}
	if enum != nil {
		n.enum, n.kinds = enum, n.kinds&allowed
	}
}

func numberBound(value []byte) (*bound, error) {
	if kindOf(value[0]) != kindNumber {
		return nil, fmt.Errorf("%s is not a number", excerpt(value))
	}
	return newBound(string(value)), nil
}

func size(value []byte) (int, error) {
	if kindOf(value[0]) == kindNumber {
		if n, err := strconv.Atoi(string(parseDecimal(nil, value).spell())); err == nil && n >= 0 {
			return n, nil
		}
	}
	return 0, fmt.Errorf("%s is not a whole number of 0 or more", excerpt(value))
}
