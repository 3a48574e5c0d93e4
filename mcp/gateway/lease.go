package gateway

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenon/tenon/mcp"
)

const defaultIdleTimeout = 30 * time.Minute

// A lease is the use of one caller's connection. The pool's lock guards the lease's own fields.
type lease struct {
	*conn
	program [2]string     // The client's name and address, which tell anonymous callers apart a little.
	limit   time.Duration // Of idleness, or negative.

	holders map[<-chan struct{}]bool // The Done channel of each request that uses it.
	tasks   int                      // Being relayed.
	unread  unreadTasks
	ended   bool // The owner's session is over.
	hungUp  bool // A stream of that session has closed since the last request.
	used    time.Time
	idle    *time.Timer
}

func newLease(c *conn, first *mcp.Request, limit time.Duration) *lease {
	if limit == 0 && first.Session != "" && first.Header == nil && first.Peer == "" {
		limit = -1 // The end of a client on stdio is never missed.
	}
	return &lease{
		conn: c, program: [2]string{first.Client().Name, peerHost(first)}, limit: cmp.Or(limit, defaultIdleTimeout),
		holders: map[<-chan struct{}]bool{}, unread: unreadTasks{},
	}
}

func (l *lease) isHeld() bool {
	for done := range l.holders {
		if !isClosed(done) {
			return true
		}
	}
	return false
}

// isAwaited reports whether the owner is likely to come back for a task. One that has been left
// for long must not keep others from having a connection.
func (l *lease) isAwaited() bool {
	return l.unread.count() > 0 && time.Since(l.used) < defaultIdleTimeout
}

func (l *lease) calls() int { return int(l.hops.sent.Load()) }

// isDeserted reports whether the owner's client has closed its stream, and not come back. The
// TypeScript client leaves in that way, with no DELETE.
func (l *lease) isDeserted(streams *listeners) bool { return l.hungUp && !streams.has(l.owner) }

// leastNeeded returns the idle connection to close for a new one, or nil. It spares another
// identity's only connection, unless that has served no call. It takes one that has only listed,
// or else from whoever has the most, and there a session of one call first: many clients open one
// for each call, and never end it. Anonymous callers may be different people, so one does not
// close another's session of several calls, unless its client has left.
func leastNeeded(leases map[owner]*lease, newcomer identity, streams *listeners) *lease {
	byIdentity, byProgram := map[identity]int{newcomer: 1}, map[[2]string]int{}
	for o, l := range leases {
		if o != nobody {
			byIdentity[o.identity]++
			byProgram[l.program]++
		}
	}
	var idle []*lease
	for o, l := range leases {
		strangers := o.identity == identity{} && newcomer == identity{} && l.calls() > 1 && !l.isDeserted(streams)
		if o != nobody && !l.isHeld() && !l.isAwaited() && !strangers && (byIdentity[o.identity] > 1 || l.calls() == 0) {
			idle = append(idle, l)
		}
	}
	if len(idle) == 0 {
		return nil
	}
	worth := func(l *lease) []int {
		follows := min(l.following.count(), 1)
		return []int{min(l.unread.count(), 1), min(l.calls()+follows, 1), -byIdentity[l.owner.identity], follows, min(l.calls(), 1), -byProgram[l.program], min(l.calls(), 2)}
	}
	return slices.MinFunc(idle, func(a, b *lease) int {
		return cmp.Or(slices.Compare(worth(a), worth(b)), a.used.Compare(b.used))
	})
}
