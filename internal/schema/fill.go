package schema

import "errors"

// Fill adds the defaults that [Schema.Check] would, and validates nothing.
func (s *Schema) Fill(args []byte) ([]byte, error) {
	f := filler{cursor: newCursor(args)}
	defer f.r.Close()
	switch err := f.fill(s.root); {
	case errors.Is(err, errAborted):
		return nil, f.faults
	case err != nil:
		return nil, err
	}
	return f.edits.apply(args, 0, true), nil
}

type filler struct {
	cursor
	budget
}

func (f *filler) fill(n *node) error {
	switch kind := f.r.PeekKind(); {
	case n != nil && kind == '{':
		return f.fillObject(n.target())
	case n == nil || kind != '[':
		return f.r.SkipValue()
	}
	_, err := f.r.Open()
	for i := 0; err == nil && f.r.PeekKind() != ']'; i++ {
		err = f.fill(n.target().item(i))
	}
	if err == nil {
		_, err = f.r.ReadToken()
	}
	return err
}

func (f *filler) fillObject(n *node) error {
	if _, err := f.r.Open(); err != nil {
		return err
	}
	members, seen := memberList{end: f.offset()}, make([]bool, len(n.properties))
	err := f.r.Members(func(key []byte) error {
		child := n.others
		if i, declared := n.index[string(key)]; declared {
			child, seen[i] = n.properties[i].node, true
		}
		err := f.fill(child)
		members.kept, members.end = true, f.offset()
		return err
	})
	for i, p := range n.properties {
		if err == nil && !seen[i] && p.fallback != nil {
			err = f.countDefault(p.fallback.later.Args)
			members.addDefault(&f.edits, p.fallback)
		}
	}
	return err
}
