package schema

import "github.com/tenon/tenon/internal/jsonx"

// applyRules checks a value that has passed the rest of n.
func (c *checker) applyRules(n *node, raw []byte) error {
	before := c.faultCount
	err := c.combine(n.rules, raw)
	switch {
	case err == nil && raw[0] == '{':
		err = c.objectRules(n, raw)
	case err == nil && raw[0] == '[':
		err = c.countMatches(n.rules, raw)
	}
	if err != nil || c.faultCount > before {
		return err
	}
	return c.unevaluated(n, raw)
}

// combine applies the subschemas that judge the same value as their parent.
func (c *checker) combine(r *rules, raw []byte) error {
	for _, n := range r.allOf {
		if err := c.require(n, raw); err != nil {
			return err
		}
	}
	if err := c.require(c.resolve(r), raw); err != nil {
		return err
	}
	if err := c.choose("anyOf", r.anyOf, raw); err != nil {
		return err
	}
	if err := c.choose("oneOf", r.oneOf, raw); err != nil {
		return err
	}
	ruledOut, err := c.passes(r.not, raw)
	if ruledOut {
		err = c.fault("the schema rules this value out")
	}
	if err != nil || r.condition == nil {
		return err
	}
	holds, err := c.passes(r.condition, raw)
	switch {
	case err != nil:
		return err
	case holds:
		return c.require(r.then, raw)
	}
	return c.require(r.otherwise, raw)
}

// resolve returns the target of $dynamicRef, or nil.
func (c *checker) resolve(r *rules) *node {
	if r.dynamicAnchor != "" {
		for _, anchors := range c.scope {
			if n := anchors[r.dynamicAnchor]; n != nil {
				return n
			}
		}
	}
	return r.dynamicRef
}

func (c *checker) objectRules(n *node, raw []byte) error {
	r := n.rules
	if err := c.requireKeys(r.required, raw, ""); err != nil {
		return err
	}
	for _, d := range r.dependents {
		present, err := c.hasKey(raw, d.key)
		if present && err == nil {
			err = c.requireKeys(d.required, raw, ", since "+quote(d.key)+" is given")
		}
		if present && err == nil {
			err = c.require(d.node, raw)
		}
		if err != nil {
			return err
		}
	}
	if r.names == nil && r.patterns == nil {
		return nil
	}
	for key, value := range jsonx.Members(raw) {
		if err := c.memberRules(n, key, value); err != nil {
			return err
		}
	}
	return c.spend(len(raw))
}

func (c *checker) hasKey(object []byte, key string) (bool, error) {
	return jsonx.Member(object, key) != nil, c.spend(len(object))
}

func (c *checker) requireKeys(keys []string, object []byte, reason string) error {
	for _, key := range keys {
		present, err := c.hasKey(object, key)
		if !present && err == nil {
			err = c.childFault(step{[]byte(key), -1}, "required but missing%s", reason)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// memberRules applies propertyNames, patternProperties and what is additional to them.
func (c *checker) memberRules(n *node, key, value []byte) error {
	r := n.rules
	c.path = append(c.path, step{key, -1})
	defer c.leave()
	if r.names != nil {
		if err := c.walkNoting("for the key itself", r.names, jsonx.AppendString(nil, key)); err != nil {
			return err
		}
	}
	_, known := n.index[string(key)]
	for _, p := range r.patterns {
		matched, err := c.matches(p.pattern, key)
		if matched {
			known, err = true, c.require(p.node, value)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case known:
		return nil
	case r.additional != nil && r.additional.kinds == 0:
		return c.fault("unknown key; %v", validKeys{n})
	}
	return c.require(r.additional, value)
}

func (c *checker) countMatches(r *rules, array []byte) error {
	if r.contains == nil {
		return nil
	}
	count := 0
	for i, item := range elements(array) {
		fits, err := c.itemPasses(r.contains, i, item)
		if err != nil {
			return err
		}
		if fits {
			count++
		}
		if r.matches.isExceeded(count) || !r.matches.capped && count >= r.matches.min {
			break
		}
	}
	if r.matches.holds(count) {
		return c.spend(len(array))
	}
	return c.fault("expected %s fitting %s", r.matches.describe(count, "item"), excerpt(r.contains.source()))
}

func (c *checker) itemPasses(n *node, index int, item []byte) (bool, error) {
	c.path = append(c.path, step{index: index})
	defer c.leave()
	return c.passes(n, item)
}
