package overflow

import (
	"bytes"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// All JSON in this package is valid, once asJSON or limiter.shorten has passed it.

const (
	whiteSpace = " \t\r\n"
	// beforeJSON may come first in a file that holds JSON.
	beforeJSON = "\ufeff" + whiteSpace
)

func leadOf(block []byte) int { return len(block) - len(bytes.TrimLeft(block, beforeJSON)) }

// asJSON returns text in compact form if it is a JSON object, array or string, or else nil.
func asJSON(text string) []byte {
	text = strings.TrimLeft(text, beforeJSON)
	if text == "" || !strings.Contains(`{["`, text[:1]) {
		return nil
	}
	return compact([]byte(text))
}

// compact returns nil for invalid JSON. It allows a repeated key, which a file may have.
func compact(raw []byte) []byte {
	short, err := jsontext.AppendFormat(nil, raw, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil
	}
	return short
}

// isContainer reports whether a value's first byte starts an object or a list.
func isContainer(kind byte) bool { return kind == '{' || kind == '[' }

func closing(kind byte) byte {
	if kind == '{' {
		return '}'
	}
	return ']'
}

// entryUnit names the entries of a container.
func entryUnit(kind byte) string {
	if kind == '{' {
		return "members"
	}
	return "items"
}

// spans yields the place of each value in an object or a list, with its name or nil.
func spans(raw []byte) iter.Seq2[[]byte, span] {
	return func(yield func([]byte, span) bool) {
		if len(raw) == 0 || !isContainer(raw[0]) {
			return
		}
		r := jsonx.NewReader(raw, true)
		defer r.Close()
		_, err := r.Open()
		for err == nil && r.PeekKind() != jsontext.Kind(closing(raw[0])) {
			var name, value []byte
			if raw[0] == '{' {
				name, _ = r.Name() // Reading the value fails too.
			}
			value, err = r.Value()
			if end := int(r.InputOffset()); err == nil && !yield(name, span{end - len(value), end}) {
				return
			}
		}
	}
}

func childPointer(pointer, key string) string {
	return pointer + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// placeName names the value at a pointer in a notice.
func placeName(pointer string) string {
	if pointer == "" {
		return "/"
	}
	return clip(pointer, 80)
}
