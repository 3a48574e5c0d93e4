package gateway

import (
	"sync"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// A State says whether an upstream can be reached.
type State string

// The states.
const (
	StateStarting State = "starting" // The first attempt to connect has not ended.
	StateUp       State = "up"
	StateDown     State = "down" // The gateway keeps trying.
)

// A Status is what the gateway knows of an upstream. One that has several connections is
// down once none of them is up.
type Status struct {
	Name  string
	State State
	// Since is when State last changed.
	Since time.Time
	// Err is why it is down. It may name hosts and paths, so keep it from callers.
	Err error
	// Server is what the upstream said when it was last up.
	Server client.Server
	// Connections counts those that are open or being opened, and Calls those in flight.
	Connections, Calls int
}

// health keeps an upstream's Status, from what the supervisors of its connections find.
type health struct {
	first firstTry // It ends with that of any connection.

	mu     sync.Mutex
	status Status
	lines  map[*line]bool // Those that are supervised.
	missed bool           // A caller did without the upstream, for want of any connection.
}

func newHealth(name string, startTimeout time.Duration) *health {
	first := newFirstTry(startTimeout)
	return &health{first: first, status: Status{Name: name, State: StateStarting, Since: first.began}, lines: map[*line]bool{}}
}

// current returns the Status without its counts.
func (h *health) current() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.status
}

// track counts a line among the upstream's, until untrack.
func (h *health) track(l *line) (untrack func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines[l] = true
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.lines, l)
	}
}

// giveUpOn notes that a caller does without the upstream, unless a line has just connected.
func (h *health) giveUpOn(l *line) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.up.Load() != nil {
		return false
	}
	h.missed = true
	return true
}

// noteMissed has the next connection that is up announce all lists.
func (h *health) noteMissed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.missed = true
}

// noteUp records that a connection is up. It reports whether that is news, and whether a
// caller has had to do without the upstream.
func (h *health) noteUp(server client.Server) (news, missed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status.Server, h.status.Err = server, nil
	missed, h.missed = h.missed, false
	return h.setState(StateUp), missed
}

// noteDown records why a connection is down.
func (h *health) noteDown(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.lines {
		if l.ctx.Err() == nil && l.up.Load() != nil {
			return
		}
	}
	h.status.Err = cause
	h.setState(StateDown)
}

func (h *health) setState(state State) (changed bool) {
	if h.status.State == StateStarting {
		close(h.first.ended)
	}
	if changed = h.status.State != state; changed {
		h.status.State, h.status.Since = state, time.Now()
	}
	return changed
}
