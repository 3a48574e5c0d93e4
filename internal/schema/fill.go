package schema

import (
	"errors"

	"github.com/tenon/tenon/internal/jsonx"
)

// Fill adds the defaults that [Schema.Check] would, and validates nothing.
func (s *Schema) Fill(args []byte) ([]byte, error) {
	c := checker{r: jsonx.NewReader(args, true), data: args}
	defer c.r.Close()
	switch err := c.fill(s.root); {
	case errors.Is(err, errAborted):
		return nil, c.faults
	case err != nil:
		return nil, err
	}
	return c.edits.apply(args, 0, true), nil
}

func (c *checker) fill(n *node) error {
	switch kind := c.r.PeekKind(); {
	case n != nil && kind == '{':
		return c.fillObject(n.target())
	case n == nil || kind != '[':
		return c.r.SkipValue()
	}
	err := c.open()
	for i := 0; err == nil && c.r.PeekKind() != ']'; i++ {
		err = c.fill(n.target().item(i))
	}
	if err == nil {
		_, err = c.r.ReadToken()
	}
	return err
}

func (c *checker) fillObject(n *node) error {
	if err := c.open(); err != nil {
		return err
	}
	members, seen := memberList{end: c.offset()}, make([]bool, len(n.properties))
	err := c.r.Members(func(key []byte) error {
		child := n.others
		if i, declared := n.index[string(key)]; declared {
			child, seen[i] = n.properties[i].node, true
		}
		err := c.fill(child)
		members.kept, members.end = true, c.offset()
		return err
	})
	for i, p := range n.properties {
		if err == nil && !seen[i] && p.fallback != nil {
			err = c.countDefault(p.fallback.later.Args)
			members.addDefault(&c.edits, p.fallback)
		}
	}
	return err
}
