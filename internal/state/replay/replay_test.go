package replay_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/replay"
	"github.com/tenon/tenon/jsonrpc"
)

// A meter counts the bytes that are written to a Store.
type meter struct {
	kv.Store
	written int
}

func (m *meter) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	m.written += len(old) + len(next)
	return m.Store.Swap(ctx, key, old, next, ttl)
}

func newStore(quota int) (*replay.Store, *meter) {
	m := &meter{Store: kv.NewMemory()}
	return replay.New(kv.New(m, "s", slog.New(slog.DiscardHandler)), time.Minute, quota), m
}

func event(number, size int) []byte {
	return fmt.Appendf(nil, `[%d,"%s"]`, number, strings.Repeat("x", size))
}

func TestAReaderGetsTheLatestEventsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newStore(64 << 20)
		w, random := s.Start(kv.Owner{}, "stream", jsonrpc.IntID(1)), rand.New(rand.NewPCG(3, 4))
		defer w.Add(nil, true)
		sent := [][]byte{nil}
		for number := 1; number <= 300; number++ {
			size := random.IntN([]int{100, 100, 100, 5000}[random.IntN(4)])
			if number%100 == 0 {
				size = 300 << 10
			}
			sent = append(sent, event(number, size))
			w.Add(sent[number], false)
			time.Sleep(time.Duration(random.IntN(5)) * time.Second) // Early parts must be renewed.

			r, err := s.Load(t.Context(), "stream")
			if err != nil {
				t.Fatal(err)
			}
			seen := random.IntN(number)
			last := max(seen, r.Dropped)
			err = s.Since(t.Context(), "stream", r, seen, func(n int, e []byte) {
				if last++; n != last || string(e) != string(sent[n]) {
					t.Fatalf("event %d is %.20s, want number %d", n, e, last)
				}
			})
			if kept := number - r.Dropped; err != nil || last != number || kept > 64 || number < 100 && kept != min(number, 64) {
				t.Fatalf("after event %d: read up to %d of the %d kept, %v", number, last, kept, err)
			}
		}
	})
}

func TestAnEventDoesNotRewriteTheEarlierOnes(t *testing.T) {
	written := func(events int) int {
		s, m := newStore(64 << 20)
		w := s.Start(kv.Owner{}, "stream", jsonrpc.IntID(1))
		for i := range events {
			w.Add(event(i, 1000), i == events-1)
		}
		return m.written
	}
	if few, many := written(12), written(120); many > 13*few {
		t.Errorf("12 events wrote %d bytes, and 120 wrote %d", few, many)
	}
}

func TestOnlyADeliveredStreamGivesWayToANewOne(t *testing.T) {
	s, _ := newStore(100 << 10)
	for _, stream := range []string{"delivered", "undelivered", "new"} {
		w := s.Start(kv.Owner{1}, stream, jsonrpc.IntID(1))
		if w.Add(event(1, 60<<10), true); stream == "delivered" {
			w.NoteDelivered()
		}
	}
	for stream, want := range map[string]bool{"delivered": false, "undelivered": true, "new": false} {
		if r, err := s.Load(t.Context(), stream); err != nil || (r != nil) != want {
			t.Errorf("the %s stream is kept: %v, %v", stream, r != nil, err)
		}
	}
}
