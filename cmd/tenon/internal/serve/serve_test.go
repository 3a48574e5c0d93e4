package serve

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhoIsServedWhere(t *testing.T) {
	const key = "0123456789abcdef"
	for _, c := range []struct {
		flags     Flags
		key, want string
	}{
		{Flags{}, "short", `at "", checked false`},
		{Flags{HTTP: "80"}, "", `at "127.0.0.1:80", checked false`},
		{Flags{HTTP: ":80"}, key + "\n", `at "127.0.0.1:80", checked true`},
		{Flags{HTTP: "[::1]:80"}, "", `at "[::1]:80", checked false`},
		{Flags{HTTP: "0.0.0.0:80"}, key, `at "0.0.0.0:80", checked true`},
		{Flags{HTTP: "0.0.0.0:80", Open: true}, key, `at "0.0.0.0:80", checked true`},
		{Flags{HTTP: "0.0.0.0:80", Open: true}, "", `at "0.0.0.0:80", checked false`},
		{Flags{HTTP: "0.0.0.0:80"}, "", "would let anyone on the network do harm; set TENON_API_KEY"},
		{Flags{HTTP: "[]:80"}, "", "listen on loopback with -http :80, or add -open"},
		{Flags{HTTP: ":80", Open: true}, " \n", "TENON_API_KEY must be 16 or more"},
		{Flags{HTTP: ":80"}, key[1:], "TENON_API_KEY must be 16 or more"},
	} {
		t.Setenv(KeyVariable, c.key)
		opts, err := c.flags.RunOptions("do harm")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("at %q, checked %t", opts.Addr, opts.HTTP.Auth != nil)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v with the key %q: got %s, want %s", c.flags, c.key, got, c.want)
		}
	}
}
