package mcp

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	mathrand "math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/state/access"
	"github.com/tenon/tenon/internal/state/cluster"
	"github.com/tenon/tenon/internal/state/notify"
	"github.com/tenon/tenon/internal/state/session"
	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/protocol"
)

// listKinds gives the order of the lists in a handshake and in an event.
var listKinds = [3]Kind{KindTool, KindResource, KindPrompt}

const (
	// announcePause gathers the additions of a starting replica into one event.
	announcePause = 100 * time.Millisecond
	// maxClockSkew is how far the clocks of two replicas are taken to differ.
	maxClockSkew = 5 * time.Second
	// resourceSlots bounds the record of updates. URIs that share a slot can cost a client a
	// needless read, and never a missed one.
	resourceSlots = 1024
)

// A changeLog decides who must hear of a change that was no notice to them: the clients of
// the other replicas when this one starts with other lists, and a legacy client that had
// no stream at the time.
type changeLog struct {
	srv     *backend
	catalog *catalog
	replica uint32
	seed    maphash.Seed

	serving, announcing atomic.Bool
	// These are stamps: the latest, those of the last notice in each slot, and that of the last
	// time that notices may have been missed.
	clock    atomic.Int64
	notices  [len(listKinds) + resourceSlots]atomic.Int64
	gap      atomic.Int64
	targeted *targetedLog
}

func newChangeLog(srv *backend, c *catalog) *changeLog {
	l := &changeLog{srv: srv, catalog: c, replica: mathrand.Uint32(), seed: maphash.MakeSeed(), targeted: newTargetedLog()}
	l.noteGap()
	return l
}

// stamp returns the time in Unix nanoseconds, and never the same twice.
func (l *changeLog) stamp() int64 {
	for {
		last := l.clock.Load()
		if next := max(time.Now().UnixNano(), last+1); l.clock.CompareAndSwap(last, next) {
			return next
		}
	}
}

// A listSummary stands for one replica's lists.
type listSummary struct {
	Digests [len(listKinds)]uint32 `json:"digests"`
	Counts  [len(listKinds)]int    `json:"counts"`
	// Serving says that the replica has stopped adding to them.
	Serving bool `json:"serving,omitzero"`
}

func (l *changeLog) summary() (s listSummary) {
	c := l.catalog
	c.mu.RLock()
	defer c.mu.RUnlock()
	for i, kind := range listKinds {
		sh := c.shelf(kind)
		s.Digests[i], s.Counts[i] = sh.digest+uint32(len(sh.sources)), len(sh.entries)+len(sh.sources)
	}
	return s
}

func digestOf(e *entry) uint32 {
	encoded, _ := jsonx.Marshal(e.wire) // The catalog refuses an entry that does not encode.
	encoded = fmt.Appendf(encoded, "%q", e.scopes)
	if e.info != nil {
		encoded = fmt.Appendf(encoded, "%q %t %t", e.info.Tags, e.info.Unlisted, e.info.ListWithoutScopes)
	}
	sum := sha256.Sum256(encoded)
	return binary.BigEndian.Uint32(sum[:])
}

// noteUpdate follows a change to this replica's catalog. What a replica adds before it
// serves is news only if the others have something else.
func (l *changeLog) noteUpdate(kind Kind) {
	if l.serving.Load() {
		l.srv.broadcastChange(listTopic(kind))
	} else {
		l.announce()
	}
}

func (l *changeLog) beginServing() {
	if !l.serving.Load() && !l.serving.Swap(true) {
		l.announce()
	}
}

// announce sends the other replicas this one's summary, soon.
func (l *changeLog) announce() {
	if !l.srv.db.Shared() || l.announcing.Swap(true) {
		return
	}
	time.AfterFunc(announcePause, func() {
		l.announcing.Store(false)
		serving, s := l.serving.Load(), l.summary()
		s.Serving = serving
		data, _ := jsonx.Marshal(s) // Numbers always encode.
		l.srv.bus.PublishAsync(cluster.Event{Kind: cluster.Lists, ID: rand.Text(), Data: data})
	})
}

// differing returns the lists in which an announced summary differs from this replica's.
// A shorter list does not count until its replica serves, since more may be added.
func (l *changeLog) differing(announced []byte) (topics []notify.Topic) {
	var other listSummary
	if !l.serving.Load() || jsonx.Unmarshal(announced, &other) != nil { // Its own may be incomplete, and it has no clients.
		return nil
	}
	own := l.summary()
	for i, kind := range listKinds {
		if other.Digests[i] != own.Digests[i] && (other.Serving || other.Counts[i] >= own.Counts[i]) {
			topics = append(topics, listTopic(kind))
		}
	}
	return topics
}

// listIndex returns the place in listKinds of a topic, or -1.
func listIndex(t notify.Topic) int {
	return slices.IndexFunc(listKinds[:], func(kind Kind) bool { return listTopic(kind) == t })
}

// slot returns where the stamp of a list or a resource is kept, or -1.
func (l *changeLog) slot(t notify.Topic) int {
	if t.Method == protocol.NotifyResourceUpdated {
		return len(listKinds) + int(maphash.String(l.seed, uritmpl.Key(t.Key))%resourceSlots)
	}
	return listIndex(t)
}

func (l *changeLog) noteNotice(t notify.Topic) {
	if slot := l.slot(t); slot >= 0 {
		l.notices[slot].Store(l.stamp())
	}
}

func (l *changeLog) noteNoticeFor(to access.Selection, t notify.Topic) {
	l.targeted.note(to, l.slot(t), l.stamp())
}

func (l *changeLog) noteGap() { l.gap.Store(l.stamp()) }

func (l *changeLog) mark() session.Mark {
	return session.Mark{Replica: l.replica, Stamp: l.stamp(), Lists: l.summary().Digests}
}

// changedSince reports whether a list or a resource may have changed for a caller since a
// mark, which any replica has made.
func (l *changeLog) changedSince(m session.Mark, who access.Who, t notify.Topic) bool {
	if m.Replica != l.replica {
		m.Stamp -= int64(maxClockSkew)
	}
	if slot := l.slot(t); max(l.notices[slot].Load(), l.targeted.last(who, slot)) > m.Stamp {
		return true
	}
	missed, i := l.gap.Load() > m.Stamp, listIndex(t)
	if i < 0 {
		return missed
	}
	// A digest does not cover what sources and rules decide.
	dynamic := l.catalog.hasRules(listKinds[i]) || len(l.catalog.view(listKinds[i]).sources) > 0
	return missed && dynamic || m.Lists[i] != l.summary().Digests[i]
}
