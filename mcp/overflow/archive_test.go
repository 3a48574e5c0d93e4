package overflow_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

func sharing(store mcp.Store) mcp.Options {
	return mcp.Options{Store: store, Keys: [][]byte{[]byte(strings.Repeat("k", 32))}, Logger: quiet}
}

func replicas(t *testing.T, store mcp.Store, tools ...mcp.Tool) (a, b *mcp.Server) {
	a, b = newServer(t, sharing(store), tools...), newServer(t, sharing(store), tools...)
	t.Cleanup(func() {
		if err := errors.Join(a.Shutdown(context.Background()), b.Shutdown(context.Background())); err != nil {
			t.Error(err)
		}
	})
	return a, b
}

func TestAnyReplicaServesAResultToItsCallerUntilItExpires(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		a, b := replicas(t, mcp.NewMemoryStore(), logTool())
		uri := visit(t, a, v).call("log", `{}`).uri()
		c := visit(t, b, v)
		for _, other := range []*mcp.Caller{bob, {Issuer: "elsewhere", Subject: "ada"}, {Issuer: ada.Issuer, Subject: ada.Subject, Tenant: "acme"}, nil} {
			reader{c.Join(v, other), budget}.wantGone(uri)
		}
		time.Sleep(59 * time.Minute)
		c.wantKept(uri, longLog())
		time.Sleep(2 * time.Minute)
		c.wantGone(uri)
	})
}

func TestAFullQuotaLosesNoResultThatWasKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := visit(t, newServer(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 10 * len(longLog())}}, logTool()), modern)
		other := reader{c.As(bob), budget}
		others, first := other.call("log", `{}`).uri(), c.call("log", `{}`).uri()
		for range 20 {
			c.call("log", `{}`)
		}
		wire.WantText(t, c.call("log", `{}`).text(), "The rest is unavailable", "!result://")
		c.wantKept(first, longLog())
		other.wantKept(other.call("log", `{}`).uri(), longLog())
		other.wantKept(others, longLog())
	})
}

// A faultyStore fails or hangs while it has a fault.
type faultyStore struct {
	mcp.Store
	fault atomic.Pointer[func(context.Context) error]
}

func (s *faultyStore) Get(ctx context.Context, key string) ([]byte, error) {
	if fault := s.fault.Load(); fault != nil {
		return nil, (*fault)(ctx)
	}
	return s.Store.Get(ctx, key)
}

func (s *faultyStore) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	if fault := s.fault.Load(); fault != nil {
		return false, (*fault)(ctx)
	}
	return s.Store.Swap(ctx, key, old, next, ttl)
}

func wantUnavailable(t *testing.T, got reply) {
	t.Helper()
	wire.WantText(t, got.text(), "Ticket number 0", "The rest is unavailable", "!result://", "!read_result")
	wire.WantText(t, got.StructuredContent, "The rest is unavailable")
	if last := got.Content[len(got.Content)-1]; got.IsError || last.Type != "text" {
		t.Errorf("got %+v, want a preview with no link", got)
	}
}

func TestReplySaysSoWhenTheStoreIsDown(t *testing.T) {
	for name, fault := range map[string]func(context.Context) error{
		"refuses": func(context.Context) error { return errors.New("no room at store.internal") },
		"hangs":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, log := &faultyStore{Store: mcp.NewMemoryStore()}, new(strings.Builder)
				opts := sharing(store)
				opts.Logger = slog.New(slog.NewTextHandler(log, nil))
				srv := mcp.NewServer("test", "1", &opts)
				defer func() { _ = srv.Shutdown(t.Context()) }()
				srv.AddTools(returning(mcp.ToolInfo{Name: "list"}, tickets(500)))
				c := visit(t, install(t, srv, overflow.Options{Budget: budget}), modern)
				uri := c.call("list", `{}`).uri()

				store.fault.Store(&fault)
				got := c.StartCall("list").Next()
				wantUnavailable(t, c.check(got.JSON("result")))
				wire.WantText(t, got, "!store.internal")
				synctest.Wait() // The server writes to this log too.
				wire.WantText(t, log, "could not be kept", "tool=list")
				// An outage must not read as an expired result.
				wire.WantText(t, c.Start("tools/call", `"name":"read_result","arguments":{"uri":%q}`, uri).Next(), "-31503", "!not found", "!store.internal")

				store.fault.Store(nil)
				time.Sleep(time.Minute)
				c.wantKept(uri, encoded(tickets(500)))
			})
		})
	}
}

func TestReplySaysSoWhenTheResultIsOverTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 10_000}}, returning(mcp.ToolInfo{Name: "list"}, tickets(500)))
		wantUnavailable(t, visit(t, srv, modern).call("list", `{}`))
	})
}
