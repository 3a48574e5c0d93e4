package schema

import (
	"reflect"
	"slices"
)

// OptionalMarker is the type of the first field of mcp.Optional. The other two
// are Value, a pointer, and Present.
type OptionalMarker struct{}

const optionalValue, optionalPresent = 1, 2

func isOptional(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 3 && t.Field(0).Type == reflect.TypeFor[OptionalMarker]() &&
		readsJSON(t) // A type that is defined as an Optional has none of its methods.
}

// valueType looks through pointers and Optionals. It returns nil for a type that
// points to itself.
func valueType(t reflect.Type) reflect.Type {
	for seen := []reflect.Type{}; t != nil && !slices.Contains(seen, t); t = t.Elem() {
		if seen = append(seen, t); isOptional(t) {
			t = t.Field(optionalValue).Type
		} else if t.Kind() != reflect.Pointer {
			return t
		}
	}
	return nil
}
