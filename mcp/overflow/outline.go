package overflow

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/tenon/tenon/internal/jsonx"
)

const (
	// runBytes is about how much of a list or an object is loaded at a time.
	runBytes = 128 << 10
	// maxOutlineDepth ends the descent into a value, each level of which reads it again.
	maxOutlineDepth = 6
	// maxOutlineKey keeps an outline small. A member with a longer name is loaded whole.
	maxOutlineKey = 1 << 10
)

// An outline is the place of a JSON value in a document. It divides a large list or object
// into runs of entries, each of which can be read by itself.
type outline struct {
	Start  int   `json:"start"`
	End    int   `json:"end"`
	Object bool  `json:"object,omitzero"`
	Runs   []run `json:"runs,omitzero"`
}

// A run starts after the one before it, or after the opening bracket.
type run struct {
	End     int `json:"end"`
	Entries int `json:"entries"`
	// A large value is a run's only entry.
	Key   string   `json:"key,omitzero"`
	Large *outline `json:"large,omitzero"`
}

// outlineOf outlines a block of JSON that starts at an offset.
func outlineOf(block []byte, offset int) outline {
	lead := leadOf(block)
	return outlineAt(block[lead:], offset+lead, 0)
}

func outlineAt(raw []byte, offset, depth int) outline {
	o := outline{Start: offset, End: offset + len(raw)}
	if len(raw) <= runBytes || depth == maxOutlineDepth {
		return o
	}
	o.Object = raw[0] == '{'
	var open run
	start := offset
	add := func(r run) {
		if r.Entries > 0 {
			o.Runs, start = append(o.Runs, r), r.End
		}
		open = run{}
	}
	for name, s := range spans(raw) {
		if s.end-s.start > runBytes && len(name) <= maxOutlineKey {
			add(open)
			add(run{End: offset + s.end, Entries: 1, Key: string(name), Large: new(outlineAt(raw[s.start:s.end], offset+s.start, depth+1))})
		} else if open.End, open.Entries = offset+s.end, open.Entries+1; open.End-start >= runBytes {
			add(open)
		}
	}
	add(open)
	return o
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

// A value is JSON in a document, as it was written. It is loaded when it is needed.
type value struct {
	outline
	doc    *document
	loaded []byte
}

// raw loads all of the value. It is null if that fails.
func (v *value) raw() []byte {
	if v.loaded == nil {
		if v.loaded = bytes.TrimRight(v.doc.load(span{v.Start, v.End}), whiteSpace); len(v.loaded) == 0 {
			v.loaded = []byte("null")
		}
	}
	return v.loaded
}

func (v *value) size() int { return v.End - v.Start }

// kind returns the value's first byte.
func (v *value) kind() byte {
	switch {
	case v.Runs == nil:
		return v.raw()[0]
	case v.Object:
		return '{'
	}
	return '['
}

// count returns how many entries the value has.
func (v *value) count() (n int) {
	if v.Runs == nil {
		for range v.entries(nil) {
			n++
		}
	}
	for _, r := range v.Runs {
		n += r.Entries
	}
	return n
}

// An entry is a member of an object, or an item of a list.
type entry struct {
	value
	index int
	name  []byte // Nil for an item.
}

func (e *entry) key() string {
	if e.name == nil {
		return strconv.Itoa(e.index)
	}
	return string(e.name)
}

// entries yields the entries of a list or an object. If wanted is set, it is given the index and
// the offset that follow each entry or run. What it refuses is neither loaded nor yielded.
func (v *value) entries(wanted func(nextIndex, end int) bool) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		index := 0
		within := func(raw []byte, offset int) bool {
			for name, s := range spans(raw) {
				e := entry{value{outline{Start: offset + s.start, End: offset + s.end}, v.doc, raw[s.start:s.end]}, index, name}
				if index++; !v.doc.ok() || (wanted == nil || wanted(index, e.End)) && !yield(e) {
					return false
				}
			}
			return v.doc.ok()
		}
		if v.Runs == nil {
			within(v.raw(), v.Start)
		}
		start, more := v.Start+1, true
		for _, r := range v.Runs {
			switch {
			case !more:
				return
			case wanted != nil && !wanted(index+r.Entries, r.End):
				index += r.Entries
			case r.Large == nil:
				more = within(v.loadRun(span{start, r.End}), start-1)
			default:
				e := entry{value: value{outline: *r.Large, doc: v.doc}, index: index}
				if index++; v.Object {
					e.name = append([]byte{}, r.Key...)
				}
				more = v.doc.ok() && yield(e)
			}
			start = r.End
		}
	}
}

// loadRun returns a run in brackets, which take the place of the bytes beside it.
func (v *value) loadRun(s span) []byte {
	raw := v.doc.load(span{s.start - 1, s.end + 1})
	if raw == nil {
		return nil
	}
	raw[0], raw[len(raw)-1] = v.kind(), closing(v.kind())
	if rest := bytes.TrimLeft(raw[1:], whiteSpace); rest[0] == ',' {
		rest[0] = ' '
	}
	return raw
}

// appendHead appends a value with only the first entries of what is large in it.
func (v *value) appendHead(dst []byte) []byte {
	const maxItems = 1000
	if v.Runs == nil {
		return append(dst, v.raw()...)
	}
	dst = append(dst, v.kind())
	for e := range v.entries(nil) {
		if e.index >= maxItems || len(dst) > 2*runBytes {
			break
		}
		dst = e.appendHead(e.appendLabel(dst, e.index > 0))
	}
	return append(dst, closing(v.kind()))
}

// appendLabel appends what comes before an entry's value in compact JSON.
func (e *entry) appendLabel(dst []byte, comma bool) []byte {
	if comma {
		dst = append(dst, ',')
	}
	if e.name != nil {
		dst = append(jsonx.AppendString(dst, e.name), ':')
	}
	return dst
}
