package gateway

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/tenon/tenon/internal/limit/admit"
	"github.com/tenon/tenon/internal/limit/share"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
)

// shares divide among callers the calls and tasks of an upstream that cannot tell them apart. Its
// limits are unknown, so it is taken to have the gateway's own, and to give the gateway one
// caller's share of them.
type shares struct{ calls, tasks *allowance }

func newShares(l mcp.Limits) shares {
	percent := share.Percent(cmp.Or(l.CallerShare, admit.DefaultShare))
	return shares{
		calls: newAllowance("calls in flight (Limits.MaxCalls)", cmp.Or(l.MaxCalls, admit.DefaultCalls), percent),
		tasks: newAllowance("running tasks (Limits.MaxTasks)", cmp.Or(l.MaxTasks, admit.DefaultTasks), percent),
	}
}

// mixesCallers reports whether an upstream counts a connection's requests together with those of
// other callers. A caller's own process has limits of its own.
func mixesCallers(c *conn, cl *client.Client) bool {
	return cl.Server().Capabilities.Extensions[callertag.Key][callertag.Shares] == nil && (c.is(roleShared) || !c.isLocal())
}

// An allowance counts one kind of work. It is safe for concurrent use.
type allowance struct {
	what  string
	size  int
	share share.Percent

	mu       sync.Mutex
	total    int
	byCaller map[identity]int
	byTool   map[string]int
}

func newAllowance(what string, limit int, percent share.Percent) *allowance {
	size := math.MaxInt
	if limit > 0 && percent > 0 && percent < 100 {
		size = percent.Left(0, limit)
	}
	return &allowance{what: what, size: size, share: max(percent, 1), byCaller: map[identity]int{}, byTool: map[string]int{}}
}

// enter counts work that has yet to be sent, unless its caller has its share. A caller's first
// always fits, and anonymous callers have no share, as at any server.
func (a *allowance) enter(ctx context.Context, upstream string) (leave func(), _ error) {
	who := identityOf(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	holder := share.Holder{Issuer: who.issuer, Subject: who.subject, Tenant: who.tenant}
	if own := a.byCaller[who]; own > 0 && a.share.UsedUp(holder, own, a.size-a.total) {
		return nil, rpcerr.Unavailable(fmt.Sprintf("the caller has its whole share (Limits.CallerShare) of the %s at server %q", a.what, upstream))
	}
	return a.addLocked(who, ""), nil
}

// add counts work that has begun.
func (a *allowance) add(ctx context.Context, tool string) (leave func()) {
	who := identityOf(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.addLocked(who, tool)
}

func (a *allowance) addLocked(who identity, tool string) (leave func()) {
	a.count(who, tool, 1)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.count(who, tool, -1)
	}
}

func (a *allowance) count(who identity, tool string, change int) {
	a.total += change
	if a.byCaller[who] += change; a.byCaller[who] == 0 {
		delete(a.byCaller, who)
	}
	if a.byTool[tool] += change; a.byTool[tool] == 0 {
		delete(a.byTool, tool)
	}
}

// has reports whether any of the work is a tool's.
func (a *allowance) has(tool string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byTool[tool] > 0
}

// admit takes a place for a request. tool is set for a call that may become a relayed task. A list
// does not say which tools start tasks, so the call counts as one if its tool has a task running.
func (s shares) admit(ctx context.Context, upstream, tool string) (leave func(), _ error) {
	leaveCalls, err := s.calls.enter(ctx, upstream)
	if err != nil || tool == "" || !s.tasks.has(tool) {
		return leaveCalls, err
	}
	leaveTasks, err := s.tasks.enter(ctx, upstream)
	if err != nil {
		leaveCalls()
		return nil, err
	}
	return func() {
		leaveCalls()
		leaveTasks()
	}, nil
}
