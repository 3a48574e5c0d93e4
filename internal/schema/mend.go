package schema

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// replace rewrites raw, the value that has just been read.
func (c *checker) replace(raw []byte, with Checked) {
	c.edits = append(c.edits, edit{c.offset() - len(raw), c.offset(), &with})
}

// upcoming returns the input from the start of the next value.
func (c *checker) upcoming() []byte {
	rest := c.data[c.offset():]
	return rest[separators(rest):]
}

func (c *checker) isLenient() bool { return c.mend && !c.Strict }

// isUnset reports whether the next value is a null or a "" that stands for no value.
func (c *checker) isUnset(p *property) bool {
	if !c.mend || p.required || !p.lenient && !c.Answer {
		return false
	}
	switch c.r.PeekKind() {
	case 'n':
	case '"':
		text := c.upcoming()
		if bytes.HasPrefix(text, []byte(`""`)) {
			return c.isLenient() && p.node.refusesBlank()
		}
		if !bytes.HasPrefix(text, []byte(`"null"`)) || !c.readsStrings(p.node) {
			return false
		}
	default:
		return false
	}
	return p.noNull || !p.node.allowsNull()
}

// isIgnored reports whether the options remove an undeclared key.
func (c *checker) isIgnored(n *node, key []byte) bool {
	top := len(c.path) == 0
	return c.mend && (c.Answer && n.others == nil && (top || n.closed) ||
		top && slices.ContainsFunc(c.Drop, func(name string) bool { return name == string(key) }))
}

func (n *node) wantsObject() bool { return n.target().kinds&(kindObject|kindArray) == kindObject }

func (c *checker) isEmptyListForObject(n *node) bool {
	return c.isLenient() && n.wantsObject() && jsonx.IsEmptyList(c.upcoming())
}

// emptyObject checks {} in place of the next value.
func (c *checker) emptyObject(n *node) error {
	raw, err := c.r.Value()
	if err != nil {
		return err
	}
	return c.substitute(n, raw, []byte("{}"))
}

func (c *checker) readsStrings(n *node) bool {
	return c.isLenient() && !c.quoted && n.target().kinds&kindString == 0
}

// embedded checks the JSON that the next value, a string, holds. Strings within
// that JSON stay strings.
func (c *checker) embedded(n *node) error {
	raw, err := c.r.Value()
	if err != nil {
		return err
	}
	inner := bytes.TrimSpace(unquote(nil, raw))
	if err := c.countValues(inner); err != nil {
		return err
	}
	if !jsontext.Value(inner).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return c.unexpected(n, raw)
	}
	kind := kindOf(inner[0])
	if kind&n.target().kinds == 0 && (kind != kindNull || !n.allowsNull()) && (!n.wantsObject() || !jsonx.IsEmptyList(inner)) {
		return c.unexpected(n, raw)
	}
	return c.substitute(n, raw, inner)
}

// substitute checks other JSON in place of raw, the value that has just been read.
func (c *checker) substitute(n *node, raw, other []byte) error {
	r, data, outer, quoted := c.r, c.data, c.edits, c.quoted
	c.quoted, c.edits = true, nil
	err := c.document(n, other)
	inner := c.edits
	c.quoted, c.r, c.data, c.edits = quoted, r, data, outer
	if err == nil {
		c.replace(raw, inner.both(other))
	}
	return err
}

// setDefault prepares a property's default, mended and with its own defaults.
func (p *property) setDefault(value []byte) error {
	n := p.node
	if n.format != nil && string(value) == `""` { // It is one way to make a string optional.
		n = new(*n)
		n.format = nil
	}
	checked, err := check(n, value, mode{Options: Options{Strict: true}, mend: true})
	if err == nil {
		member := slices.Concat([]byte(","), jsonx.AppendString(nil, p.name), []byte(":"), checked.Args)
		p.fallback = &fallback{value: checked.Args, first: Checked{Args: member[1:]}, later: Checked{Args: member}}
	}
	return err
}
