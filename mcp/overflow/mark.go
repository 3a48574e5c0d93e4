package overflow

import (
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// Some hosts and programs read one block of a result, or only its structured content. So
// each part that is shortened says so itself, with a note.

const (
	// briefNote is for a part that has little room.
	briefNote = "Shortened."
	markKey   = "_preview"
	// markOverhead is the most that a mark adds to its note, unless earlier previews have taken its key.
	markOverhead = len(`"__preview":"",`)
)

// markText adds a note to plain text, on a line of its own.
func markText(text, note string) string {
	if text != "" && text[len(text)-1] != '\n' {
		text += "\n"
	}
	return text + "[" + note + "]"
}

// markJSON adds a note to compact JSON: as the first member of an object, the last item of a
// list, or the end of a string.
func markJSON(raw []byte, note string) []byte {
	switch raw[0] {
	case '{':
		key := markKey
		for jsonx.Member(raw, key) != nil { // An upstream server has made a preview already.
			key = "_" + key
		}
		return withMember(raw, key, jsonx.AppendString(nil, note))
	case '[':
		return withItem(raw, jsonx.AppendString(nil, "["+note+"]"))
	}
	return slices.Concat(raw[:len(raw)-1], appendEscaped(nil, " ["+note+"]"), raw[len(raw)-1:])
}

func withMember(object []byte, key string, value []byte) []byte {
	return slices.Concat(jsonx.AppendString([]byte("{"), key), []byte(":"), value, commaFor(object), object[1:])
}

func withItem(list, item []byte) []byte {
	return slices.Concat(list[:len(list)-1], commaFor(list), item, []byte("]"))
}

func commaFor(container []byte) []byte {
	if len(container) == len("{}") {
		return nil
	}
	return []byte(",")
}
