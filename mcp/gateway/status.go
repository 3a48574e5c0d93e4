package gateway

import (
	"context"
	"maps"
	"slices"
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

// Status returns the state of each upstream, in their order. It sends no request.
func (g *Gateway) Status() []Status {
	var all []Status
	for _, u := range g.all.upstreams() {
		all = append(all, u.snapshot())
	}
	return all
}

func (u *upstream) snapshot() Status {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := u.status
	s.Connections, s.Calls = len(u.conns), int(u.calls.Load())
	if u.common != nil {
		s.Connections++
	}
	return s
}

// noteUp records that a connection is up. It reports whether that is news, and whether a
// caller has had to do without the upstream.
func (u *upstream) noteUp(server client.Server) (news, missed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.status.Server, u.status.Err = server, nil
	missed, u.missed = u.missed, false
	return u.setState(StateUp), missed
}

// noteDown records why a connection is down.
func (u *upstream) noteDown(cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, c := range u.allConns() {
		if c.up.Load() != nil {
			return
		}
	}
	u.status.Err = cause
	u.setState(StateDown)
}

// allConns returns the connections, in no order. The caller holds the lock.
func (u *upstream) allConns() []*conn {
	all := slices.Collect(maps.Values(u.conns))
	if u.common != nil {
		all = append(all, u.common)
	}
	return all
}

func (u *upstream) setState(state State) (changed bool) {
	if u.status.State == StateStarting {
		close(u.tried)
	}
	if changed = u.status.State != state; changed {
		u.status.State, u.status.Since = state, time.Now()
	}
	return changed
}

// awaitFirst waits for tried to close, until StartTimeout after began.
func (g *Gateway) awaitFirst(ctx context.Context, tried <-chan struct{}, began time.Time) error {
	select {
	case <-tried:
		return nil
	default:
	}
	select {
	case <-tried:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(g.opts.StartTimeout - time.Since(began)):
		return errSlow
	}
}
