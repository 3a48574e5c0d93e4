package openapi

import "strings"

// types is a set of JSON types. The zero set means that the type is not stated.
type types uint8

const (
	typeString types = 1 << iota
	typeInteger
	typeNumber
	typeBoolean
	typeArray
	typeObject
	typeNull
)

// typeNames is in the order of the bits of types.
var typeNames = []string{"string", "integer", "number", "boolean", "array", "object", "null"}

const typeNumeric = typeInteger | typeNumber

// convert returns v if it has one of the types, and reads a string such as "5" as
// JSON if that has. Otherwise it returns nil.
func convert(v value, allowed types) value {
	if allowed == 0 || typeOf(v)&allowed != 0 {
		return v
	}
	if inner := value(strings.TrimSpace(textOf(v))); inner.IsValid() && typeOf(inner)&allowed != 0 {
		return compact(inner)
	}
	return nil
}

func typeOf(v value) types {
	switch v.Kind() {
	case '"':
		return typeString
	case '0':
		return typeNumeric
	case 't', 'f':
		return typeBoolean
	case '[':
		return typeArray
	case '{':
		return typeObject
	case 'n':
		return typeNull
	}
	return 0
}
