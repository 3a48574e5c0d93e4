package kv_test

import (
	"context"
	"errors"
	"log/slog"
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
