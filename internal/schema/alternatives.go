package schema

import (
	"bytes"
	"errors"
	"fmt"
)

const (
	// weighingPatience is the patience of a trial that looks for the closest alternative.
	weighingPatience = 100
	maxVerdicts      = 1 << 16
)

// A verdictKey names one trial. The same bytes are at the same address throughout a check.
type verdictKey struct {
	node  *node
	start *byte
}

// walk checks a value that has been read once already. It mends nothing.
func (c *checker) walk(n *node, raw []byte) error {
	outer, mend := c.cursor, c.mend
	c.cursor, c.mend = newCursor(raw), false
	err := c.value(n)
	read := c.offset()
	c.r.Close()
	c.cursor, c.mend = outer, mend
	if err != nil && !errors.Is(err, errEnoughFaults) {
		return err
	}
	if exhausted := c.spend(walkCost + read); exhausted != nil {
		return exhausted
	}
	return err
}

// walkNoting is walk with a note on each fault.
func (c *checker) walkNoting(note string, n *node, raw []byte) error {
	outer := c.note
	c.note = note
	err := c.walk(n, raw)
	c.note = outer
	return err
}

// try walks a value as a trial, and reports whether it has no faults.
func (c *checker) try(n *node, raw []byte, patience int) (trial, bool, error) {
	outer, count := c.trial, c.faultCount
	c.trial, c.faultCount = trial{patience: patience, depth: len(c.path)}, 0
	err := c.walk(n, raw)
	result, passed := c.trial, err == nil && c.faultCount == 0
	c.trial, c.faultCount = outer, count
	if errors.Is(err, errEnoughFaults) {
		err = nil
	}
	return result, passed, err
}

// passes reports whether a value fits n, and false if n is nil. It remembers costly
// verdicts, or else recursive alternatives would take exponential time.
func (c *checker) passes(n *node, raw []byte) (bool, error) {
	if n == nil {
		return false, nil
	}
	key := verdictKey{n, &raw[0]}
	if passed, known := c.verdicts[key]; known {
		return passed, nil
	}
	before := c.work
	_, passed, err := c.try(n, raw, 1)
	costly := before-c.work > 1024+2*int64(len(raw))
	if costly && len(c.scope) == 0 && len(c.verdicts) < maxVerdicts {
		if c.verdicts == nil {
			c.verdicts = map[verdictKey]bool{}
		}
		c.verdicts[key] = passed
	}
	return passed, err
}

// require records the faults of a value against n, if n is not nil.
func (c *checker) require(n *node, raw []byte) error {
	switch {
	case n == nil:
		return nil
	case c.trial.patience > 1: // The keys that it knows count too.
		return c.walk(n, raw)
	}
	passed, err := c.passes(n, raw)
	switch {
	case passed || err != nil:
		return err
	case c.endsAtFirstFault():
		return c.fault("")
	}
	return c.walk(n, raw)
}

// choose applies an anyOf or a oneOf.
func (c *checker) choose(keyword string, branches []*node, raw []byte) error {
	first := -1
	for i, branch := range branches {
		switch passed, err := c.passes(branch, raw); {
		case err != nil, passed && keyword == "anyOf":
			return err
		case passed && first >= 0:
			return c.fault("it fits both oneOf[%d] and oneOf[%d], and must fit exactly one alternative", first, i)
		case passed:
			first = i
		}
	}
	switch {
	case first >= 0 || branches == nil:
		return nil
	case c.trial.patience == 0:
		return c.explain(keyword, branches, raw)
	case c.trial.patience > 1 && len(c.path) == c.trial.depth: // A union within a union is as close as its closest.
		best, _, err := c.closest(branches, raw)
		if err != nil {
			return err
		}
		if c.trial.distance += best.distance - nearFault; c.trial.tag == nil {
			c.trial.tagKey, c.trial.tagValue, c.trial.tag = best.tagKey, best.tagValue, best.tag
		}
	}
	return c.fault("")
}

// closest weighs alternatives that a value does not fit. If the closest has another tag than
// the value, its trial lists the tags of them all.
func (c *checker) closest(branches []*node, raw []byte) (best trial, index int, err error) {
	trials := make([]trial, len(branches))
	for i, branch := range branches {
		if trials[i], _, err = c.try(branch, raw, weighingPatience); err != nil {
			return trial{}, 0, err
		}
		if trials[i].distance < trials[index].distance {
			index = i
		}
	}
	if best = trials[index]; best.tag != nil {
		best.tag = newNode()
		for _, t := range trials {
			// Where the tag is missing, the other keys may rule an alternative out.
			if t.tag != nil && bytes.Equal(t.tagKey, best.tagKey) && (best.tagValue != nil || t.distance == best.distance) {
				best.tag.enum = append(best.tag.enum, t.tag.enum...)
			}
		}
	}
	return best, index, nil
}

// explain reports the faults of the closest alternative. If the value names no
// alternative by its tag, it lists the tags.
func (c *checker) explain(keyword string, branches []*node, raw []byte) error {
	best, closest, err := c.closest(branches, raw)
	if err != nil {
		return err
	}
	if best.tag != nil && len(best.tag.enum) > 1 {
		if best.tagValue == nil {
			return c.childFault(step{best.tagKey, -1}, "required but missing; expected %v (no alternative of %s fits)", best.tag, keyword)
		}
		return c.childFault(step{best.tagKey, -1}, "expected %v, got %s (no alternative of %s fits)", best.tag, excerpt(best.tagValue), keyword)
	}
	return c.walkNoting(fmt.Sprintf("no alternative fits; the closest is %s[%d]", keyword, closest), branches[closest], raw)
}
