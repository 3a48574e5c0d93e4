package openapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is JSON as it was written, so its numbers stay exact and its keys in order.
type value = jsontext.Value

// A member is a key of an object with its value, or an element of a list.
type member struct {
	key   string
	value value
}

// membersOf returns the members of a valid object or list, and none for a scalar.
func membersOf(v value) []member {
	if !isComposite(v) {
		return nil
	}
	var members []member
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var m member
		if v.Kind() == '{' {
			key, _ := dec.ReadValue() // An error recurs in the next read.
			m.key = textOf(key)
		}
		if m.value, err = dec.ReadValue(); err == nil {
			end := int(dec.InputOffset())
			m.value = v[end-len(m.value) : end : end]
			members = append(members, m)
		}
	}
	return members
}

// itemsOf returns the items of a list, or any other value alone.
func itemsOf(v value) []value {
	if v.Kind() != '[' {
		return []value{v}
	}
	var items []value
	for _, m := range membersOf(v) {
		items = append(items, m.value)
	}
	return items
}

func isComposite(v value) bool { return v.Kind() == '{' || v.Kind() == '[' }

// textOf returns a string's content, "" for null, and the JSON of anything else.
func textOf(v value) string {
	switch v.Kind() {
	case 'n':
		return ""
	case '"':
		text, _ := jsontext.AppendUnquote(nil, v) // Invalid UTF-8 becomes U+FFFD.
		return string(text)
	}
	return string(compact(v))
}

// compact removes the spaces from JSON, and returns anything else unchanged.
func compact(v value) value {
	var out bytes.Buffer
	if json.Compact(&out, v) != nil {
		return v
	}
	return out.Bytes()
}

func appendString(out value, text string) value {
	out, _ = jsontext.AppendQuote(out, text) // Invalid UTF-8 becomes U+FFFD.
	return out
}

// appendComma starts the next member of the object or list that out ends in.
func appendComma(out value) value {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

func appendKey(out value, key string) value {
	return append(appendString(appendComma(out), key), ':')
}

func objectOf(members []member) value {
	out := value{'{'}
	for _, m := range members {
		out = append(appendKey(out, m.key), m.value...)
	}
	return append(out, '}')
}

func listOf(values []value) value {
	out := value{'['}
	for _, v := range values {
		out = append(appendComma(out), v...)
	}
	return append(out, ']')
}

func decodeBase64(v value) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(textOf(v), "=\r\n"))
	if err != nil {
		return nil, fmt.Errorf("it must be base64: %w", err)
	}
	return data, nil
}
