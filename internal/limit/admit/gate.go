// Package admit decides which work a server takes on, finds work to cancel it, and
// tells when a shutdown has drained.
package admit

import (
	"context"
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/limit/roster"
	"github.com/tenon/tenon/internal/limit/share"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
)

// A Class of work has a limit of its own.
type Class int

// The classes.
const (
	Call Class = iota
	Stream
	Task
	// Question is a call that waits for its client's answer; see [Gate.Park].
	Question
	// Exempt is admitted even when the server is full or shutting down. A shutdown
	// waits only for what came before it, so that polls cannot keep it from ending.
	Exempt
)

var classNames = [Exempt]string{
	"calls in flight (Limits.MaxCalls)", "open streams (Limits.MaxStreams)", "running tasks (Limits.MaxTasks)",
	"calls that wait for an answer (Limits.MaxCalls)",
}

// Work is something that a server is doing, and the way to stop it.
type Work struct {
	roster.Place
	Class  Class
	Holder share.Holder
	// Owner is the id of a session, a connection or a task; "" if there is none.
	Owner  string
	ID     jsonrpc.ID
	Cancel context.CancelCauseFunc

	// The Gate's lock guards these.
	inside       bool
	late         bool   // It is Exempt, and came during the shutdown.
	older, newer *Work  // Of the same Owner.
	left         func() // Set by CallsOver.
}

// Limits hold the most work of each class, and each caller's and tenant's share of it.
type Limits struct {
	Calls, Streams, Tasks int
	Share                 share.Percent
}

// The defaults of a server's Limits.
const (
	DefaultCalls = 4096
	DefaultTasks = 1024
	DefaultShare = 75
)

// The stages of a shutdown.
const (
	serving = iota
	closing
	drained
	empty
)

// A Gate is safe for concurrent use. It holds no lock while it cancels work.
type Gate struct {
	limits  [Exempt]int
	share   share.Percent
	reached [empty + 1]chan struct{} // Each is closed at its stage.

	mu      sync.Mutex
	all     roster.List[*Work]
	newest  map[string]*Work // Of each Owner.
	counts  [Exempt + 1]int
	held    tally[share.Holder] // One with no tag includes its tags.
	tenants tally[string]
	late    int
	stage   int
}

// New returns an open Gate.
func New(l Limits) *Gate {
	g := &Gate{limits: [...]int{l.Calls, l.Streams, l.Tasks, l.Calls}, share: l.Share, newest: map[string]*Work{}, held: tally[share.Holder]{}, tenants: tally[string]{}}
	for i := range g.reached {
		g.reached[i] = make(chan struct{})
	}
	return g
}

// Closing is closed when shutdown starts.
func (g *Gate) Closing() <-chan struct{} { return g.reached[closing] }

// Drained is closed when shutdown has only streams left to wait for.
func (g *Gate) Drained() <-chan struct{} { return g.reached[drained] }

// Empty is closed when shutdown has nothing left to wait for.
func (g *Gate) Empty() <-chan struct{} { return g.reached[empty] }

// Enter admits new work, which must then Leave.
func (g *Gate) Enter(w *Work) *jsonrpc.Error { return g.enter(w, closing) }

// Continue is Enter for work that carries on what was admitted earlier. It is
// admitted until shutdown has drained.
func (g *Gate) Continue(w *Work) *jsonrpc.Error { return g.enter(w, drained) }

func (g *Gate) enter(w *Work, refusedFrom int) *jsonrpc.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.Class == Exempt {
		w.late = g.stage != serving
	} else if g.stage >= refusedFrom {
		return rpcerr.Unavailable("the server is shutting down")
	} else if err := g.checkRoom(w.Class, w.Holder); err != nil {
		return err
	}
	g.add(w)
	return nil
}

func (g *Gate) checkRoom(c Class, h share.Holder) *jsonrpc.Error {
	free := g.limits[c] - g.counts[c]
	wholeHas := g.held[h.Whole()][c]
	switch left := g.share.LeftTo(h, g.tenants[h.Tenant][c], free); {
	case free <= 0:
		return rpcerr.Unavailable(fmt.Sprintf("the server is at its limit of %d %s", g.limits[c], classNames[c]))
	case left <= 0:
		return rpcerr.Unavailable(fmt.Sprintf("the caller's tenant has its whole share (Limits.CallerShare) of the %d %s", g.limits[c], classNames[c]))
	case g.share.UsedUp(h.Whole(), wholeHas, left), h.Tag != "" && g.share.UsedUp(h, g.held[h][c], g.share.LeftToTags(h, wholeHas, left)):
		return rpcerr.Unavailable(fmt.Sprintf("the caller has its whole share (Limits.CallerShare) of the %d %s", g.limits[c], classNames[c]))
	}
	return nil
}

func (g *Gate) add(w *Work) {
	w.inside = true
	g.all.Add(w)
	g.count(w, 1)
	if w.Owner != "" {
		if w.older = g.newest[w.Owner]; w.older != nil {
			w.older.newer = w
		}
		g.newest[w.Owner] = w
	}
}

func (g *Gate) remove(w *Work) {
	w.inside = false
	g.all.Remove(w)
	g.count(w, -1)
	if w.older != nil {
		w.older.newer = w.newer
	}
	switch {
	case w.newer != nil:
		w.newer.older = w.older
	case w.older != nil:
		g.newest[w.Owner] = w.older
	default:
		delete(g.newest, w.Owner)
	}
	w.older, w.newer = nil, nil
}

func (g *Gate) count(w *Work, change int) {
	g.counts[w.Class] += change
	if w.late {
		g.late += change
	}
	if w.Class == Exempt || w.Holder == (share.Holder{}) {
		return
	}
	g.held.add(w.Holder, w.Class, change)
	if whole := w.Holder.Whole(); w.Holder.Tag != "" && whole != (share.Holder{}) {
		g.held.add(whole, w.Class, change)
	}
	if w.Holder.Tenant != "" {
		g.tenants.add(w.Holder.Tenant, w.Class, change)
	}
}

// A tally counts the work of each class for those who have any.
type tally[K comparable] map[K][Exempt]int

func (t tally[K]) add(key K, c Class, change int) {
	counts := t[key]
	counts[c] += change
	if counts == [Exempt]int{} {
		delete(t, key)
	} else {
		t[key] = counts
	}
}

// Park makes a Call a Question, which leaves its place to other calls. It does
// nothing to other work.
func (g *Gate) Park(w *Work) *jsonrpc.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !w.inside || w.Class != Call {
		return nil
	}
	err := g.checkRoom(Question, w.Holder)
	if err == nil {
		g.move(w, Question)
	}
	return err
}

// Unpark undoes Park. A call that has begun is never refused.
func (g *Gate) Unpark(w *Work) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.inside && w.Class == Question {
		g.move(w, Call)
	}
}

func (g *Gate) move(w *Work, to Class) {
	g.count(w, -1)
	w.Class = to
	g.count(w, 1)
}

// HoldUntil keeps a call's place for a handler that outlives its request.
func (g *Gate) HoldUntil(h share.Holder, returned <-chan struct{}) {
	w := &Work{Class: Call, Holder: h, Cancel: func(error) {}} // Its context has ended already.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(w)
	go func() {
		<-returned
		g.Leave(w)
	}()
}

// Leave gives up the place of admitted work.
func (g *Gate) Leave(w *Work) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.remove(w)
	if w.left != nil {
		w.left()
	}
	g.advance()
}

// Close starts the shutdown.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stage == serving {
		g.reach(closing)
	}
	g.advance()
}

func (g *Gate) advance() {
	if g.stage == closing && len(g.all) == g.counts[Stream]+g.late {
		g.reach(drained)
	}
	if g.stage == drained && len(g.all) == g.late {
		g.reach(empty)
	}
}

func (g *Gate) reach(stage int) {
	g.stage = stage
	close(g.reached[stage])
}

// Count returns how much work of a class is inside.
func (g *Gate) Count(c Class) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts[c]
}

// IsClosing reports whether Close has been called.
func (g *Gate) IsClosing() bool {
	select {
	case <-g.Closing():
		return true
	default:
		return false
	}
}
