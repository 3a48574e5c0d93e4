package schema

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// Options adjust [Schema.Check].
type Options struct {
	// Strict stops strings from being read as JSON where no string is allowed, ""
	// from being read as absent, and [] from being read as {}.
	Strict bool
	// Drop lists top-level keys to remove, unless the schema declares them.
	Drop []string
	// Answer is for the answer to a form. It removes the keys that the schema does not
	// declare, and those that were left blank, whatever they are decoded into.
	Answer bool
	// MaxDepth bounds nesting, that of JSON read from strings too. The default is
	// that of a message, and a negative value lifts it.
	MaxDepth int
	// MaxValues bounds the values in all the JSON that is read from strings. The
	// default is [DefaultMaxValues], and a negative value lifts it. The bound on the
	// memory of decoded structs rises with it.
	MaxValues int
}

// A mode decides which of a client's mistakes are mended.
type mode struct {
	Options
	mend   bool // Whether the value may be rewritten at all.
	quoted bool // The data came out of a string.
}

func (m *mode) isLenient() bool { return m.mend && !m.Strict }

// isUnset reports whether the next value is a null or a "" that stands for no value.
func (m *mode) isUnset(p *property, in *cursor) bool {
	if !m.mend || p.required || !p.lenient && !m.Answer {
		return false
	}
	switch in.r.PeekKind() {
	case 'n':
	case '"':
		text := in.upcoming()
		if bytes.HasPrefix(text, []byte(`""`)) {
			return m.isLenient() && p.node.refusesBlank()
		}
		if !bytes.HasPrefix(text, []byte(`"null"`)) || !m.readsStrings(p.node) {
			return false
		}
	default:
		return false
	}
	return p.noNull || !p.node.allowsNull()
}

// isIgnored reports whether the options remove an undeclared key.
func (m *mode) isIgnored(n *node, key []byte, top bool) bool {
	return m.mend && (m.Answer && n.others == nil && (top || n.closed) ||
		top && slices.ContainsFunc(m.Drop, func(name string) bool { return name == string(key) }))
}

func (n *node) wantsObject() bool { return n.target().kinds&(kindObject|kindArray) == kindObject }

func (m *mode) isEmptyListForObject(n *node, in *cursor) bool {
	return m.isLenient() && n.wantsObject() && jsonx.IsEmptyList(in.upcoming())
}

func (m *mode) readsStrings(n *node) bool {
	return m.isLenient() && !m.quoted && n.target().kinds&kindString == 0
}

// takesEmbedded reports whether the text of a string is JSON of a type that n allows.
func (n *node) takesEmbedded(text []byte) bool {
	if !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return false
	}
	kind := kindOf(text[0])
	return kind&n.target().kinds != 0 || kind == kindNull && n.allowsNull() || n.wantsObject() && jsonx.IsEmptyList(text)
}

// refusesBlank reports whether "" is no value of n because n takes no strings, or
// only listed ones, numbers or those of a format.
func (n *node) refusesBlank() bool {
	switch r := n.rules; {
	case n.kinds&kindString == 0, n.format != nil && !n.format.fits(""), n.numericText, n.ref != nil && n.ref.refusesBlank():
		return true
	case n.ref == nil && n.enum != nil:
		return !slices.ContainsFunc(n.enum, func(e choice) bool { return string(e.raw) == `""` })
	case r != nil:
		every := func(list []*node) bool {
			return list != nil && !slices.ContainsFunc(list, func(n *node) bool { return !n.refusesBlank() })
		}
		return every(r.anyOf) || every(r.oneOf) || slices.ContainsFunc(r.allOf, (*node).refusesBlank)
	}
	return false
}
