package transport

import (
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/limit/roster"
	"github.com/tenon/tenon/jsonrpc"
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

// keepWaiting opens the stream, unless the post is one that must get a 202.
func (res *response) keepWaiting() {
	if !res.mu.TryLock() {
		return // It is being written to already.
	}
	defer res.mu.Unlock()
	if res.err == nil && !res.streaming && wantsReply(res.ex.Body) {
		res.send(Event{})
	}
}

func wantsReply(body []byte) bool {
	accepted := jsonrpc.Limits{MaxDepth: -1, MaxBatch: -1} // The Handler has applied its own.
	messages, _ := jsonrpc.SplitBatch(body, accepted)
	if messages == nil {
		messages = [][]byte{body}
	}
	return slices.ContainsFunc(messages, func(data []byte) bool {
		m, _ := jsonrpc.Parse(data, accepted)
		return m.WantsReply()
	})
}
