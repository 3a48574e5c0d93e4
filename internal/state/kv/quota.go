package kv

import (
	"container/list"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
)

const (
	// itemOverhead covers an item's keys in the Store, and its entry in the Quota.
	itemOverhead = 1 << 10
	// anonymousQuotas is how many callers' quotas the anonymous clients have together.
	anonymousQuotas = 4
	// maxProbes is how many items in use one charge asks about before it gives up.
	maxProbes = 16
	// minOverdraft is how far results may always take a caller past its quota. Half of the
	// quota applies if that is more.
	minOverdraft = 16 << 20
	// resultReserve is the part of a memory store that only results may take.
	resultReserve = 16 << 20
)

// An Owner is a caller's identity. The zero Owner stands for all anonymous clients.
type Owner = [sha256.Size]byte

// An Item is something that a caller has in the Store, under one key or several.
type Item struct {
	ID      string
	Bytes   int
	Expires time.Time
	// Tag names the caller of a gateway whose item it is. Tags divide their owner's quota.
	Tag string
	// InUse says that the item may not give way yet, as far as this replica knows.
	InUse bool
	// Lapses, if set, is when the item counts as expired for a memory store that is short of
	// room, whoever needs it.
	Lapses time.Time
	// IsResult marks the outcome of work that was let in. It may pass the quota by an
	// overdraft, since refusing it would lose the work.
	IsResult bool
}

// A Quota bounds the bytes of one kind that this replica has stored for each caller.
// Past it, the caller's own items that are no longer in use give way, oldest first, and
// then new ones are refused. Only a lapsed item gives way to another caller's. A Quota is safe for
// concurrent use, and holds no lock while it uses a Store outside the process.
type Quota struct {
	db        *DB
	what      string
	perCaller int
	evict     Evict

	// makingRoom keeps a charge from using room in a memory store that an item which is
	// giving way still takes.
	makingRoom sync.Mutex

	mu            sync.Mutex
	accounts      map[Owner]*account
	items         map[string]*entry
	used          int
	swept, warned time.Time
	noneLapsed    time.Time // When a search last found no lapsed item.
	unbounded     bool      // Results have no overdraft limit.
}

type account struct {
	owner       Owner
	used        int
	tags        map[string]int // What each tag has of used.
	idle, inUse list.List      // Of *entry, oldest first.
}

type entry struct {
	Item
	account *account
	list    *list.List
	element *list.Element
	writing bool // It is not in the Store yet, so it cannot be deleted.
}

// release makes e the newest of its caller's items that may give way.
func (e *entry) release() {
	e.list.Remove(e.element)
	e.InUse, e.list = false, &e.account.idle
	e.element = e.list.PushBack(e)
}

// An Evict deletes an item unless it is still in use, and reports whether the item is gone.
type Evict func(context.Context, Item) (gone bool)

// NewQuota returns a Quota for the items that what names in messages.
func (db *DB) NewQuota(what string, perCaller int, evict Evict) *Quota {
	return &Quota{db: db, what: what, perCaller: perCaller, evict: evict, accounts: map[Owner]*account{}, items: map[string]*entry{}}
}

// Charge makes room for an item, and counts it in place of an earlier one with its id.
// Then it calls write, if that is not nil, and returns its error. An item that grows
// only a little is never refused.
func (q *Quota) Charge(ctx context.Context, owner Owner, item Item, write func() error) error {
	charged, isNew, err := q.makeRoom(ctx, owner, item)
	if err != nil {
		return err
	}
	if write != nil {
		err = write()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	charged.writing = false
	if err != nil && isNew && q.items[item.ID] == charged { // Part of it may be stored, so it stays counted.
		charged.release()
		charged.list.MoveToFront(charged.element)
	}
	return err
}

func (q *Quota) makeRoom(ctx context.Context, owner Owner, item Item) (charged *entry, isNew bool, err error) {
	if q.db.inMemory {
		q.makingRoom.Lock()
		defer q.makingRoom.Unlock()
	}
	probes, unreachable := 0, false
	for {
		charged, isNew, victim := q.tryCharge(owner, item, probes < maxProbes && !unreachable)
		if charged != nil {
			return charged, isNew, nil
		}
		if victim == nil {
			break
		}
		if !q.giveWay(ctx, victim) {
			probes, unreachable = probes+1, ctx.Err() != nil || q.db.BreakerOpen()
		}
	}
	if unreachable {
		return nil, false, Unreachable()
	}
	q.warn("mcp: a caller has no room in the store (Limits.MaxStoredBytes, or the size of the memory store)", owner)
	if limit := q.limit(owner); item.Bytes+itemOverhead > limit {
		return nil, false, rpcerr.Internal("%d bytes are more than the quota of %d for %s (Limits.MaxStoredBytes)", item.Bytes, limit, q.what)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if bytes := item.Bytes + itemOverhead; q.usedBy(owner)+bytes <= q.limit(owner) && bytes <= q.roomOfTag(owner, item) {
		return nil, false, rpcerr.Full(fmt.Sprintf("the server's memory store has no room for this caller's %s", q.what))
	}
	return nil, false, rpcerr.Full(fmt.Sprintf("the caller's quota is used up by %s that are unread or in use (Limits.MaxStoredBytes)", q.what))
}

// tryCharge counts the item if it fits. Otherwise it returns a copy of the entry that
// should give way, if one may and that could help.
func (q *Quota) tryCharge(owner Owner, item Item, mayEvict bool) (charged *entry, isNew bool, victim *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.room(owner) < item.Bytes+itemOverhead {
		q.sweep(sweepWhenFull)
	} else {
		q.sweep(sweepEvery)
	}
	growth, old := item.Bytes+itemOverhead, q.items[item.ID]
	if old != nil {
		growth -= old.Bytes + itemOverhead
	}
	slight := old != nil && growth <= itemOverhead
	if !slight && item.Bytes+itemOverhead > q.limit(owner) {
		return nil, false, nil
	}
	overTag := growth > q.roomOfTag(owner, item)
	over := growth > 0 && (overTag || growth > q.room(owner))
	// What a caller leaves in a memory store stays until it expires, since it gives way to
	// nobody else. So once half is used, each caller clears its own as it goes.
	crowded := growth > 0 && q.db.inMemory && q.used+growth > memoryBudget/2
	if own := q.accounts[owner]; own != nil && mayEvict && (over || crowded) {
		if victim = q.oldestIn(&own.idle, old); victim == nil && over && !slight {
			victim = q.oldestIn(&own.inUse, old)
		}
	}
	if victim == nil && over && !slight && mayEvict && q.db.inMemory {
		victim = q.lapsed(old)
	}
	if fits := !over || slight || item.IsResult && !overTag && growth <= q.roomForResults(owner); victim != nil || !fits {
		return nil, false, victim
	}
	q.remove(old)
	charged = q.add(owner, item)
	charged.writing = true
	return charged, old == nil, nil
}

// giveWay deletes an item if it can, and reports whether the item is gone.
func (q *Quota) giveWay(ctx context.Context, victim *entry) bool {
	if victim.Expires.After(time.Now()) && !q.evict(ctx, victim.Item) {
		q.restore(victim)
		return false
	}
	if victim.InUse {
		q.Forget(victim.ID)
	}
	return true
}

// limit is the most that a caller can have, apart from its overdraft.
func (q *Quota) limit(owner Owner) int {
	limit := min(q.perCaller, math.MaxInt/(2*anonymousQuotas)) // A lifted one must not overflow.
	if owner == (Owner{}) {
		limit *= anonymousQuotas
	}
	if q.db.inMemory {
		return min(limit, memoryShare(0))
	}
	return limit
}

// memoryShare is how much of a memory store one caller may take: three quarters of what
// the others have left, so that a few busy callers leave room for a newcomer.
func memoryShare(usedByOthers int) int { return (memoryBudget - resultReserve - usedByOthers) / 4 * 3 }

func (q *Quota) usedBy(owner Owner) int {
	if a := q.accounts[owner]; a != nil {
		return a.used
	}
	return 0
}

// room returns how much more a caller may store.
func (q *Quota) room(owner Owner) int {
	limit, own := q.limit(owner), q.usedBy(owner)
	if q.db.inMemory {
		limit = min(limit, memoryShare(q.used-own))
	}
	return limit - own
}

// roomOfTag returns how much more an item's tag may store: three quarters of what the owner's
// other tags have left, or seven eighths for a result. A tag that has little is bound only by its
// owner's room, so no item is too large for it.
func (q *Quota) roomOfTag(owner Owner, item Item) int {
	a := q.accounts[owner]
	if a == nil || item.Tag == "" || item.IsResult && q.unbounded {
		return math.MaxInt
	}
	own := a.tags[item.Tag]
	left := q.room(owner) + own
	switch {
	case own <= q.limit(owner)/64:
		return math.MaxInt
	case item.IsResult:
		return left/8*7 - own
	}
	return left/4*3 - own
}

// roomForResults is room with the overdraft.
func (q *Quota) roomForResults(owner Owner) int {
	limit := q.limit(owner)
	room := limit + max(limit/2, minOverdraft) - q.usedBy(owner)
	if q.unbounded {
		room = math.MaxInt
	}
	if q.db.inMemory {
		return min(room, memoryBudget-q.used)
	}
	return room
}

// LiftOverdraft lets in every result that the Store has room for, from now on.
func (q *Quota) LiftOverdraft() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unbounded = true
}

// lapsed returns a copy of any entry in use that has lapsed. After a search of them all in
// vain, it pauses for sweepWhenFull.
func (q *Quota) lapsed(except *entry) *entry {
	now := time.Now()
	if now.Sub(q.noneLapsed) < sweepWhenFull {
		return nil
	}
	for _, e := range q.items {
		if e != except && e.InUse && !e.writing && !e.Lapses.IsZero() && e.Lapses.Before(now) {
			return new(*e)
		}
	}
	q.noneLapsed = now
	return nil
}

// oldestIn returns a copy of the next entry to give way. One that is in use will likely
// stay, so it is counted until it is known to be gone.
func (q *Quota) oldestIn(l *list.List, except *entry) *entry {
	for element := l.Front(); element != nil; element = element.Next() {
		if e := element.Value.(*entry); e != except && !e.writing {
			if e.InUse {
				l.MoveToBack(element)
			} else {
				q.remove(e)
			}
			return new(*e)
		}
	}
	return nil
}

// restore counts an item again that could not give way. It is in use from then on, so
// that it does not stand in front of those that other replicas have finished with.
func (q *Quota) restore(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if item := e.Item; !item.InUse && q.items[item.ID] == nil {
		item.InUse = true
		q.add(e.account.owner, item)
	}
}

// Renew makes an item its caller's newest.
func (q *Quota) Renew(id string, expires time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.items[id]; e != nil {
		if !e.Lapses.IsZero() {
			e.Lapses = e.Lapses.Add(expires.Sub(e.Expires))
		}
		e.Expires = expires
		e.list.MoveToBack(e.element)
	}
}

// Release says that an item is no longer in use, and may give way.
func (q *Quota) Release(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.items[id]; e != nil {
		e.release()
	}
}

// Shrink counts an item as smaller, once part of it has been deleted.
func (q *Quota) Shrink(id string, by int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.items[id]; e != nil && e.Bytes >= by {
		e.Bytes -= by
		q.count(e, -by)
	}
}

// Forget stops counting an item that has been deleted.
func (q *Quota) Forget(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.remove(q.items[id])
}

func (q *Quota) add(owner Owner, item Item) *entry {
	a := q.accounts[owner]
	if a == nil {
		a = &account{owner: owner, tags: map[string]int{}}
		q.accounts[owner] = a
	}
	e := &entry{Item: item, account: a, list: &a.idle}
	if item.InUse {
		e.list = &a.inUse
	}
	e.element, q.items[item.ID] = e.list.PushBack(e), e
	q.count(e, item.Bytes+itemOverhead)
	return e
}

func (q *Quota) count(e *entry, change int) {
	a := e.account
	a.used, q.used = a.used+change, q.used+change
	if e.Tag != "" {
		if a.tags[e.Tag] += change; a.tags[e.Tag] == 0 {
			delete(a.tags, e.Tag)
		}
	}
}

func (q *Quota) remove(e *entry) {
	if e == nil {
		return
	}
	e.list.Remove(e.element)
	delete(q.items, e.ID)
	q.count(e, -e.Bytes-itemOverhead)
	if e.account.used == 0 {
		delete(q.accounts, e.account.owner)
	}
}

// sweep runs on charges, so that a Quota needs no goroutine.
func (q *Quota) sweep(every time.Duration) {
	if time.Since(q.swept) < every {
		return
	}
	q.swept = time.Now()
	for _, e := range q.items {
		if e.Expires.Before(q.swept) {
			q.remove(e)
		}
	}
}

// warn logs at most once a minute, so that a client cannot fill the log either.
func (q *Quota) warn(message string, owner Owner) {
	q.mu.Lock()
	due := time.Since(q.warned) >= warnEvery
	if due {
		q.warned = time.Now()
	}
	q.mu.Unlock()
	if !due {
		return
	}
	caller := "anonymous"
	if owner != (Owner{}) {
		caller = fmt.Sprintf("%x", owner[:6])
	}
	q.db.health.log.Warn(message, "items", q.what, "caller", caller)
}
