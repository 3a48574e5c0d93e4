package harness_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

// The tests of replicas prove nothing if the proxy favours one of them.
func TestNginxTakesUpstreamsInTurn(t *testing.T) {
	var upstreams []string
	for range 3 {
		s := httptest.NewServer(http.NotFoundHandler())
		defer s.Close()
		upstreams = append(upstreams, s.Listener.Addr().String())
	}
	proxy := harness.StartNginx(t, upstreams...)
	for i := range 6 {
		resp, err := http.Get(proxy.URL())
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if got, want := resp.Header.Get("X-Upstream"), upstreams[i%3]; got != want {
			t.Errorf("request %d went to %s, want %s", i, got, want)
		}
	}
}

func TestKillAndRestart(t *testing.T) {
	redis := harness.StartRedis(t)
	redis.Kill()
	if conn, err := net.Dial("tcp", redis.Addr); err == nil {
		conn.Close()
		t.Fatal("the port is open after Kill")
	}
	redis.Restart()
	if err := redis.Stop(); err != nil {
		t.Errorf("Stop after Restart: %v", err)
	}
}
