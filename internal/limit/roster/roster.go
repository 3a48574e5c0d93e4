// Package roster keeps a set whose members carry their own place in it, so that
// joining and leaving neither hash nor allocate.
package roster

// A Place is embedded in each member. A member is in one List at a time.
type Place struct{ number int } // From 1; 0 is outside.

func (p *Place) place() *Place { return p }

// A List is in no order, and is not safe for concurrent use.
type List[M interface{ place() *Place }] []M

// Add adds a member that is not in the list.
func (l *List[M]) Add(m M) {
	*l = append(*l, m)
	m.place().number = len(*l)
}

// Remove removes a member, if it is in the list, and moves the last to its place.
func (l *List[M]) Remove(m M) {
	at, last := m.place().number, len(*l)-1
	if at == 0 {
		return
	}
	(*l)[at-1] = (*l)[last]
	(*l)[at-1].place().number, m.place().number = at, 0
	clear((*l)[last:])
	*l = (*l)[:last]
}
