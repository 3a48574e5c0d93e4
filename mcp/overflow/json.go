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

// asJSON returns text as bytes and in compact form if it is a JSON object, array or string, or
// else nil.
func asJSON(text string) (written, short []byte) {
	value := strings.TrimLeft(text, beforeJSON)
	if value == "" || !strings.Contains(`{["`, value[:1]) {
		return nil, nil
	}
	written = []byte(text)
	if short = compact(written[leadOf(written):]); short == nil {
		return nil, nil
	}
	return written, short
}

// compact returns nil for invalid JSON. It allows a repeated key, which a file may have.
func compact(raw []byte) []byte { return reformat(raw, true) }

// reformat returns JSON as the server would write it, or nil if it is invalid.
func reformat(raw []byte, allowDuplicates bool) []byte {
	options := []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(allowDuplicates)}
	if len(raw) <= 64<<10 { // This uses a pooled buffer, which would grow many times for more.
		short, err := jsontext.AppendFormat(nil, raw, options...)
		if err != nil {
			return nil
		}
		return short
	}
	// An encoder writes straight into a Buffer, and grows one that has less than a quarter to spare.
	short := bytes.NewBuffer(make([]byte, 0, len(raw)+len(raw)/4+2))
	if jsontext.NewEncoder(short, options...).WriteValue(raw) != nil {
		return nil
	}
	return bytes.TrimSuffix(short.Bytes(), []byte("\n"))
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

// A span is a range of bytes.
type span struct{ start, end int }
