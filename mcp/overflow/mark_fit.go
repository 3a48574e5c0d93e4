package overflow

import (
	"bytes"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
)

// A spot is a value that shortened JSON shows.
type spot struct {
	raw     []byte
	start   int
	place   schema.Place
	pointer string
	cut     bool
	entries int
}

// A way returns a spot with a note in it, or nil if it does not suit the spot.
type way func(s *spot, note string) []byte

// ways are in order of how little their mark looks like data. Those that add an entry come
// before those that change a value which is shown whole.
var ways = []way{
	func(s *spot, note string) []byte {
		return s.markIf(s.hasFreeKeys() && isFree(s.place.Member(markKey)), note)
	},
	func(s *spot, note string) []byte { return s.markIf(s.cut && s.isFreeString(), note) },
	func(s *spot, note string) []byte { return s.markIf(s.cut && s.hasFreeItems(), note) },
	addRow,
	addKey,
	func(s *spot, note string) []byte { return s.markIf(s.hasFreeItems(), note) },
	func(s *spot, note string) []byte {
		return s.markIf(s.isFreeString() && bytes.Contains(s.raw, []byte(" ")), note)
	}, // Prose, and no id.
	func(s *spot, note string) []byte { return s.markIf(s.isFreeString(), note) },
	changeKey,
}

// markToFit returns a shortened value with a note in the best place that the contract allows, or nil.
func markToFit(short shortened, note string, c contract) []byte {
	const maxTries = 64 // For each way. A try validates the whole preview.
	spots, opened := []*spot{{raw: short.json, place: c.validator.Root()}}, 0
	cuts := map[string]bool{}
	for _, cut := range short.cuts {
		cuts[cut.pointer()] = true
	}
	for _, way := range ways {
		var tried []schema.Place
		for i := 0; i < len(spots) && len(tried) < maxTries; i++ { // The outermost come first.
			s := spots[i]
			if i == opened {
				s.cut = cuts[s.pointer]
				spots, opened = s.appendEntries(spots), opened+1
			}
			if slices.ContainsFunc(tried, s.place.Equal) {
				continue
			}
			if marked := way(s, note); marked != nil {
				if marked = slices.Concat(short.json[:s.start], marked, short.json[s.start+len(s.raw):]); c.accepts(marked) {
					return marked
				}
				tried = append(tried, s.place)
			}
		}
	}
	return nil
}

func (s *spot) appendEntries(spots []*spot) []*spot {
	for name, at := range spans(s.raw) {
		key, place := entryAt(s.place, s.raw[0], name, s.entries)
		s.entries++
		spots = append(spots, &spot{raw: s.raw[at.start:at.end], start: s.start + at.start, place: place, pointer: childPointer(s.pointer, key)})
	}
	return spots
}

func (s *spot) markIf(suits bool, note string) []byte {
	if !suits {
		return nil
	}
	return markJSON(s.raw, note)
}

// isFree reports whether a string has no format and no encoding. Some clients enforce those,
// though the server does not.
func isFree(p schema.Place) bool {
	d := p.Demands()
	return !d.Format && !d.Base64
}

func (s *spot) isFreeString() bool { return s.raw[0] == '"' && isFree(s.place) }
func (s *spot) hasFreeItems() bool { return s.raw[0] == '[' && isFree(s.place.Item(s.entries)) }
func (s *spot) hasFreeKeys() bool  { return s.raw[0] == '{' && isFree(s.place.Names()) }

// addRow ends a list of lists with a row that holds only the note.
func addRow(s *spot, note string) []byte {
	if !s.cut || s.raw[0] != '[' || !isFree(s.place.Item(s.entries).Item(0)) {
		return nil
	}
	return withItem(s.raw, markJSON([]byte("[]"), note))
}

// addKey starts a map with the note as a key, and an empty value of the type of its first.
func addKey(s *spot, note string) []byte {
	if s.hasFreeKeys() {
		for _, first := range spans(s.raw) {
			empty, ok := map[byte]string{'{': "{}", '[': "[]", 't': "false", 'f': "false", 'n': "null"}[s.raw[first.start]]
			if !ok {
				empty = "0"
			}
			return withMember(s.raw, "["+note+"]", []byte(empty))
		}
	}
	return nil
}

// changeKey ends a map's first key with the note.
func changeKey(s *spot, note string) []byte {
	if s.hasFreeKeys() {
		for name, first := range spans(s.raw) {
			return slices.Concat([]byte("{"), markJSON(jsonx.AppendString(nil, name), note), s.raw[first.start-len(":"):])
		}
	}
	return nil
}
