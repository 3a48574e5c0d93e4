package overflow

import (
	"bytes"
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
	comma, last := []byte(","), len(raw)-1
	if len(raw) == len("{}") {
		comma = nil
	}
	switch raw[0] {
	case '{':
		key := markKey
		for jsonx.Member(raw, key) != nil { // An upstream server has made a preview already.
			key = "_" + key
		}
		return slices.Concat([]byte(`{"`+key+`":`), jsonx.AppendString(nil, note), comma, raw[1:])
	case '[':
		return slices.Concat(raw[:last], comma, jsonx.AppendString(nil, "["+note+"]"), raw[last:])
	}
	return slices.Concat(raw[:last], appendEscaped(nil, " ["+note+"]"), raw[last:])
}

// markToFit returns a shortened value with a note in the first place where accepts allows one, or
// nil. It tries the outermost object, and then the values that lose the most.
func markToFit(root *node, s shortened, note string, accepts func([]byte) bool) []byte {
	const maxTries = 8
	var places []*node
	if root.raw[0] == '{' {
		places = append(places, root)
	}
	for _, c := range byLoss(s.cuts) {
		// An item with one more member suits a program better than an item of another type.
		if c.raw[0] == '[' && c.shown > 0 && c.children[0].raw[0] == '{' {
			places = append(places, c.children[0])
		}
		places = append(places, c.node)
	}
	places = slices.DeleteFunc(places, (*node).hasFormat)
	for _, at := range places[:min(len(places), maxTries)] {
		if marked := root.rewrite(s, at, func(raw []byte) []byte { return markJSON(raw, note) }); !bytes.Equal(marked, s.json) && accepts(marked) {
			return marked
		}
	}
	return nil
}

// hasFormat reports whether the string that would hold n's note has a format or an encoding.
// Some clients enforce those, though the server does not.
func (n *node) hasFormat() bool {
	d := n.demands
	switch n.raw[0] {
	case '{':
		d = n.place.Member(markKey).Demands()
	case '[':
		d = n.place.Item(n.total).Demands()
	}
	return d.Format || d.Base64
}
