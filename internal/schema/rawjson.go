package schema

import (
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// unquote appends the text of a valid JSON string.
func unquote(dst, raw []byte) []byte {
	dst, _ = jsontext.AppendUnquote(dst, raw) // The only error reports a U+FFFD replacement.
	return dst
}

// elements yields the items of a valid array one at a time, and nothing for any other value.
func elements(array []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if array[0] != '[' {
			return
		}
		r := jsonx.NewReader(array, true)
		defer r.Close()
		_, _ = r.Open()
		for i := 0; r.PeekKind() != ']'; i++ {
			if item, err := r.Value(); err != nil || !yield(i, item) {
				return
			}
		}
	}
}

func allStrings(array []byte) bool {
	return array[0] == '[' && !slices.ContainsFunc(jsonx.Elements(array), func(e []byte) bool { return e[0] != '"' })
}

// valueAt returns the part of a document that a pointer names, or nil.
func valueAt(value []byte, pointer jsontext.Pointer) []byte {
	for token := range pointer.Tokens() {
		list := jsonx.Elements(value)
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		} else {
			value = jsonx.Member(value, token)
		}
	}
	return value
}

// compact puts valid JSON on one line.
func compact(raw []byte) ([]byte, error) {
	return jsontext.AppendFormat(nil, raw, jsontext.AllowInvalidUTF8(true))
}
