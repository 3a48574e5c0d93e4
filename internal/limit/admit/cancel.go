package admit

import "github.com/tenon/tenon/jsonrpc"

// CallsOver returns a channel that is closed when the calls that an owner has now
// are over. It is called once for an owner.
func (g *Gate) CallsOver(owner string) <-chan struct{} {
	over, count := make(chan struct{}), 1
	left := func() {
		count--
		if count == 0 {
			close(over)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for w := g.newest[owner]; w != nil; w = w.older {
		if w.Class != Stream {
			w.left = left
			count++
		}
	}
	left()
	return over
}

// CancelAll cancels the work that matches, and returns how much did. It leaves the
// Exempt work that a shutdown does not wait for.
func (g *Gate) CancelAll(cause error, match func(*Work) bool) int {
	g.mu.Lock()
	var found []*Work
	for _, w := range g.all {
		if w.Cancel != nil && !w.late && match(w) {
			found = append(found, w)
		}
	}
	g.mu.Unlock()
	for _, w := range found {
		w.Cancel(cause)
	}
	return len(found)
}

// ownedBy returns an owner's work that can be cancelled: all of it, or that with an id.
func (g *Gate) ownedBy(owner string, id *jsonrpc.ID) (found []*Work) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for w := g.newest[owner]; w != nil; w = w.older {
		if w.Cancel != nil && (id == nil || w.ID == *id) {
			found = append(found, w)
		}
	}
	return found
}

// CancelOwner cancels all of an owner's work.
func (g *Gate) CancelOwner(owner string, cause error) {
	for _, w := range g.ownedBy(owner, nil) {
		w.Cancel(cause)
	}
}

// CancelRequest reports whether the request is here. If two share the id it stops
// neither, since the wrong one would never be answered.
func (g *Gate) CancelRequest(owner string, id jsonrpc.ID, cause error) bool {
	found := g.ownedBy(owner, &id)
	if len(found) == 1 {
		found[0].Cancel(cause)
	}
	return len(found) > 0
}

// Has reports whether an owner has work here.
func (g *Gate) Has(owner string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.newest[owner] != nil
}
