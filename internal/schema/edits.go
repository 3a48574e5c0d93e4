package schema

import (
	"bytes"
	"slices"
)

// Checked holds normalised arguments. Both fields may alias the input.
type Checked struct {
	Args  []byte // With defaults: what a handler gets.
	Given []byte // Without defaults: what the client said.
	// StructBytes is the memory of the structs that Args will be decoded into, if the
	// schema was inferred from them.
	StructBytes int
}

// An edit replaces a range of the input.
type edit struct {
	start, end int
	with       *Checked // The replacement, with and without defaults. Nil deletes.
}

func (e edit) text(defaults bool) []byte {
	switch {
	case e.with == nil:
		return nil
	case defaults:
		return e.with.Args
	}
	return e.with.Given
}

// edits are in the order of the input, and do not overlap.
type edits []edit

// apply rewrites data, which starts at offset base of the input. It returns
// data itself if nothing changes.
func (list edits) apply(data []byte, base int, defaults bool) []byte {
	size, changed := len(data), false
	for _, e := range list {
		added := len(e.text(defaults))
		size, changed = size+added-(e.end-e.start), changed || added > 0 || e.end > e.start
	}
	if !changed {
		return data
	}
	out, done := make([]byte, 0, size), 0
	for _, e := range list {
		out = append(append(out, data[done:e.start-base]...), e.text(defaults)...)
		done = e.end - base
	}
	return append(out, data[done:]...)
}

func (list edits) both(data []byte) Checked {
	given := list.apply(data, 0, false)
	if slices.ContainsFunc(list, func(e edit) bool { return len(e.text(true)) != len(e.text(false)) }) {
		return Checked{Args: list.apply(data, 0, true), Given: given}
	}
	return Checked{Args: given, Given: given}
}

// A memberList keeps an object's commas right as members come and go.
type memberList struct {
	end           int // Of the last member, or of the opening brace.
	kept, dropped bool
}

// drop removes the member that ends at end, with the comma before it.
func (m *memberList) drop(list *edits, end int) {
	if last := len(*list) - 1; last >= 0 && (*list)[last].end == m.end && (*list)[last].with == nil {
		(*list)[last].end = end
	} else {
		*list = append(*list, edit{start: m.end, end: end})
	}
	m.end, m.dropped = end, true
}

// keep notes that the next member stays. If it is the first to, its comma goes.
func (m *memberList) keep(list *edits, data []byte) {
	if m.dropped && !m.kept {
		m.drop(list, m.end+separators(data[m.end:]))
	}
	m.kept = true
}

// A fallback is the member to add when a key is absent.
type fallback struct {
	value        []byte
	first, later Checked // Without and with a comma before it.
}

func (m *memberList) addDefault(list *edits, f *fallback) {
	with := &f.first
	if m.kept {
		with = &f.later
	}
	*list = append(*list, edit{m.end, m.end, with})
	m.kept = true
}

// separators counts the bytes before the next token.
func separators(data []byte) int { return len(data) - len(bytes.TrimLeft(data, " \t\r\n,:")) }
