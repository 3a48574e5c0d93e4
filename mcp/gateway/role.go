package gateway

import "sync/atomic"

// A role says whom a connection serves.
type role int32

const (
	// roleSpare serves no caller. It shows whether the upstream is up and whether it keeps
	// state, and then becomes the shared connection or the first caller's own.
	roleSpare  role = iota
	roleShared      // All callers.
	roleOwn         // One caller.
)

// A tenancy says whom one connection serves. It changes under the pool's lock, and only
// from roleSpare.
type tenancy struct {
	role  atomic.Int32
	owner owner // With roleOwn. It is set before the role.
}

func (t *tenancy) is(r role) bool { return role(t.role.Load()) == r }

func (t *tenancy) become(r role) { t.role.Store(int32(r)) }
