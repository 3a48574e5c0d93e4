// Package notify tracks which streams of one replica follow what, and passes
// changes to them.
package notify

import (
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/tenon/tenon/internal/state/access"
	"github.com/tenon/tenon/internal/uritmpl"
)

// A Topic is something that can change: a notification's method, and its URI or
// task id if it has one.
type Topic struct{ Method, Key string }

// canonical is the same however the topic's URI is spelled.
func (t Topic) canonical() Topic { return Topic{t.Method, uritmpl.Key(t.Key)} }

// A follower is a listener, and a topic as that listener spells it.
type follower struct {
	*Listener
	key string
}

// A Notice is one change. Its ID, if any, is the same on every replica.
type Notice struct {
	Topic
	ID string
	// OtherCase is the URI that has changed, if the listener follows it in another case.
	// The two may be different resources.
	OtherCase string
}

// A Listener is a stream's place in a Hub, whose lock guards it. It holds at most
// one notice for each topic, so a slow client costs no more than a quick one.
type Listener struct {
	hub   *Hub
	owner string // The legacy session or connection, or "".
	who   access.Who
	// Each topic's key is interned, so that a session's many streams share one copy of its URIs.
	topics  map[Topic]unique.Handle[string]
	pending []Topic
	ids     map[Topic]string
	cases   map[Topic]string   // The OtherCase of the pending notices that have one.
	later   map[Topic]struct{} // Those of RemindLater.
	wake    chan struct{}
	// displaced is closed when the owner has too many newer listeners.
	displaced chan struct{}
}

// A Hub is safe for concurrent use. Its zero value is ready.
type Hub struct {
	mu      sync.Mutex
	byTopic map[Topic]map[follower]struct{} // By canonical topic.
	byOwner map[string][]*Listener          // Oldest first.
}

// maxPerOwner bounds the streams of one session, each of which follows all of its topics.
const maxPerOwner = 8

// Join returns a Listener that follows nothing yet, and must Leave. Of the
// listeners with one owner, only the newest gets a notice, and the oldest stops running
// once there are too many.
func (h *Hub) Join(owner string, who access.Who) *Listener {
	l := &Listener{hub: h, owner: owner, who: who, topics: map[Topic]unique.Handle[string]{}, wake: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byTopic == nil {
		h.byTopic, h.byOwner = map[Topic]map[follower]struct{}{}, map[string][]*Listener{}
	}
	if owner != "" {
		l.displaced = make(chan struct{})
		all := append(h.byOwner[owner], l)
		if len(all) > maxPerOwner {
			close(all[0].displaced)
			h.unfollowAll(all[0]) // A write to a slow client may delay its Leave.
			all = slices.Delete(all, 0, 1)
		}
		h.byOwner[owner] = all
	}
	return l
}

// Leave removes the listener from its Hub.
func (l *Listener) Leave() {
	h := l.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unfollowAll(l)
	if rest := slices.DeleteFunc(h.byOwner[l.owner], func(other *Listener) bool { return other == l }); len(rest) > 0 {
		h.byOwner[l.owner] = rest
	} else {
		delete(h.byOwner, l.owner)
	}
}

// Follow returns the topics that the listener did not follow before.
func (l *Listener) Follow(topics ...Topic) (added []Topic) {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	for _, t := range topics {
		if _, known := l.topics[t]; !known {
			l.hub.set(l, t, true)
			added = append(added, Topic{t.Method, l.topics[t].Value()})
		}
	}
	return added
}

// SetFollowing starts or stops a topic for all of an owner's listeners.
func (h *Hub) SetFollowing(owner string, t Topic, following bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.byOwner[owner] {
		h.set(l, t, following)
	}
}

func (h *Hub) unfollowAll(l *Listener) {
	for t := range l.topics {
		h.set(l, t, false)
	}
}

func (h *Hub) set(l *Listener, t Topic, following bool) {
	if _, known := l.topics[t]; known == following {
		return
	}
	var key unique.Handle[string]
	if following {
		key = unique.Make(t.Key)
		t.Key = key.Value()
	}
	canonical, f := t.canonical(), follower{l, t.Key}
	if following {
		if h.byTopic[canonical] == nil {
			h.byTopic[canonical] = map[follower]struct{}{}
		}
		l.topics[t], h.byTopic[canonical][f] = key, struct{}{}
		return
	}
	delete(l.topics, t)
	delete(h.byTopic[canonical], f)
	if len(h.byTopic[canonical]) == 0 {
		delete(h.byTopic, canonical)
	}
}

// Notify queues a notice for those that follow its topic, each in its own spelling.
// It does not block.
func (h *Hub) Notify(n Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notifyLocked(n, everyone)
}

// NotifyFor is Notify for the listeners of some callers.
func (h *Hub) NotifyFor(to access.Selection, n Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notifyLocked(n, to.Has)
}

func everyone(access.Who) bool { return true }

// notifyLocked picks the newest of a session's streams, as the likeliest to be read.
func (h *Hub) notifyLocked(n Notice, selected func(access.Who) bool) {
	for f := range h.byTopic[n.canonical()] {
		streams := h.byOwner[f.owner]
		newer := streams[slices.Index(streams, f.Listener)+1:]
		if selected(f.who) && !slices.ContainsFunc(newer, func(l *Listener) bool { return selected(l.who) }) {
			own := Notice{Topic: Topic{n.Method, f.key}, ID: n.ID}
			if f.key != n.Key && uritmpl.Loose.Of(f.key) != uritmpl.Loose.Of(n.Key) {
				own.OtherCase = n.Key
			}
			f.add(own)
		}
	}
}

// Refresh tells every listener that all that it follows may have changed.
func (h *Hub) Refresh() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for t := range h.byTopic {
		h.notifyLocked(Notice{Topic: t}, everyone)
		for f := range h.byTopic[t] {
			delete(f.cases, Topic{t.Method, f.key}) // It is meant in every case.
		}
	}
}

// Remind queues a notice of each topic for this listener alone.
func (l *Listener) Remind(topics ...Topic) {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	for _, t := range topics {
		l.add(Notice{Topic: t})
	}
}

// retryPause is the wait of RemindLater.
const retryPause = 2 * time.Second

// RemindLater is Remind after a pause, for a notice that could not be dealt with. The
// listener has one timer, however often this is called.
func (l *Listener) RemindLater(t Topic) {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	if l.later == nil {
		l.later = map[Topic]struct{}{}
		time.AfterFunc(retryPause, func() {
			l.hub.mu.Lock()
			defer l.hub.mu.Unlock()
			for t := range l.later {
				l.add(Notice{Topic: t})
			}
			l.later = nil
		})
	}
	l.later[t] = struct{}{}
}

func (l *Listener) add(n Notice) {
	if l.ids == nil {
		l.ids = map[Topic]string{}
	}
	id, queued := l.ids[n.Topic]
	if !queued {
		l.pending = append(l.pending, n.Topic)
	}
	if !queued && n.OtherCase != "" {
		if l.cases == nil {
			l.cases = map[Topic]string{}
		}
		l.cases[n.Topic] = n.OtherCase
	} else if l.cases[n.Topic] != n.OtherCase { // One of the merged changes may be its own.
		delete(l.cases, n.Topic)
	}
	if !queued || id != "" { // A reminder stays one: another stream may claim a notice with an id.
		l.ids[n.Topic] = n.ID
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// take empties the queue, and leaves out topics that are no longer followed.
func (l *Listener) take() []Notice {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	notices := make([]Notice, 0, len(l.pending))
	for _, t := range l.pending {
		if _, followed := l.topics[t]; followed {
			notices = append(notices, Notice{t, l.ids[t], l.cases[t]})
		}
	}
	l.pending, l.ids, l.cases = nil, nil, nil
	return notices
}
