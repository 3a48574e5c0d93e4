package overflow

import (
	"bytes"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
)

const (
	// runBytes is about how much of a text or a large value is loaded at a time. A kept value has
	// under 1 GiB, so the number of a run fits in two bytes.
	runBytes = 64 << 10
	// largeBytes is the most that a value has if it is loaded whole.
	largeBytes = 2 * runBytes
	// maxOutlineDepth ends the descent into a value, each level of which reads it again.
	maxOutlineDepth = 12
	// maxOutlineKey keeps an outline small. A member with a longer name is loaded whole.
	maxOutlineKey = 1 << 10
)

// An outline is the place of a JSON value in a document. It divides a large list, object or
// string into runs, each of which can be read by itself.
type outline struct {
	Start int    `json:"start"`
	End   int    `json:"end"`
	Kind  string `json:"kind,omitzero"` // The first byte of a value with runs.
	Runs  []run  `json:"runs,omitzero"`
	Names []int  `json:"names,omitzero"` // The bounds of an object's nameTable.
}

// A run starts after the one before it, or after the opening bracket or quote.
type run struct {
	End     int `json:"end"`
	Entries int `json:"entries"`        // Members, items or characters.
	Bytes   int `json:"bytes,omitzero"` // Of a string's run once it is decoded.
	// A large value is a run's only entry.
	Key   string   `json:"key,omitzero"`
	Large *outline `json:"large,omitzero"`
}

func entriesIn(runs []run) (n int) {
	for _, r := range runs {
		n += r.Entries
	}
	return n
}

// outline outlines a block of JSON that starts at an offset.
func (w *indexer) outline(block []byte, offset int) outline {
	lead := leadOf(block)
	return w.outlineAt(bytes.TrimRight(block[lead:], whiteSpace), offset+lead, 0)
}

func (w *indexer) outlineAt(raw []byte, offset, depth int) outline {
	o := outline{Start: offset, End: offset + len(raw)}
	switch {
	case len(raw) <= largeBytes:
	case raw[0] == '"':
		o.Kind, o.Runs = `"`, stringRuns(raw[1:len(raw)-1], offset+1)
	case isContainer(raw[0]) && depth < maxOutlineDepth:
		w.addEntries(&o, raw, depth)
	}
	return o
}

func (w *indexer) addEntries(o *outline, raw []byte, depth int) {
	o.Kind = string(raw[:1])
	names := make(nameTable, len(raw)/runBytes/4+1)
	var open run
	start := o.Start
	add := func(r run) {
		if r.Entries > 0 {
			o.Runs, start = append(o.Runs, r), r.End
		}
		open = run{}
	}
	for name, s := range spans(raw) {
		large := s.end-s.start > largeBytes && len(name) <= maxOutlineKey
		if large {
			add(open)
		}
		if raw[0] == '{' {
			names.add(name, len(o.Runs))
		}
		if open.End, open.Entries = o.Start+s.end, open.Entries+1; large {
			open.Key, open.Large = string(name), new(w.outlineAt(raw[s.start:s.end], o.Start+s.start, depth+1))
		}
		if open.End-start >= runBytes {
			add(open)
		}
	}
	if add(open); raw[0] == '{' && len(o.Runs) > 1 {
		o.Names = w.names(names)
	}
}

// stringRuns divides what lies between a string's quotes. It splits no character and no escape.
func stringRuns(text []byte, offset int) (runs []run) {
	endsPair := func(rest []byte) bool {
		r, _ := codeUnit(rest)
		return 0xdc00 <= r && r <= 0xdfff
	}
	var quoted []byte
	for start, end := 0, 0; end < len(text); start = end {
		for end < len(text) && (end-start < runBytes || !utf8.RuneStart(text[end]) || endsPair(text[end:])) {
			switch {
			case text[end] != '\\':
				end++
			case text[end+1] == 'u':
				end += len(`\u0000`)
			default:
				end += len(`\n`)
			}
		}
		quoted = append(append(append(quoted[:0], '"'), text[start:end]...), '"')
		decoded, _ := jsonx.String(quoted)
		runs = append(runs, run{End: offset + end, Entries: chars(decoded), Bytes: len(decoded)})
	}
	return runs
}

// mostLoaded returns the size of the largest piece that reading the value can load.
func (o *outline) mostLoaded() (most int) {
	if o.Runs == nil {
		return o.End - o.Start
	}
	start := o.Start
	for _, r := range o.Runs {
		size := r.End - start
		if start = r.End; r.Large != nil {
			size = r.Large.mostLoaded()
		}
		most = max(most, size)
	}
	return most
}
