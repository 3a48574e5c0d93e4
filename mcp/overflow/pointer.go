package overflow

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A root is JSON that a pointer can select from.
type root struct {
	value
	block int // Zero for structured content beside the text.
}

func (r *root) name() string {
	if r.block == 0 {
		return "the structured content"
	}
	return "block " + strconv.Itoa(r.block)
}

// A selection is a value, and the pointer to build on.
type selection struct {
	value
	pointer string
}

// selectIn returns what a pointer selects in the first root that has it. The remark names other
// roots that have it too.
func selectIn(roots iter.Seq[root], pointer string) (found selection, remark string, err error) {
	const maxNamed = 4
	if !strings.HasPrefix(pointer, "/") {
		return found, "", fmt.Errorf("pointer %s must start with a slash, as in /items/0", clip(pointer, 100))
	}
	var names []string
	var nearest root // Where the pointer got furthest.
	tried := 0
	for r := range roots {
		tried++
		s, whole := resolve(r.value, pointer)
		if len(names) == 0 && (whole || tried == 1 || len(s.pointer) > len(found.pointer)) {
			found, nearest = s, r
		}
		if whole {
			if names = append(names, r.name()); len(names) > maxNamed {
				names[maxNamed] = "more"
				break
			}
		}
	}
	switch {
	case tried == 0:
		err = errors.New("this result is not JSON, so a pointer selects nothing; use an offset or a pattern")
	case len(names) == 0 && tried == 1:
		err = fmt.Errorf("pointer %s selects nothing: %s", clip(pointer, 100), found.describe())
	case len(names) == 0:
		err = fmt.Errorf("pointer %s selects nothing in any of %d JSON values: in %s, %s", clip(pointer, 100), tried, nearest.name(), found.describe())
	case len(names) > 1:
		remark = fmt.Sprintf(" This is from %s. The pointer also fits %s; set block, or add %s to the uri for structured content.",
			names[0], strings.Join(names[1:], ", "), structuredSuffix)
	}
	return found, remark, err
}

// resolve follows a JSON Pointer as far as it leads, and reports whether that is to its end. "/"
// selects the root, unless that has a member with an empty name.
func resolve(root value, pointer string) (s selection, whole bool) {
	s.value = root
	for token := range strings.SplitSeq(pointer[1:], "/") {
		key := strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
		child, ok := s.child(key)
		if !ok {
			return s, pointer == "/"
		}
		s = selection{child, childPointer(s.pointer, key)}
	}
	return s, true
}

func (s *selection) child(key string) (value, bool) {
	if s.kind() == '{' {
		return s.member(key)
	}
	if index, err := strconv.Atoi(key); err == nil {
		for e := range s.entries(func(nextIndex, _ int) bool { return nextIndex > index }) {
			return e.value, e.key() == key
		}
	}
	return value{}, false
}

// describe says what a pointer can select within the value.
func (s *selection) describe() string {
	const maxNames = 30
	switch s.kind() {
	case '[':
		return fmt.Sprintf("%s has %d items, counted from 0", placeName(s.pointer), s.count())
	case '{':
		var names []string
		for e := range s.entries(nil) {
			if names = append(names, childPointer("", e.key())[1:]); len(names) == maxNames { // As a pointer must spell it.
				break
			}
		}
		return fmt.Sprintf("%s has %d members: %s", placeName(s.pointer), s.count(), clip(strings.Join(names, ", "), 400))
	}
	return placeName(s.pointer) + " is neither an object nor a list"
}

// roots yields those of the blocks from first to last that are JSON.
func (d *document) roots(first, last int) iter.Seq[root] {
	const rowsAtOnce = 4096
	return func(yield func(root) bool) {
		x := &d.index
		var rows []byte
		for block, last := max(first, 1), min(last, x.Blocks); block <= last; block, rows = block+1, rows[rowBytes:] {
			if at := x.RowsAt + (block-1)*rowBytes; len(rows) == 0 {
				rows = d.loadFrom(d.tables, span{at, at + min(last-block+1, rowsAtOnce)*rowBytes})
			}
			if !d.ok() {
				return
			}
			o := outline{Start: int(binary.BigEndian.Uint32(rows)), End: int(binary.BigEndian.Uint32(rows[4:]))}
			if i, ok := slices.BinarySearchFunc(x.Large, o.Start, func(l outline, start int) int { return l.Start - start }); ok {
				o = x.Large[i]
			}
			if o.End > 0 && !yield(root{value{outline: o, doc: d}, block}) {
				return
			}
		}
	}
}
