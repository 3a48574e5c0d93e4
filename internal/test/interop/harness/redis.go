package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/internal/test/testenv"
)

// Redis is a running redis-server.
type Redis struct{ *Process }

// StartRedis starts a redis-server that saves nothing, so that Restart brings
// it back empty at the same address. Further args override that, for example
// "--appendonly", "yes".
func StartRedis(t testing.TB, args ...string) Redis {
	t.Helper()
	path, addr := testenv.Program(t, "redis-server"), FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	args = append([]string{"--bind", host, "--port", port, "--save", "", "--loglevel", "warning"}, args...)
	return Redis{Start(t, Command{Path: path, Args: args, Dir: t.TempDir(), Addr: addr})}
}

// URL returns the server's redis:// URL.
func (r Redis) URL() string { return "redis://" + r.Addr }

// Do runs a command as the default user, and returns the reply as fmt prints
// it. An error reply fails the test.
func (r Redis) Do(args ...any) string {
	r.t.Helper()
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Protocol: 2, DisableIdentity: true, ReadTimeout: startLimit})
	defer client.Close()
	reply, err := client.Do(context.Background(), args...).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		r.t.Fatalf("%v at %s: %v", args, r.Addr, err)
	}
	return fmt.Sprint(reply)
}

// Await runs a command until its reply contains want.
func (r Redis) Await(want string, args ...any) {
	r.t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		reply := r.Do(args...)
		if strings.Contains(reply, want) {
			return
		}
		if time.Since(start) > startLimit {
			r.t.Fatalf("%v at %s lacks %q after %v: %s", args, r.Addr, want, startLimit, reply)
		}
	}
}

// Port returns the port of the server's address.
func (r Redis) Port() string { return portOf(r.Addr) }

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// Freeze stops the process until the test ends. Its connections stay open and get
// no reply, as when a machine loses power.
func (r Redis) Freeze() {
	r.t.Helper()
	if err := r.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(r.Kill)
}

// SentinelName is the name under which a Sentinel knows its primary.
const SentinelName = "main"

// Sentinel is a Redis Sentinel that watches a primary with one replica.
type Sentinel struct {
	Redis
	Primary, Replica Redis // As they were at the start.
}

// StartSentinel returns once a failover is possible. args are for the primary and
// the replica.
func StartSentinel(t testing.TB, args ...string) Sentinel {
	t.Helper()
	args = append([]string{"--repl-diskless-sync-delay", "0"}, args...)
	s := Sentinel{Primary: StartRedis(t, args...)}
	s.Replica = StartRedis(t, append(args, "--replicaof", "127.0.0.1", s.Primary.Port())...)
	s.Replica.Await("master_link_status:up", "INFO", "replication")

	addr, dir := FreeAddr(t), t.TempDir()
	config := fmt.Sprintf("bind 127.0.0.1\nport %[1]s\nsentinel monitor %[2]s 127.0.0.1 %[3]s 1\nsentinel down-after-milliseconds %[2]s 5000\n",
		portOf(addr), SentinelName, s.Primary.Port())
	if err := os.WriteFile(filepath.Join(dir, "sentinel.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Redis = Redis{Start(t, Command{Path: s.Primary.Path, Args: []string{"sentinel.conf", "--sentinel"}, Dir: dir, Addr: addr})}
	s.Await("master-link-status ok", "SENTINEL", "REPLICAS", SentinelName)
	return s
}

// Cluster is a Redis Cluster of three primaries, which share the slots in order.
type Cluster struct {
	Primaries []Redis
	Replica   Redis // Of Primaries[0].
}

// StartCluster returns once a failover of the first primary is possible. A node
// counts as failed after 3 s, unless args, which are for every node, say otherwise.
func StartCluster(t testing.TB, args ...string) Cluster {
	t.Helper()
	const shards, slots = 3, 16384
	var nodes []Redis
	for i := range shards + 1 {
		bus := testenv.FreePort(t)
		node := StartRedis(t, append([]string{
			"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1",
			"--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1",
		}, args...)...)
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < shards {
			node.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/shards, (i+1)*slots/shards-1)
		}
		for _, earlier := range nodes {
			earlier.Do("CLUSTER", "MEET", "127.0.0.1", node.Port(), bus)
		}
		nodes = append(nodes, node)
	}
	c := Cluster{Primaries: nodes[:shards], Replica: nodes[shards]}
	first := c.Primaries[0].Do("CLUSTER", "MYID")
	c.Replica.Await(first, "CLUSTER", "NODES")
	c.Replica.Do("CLUSTER", "REPLICATE", first)
	c.Replica.Await("master_link_status:up", "INFO", "replication")
	for _, node := range nodes {
		node.Await("slave "+first, "CLUSTER", "NODES")
		node.Await("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

// Addrs returns the addresses of the primaries.
func (c Cluster) Addrs() []string {
	var addrs []string
	for _, node := range c.Primaries {
		addrs = append(addrs, node.Addr)
	}
	return addrs
}
