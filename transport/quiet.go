package transport

import (
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/limit/roster"
)

// quietTicks is how many ticks make one KeepAlive. A call is opened at the last of
// them, so up to a quarter early and never late.
const quietTicks = 4

// quietCalls turns replies that are long in coming into streams, whose comments
// keep a proxy waiting. All share one timer, which runs only while there are some.
type quietCalls struct {
	keepAlive time.Duration

	mu      sync.Mutex
	waiting roster.List[*response]
	ticks   uint64
	ticking bool
}

func (q *quietCalls) add(res *response) {
	q.mu.Lock()
	defer q.mu.Unlock()
	res.due = q.ticks + quietTicks
	q.waiting.Add(res)
	if !q.ticking {
		q.schedule()
	}
}

func (q *quietCalls) remove(res *response) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting.Remove(res)
}

func (q *quietCalls) schedule() {
	if q.ticking = len(q.waiting) > 0; q.ticking {
		time.AfterFunc(q.keepAlive/quietTicks, q.tick)
	}
}

func (q *quietCalls) tick() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ticks++
	for _, res := range slices.Backward(q.waiting) {
		if res.due == q.ticks {
			q.waiting.Remove(res)
			go res.keepWaiting() // Its client may be slow to read.
		}
	}
	q.schedule()
}
