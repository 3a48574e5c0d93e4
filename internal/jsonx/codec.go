// Package jsonx holds the JSON settings for protocol messages, and ways to read
// and write objects without reflection. Keys match exactly, duplicates are
// refused, and invalid UTF-8 becomes U+FFFD rather than a lost message.
// With Go 1.27, the JSON v2 module is an alias of the standard library's.
package jsonx

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	lenientText = jsontext.AllowInvalidUTF8(true)
	knownValid  = json.JoinOptions(lenientText, jsontext.AllowDuplicateNames(true))
	encoding    = json.JoinOptions(lenientText, json.Deterministic(true))
)

// Marshal encodes v compactly, with nil slices and maps as [] and {}.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, encoding) }

// Unmarshal decodes data into v, ignoring unknown keys.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, lenientText) }

// AppendRaw checks that raw is one JSON value and appends it on one line.
func AppendRaw(dst, raw []byte) ([]byte, error) {
	return jsontext.AppendFormat(dst, raw, lenientText)
}

// Sorted returns raw with its keys in order and its numbers untouched, so that
// equal values have equal bytes.
func Sorted(raw []byte) ([]byte, error) {
	return jsontext.AppendFormat(nil, raw, lenientText, jsontext.ReorderRawObjects(true))
}

// IsObject reports whether a JSON value is an object.
func IsObject(raw []byte) bool { return jsontext.Value(raw).Kind() == '{' }

// IsAbsent reports whether a JSON value is missing or null.
func IsAbsent(raw []byte) bool { return len(raw) == 0 || string(raw) == "null" }

// IsEmptyList reports whether JSON starts with [], which is how PHP and Lua write an empty object.
func IsEmptyList(data []byte) bool {
	return len(data) > 1 && data[0] == '[' && bytes.HasPrefix(bytes.TrimLeft(data[1:], " \t\r\n"), []byte("]"))
}

// AsObject returns {} for an empty list, and any other value as it is.
func AsObject(raw []byte) []byte {
	if IsEmptyList(raw) {
		return []byte("{}")
	}
	return raw
}

// WithObjects applies [AsObject] to the members of a valid object that have one of the
// keys. It copies the object only if that changes it.
func WithObjects(object []byte, keys ...string) []byte {
	for name, value := range Members(object) {
		if IsEmptyList(value) && slices.Contains(keys, string(name)) {
			return Rewrite(object, func(name string, value []byte) []byte {
				if slices.Contains(keys, name) {
					return AsObject(value)
				}
				return value
			})
		}
	}
	return object
}
