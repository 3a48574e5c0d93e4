package kv_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
)

var quiet = slog.New(slog.DiscardHandler)

func TestConcurrentUpdatesAllCount(t *testing.T) {
	db := kv.New(nil, "a server", quiet)
	key := db.Key("count", "1")
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			_, err := kv.Update(t.Context(), db, key, func(old *int) (*int, time.Duration, error) {
				if old == nil {
					return new(1), time.Hour, nil
				}
				return new(*old + 1), time.Hour, nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if stored, err := db.Get(t.Context(), "tenon:a+server:count:1"); string(stored) != "120" {
		t.Errorf("stored %q, %v; want the format 1 and the count 20", stored, err)
	}
}

func TestARecordOfAnotherFormatIsNotRead(t *testing.T) {
	if record, err := kv.Decode[int]([]byte("25")); err == nil {
		t.Errorf("read %v from format 2", *record)
	}
}

type unreachable struct{ kv.Store }

func (unreachable) Get(context.Context, string) ([]byte, error) {
	return nil, errors.New("dial tcp: a private address")
}

func TestOptionalStepsPauseAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := kv.New(unreachable{kv.NewMemory()}, "s", quiet)
		_, err := kv.Load[int](t.Context(), db, "key")
		if err == nil || !rpcerr.IsOutage(rpcerr.From(err)) || rpcerr.From(err).Message != "the server cannot reach its store" {
			t.Fatalf("got %v, want an outage that hides its cause", err)
		}
		for _, want := range []bool{false, true} {
			ran := false
			db.IfUp(t.Context(), func(context.Context) { ran = true })
			if ran != want {
				t.Errorf("the step ran: %v, want %v", ran, want)
			}
			time.Sleep(kv.BreakerPause)
		}
	})
}

func TestUsersOfALargeRecordTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := kv.New(nil, "a server", quiet)
		// use has so many requests each hold a record for a second, and returns when each ended.
		use := func(keys []string, bytes int) (served []time.Duration, refused int) {
			var mu sync.Mutex
			var users sync.WaitGroup
			start := time.Now()
			for _, key := range keys {
				if err := kv.Put(t.Context(), db, key, new(strings.Repeat("x", bytes)), time.Hour); err != nil {
					t.Fatal(err)
				}
			}
			for _, key := range keys {
				users.Go(func() {
					_, err := kv.Update(t.Context(), db, key, func(*string) (*string, time.Duration, error) {
						time.Sleep(time.Second + time.Millisecond)
						return nil, 0, kv.ErrUnchanged
					})
					mu.Lock()
					defer mu.Unlock()
					if err == nil {
						served = append(served, time.Since(start).Round(time.Second))
					} else if rpcerr.IsOutage(rpcerr.From(err)) {
						refused++
					}
				})
			}
			users.Wait()
			return served, refused
		}
		for _, tt := range []struct {
			keys  []string
			bytes int
			want  string
		}{
			{[]string{"a", "a", "a"}, 1000, "[1s 1s 1s] 0"},
			{[]string{"a", "a", "a", "b"}, 20_000, "[1s 1s 2s 3s] 0"},
			{slices.Repeat([]string{"a"}, 7), 20_000, "[1s 2s 3s 4s 5s] 2"},
			{[]string{"a", "b", "c"}, 5 << 20, "[1s 1s 2s] 0"},
		} {
			if got := fmt.Sprint(use(tt.keys, tt.bytes)); got != tt.want {
				t.Errorf("%v of %d bytes: got %s, want %s", tt.keys, tt.bytes, got, tt.want)
			}
		}
	})
}

func TestAQuotaLoadsRecordsDuringAnothersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, large := kv.New(nil, "a server", quiet), new(strings.Repeat("x", 9<<20))
		quota := db.NewQuota("notes", 10<<20, func(ctx context.Context, item kv.Item) bool {
			id := item.ID
			_, err := kv.Load[string](ctx, db, id)
			return err == nil
		})
		for _, key := range []string{"a", "b"} {
			err := kv.Put(t.Context(), db, key, large, time.Hour)
			if err == nil {
				_, err = kv.Update(t.Context(), db, key, func(old *string) (*string, time.Duration, error) {
					return old, time.Hour, quota.Charge(t.Context(), kv.Owner{1}, kv.Item{ID: key, Bytes: len(*old), Expires: time.Now().Add(time.Hour)}, nil)
				})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	})
}
