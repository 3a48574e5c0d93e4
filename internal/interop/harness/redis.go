package harness

import (
	"net"
	"testing"

	"github.com/tenon/tenon/internal/testenv"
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
