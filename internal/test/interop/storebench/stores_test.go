package storebench

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
)

const memory harness.Kind = "Memory"

var quiet = slog.New(slog.DiscardHandler)

// An operation is what is timed. It is called concurrently.
type operation func(context.Context) error

// BenchmarkStores reports the wall time of an operation. With several callers, that is the
// inverse of the throughput.
func BenchmarkStores(b *testing.B) {
	onEachStore(b, func(b *testing.B, store mcp.Store, keys [][]byte) {
		present := 0
		for _, records := range []int{1000, 100_000} {
			b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
				must(b, repeat(b.Context(), records-present, 64, addRecord(store)))
				present = records
				measure(b, "task", taskLife(b, store, keys))
				measure(b, "call", signedInCall(b, store, keys))
				measure(b, "list", listPage(store))
			})
		}
	})
}

func onEachStore(b *testing.B, run func(b *testing.B, store mcp.Store, keys [][]byte)) {
	for _, kind := range []harness.Kind{memory, harness.DurableRedis, harness.SQLite, harness.PostgreSQL, harness.PgBouncer} {
		b.Run("store="+string(kind), func(b *testing.B) {
			db := harness.Database{URL: "memory:"}
			if kind != memory {
				db = harness.StartDatabase(b, kind)
			}
			run(b, db.Open(b), db.Keys())
		})
	}
}

func measure(b *testing.B, name string, op operation) {
	for _, callers := range []int{1, 16} {
		b.Run(fmt.Sprintf("work=%s/callers=%d", name, callers), func(b *testing.B) { must(b, repeat(b.Context(), b.N, callers, op)) })
	}
}

func repeat(ctx context.Context, times, callers int, op operation) error {
	running, ctx := errgroup.WithContext(ctx)
	var begun atomic.Int64
	for range callers {
		running.Go(func() (err error) {
			for err == nil && begun.Add(1) <= int64(times) {
				err = op(ctx)
			}
			return err
		})
	}
	return running.Wait()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// addRecord stores 500 bytes: in turn beside the tasks, and in the list that listPage reads.
func addRecord(store mcp.Store) operation {
	value := []byte(strings.Repeat("x", 500))
	var added atomic.Int64
	return func(ctx context.Context) error {
		place := [...]string{"tenon:bench:task:", "tenon:bench:index:all/"}[added.Add(1)%2]
		_, err := store.Swap(ctx, place+rand.Text(), nil, value, time.Hour)
		return err
	}
}

// listPage reads ten entries from the middle of a list.
func listPage(store mcp.Store) operation {
	return func(ctx context.Context) error {
		entries, err := store.List(ctx, "tenon:bench:index:all", "M", 10)
		if err == nil && len(entries) != 10 {
			err = fmt.Errorf("got %d entries, want 10", len(entries))
		}
		return err
	}
}
