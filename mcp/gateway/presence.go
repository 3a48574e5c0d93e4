package gateway

import "sync"

// presence knows which callers have a stream open, at any of the gateway's servers.
type presence struct {
	listens listeners // For changes of lists, which need their owner's connections open.
	streams listeners // The GET streams of legacy sessions, by session alone.
}

// listeners counts each owner's open streams of one kind.
type listeners struct {
	mu    sync.Mutex
	count map[owner]int
}

func (l *listeners) add(o owner, delta int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count == nil {
		l.count = map[owner]int{}
	}
	if l.count[o] += delta; l.count[o] == 0 {
		delete(l.count, o)
	}
}

func (l *listeners) has(o owner) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count[o] > 0
}
