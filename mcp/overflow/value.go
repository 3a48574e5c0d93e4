package overflow

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"strconv"

	"github.com/tenon/tenon/internal/jsonx"
)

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
	if v.Kind == "" {
		return v.raw()[0]
	}
	return v.Kind[0]
}

// count returns how many entries the value has.
func (v *value) count() (n int) {
	if v.Runs != nil {
		return entriesIn(v.Runs)
	}
	for range v.entries(nil) {
		n++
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
		start, more := v.Start+1, isContainer(v.kind())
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
				if index++; v.kind() == '{' {
					e.name = append([]byte{}, r.Key...)
				}
				more = v.doc.ok() && yield(e)
			}
			start = r.End
		}
	}
}

// member returns the first member with a name. Of a large object it loads only the runs that may have it.
func (v *value) member(name string) (value, bool) {
	var wanted func(_, end int) bool
	if len(v.Names) > 1 {
		runs := v.doc.runsWith(v.Names, name)
		wanted = func(_, end int) bool {
			i, _ := slices.BinarySearchFunc(v.Runs, end, func(r run, end int) int { return r.End - end })
			return slices.Contains(runs, i)
		}
	}
	for e := range v.entries(wanted) {
		if string(e.name) == name {
			return e.value, true
		}
	}
	return value{}, false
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
	if v.kind() == '"' {
		return jsonx.AppendString(dst, v.stringRun(0)+"…")
	}
	dst = append(dst, v.kind())
	for e := range v.entries(nil) {
		if e.index >= maxItems || len(dst) > largeBytes {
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

// runsWith looks a name up in the nameTable that has the given bounds.
func (d *document) runsWith(bounds []int, name string) (runs []int) {
	bucket, check := hashName([]byte(name), len(bounds)-1)
	for members := d.loadFrom(d.tables, span{bounds[bucket], bounds[bucket+1]}); len(members) >= 4; members = members[4:] {
		if binary.BigEndian.Uint16(members) == check {
			runs = append(runs, int(binary.BigEndian.Uint16(members[2:])))
		}
	}
	return slices.Compact(runs)
}
