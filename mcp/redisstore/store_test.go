package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/redisstore"
)

func TestContract(t *testing.T) {
	t.Parallel()
	for name, dial := range map[string]func(*testing.T) redis.UniversalClient{
		"Default": func(t *testing.T) redis.UniversalClient {
			return redis.NewClient(&redis.Options{Addr: startRedis(t)})
		},
		"RESP2AndDocumentedRights": func(t *testing.T) redis.UniversalClient {
			addr := startRedis(t, strings.Fields("--user tenon on >secret ~tenon:* &tenon:* +eval +evalsha +get +set +del +pexpire +time +zadd +zrangebylex +zrevrangebylex +zremrangebylex +publish +subscribe +ping")...)
			return redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, Username: "tenon", Password: "secret"})
		},
		"Ring": func(t *testing.T) redis.UniversalClient {
			return redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": startRedis(t), "b": startRedis(t)}})
		},
		"Cluster": func(t *testing.T) redis.UniversalClient {
			addr := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", testenv.FreePort(t), "--cluster-announce-ip", "127.0.0.1")
			admin := connect(t, &redis.Options{Addr: addr})
			must(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
			eventually(t, "the cluster is up", func() bool { return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
			return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := dial(t)
			defer client.Close()
			mcptest.TestStore(t, redisstore.New(client))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a Store behind a network, and a direct way to its Redis.
type rig struct {
	mcp.Store
	*network
	admin *redis.Client
}

func newRig(t *testing.T, opts redis.Options) rig {
	t.Parallel()
	addr := startRedis(t)
	n := startNetwork(t, addr)
	opts.Addr = n.addr
	r := rig{redisstore.New(connect(t, &opts)), n, connect(t, &redis.Options{Addr: addr})}
	// From here on a connection is open, and Redis knows the scripts.
	_, err := r.Swap(t.Context(), "first", nil, nil, 0)
	must(t, errors.Join(err, r.Publish(t.Context(), "first", []byte("x"))))
	return r
}

func (r rig) subscribe(t *testing.T) <-chan []byte {
	t.Helper()
	messages, err := r.Subscribe(t.Context(), "topic")
	must(t, err)
	return messages
}

// wantNext takes "" for a closed channel.
func wantNext(t *testing.T, messages <-chan []byte, want string) {
	t.Helper()
	select {
	case got := <-messages:
		if string(got) != want {
			t.Fatalf("received %q, want %q", got, want)
		}
	case <-time.After(patience):
		t.Fatalf("received nothing, want %q", want)
	}
}

func TestRetriedSwapHasOneOutcome(t *testing.T) {
	for name, test := range map[string]struct {
		before, meanwhile, after string
		swapped                  bool
	}{
		"Undisturbed":     {"old", "", "new", true},
		"Overwritten":     {"old", "other", "other", true},
		"SetBack":         {"old", "old", "old", true},
		"MatchesTooLate":  {"other", "old", "old", false},
		"AnotherWroteNew": {"new", "", "new", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, redis.Options{})
			must(t, r.admin.Set(t.Context(), "k", test.before, 0).Err())
			r.loseReply.Store(new(func() {
				if test.meanwhile != "" {
					r.admin.Set(t.Context(), "k", test.meanwhile, 0)
				}
			}))
			swapped, err := r.Swap(t.Context(), "k", []byte("old"), []byte("new"), time.Minute)
			must(t, err)
			if r.loseReply.Load() != nil {
				t.Fatal("no reply was lost")
			}
			if got := r.admin.Get(t.Context(), "k").Val(); swapped != test.swapped || got != test.after {
				t.Errorf("swapped = %v and the value is %q, want %v and %q", swapped, got, test.swapped, test.after)
			}
		})
	}
}

func TestRetriedPublishArrivesOnce(t *testing.T) {
	r := newRig(t, redis.Options{})
	messages := r.subscribe(t)
	r.loseReply.Store(new(func() {}))
	must(t, r.Publish(t.Context(), "topic", []byte("one")))
	if r.loseReply.Load() != nil {
		t.Fatal("no reply was lost")
	}
	must(t, r.Publish(t.Context(), "topic", []byte("two")))
	wantNext(t, messages, "one")
	wantNext(t, messages, "two")
}

func TestFrozenRedisDoesNotOutlastTheContext(t *testing.T) {
	r := newRig(t, redis.Options{ReadTimeout: -1, WriteTimeout: -1})
	r.frozen.Store(true)
	for name, call := range map[string]func(context.Context) error{
		"Get":       func(ctx context.Context) error { _, err := r.Get(ctx, "k"); return err },
		"Swap":      func(ctx context.Context) error { _, err := r.Swap(ctx, "k", nil, []byte("v"), time.Minute); return err },
		"Publish":   func(ctx context.Context) error { return r.Publish(ctx, "topic", []byte("v")) },
		"Subscribe": func(ctx context.Context) error { _, err := r.Subscribe(ctx, "topic"); return err },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if err := call(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v, want the context's error", name, err)
		}
	}
}

func TestSubscriptionEndsWithItsConnection(t *testing.T) {
	r := newRig(t, redis.Options{})
	messages := r.subscribe(t)
	must(t, r.admin.ClientKillByFilter(t.Context(), "TYPE", "pubsub").Err())
	wantNext(t, messages, "")
	eventually(t, "the client's own reconnection is closed", func() bool {
		return r.admin.PubSubNumSub(t.Context(), "topic").Val()["topic"] == 0
	})

	messages = r.subscribe(t)
	must(t, r.Publish(t.Context(), "topic", []byte("again")))
	wantNext(t, messages, "again")
}

func TestOnlyADeadConnectionIsSilent(t *testing.T) {
	r := newRig(t, redis.Options{ReadTimeout: -1})
	idle := rig{Store: redisstore.New(r.admin)}.subscribe(t)
	dead := r.subscribe(t)
	r.frozen.Store(true)
	if _, err := r.Subscribe(t.Context(), "topic"); err == nil || !strings.Contains(err.Error(), "no reply for 5s") {
		t.Errorf("Subscribe: %v, want an error about the silence", err)
	}
	wantNext(t, dead, "")
	must(t, r.admin.Publish(t.Context(), "topic", "still here").Err())
	wantNext(t, idle, "still here")
}

func TestFullRedis(t *testing.T) {
	r := newRig(t, redis.Options{})
	messages := r.subscribe(t)
	must(t, r.admin.Set(t.Context(), "k", "old", 0).Err())
	must(t, r.admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if _, err := r.Swap(t.Context(), "k", []byte("old"), []byte("new"), time.Minute); err == nil || !strings.Contains(err.Error(), "OOM") {
		t.Errorf("Swap: %v, want Redis's reason", err)
	}
	if value, err := r.Get(t.Context(), "k"); string(value) != "old" {
		t.Errorf("Get = %q, %v", value, err)
	}
	if ttl := r.admin.PTTL(t.Context(), "k").Val(); ttl <= 0 || ttl > time.Minute {
		t.Errorf("the old value has a ttl of %v, want that of the refused Swap", ttl)
	}
	must(t, r.Publish(t.Context(), "topic", []byte("flows")))
	wantNext(t, messages, "flows")
}

func TestEveryKeyExpires(t *testing.T) {
	r := newRig(t, redis.Options{})
	_, err := r.Swap(t.Context(), "k", nil, []byte("v"), time.Minute)
	must(t, err)
	keys := r.admin.Keys(t.Context(), "*").Val()
	if len(keys) < 2 {
		t.Fatalf("keys = %q, want the value and its receipt", keys)
	}
	for _, key := range keys {
		if ttl := r.admin.PTTL(t.Context(), key).Val(); ttl <= 0 || ttl > time.Minute {
			t.Errorf("%s has a ttl of %v", key, ttl)
		}
	}
}

func TestDatabasesShareNoMessages(t *testing.T) {
	t.Parallel()
	addr := startRedis(t)
	type wrapped struct{ redis.UniversalClient } // It does not say which database it uses.
	var publishers []mcp.Store
	var subscriptions []<-chan []byte
	for db := range 3 {
		client := connect(t, &redis.Options{Addr: addr, DB: db})
		messages, err := redisstore.New(client).Subscribe(t.Context(), "topic")
		must(t, err)
		publishers, subscriptions = append(publishers, redisstore.New(wrapped{client})), append(subscriptions, messages)
	}
	for _, round := range []string{"first", "second"} {
		for db, store := range publishers {
			must(t, store.Publish(t.Context(), "topic", fmt.Append(nil, round, db)))
		}
		for db, messages := range subscriptions {
			wantNext(t, messages, fmt.Sprint(round, db))
		}
	}

	// Database 0 keeps the channel's plain name, on which every release listens.
	must(t, connect(t, &redis.Options{Addr: addr}).Publish(t.Context(), "topic", "plain").Err())
	wantNext(t, subscriptions[0], "plain")
}
