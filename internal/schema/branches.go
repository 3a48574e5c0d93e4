package schema

import (
	"bytes"
	"errors"

	"github.com/tenon/tenon/internal/jsonx"
)

// applyRulesMending is applyRules for the first pass, which does not enter branches such as
// those of oneOf. If a value fails only for what they would mend, it is replaced.
// sent is the value in the input, and raw is that value with the edits from index edits on.
func (c *checker) applyRulesMending(n *node, sent, raw []byte, edits int) error {
	faults, count, trial := c.faults, c.faultCount, c.trial
	err := c.applyRules(n, raw)
	if c.faultCount == count || err != nil && !errors.Is(err, errEnoughFaults) {
		return err
	}
	key, found := verdictKey{n, &sent[0]}, c.faults
	mended, known := c.mended[key]
	if !known {
		var fatal error
		if mended, fatal = c.mendForBranches(n, raw); fatal != nil {
			if found != nil { // They say more than that the attempt ran out of work.
				c.faults = found
			}
			return fatal
		}
		if c.mended == nil {
			c.mended = map[verdictKey][]byte{}
		}
		if len(c.mended) < maxVerdicts { // Or else recursive alternatives would take exponential time.
			c.mended[key] = mended
		}
	}
	if mended == nil {
		return err
	}
	c.faults, c.faultCount, c.trial, c.edits = faults, count, trial, c.edits[:edits]
	return c.substitute(n, sent, mended)
}

// mendForBranches returns the value as n's branches mend it, or nil if it would still not fit n.
func (c *checker) mendForBranches(n *node, raw []byte) (_ []byte, err error) {
	mended := raw
	for _, branch := range n.rules.allOf {
		if mended, err = c.mendFor(branch, mended); mended == nil {
			return nil, err
		}
	}
	for _, alternatives := range [][]*node{n.rules.anyOf, n.rules.oneOf} {
		if mended, err = c.mendForOne(alternatives, mended); mended == nil {
			return nil, err
		}
	}
	conditional, err := c.conditionalBranches(n.rules, mended)
	if err != nil {
		return nil, err
	}
	for _, branch := range conditional {
		if mended, err = c.mendFor(branch, mended); mended == nil {
			return nil, err
		}
	}
	if bytes.Equal(mended, raw) {
		return nil, nil
	}
	if fits, err := c.passes(n, mended); !fits {
		return nil, err
	}
	return mended, c.spend(digestCost * len(mended)) // The copy is kept, so work must bound its memory too.
}

// conditionalBranches lists the subschemas that "if" and dependentSchemas apply to a value.
func (c *checker) conditionalBranches(r *rules, raw []byte) (list []*node, _ error) {
	for _, d := range r.dependents {
		if d.node != nil && jsonx.Member(raw, d.key) != nil {
			list = append(list, d.node)
		}
	}
	holds, err := c.passes(r.condition, raw)
	switch {
	case holds && r.then != nil:
		list = append(list, r.then)
	case !holds && r.condition != nil && r.otherwise != nil:
		list = append(list, r.otherwise)
	}
	return list, err
}

// mendForOne returns the value as it fits one of the alternatives. It returns nil if it fits
// none, or if two would mend it differently, which leaves its meaning uncertain.
func (c *checker) mendForOne(alternatives []*node, raw []byte) (choice []byte, _ error) {
	if alternatives == nil {
		return raw, nil
	}
	certain := true
	for _, branch := range alternatives {
		switch mended, err := c.mendFor(branch, raw); {
		case err != nil:
			return nil, err
		case bytes.Equal(mended, raw):
			return raw, nil
		case mended != nil:
			choice, certain = mended, certain && (choice == nil || bytes.Equal(choice, mended))
		}
	}
	if !certain {
		return nil, nil
	}
	return choice, nil
}

// mendFor returns the value as a first pass against n mends it, without defaults, or nil if it has a fault.
func (c *checker) mendFor(n *node, raw []byte) ([]byte, error) {
	cursor, mode, outer, count := c.cursor, c.mode, c.trial, c.faultCount
	values, defaults, defaultBytes := c.values, c.defaults, c.defaultBytes
	c.cursor, c.trial, c.faultCount = newCursor(raw), trial{patience: 1, depth: len(c.path)}, 0
	c.Drop, c.Answer = nil, false // A key that this branch does not declare may be another's.
	err := c.value(n)
	inner, read := c.edits, c.offset()
	c.r.Close()
	c.cursor, c.mode, c.trial, c.faultCount = cursor, mode, outer, count
	c.defaults, c.defaultBytes = defaults, defaultBytes
	if err != nil {
		c.values = values
	}
	switch {
	case errors.Is(err, errEnoughFaults):
		return nil, c.spend(walkCost + read)
	case err != nil:
		return nil, err
	}
	if err := c.spend(walkCost + read); err != nil {
		return nil, err
	}
	return inner.apply(raw, 0, false), nil
}
