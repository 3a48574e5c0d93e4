package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
)

var errEnoughFaults = errors.New("more faults are not shown")

type mode struct {
	Options
	mend bool // Whether the value may be rewritten at all.
}

// A checker walks one value beside its nodes.
type checker struct {
	mode
	r       *jsonx.Reader
	data    []byte
	quoted  bool // The data came out of a string.
	path    []step
	seen    []bool // For each open object, which of its properties have come.
	edits   edits
	scratch [128]byte // Spares short strings and numbers an allocation.

	faults     faults
	faultCount int    // In the current trial, or else reported.
	note       string // Follows each fault.
	trial      trial
	verdicts   map[verdictKey]bool
	mended     map[verdictKey][]byte // What mendForBranches returned.
	scope      []map[string]*node    // The dynamic anchors of the resources entered, outermost first.

	// What limits.go bounds.
	work                           int64
	patternTime                    time.Duration // Taken by patterns that backtrack.
	linearSteps                    int64         // The most that the other patterns can have taken.
	linearTime                     time.Duration // Left for them.
	values, defaults, defaultBytes int
	structBytes                    int64
}

var checkers = sync.Pool{New: func() any { return new(checker) }}

func check(n *node, data []byte, m mode) (Checked, error) {
	c := checkers.Get().(*checker)
	defer c.release()
	c.mode, c.work, c.linearTime = m, allowedWork(len(data)), allowedLinearTime(len(data))
	c.MaxDepth, c.MaxValues = cmp.Or(m.MaxDepth, jsonx.DefaultMaxDepth), cmp.Or(m.MaxValues, DefaultMaxValues)
	switch err := c.document(n, data); {
	case err == nil && c.faults == nil:
		checked := c.edits.both(data)
		checked.StructBytes = int(min(c.structBytes, math.MaxInt32))
		return checked, nil
	case err == nil:
		return Checked{Given: c.edits.apply(data, 0, false)}, c.faults
	case errors.Is(err, errAborted):
		return Checked{Given: data}, c.faults
	case errors.Is(err, errEnoughFaults):
		return Checked{Given: data}, append(c.faults, err.Error())
	case errors.Is(err, jsonx.ErrTooDeep):
		return Checked{Given: data}, append(c.faults, fmt.Sprintf("the value is nested more than %d levels deep", c.MaxDepth))
	default:
		return Checked{Given: data}, faults{"invalid JSON: " + shorten(err.Error(), maxDetail)}
	}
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

// value checks the next value.
func (c *checker) value(n *node) error {
	kind := kindOf(byte(c.r.PeekKind()))
	switch {
	case kind == kindNull && n.nullable:
		return c.r.SkipValue()
	case kind == kindString && c.readsStrings(n):
		return c.embedded(n)
	case kind == kindArray && c.isEmptyListForObject(n):
		return c.emptyObject(n)
	case n.rules == nil && !n.unique && (n.enum == nil || kind&(kindObject|kindArray) == 0):
		return c.plain(n, kind)
	}
	return c.whole(n, kind)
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
		return c.number(n, raw)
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

// leave goes one step up.
func (c *checker) leave() { c.path = c.path[:len(c.path)-1] }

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
	if err := cmp.Or(c.countStruct(n), c.open()); err != nil {
		return err
	}
	base := len(c.seen)
	for range n.properties {
		c.seen = append(c.seen, false)
	}
	members, count := memberList{end: c.offset()}, 0
	err := c.r.Members(func(key []byte) error {
		i, declared := n.index[string(key)]
		if declared && c.isUnset(&n.properties[i]) || !declared && c.isIgnored(n, key) {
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
