package kv_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
)

const mib = 1 << 20

// A ledger is a Quota whose items give way unless their id starts with "busy".
type ledger struct {
	*kv.Quota
	evicted []string
}

func newLedger(perCaller int) *ledger {
	l := new(ledger)
	l.Quota = kv.New(nil, "s", quiet).NewQuota("things", perCaller, func(_ context.Context, item kv.Item) bool {
		id := item.ID
		if strings.HasPrefix(id, "busy") {
			return false
		}
		l.evicted = append(l.evicted, id)
		return true
	})
	return l
}

func (l *ledger) charge(owner byte, id string, bytes int) error {
	return l.Charge(context.Background(), kv.Owner{owner}, kv.Item{ID: id, Bytes: bytes, Expires: time.Now().Add(time.Hour), InUse: strings.HasPrefix(id, "busy")}, nil)
}

func (l *ledger) want(t *testing.T, err error, evicted ...string) {
	t.Helper()
	if err != nil || !slices.Equal(l.evicted, evicted) {
		t.Errorf("%v gave way, %v; want %v", l.evicted, err, evicted)
	}
}

func TestACallersOldestIdleItemsGiveWay(t *testing.T) {
	l := newLedger(10 * mib)
	l.want(t, errors.Join(l.charge(2, "other", 9*mib), l.charge(1, "busy", 3*mib), l.charge(1, "a", 3*mib), l.charge(1, "b", 3*mib)))
	l.Renew("a", time.Now().Add(time.Hour))
	l.want(t, l.charge(1, "c", 3*mib), "b")
	l.Forget("a")
	l.want(t, l.charge(1, "d", 3*mib), "b")
}

func TestAnItemIsRefusedIfNothingCanGiveWay(t *testing.T) {
	l := newLedger(10 * mib)
	l.want(t, errors.Join(l.charge(1, "a", mib), l.charge(1, "busy", 8*mib)))
	if err := l.charge(1, "huge", 11*mib); err == nil || !strings.Contains(err.Error(), "more than the quota") || l.evicted != nil {
		t.Errorf("an item over the quota got %v, and cost %v", err, l.evicted)
	}
	if err := l.charge(1, "b", 3*mib); err == nil || !strings.Contains(err.Error(), "MaxStoredBytes") {
		t.Errorf("an item with no room got %v", err)
	}
	l.want(t, l.charge(1, "busy", 8*mib+100), "a")
}

func TestNobodysItemsGiveWayToAnothersInAFullMemoryStore(t *testing.T) {
	l := newLedger(64 * mib)
	l.want(t, errors.Join(l.charge(1, "a", 60*mib), l.charge(2, "b", 30*mib)))
	if err := l.charge(3, "c", 30*mib); err == nil || !strings.Contains(err.Error(), "memory store") {
		t.Errorf("an item with no room got %v", err)
	}
	l.want(t, l.charge(3, "c", 10*mib))
}

func TestCallersWhoReadTheirResultsLeaveRoomForOthers(t *testing.T) {
	l := newLedger(64 * mib)
	for owner := range byte(30) {
		for n := range 70 {
			if err := l.charge(1+owner, fmt.Sprint(owner, "-", n), mib); err != nil {
				t.Fatalf("caller %d, item %d: %v", owner, n, err)
			}
		}
	}
}

func TestALapsedItemMakesRoomInAFullMemoryStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, now := newLedger(64*mib), time.Now()
		for owner, id := range map[byte]string{1: "left", 2: "renewed"} {
			l.want(t, l.Charge(t.Context(), kv.Owner{owner}, kv.Item{ID: id, Bytes: 40 * mib, Expires: now.Add(time.Hour), Lapses: now.Add(time.Minute), InUse: true}, nil))
		}
		if l.charge(3, "new", 40*mib) == nil {
			t.Error("an item gave way before it had lapsed")
		}
		time.Sleep(2 * time.Minute)
		l.Renew("renewed", time.Now().Add(time.Hour))
		l.want(t, l.charge(3, "new", 40*mib), "left")
	})
}

func TestAResultMayPassTheQuotaByTheOverdraft(t *testing.T) {
	l := newLedger(10 * mib)
	for i, fits := range []bool{true, true, false} {
		item := kv.Item{ID: "busy" + strconv.Itoa(i), Bytes: 9 * mib, Expires: time.Now().Add(time.Hour), InUse: true, IsResult: true}
		if err := l.Charge(t.Context(), kv.Owner{1}, item, nil); (err == nil) != fits {
			t.Errorf("result %d: %v", i, err)
		}
	}
	if l.charge(1, "new", 0) == nil {
		t.Error("a new item was taken past the quota")
	}
}

func TestAnonymousClientsHaveFourQuotas(t *testing.T) {
	l := newLedger(10 * mib)
	l.want(t, errors.Join(l.charge(0, "a", 20*mib), l.charge(0, "b", 19*mib)))
	l.want(t, l.charge(0, "c", 2*mib), "a")
}

func TestAFailedWriteIsTheFirstToGiveWay(t *testing.T) {
	l, failure := newLedger(10*mib), errors.New("the reply was lost")
	l.want(t, l.charge(1, "old", mib))
	item := kv.Item{ID: "partial", Bytes: 8 * mib, Expires: time.Now().Add(time.Hour), InUse: true}
	if err := l.Charge(t.Context(), kv.Owner{1}, item, func() error { return failure }); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	l.want(t, l.charge(1, "b", 8*mib), "partial")
}

func TestSmallGrowthMakesRoomToo(t *testing.T) {
	l := newLedger(10 << 10)
	l.want(t, errors.Join(l.charge(1, "a", 4<<10), l.charge(1, "b", 0)))
	for bytes := 0; bytes < 8<<10; bytes += 500 {
		if err := l.charge(1, "b", bytes); err != nil {
			t.Fatal(err)
		}
	}
	l.want(t, nil, "a")
}

func TestAnItemInUseIsCountedWhileItIsAskedAbout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &ledger{Quota: kv.New(struct{ kv.Store }{kv.NewMemory()}, "s", quiet).NewQuota("things", 10*mib, func(context.Context, kv.Item) bool {
			time.Sleep(time.Millisecond)
			return false
		})}
		l.want(t, l.charge(1, "busy", 9*mib))
		var charges sync.WaitGroup
		for i := range 4 {
			charges.Go(func() {
				if l.charge(1, "busy"+strconv.Itoa(i), 9*mib) == nil {
					t.Error("an item was taken past the quota")
				}
			})
		}
		charges.Wait()
	})
}

type brokenStore struct{ kv.Store }

func (brokenStore) Get(context.Context, string) ([]byte, error) { return nil, errors.New("down") }

func TestAnOutageIsNotAFullQuota(t *testing.T) {
	db := kv.New(brokenStore{}, "s", quiet)
	l := &ledger{Quota: db.NewQuota("things", 10*mib, func(ctx context.Context, item kv.Item) bool { return db.Delete(ctx, item.ID) == nil })}
	l.want(t, l.charge(1, "a", 9*mib))
	if err := l.charge(1, "b", 9*mib); err == nil || !rpcerr.IsOutage(rpcerr.From(err)) {
		t.Errorf("got %v, want an outage", err)
	}
}
