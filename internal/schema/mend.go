package schema

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// An edit replaces a range of the input.
type edit struct {
	start, end  int
	given, args []byte // The replacement, without and with defaults.
}

// edits are in the order of the input, and do not overlap.
type edits []edit

// apply rewrites data, which starts at offset base of the input. It returns
// data itself if nothing changes.
func (list edits) apply(data []byte, base int, defaults bool) []byte {
	var out []byte
	done := 0
	for _, e := range list {
		text := e.given
		if defaults {
			text = e.args
		}
		if e.start == e.end && text == nil {
			continue
		}
		if out == nil {
			out = make([]byte, 0, len(data)+len(text))
		}
		out = append(append(out, data[done:e.start-base]...), text...)
		done = e.end - base
	}
	if out == nil {
		return data
	}
	return append(out, data[done:]...)
}

func (list edits) both(data []byte) Checked {
	given := list.apply(data, 0, false)
	if slices.ContainsFunc(list, func(e edit) bool { return len(e.args) != len(e.given) }) {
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
	if last := len(*list) - 1; last >= 0 && (*list)[last].end == m.end && (*list)[last].args == nil {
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

// addDefault appends a member, which starts with a comma.
func (m *memberList) addDefault(list *edits, member []byte) {
	if !m.kept {
		member = member[1:]
	}
	*list = append(*list, edit{start: m.end, end: m.end, args: member})
	m.kept = true
}

// separators counts the bytes before the next token.
func separators(data []byte) int { return len(data) - len(bytes.TrimLeft(data, " \t\r\n,:")) }

// replace rewrites raw, the value that has just been read.
func (c *checker) replace(raw []byte, with Checked) {
	c.edits = append(c.edits, edit{c.offset() - len(raw), c.offset(), with.Given, with.Args})
}

// isUnset reports whether the next value is a null that stands for no value.
func (c *checker) isUnset(p *property) bool {
	if !c.mend || p.required || p.node.allowsNull() && !p.noNull {
		return false
	}
	next := c.r.PeekKind()
	if next != '"' || !c.readsStrings(p.node) {
		return next == 'n'
	}
	rest := c.data[c.offset():]
	return bytes.HasPrefix(rest[separators(rest):], []byte(`"null"`))
}

// isIgnored reports whether the options remove an undeclared key.
func (c *checker) isIgnored(n *node, key []byte) bool {
	top := len(c.path) == 0
	return c.IgnoreUnknown && n.others == nil && (top || n.closed) ||
		top && slices.ContainsFunc(c.Drop, func(name string) bool { return name == string(key) })
}

func (c *checker) readsStrings(n *node) bool {
	return c.mend && !c.Strict && n.target().kinds&kindString == 0
}

// embedded checks the JSON that the next value, a string, holds. Strings within
// that JSON stay strings.
func (c *checker) embedded(n *node) error {
	raw, err := c.r.Value()
	if err != nil {
		return err
	}
	inner := bytes.TrimSpace(unquote(nil, raw))
	if !jsontext.Value(inner).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return c.mismatch(n.expected(), raw)
	}
	if kind := kindOf(inner[0]); kind&n.target().kinds == 0 && (kind != kindNull || !n.allowsNull()) {
		return c.mismatch(n.expected(), raw)
	}
	r, data, outer := c.r, c.data, c.edits
	c.Strict, c.edits = true, nil
	err = c.document(n, inner)
	mended := c.edits.both(inner)
	c.Strict, c.r, c.data, c.edits = false, r, data, outer
	c.replace(raw, mended)
	return err
}

// setDefault prepares a property's default, mended and with its own defaults.
func (p *property) setDefault(value []byte) error {
	checked, err := check(p.node, value, mode{Options{Strict: true}, true})
	if err == nil {
		p.fallback = slices.Concat([]byte(","), jsonx.AppendString(nil, p.name), []byte(":"), checked.Args)
	}
	return err
}

func (p *property) defaultValue() []byte {
	return p.fallback[len(jsonx.AppendString(nil, p.name))+len(",:"):]
}
