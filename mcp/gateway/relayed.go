package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/mcp"
)

// maxRelayed bounds the unfinished tasks remembered for one upstream. The oldest of the
// caller with the most makes room.
const maxRelayed = 4096

// relayed is an upstream's task. The gateway follows it with a task of its own, or else its caller
// got an interim result.
type relayed struct {
	conn         *conn
	caller       *mcp.Caller
	ours, theirs string

	// An interim result has these in place of conn and ours.
	cancelTool string
	tag        json.RawMessage
}

type relayedTasks struct {
	mu   sync.Mutex
	list []relayed
}

func (r *relayedTasks) add(t relayed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.list) == maxRelayed {
		counts, busiest := map[identity]int{}, identity{}
		for _, t := range r.list {
			who := identityOfCaller(t.caller)
			if counts[who]++; counts[who] > counts[busiest] {
				busiest = who
			}
		}
		i := slices.IndexFunc(r.list, func(t relayed) bool { return identityOfCaller(t.caller) == busiest })
		r.list = slices.Delete(r.list, i, i+1)
	}
	r.list = append(r.list, t)
}

func (r *relayedTasks) take(match func(relayed) bool) (t relayed, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.list, match); i >= 0 {
		t, found = r.list[i], true
		r.list = slices.Delete(r.list, i, i+1)
	}
	return t, found
}

// cancelTimeout bounds telling an upstream that its task is not wanted.
const cancelTimeout = 5 * time.Second

// abandon cancels an upstream's task, as the caller of ctx even if ctx has ended.
func (c *conn) abandon(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	cl, err := c.client(ctx)
	if err == nil {
		err = cl.CancelTask(ctx, id)
	}
	if err != nil {
		c.log.Warn("gateway: cannot cancel the upstream's task", "error", err)
	}
}
