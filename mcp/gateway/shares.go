package gateway

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/limit/admit"
	"github.com/tenon/tenon/internal/limit/share"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
)

// shares divide an upstream among callers. They count the calls and tasks of one that cannot tell
// callers apart. Its limits are unknown, so it is taken to have the gateway's own, and to give the
// gateway one caller's share of them.
type shares struct {
	percent  share.Percent
	calls    *allowance
	tasks    *starts
	signedIn *atomic.Bool // A signed-in caller has used the upstream.
}

func newShares(l mcp.Limits) shares {
	percent := share.Percent(cmp.Or(l.CallerShare, admit.DefaultShare))
	if percent < 0 {
		percent = 100
	}
	return shares{
		percent: percent, signedIn: new(atomic.Bool),
		calls: newAllowance("calls in flight (Limits.MaxCalls)", cmp.Or(l.MaxCalls, admit.DefaultCalls), percent),
		tasks: newStarts(newAllowance("running tasks (Limits.MaxTasks)", cmp.Or(l.MaxTasks, admit.DefaultTasks), percent)),
	}
}

// holder returns whose share a request draws on: its identity's, or else its HTTP session's. Other
// anonymous callers are one holder, which may take all until a signed-in caller has come.
func (s shares) holder(ctx context.Context) share.Holder {
	switch who, req := identityOf(ctx), requestOf(ctx); {
	case who != identity{}:
		s.signedIn.Store(true)
		return share.Holder{Issuer: who.issuer, Subject: who.subject, Tenant: who.tenant}
	case req.Session != "" && req.Header != nil:
		return share.Holder{Conn: req.Session}
	case s.signedIn.Load():
		return share.Holder{Conn: "anonymous"}
	}
	return share.Holder{}
}

// sharer returns the caller as one of those who share a connection's subscription.
func (s shares) sharer(ctx context.Context, c *conn) sharer {
	if c.is(roleOwn) {
		return sharer{}
	}
	return sharer{s.holder(ctx), s.percent}
}

// dividesShares reports whether an upstream gives each of the gateway's callers a share.
func dividesShares(cl *client.Client) bool {
	return cl.Server().Capabilities.Extensions[callertag.Key][callertag.Shares] != nil
}

// mixesCallers reports whether an upstream counts a connection's requests together with those of
// other callers. A caller's own process has limits of its own.
func mixesCallers(c *conn, cl *client.Client) bool {
	return !dividesShares(cl) && (c.is(roleShared) || !c.isLocal())
}

// An allowance counts one kind of work. It is safe for concurrent use.
type allowance struct {
	what  string
	size  int
	share share.Percent

	mu       sync.Mutex
	total    int
	byHolder map[share.Holder]int
}

func newAllowance(what string, limit int, percent share.Percent) *allowance {
	size := math.MaxInt
	if limit > 0 && percent < 100 {
		size = percent.Left(0, limit)
	}
	return &allowance{what: what, size: size, share: percent, byHolder: map[share.Holder]int{}}
}

// enter counts work that has yet to be sent, unless its holder has its share. A holder's first always fits.
func (a *allowance) enter(who share.Holder, upstream string) (leave func(), _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if own := a.byHolder[who]; own > 0 && a.share.UsedUp(who, own, a.size-a.total) {
		return nil, rpcerr.Unavailable(fmt.Sprintf("the caller has its whole share (Limits.CallerShare) of the %s at server %q", a.what, upstream))
	}
	return a.addLocked(who), nil
}

// add counts work whatever its holder has.
func (a *allowance) add(who share.Holder) (leave func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.addLocked(who)
}

func (a *allowance) addLocked(who share.Holder) (leave func()) {
	a.total++
	a.byHolder[who]++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.total--
		countDown(a.byHolder, who)
	}
}

// countDown keeps no key for a count of zero.
func countDown[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
