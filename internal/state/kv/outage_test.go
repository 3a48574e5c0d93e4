package kv_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

// A faultyStore refuses new values while it is full, and every read of the key "lost".
type faultyStore struct {
	kv.Store
	full atomic.Bool
}

func (s *faultyStore) Get(ctx context.Context, key string) ([]byte, error) {
	if key == "lost" {
		return nil, errors.New("the shard is down")
	}
	return s.Store.Get(ctx, key)
}

func (s *faultyStore) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	if s.full.Load() && next != nil {
		return false, errors.New("out of memory")
	}
	return s.Store.Swap(ctx, key, old, next, ttl)
}

// keepLease writes the key "lease" as a running task does.
func keepLease(ctx context.Context, db *kv.DB) {
	for ticks := time.Tick(3 * time.Second); ; {
		_ = kv.Put(ctx, db, "lease", new(1), 15*time.Second)
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func TestOnlyAWriteEndsAnOutageOfWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		store := &faultyStore{Store: kv.NewMemory()}
		db := kv.New(store, "s", slog.New(slog.NewTextHandler(&log, nil)))
		store.full.Store(true)
		for range 20 {
			if kv.Put(t.Context(), db, "k", new(1), time.Hour) == nil {
				t.Fatal("a full store took a value")
			}
			_, readErr := db.Get(t.Context(), "k")
			_, deleteErr := db.Swap(t.Context(), "k", nil, nil, 0)
			if err := errors.Join(readErr, deleteErr, db.Publish(t.Context(), "topic", []byte("x"))); err != nil {
				t.Fatal(err)
			}
			if !db.Recovering() || db.BreakerOpen() {
				t.Fatalf("recovering: %v, breaker open: %v; want an outage in which reads go on", db.Recovering(), db.BreakerOpen())
			}
			time.Sleep(time.Second)
		}
		store.full.Store(false)
		if err := kv.Put(t.Context(), db, "k", new(1), time.Hour); err != nil {
			t.Fatal(err)
		}
		time.Sleep(kv.RecoveryGrace - 1)
		if !db.Recovering() {
			t.Error("the grace ended early")
		}
		time.Sleep(time.Nanosecond)
		if db.Recovering() {
			t.Error("the grace did not end")
		}
		if text := log.String(); strings.Count(text, "store failed") != 1 || strings.Count(text, "works again") != 1 {
			t.Errorf("want one line for each end of the outage, got:\n%s", text)
		}
	})
}

func TestFailuresBetweenSuccesses(t *testing.T) {
	for pause, outage := range map[time.Duration]bool{time.Second: true, 6 * time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			db := kv.New(&faultyStore{Store: kv.NewMemory()}, "s", quiet)
			for range 10 {
				time.Sleep(pause)
				_, _ = db.Get(t.Context(), "lost")
				_, _ = db.Get(t.Context(), "k")
			}
			if db.Recovering() != outage {
				t.Errorf("a failure every %v is an outage: %v, want %v", pause, !outage, outage)
			}
		})
	}
}

func TestReaderNeverTakesALiveOwnerForStopped(t *testing.T) {
	const outage = 19 * time.Second
	for firstLook := time.Duration(0); firstLook < outage+5*time.Second; firstLook += 700 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			store := &faultyStore{Store: kv.NewMemory()}
			go keepLease(t.Context(), kv.New(store, "s", quiet))
			synctest.Wait()
			store.full.Store(true)
			time.AfterFunc(outage, func() { store.full.Store(false) })
			reader := kv.New(store, "s", quiet)
			time.Sleep(firstLook)
			for range 40 {
				if lease, _ := reader.Get(t.Context(), "lease"); lease == nil && reader.Abandoned(t.Context(), "lease") {
					t.Fatalf("abandoned, for a reader that first looked after %v", firstLook)
				}
				time.Sleep(time.Second)
			}
		})
	}
}

func TestOnlyAnIdleReaderWaitsForAStoppedOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idle, busy := kv.New(kv.NewMemory(), "s", quiet), kv.New(kv.NewMemory(), "s", quiet)
		go keepLease(t.Context(), busy)
		for i, step := range []struct {
			db   *kv.DB
			wait time.Duration
		}{{idle, 4 * time.Second}, {idle, 0}, {busy, 0}, {kv.New(nil, "s", quiet), 0}} {
			start := time.Now()
			if abandoned := step.db.Abandoned(t.Context(), "gone"); !abandoned || time.Since(start) != step.wait {
				t.Errorf("step %d: %v after %v, want true after %v", i, abandoned, time.Since(start), step.wait)
			}
		}
	})
}
