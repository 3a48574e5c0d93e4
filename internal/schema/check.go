package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
)

var errTooManyFaults = errors.New("more faults are not shown")

type mode struct {
	Options
	mend bool // Whether the value may be rewritten at all.
}

// A checker walks one value beside its nodes.
type checker struct {
	mode
	r       *jsonx.Reader
	data    []byte
	path    []step
	seen    []bool // For each open object, which of its properties have come.
	edits   edits
	faults  faults
	scratch [128]byte // Spares short strings and numbers an allocation.
}

var checkers = sync.Pool{New: func() any { return new(checker) }}

func check(n *node, data []byte, m mode) (Checked, error) {
	c := checkers.Get().(*checker)
	defer c.release()
	c.mode = m
	c.MaxDepth = cmp.Or(m.MaxDepth, jsonx.DefaultMaxDepth)
	err := c.document(n, data)
	switch {
	case errors.Is(err, errTooManyFaults):
		return Checked{Given: data}, append(c.faults, err.Error())
	case errors.Is(err, jsonx.ErrTooDeep):
		return Checked{Given: data}, append(c.faults, fmt.Sprintf("the value is nested more than %d levels deep", c.MaxDepth))
	case err != nil:
		return Checked{Given: data}, faults{"invalid JSON: " + shorten(err.Error(), maxDetail)}
	case c.faults != nil:
		return Checked{Given: c.edits.apply(data, 0, false)}, c.faults
	}
	return c.edits.both(data), nil
}

func (c *checker) release() {
	clear(c.path[:cap(c.path)])
	*c = checker{path: c.path[:0], seen: c.seen[:0]}
	checkers.Put(c)
}

// document checks a whole JSON text.
func (c *checker) document(n *node, data []byte) error {
	c.r, c.data = jsonx.NewReader(data, true), data
	defer c.r.Close()
	if c.MaxDepth > 0 {
		c.r.LimitDepth(max(c.MaxDepth-len(c.path), 1))
	}
	if err := c.value(n); err != nil {
		return err
	}
	return c.r.End()
}

func (c *checker) offset() int { return int(c.r.InputOffset()) }

func (c *checker) fault(message string) error {
	if len(c.faults) == maxFaults {
		return errTooManyFaults
	}
	c.faults = append(c.faults, located(c.path, message))
	return nil
}

func (c *checker) mismatch(expected string, got []byte) error {
	return c.fault("expected " + expected + ", got " + excerpt(got))
}

// value checks the next value.
func (c *checker) value(n *node) error {
	kind := kindOf(byte(c.r.PeekKind()))
	if kind == kindNull && n.nullable {
		return c.r.SkipValue()
	}
	if kind == kindString && c.readsStrings(n) {
		return c.embedded(n)
	}
	if n.full == nil {
		return c.plain(n, kind)
	}
	before, edits, faults := c.offset(), len(c.edits), len(c.faults)
	if err := c.plain(n, kind); err != nil || len(c.faults) > faults {
		return err
	}
	start := before + separators(c.data[before:])
	return c.judge(n.full, c.edits[edits:].apply(c.r.Since(start), start, false))
}

// plain checks the next value against the keywords that nodes hold.
func (c *checker) plain(n *node, kind kinds) error {
	switch {
	case n.ref != nil:
		return c.value(n.ref)
	case kind&n.kinds == kindObject:
		return c.object(n)
	case kind&n.kinds == kindArray:
		return c.array(n)
	}
	raw, err := c.r.Value()
	switch {
	case err != nil:
		return err
	case kind&n.kinds == 0:
		return c.mismatch(n.expected(), raw)
	case kind == kindString:
		return c.text(n, raw)
	case kind == kindNumber:
		return c.number(n, raw)
	case n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool { return string(e.raw) == string(raw) }):
		return c.mismatch(n.expected(), raw)
	}
	return nil
}

// child checks the next value one step down. A nil node takes anything.
func (c *checker) child(n *node, at step) error {
	if n == nil {
		_, err := c.r.Value()
		return err
	}
	c.path = append(c.path, at)
	err := c.value(n)
	c.path = c.path[:len(c.path)-1]
	return err
}

func (c *checker) childFault(key []byte, message string) error {
	c.path = append(c.path, step{key, -1})
	err := c.fault(message)
	c.path = c.path[:len(c.path)-1]
	return err
}

func (c *checker) open() error {
	if c.MaxDepth > 0 && len(c.path) >= c.MaxDepth {
		return jsonx.ErrTooDeep
	}
	_, err := c.r.Open()
	return err
}

func (c *checker) array(n *node) error {
	err, count := c.open(), 0
	for ; err == nil && c.r.PeekKind() != ']'; count++ {
		err = c.child(n.items, step{index: count})
	}
	if err == nil {
		_, err = c.r.ReadToken()
	}
	if err == nil && !n.count.holds(count) {
		return c.fault(n.count.broken(count, "item"))
	}
	return err
}

func (c *checker) object(n *node) error {
	if err := c.open(); err != nil {
		return err
	}
	base := len(c.seen)
	for range n.properties {
		c.seen = append(c.seen, false)
	}
	members := memberList{end: c.offset()}
	err := c.r.Members(func(key []byte) error {
		i, declared := n.index[string(key)]
		var drop bool
		if declared {
			drop = c.isUnset(&n.properties[i])
		} else {
			drop = c.isIgnored(n, key)
		}
		if drop {
			_, err := c.r.Value()
			members.drop(&c.edits, c.offset())
			return err
		}
		members.keep(&c.edits, c.data)
		child := n.others
		if declared {
			child, c.seen[base+i] = n.properties[i].node, true
		} else if n.closed {
			if err := c.childFault(key, n.unknownKey()); err != nil {
				return err
			}
		}
		err := c.child(child, step{key, -1})
		members.end = c.offset()
		return err
	})
	for i := 0; err == nil && i < len(n.properties); i++ {
		switch p := &n.properties[i]; {
		case c.seen[base+i]:
		case p.required:
			err = c.childFault([]byte(p.name), "required but missing; expected "+p.node.expected())
		case p.fallback != nil && c.mend:
			members.addDefault(&c.edits, p.fallback)
		}
	}
	c.seen = c.seen[:base]
	return err
}
