package schema

import (
	"bytes"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// A checker walks one value beside its nodes. Its parts do all that enters no subschema.
type checker struct {
	mode
	cursor
	asserter

	seen     []bool // For each open object, which of its properties have come.
	verdicts map[verdictKey]bool
	mended   map[verdictKey][]byte // What mendForBranches returned.
	scope    []map[string]*node    // The dynamic anchors of the resources entered, outermost first.
}

// document checks a whole JSON text.
func (c *checker) document(n *node, data []byte) error {
	c.cursor = newCursor(data)
	defer c.r.Close()
	if c.MaxDepth > 0 {
		c.r.LimitDepth(max(c.MaxDepth-len(c.path), 1))
	}
	if err := c.value(n); err != nil {
		return err
	}
	return c.r.End()
}

// value checks the next value.
func (c *checker) value(n *node) error {
	kind := kindOf(byte(c.r.PeekKind()))
	switch {
	case kind == kindNull && n.nullable:
		return c.r.SkipValue()
	case kind == kindString && c.readsStrings(n):
		return c.embedded(n)
	case kind == kindArray && c.isEmptyListForObject(n, &c.cursor):
		return c.emptyObject(n)
	case n.rules == nil && !n.unique && (n.enum == nil || kind&(kindObject|kindArray) == 0):
		return c.plain(n, kind)
	}
	return c.whole(n, kind)
}

// emptyObject checks {} in place of the next value.
func (c *checker) emptyObject(n *node) error {
	raw, err := c.r.Value()
	if err != nil {
		return err
	}
	return c.substitute(n, raw, []byte("{}"))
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
	if !n.takesEmbedded(inner) {
		return c.unexpected(n, raw)
	}
	return c.substitute(n, raw, inner)
}

// substitute checks other JSON in place of raw, the value that has just been read.
func (c *checker) substitute(n *node, raw, other []byte) error {
	outer, quoted := c.cursor, c.quoted
	c.quoted = true
	err := c.document(n, other)
	inner := c.edits
	c.cursor, c.quoted = outer, quoted
	if err == nil {
		c.replace(raw, inner.both(other))
	}
	return err
}

// whole checks the next value against a node that also needs it in one piece.
func (c *checker) whole(n *node, kind kinds) error {
	defer c.leaveScope(c.enterScope(n))
	before, edits, faults := c.offset(), len(c.edits), c.faultCount
	if err := c.plain(n, kind); err != nil || c.faultCount > faults {
		return err
	}
	start := before + separators(c.data[before:])
	raw := c.edits[edits:].apply(c.r.Since(start), start, false)
	if err := c.compareWhole(n, raw); err != nil || n.rules == nil {
		return err
	}
	if c.isLenient() && kind&(kindObject|kindArray) != 0 {
		return c.applyRulesMending(n, c.r.Since(start), raw, edits)
	}
	return c.applyRules(n, raw)
}

// plain checks the next value against the keywords that need only one pass.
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
		return c.unexpected(n, raw)
	case kind == kindString:
		return c.text(n, raw)
	case kind == kindNumber:
		digits, err := c.number(n, raw, c.mend)
		if digits != nil {
			c.replace(raw, Checked{Args: digits, Given: digits})
		}
		return err
	case n.enum != nil && !slices.ContainsFunc(n.enum, func(e choice) bool { return string(e.raw) == string(raw) }):
		return c.unexpected(n, raw)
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
	c.leave()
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
		if n.count.isExceeded(count + 1) {
			err = c.surplus(n.count, "item", 1)
		} else {
			err = c.child(n.item(count), step{index: count})
		}
	}
	if err == nil {
		_, err = c.r.ReadToken()
	}
	if err == nil && count < n.count.min {
		return c.fault("expected %s, got %d", n.count.describe(count, "item"), count)
	}
	return err
}

func (c *checker) object(n *node) error {
	if c.mend {
		if err := c.countStruct(n); err != nil {
			return err
		}
	}
	if err := c.open(); err != nil {
		return err
	}
	base := len(c.seen)
	for range n.properties {
		c.seen = append(c.seen, false)
	}
	members, count := memberList{end: c.offset()}, 0
	err := c.r.Members(func(key []byte) error {
		i, declared := n.index[string(key)]
		if declared && c.isUnset(&n.properties[i], &c.cursor) || !declared && c.isIgnored(n, key, len(c.path) == 0) {
			_, err := c.r.Value()
			members.drop(&c.edits, c.offset())
			return err
		}
		members.keep(&c.edits, c.data)
		if count++; n.keys.isExceeded(count) {
			return c.surplus(n.keys, "key", 2)
		}
		child := n.others
		if declared {
			child, c.seen[base+i] = n.properties[i].node, true
			if c.trial.patience > 1 && len(c.path) == c.trial.depth {
				c.trial.distance += declaredKey
			}
		} else if n.closed {
			if err := c.childFault(step{key, -1}, "unknown key; %v", validKeys{n}); err != nil {
				return err
			}
		}
		err := c.child(child, step{key, -1})
		members.end = c.offset()
		return err
	})
	if err == nil && !n.keys.isExceeded(count) {
		err = c.absent(n, c.seen[base:], &members)
	}
	if c.seen = c.seen[:base]; err == nil && count < n.keys.min {
		return c.fault("expected %s, got %d", n.keys.describe(count, "key"), count)
	}
	return err
}

// absent reports the properties that are required and have not come, and adds defaults.
func (c *checker) absent(n *node, seen []bool, members *memberList) (err error) {
	for i := 0; err == nil && i < len(n.properties); i++ {
		switch p := &n.properties[i]; {
		case seen[i]:
		case p.required:
			c.trial.weighMissing(p, c.path)
			err = c.childFault(step{[]byte(p.name), -1}, "required but missing; expected %v", p.node)
		case p.fallback != nil && c.mend:
			err = c.countDefault(p.fallback.later.Args)
			members.addDefault(&c.edits, p.fallback)
		}
	}
	return err
}

// maxSurplus is how far past a count's limit the rest is counted, for the message.
const maxSurplus = 1000

// surplus refuses an array or an object that has just passed its limit. It skips
// the rest unchecked, and ends the check if there is much of it. An item is one
// token, and a member is two.
func (c *checker) surplus(limit span, unit string, tokensEach int) error {
	extra := 0
	for !c.endsAtFirstFault() && c.r.PeekKind() != ']' && c.r.PeekKind() != '}' && extra <= maxSurplus*tokensEach {
		if _, err := c.r.Value(); err != nil {
			return err
		}
		extra++
	}
	if extra <= maxSurplus*tokensEach {
		return c.fault("expected %s, got %d", limit.describe(limit.max+1, unit), limit.max+(extra+tokensEach-1)/tokensEach)
	}
	if err := c.fault("expected %s, got more than %d", limit.describe(limit.max+1, unit), limit.max+maxSurplus); err != nil {
		return err
	}
	if c.trial.patience > 0 {
		return errEnoughFaults
	}
	return errAborted
}
