package redisstore_test

import (
	"bytes"
	"io"
	"net"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/internal/test/testenv"
)

const patience = 30 * time.Second

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// startRedis returns the address of a redis-server that stops with the test.
func startRedis(t *testing.T, args ...string) string {
	t.Helper()
	port := testenv.FreePort(t)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "redis-server"), append([]string{"--bind", "127.0.0.1", "--port", port, "--save", ""}, args...)...)
	cmd.Dir = t.TempDir()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	addr := "127.0.0.1:" + port
	eventually(t, "Redis listens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return addr
}

func connect(t *testing.T, opts *redis.Options) *redis.Client {
	client := redis.NewClient(opts)
	t.Cleanup(func() { client.Close() })
	return client
}

// A network stands between a client and Redis, and fails on demand.
type network struct {
	addr   string
	frozen atomic.Bool // Nothing gets through, and nothing is closed.
	// loseReply, if set, runs in place of the next reply to a script, whose
	// connection is then closed.
	loseReply atomic.Pointer[func()]
}

func startNetwork(t *testing.T, redisAddr string) *network {
	l := listen(t)
	n := &network{addr: l.Addr().String()}
	var running sync.WaitGroup
	t.Cleanup(func() {
		l.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", redisAddr)
			if err != nil {
				near.Close()
				continue
			}
			var scripted atomic.Bool
			running.Go(func() {
				n.carry(far, near, func(request []byte) bool {
					scripted.Store(bytes.Contains(request, []byte("eval")))
					return true
				})
			})
			running.Go(func() {
				n.carry(near, far, func([]byte) bool {
					if !scripted.Load() {
						return true
					}
					instead := n.loseReply.Swap(nil)
					if instead != nil {
						(*instead)()
					}
					return instead == nil
				})
			})
		}
	})
	return n
}

func (n *network) carry(to io.WriteCloser, from io.Reader, goOn func([]byte) bool) {
	defer to.Close()
	buf := make([]byte, 32<<10)
	for {
		size, err := from.Read(buf)
		if err != nil || !goOn(buf[:size]) {
			return
		}
		if !n.frozen.Load() {
			_, _ = to.Write(buf[:size])
		}
	}
}
