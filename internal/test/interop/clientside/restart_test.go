package clientside_test

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/transport"
)

func TestCallsGoOnAfterATypeScriptServerRestarts(t *testing.T) {
	for _, way := range []string{"direct/sdk", "direct/text", "gateway/sdk", "gateway/text"} {
		t.Run(way, func(t *testing.T) {
			route, refusal, _ := strings.Cut(way, "/")
			addr := harness.FreeAddr(t)
			server := harness.Start(t, harness.Command{Path: harness.Node(t), Args: []string{"forgetful.mjs", addr, refusal}, Addr: addr})
			to := client.HTTP{URL: server.URL()}
			if route == "gateway" {
				web := httptest.NewServer(transport.NewHTTPHandler(openGateway(t, gateway.Upstream{Name: "up", Endpoint: to, Shared: true}).Scoped("up"), nil))
				t.Cleanup(web.Close)
				to.URL = web.URL
			}
			u := connect(t, to, nil)
			u.gets("call 1")(u.call("count", `{}`))

			server.Restart()
			result, err := u.call("count", `{}`)
			if errors.Is(err, client.ErrSessionExpired) || err == nil && strings.Contains(harness.Text(result), "expired") {
				result, err = u.call("count", `{}`) // The session's stream may also have noticed first.
			}
			u.gets("call 1")(result, err)
		})
	}
}
