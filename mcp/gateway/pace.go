package gateway

import (
	"sync"
	"sync/atomic"
	"time"
)

// maxFlightsOfOne is how many of one identity's own connections may ask for a list at once.
// Separate connections can lead to one server that makes a list at a time.
const maxFlightsOfOne = 2

// A pace is how one list of an upstream is being answered, over all of its connections.
type pace struct {
	opts  *Options
	bytes atomic.Int64 // Of the first page, when it was last read.

	mu      sync.Mutex
	slowest time.Duration // Of the recent pages.
	loads   map[identity]load
}

// A load is one identity's requests in flight.
type load struct {
	flights int
	moved   time.Time // When one last ended, or the first began.
}

func (r *remote) paceOf(method string) *pace {
	p, _ := r.paces.LoadOrStore(method, &pace{opts: r.opts, loads: map[identity]load{}})
	return p.(*pace)
}

// allowance returns how long a list waits for a page. It leaves room for a few requests that
// are ahead at the upstream.
func (p *pace) allowance() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(max(p.opts.ListTimeout, 4*p.slowest), p.opts.longestListWait())
}

// note records how long a page took. Earlier pages count less with each new pass over the list.
func (p *pace) note(took time.Duration, isFirst bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isFirst {
		p.slowest -= p.slowest / 4
	}
	if took <= p.opts.longestListWait() { // Else no wait would be long enough.
		p.slowest = max(p.slowest, took)
	}
}

// enter counts a request of an identity until leave. It refuses one too many, unless the
// others hang.
func (p *pace) enter(who identity) bool {
	allowance := p.allowance()
	p.mu.Lock()
	defer p.mu.Unlock()
	l, known := p.loads[who]
	if !known {
		l.moved = time.Now()
	}
	if who != everyone && l.flights >= maxFlightsOfOne && time.Since(l.moved) < allowance {
		return false
	}
	p.loads[who] = load{l.flights + 1, l.moved}
	return true
}

func (p *pace) leave(who identity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := p.loads[who].flights - 1; left > 0 {
		p.loads[who] = load{left, time.Now()}
	} else {
		delete(p.loads, who)
	}
}
