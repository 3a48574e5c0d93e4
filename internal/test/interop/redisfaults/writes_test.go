package redisfaults

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/protocol"
)

func testFullMemoryOnOneServer(t *testing.T) {
	server := harness.StartRedis(t)
	testRefusedWrites(t, "maxmemory", dialOne(server), server)
}

func testFullMemoryWithSentinel(t *testing.T) {
	s := harness.StartSentinel(t)
	testRefusedWrites(t, "maxmemory", func() redis.UniversalClient { return redis.NewFailoverClient(sentinelOptions(s)) }, s.Primary)
}

// The other shards go on taking writes, which must not end the outage of the full one.
func testFullMemoryOnOneShard(t *testing.T) {
	c := harness.StartCluster(t)
	testRefusedWrites(t, "maxmemory", func() redis.UniversalClient { return dialCluster(c) }, c.Primaries[1])
}

func testTooFewReplicas(t *testing.T) {
	server := harness.StartRedis(t)
	testRefusedWrites(t, "min-replicas-to-write", dialOne(server), server)
}

func dialOne(server harness.Redis) func() redis.UniversalClient {
	return func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: server.Addr}) }
}

// testRefusedWrites sets a limit to 1, so that a server serves only reads for a while.
func testRefusedWrites(t *testing.T, limit string, dial func() redis.UniversalClient, server harness.Redis) {
	f := startTasks(t, 20, dial)
	polling, idle := f.addReplica(), f.addReplica()
	server.Do("CONFIG", "SET", "maxmemory-policy", "noeviction", limit, "1")
	f.pollFor(pastALease, f.runner, polling)
	server.Do("CONFIG", "SET", limit, "0")
	must(t, f.poll(idle, protocol.TaskWorking)) // It saw nothing of the outage.
	f.pollFor(4*time.Second, polling, f.runner)
	f.finish(polling)
}

func testDemotedPrimary(t *testing.T) {
	old, promoted := harness.StartRedis(t), harness.StartRedis(t)
	store := storeOn(t, redis.NewClient(&redis.Options{Addr: old.Addr}))
	must(t, store.Publish(t.Context(), "tenon:topic", []byte("x")))
	old.Do("REPLICAOF", "127.0.0.1", promoted.Port())
	old.Await("master_link_status:up", "INFO", "replication")
	_, swapErr := store.Swap(t.Context(), "tenon:key", nil, []byte("x"), time.Minute)
	for name, err := range map[string]error{"Swap": swapErr, "Publish": store.Publish(t.Context(), "tenon:topic", []byte("x"))} {
		if err == nil || !strings.Contains(err.Error(), "READONLY") {
			t.Errorf("%s: %v, want READONLY", name, err)
		}
	}
}
