package cluster_test

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/state/cluster"
	"github.com/tenon/tenon/internal/state/kv"
)

func TestEventsReachEachReplicaOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := kv.NewMemory()
		start := func() (*cluster.Bus, chan cluster.Event) {
			got := make(chan cluster.Event, 10)
			bus := cluster.Start(kv.New(store, "s", slog.New(slog.DiscardHandler)), func(e cluster.Event) { got <- e }, nil)
			t.Cleanup(bus.Stop)
			if e := <-got; e.Kind != cluster.Refresh {
				t.Fatalf("a subscription starts with %q, want a refresh", e.Kind)
			}
			return bus, got
		}
		bus, here := start()
		_, there := start()
		if err := bus.Publish(t.Context(), cluster.Event{Kind: cluster.End, Key: "a"}); err != nil {
			t.Fatal(err)
		}
		bus.Broadcast(t.Context(), cluster.Event{Kind: cluster.End, Key: "b"})
		bus.BroadcastAsync(cluster.Event{Kind: cluster.End, Key: "c"})
		synctest.Wait()
		for events, want := range map[chan cluster.Event]string{here: "bc", there: "abc"} {
			got := ""
			for len(events) > 0 {
				got += (<-events).Key
			}
			if got != want {
				t.Errorf("a replica got %q, want %q", got, want)
			}
		}
	})
}
