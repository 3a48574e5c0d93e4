package schema

import "strings"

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
