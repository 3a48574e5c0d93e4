package due

import (
	"math/rand/v2"
	"sync"
)

const (
	// A lane works on laneWorkers entries at once, and on ownerWorkers of one owner's.
	laneWorkers, ownerWorkers = 96, 32
	// ownerBacklog is how many more of an owner's entries a scan keeps in memory.
	ownerBacklog = 4096
)

// A backlog is the entries that one scan found in one lane, by owner.
type backlog map[string][]Entry

// lanes shares workers among lanes and owners. Its zero value is ready, and it is safe for
// concurrent use.
type lanes struct {
	mu     sync.Mutex
	byName map[string]*lane
	busy   map[string]bool // By ID.
}

type lane struct {
	backlog backlog
	turns   []string       // The owners that have a backlog, next first.
	working map[string]int // By owner.
	workers int
}

// refill replaces a lane's backlog, and returns how many workers to add.
func (s *lanes) refill(name string, found backlog) (hire int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName, s.busy = map[string]*lane{}, map[string]bool{}
	}
	l := s.byName[name]
	if l == nil {
		l = &lane{working: map[string]int{}}
		s.byName[name] = l
	}
	turns := l.turns[:0]
	for _, owner := range l.turns { // An owner keeps its place.
		if found[owner] != nil {
			turns = append(turns, owner)
		}
	}
	for owner, entries := range found {
		// Replicas then seldom reach for the same entry.
		rand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
		if hire += min(len(entries), ownerWorkers-l.working[owner]); l.backlog[owner] == nil {
			turns = append(turns, owner)
		}
	}
	hire = min(hire, laneWorkers-l.workers)
	l.backlog, l.turns, l.workers = found, turns, l.workers+hire
	return hire
}

// next gives a worker its next entry, or retires it. finished is nil for a new worker.
func (s *lanes) next(name string, finished *Entry) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.byName[name]
	if finished != nil {
		delete(s.busy, finished.ID)
		if l.working[finished.Owner]--; l.working[finished.Owner] == 0 {
			delete(l.working, finished.Owner)
		}
	}
	for passed := 0; passed < len(l.turns); {
		owner := l.turns[0]
		if l.turns = l.turns[1:]; l.working[owner] == ownerWorkers {
			l.turns, passed = append(l.turns, owner), passed+1
			continue
		}
		e := l.backlog[owner][0]
		if l.backlog[owner], passed = l.backlog[owner][1:], 0; len(l.backlog[owner]) > 0 {
			l.turns = append(l.turns, owner)
		} else {
			delete(l.backlog, owner)
		}
		if !s.busy[e.ID] {
			s.busy[e.ID] = true
			l.working[owner]++
			return &e
		}
	}
	if l.workers--; l.workers == 0 {
		delete(s.byName, name)
	}
	return nil
}
