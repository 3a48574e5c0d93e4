package apps_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/protocol"
)

func TestAViewOnlyToolMakesEveryPagePrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := install(t, &mcp.Options{Limits: mcp.Limits{ToolPageSize: 1}, ListCache: mcp.Cache{TTL: time.Hour, Public: true}},
			apps.View{URI: uri, HTML: "<p>hi", Tools: []mcp.Tool{named("a"), named("c")}, ViewOnlyTools: []mcp.Tool{named("b")}})
		for _, capabilities := range []string{showsViews, "{}"} {
			c, cursor := join(t, srv, protocol.V20260728, capabilities), ""
			for range 3 {
				cursor = c.Do("tools/list", `"cursor":%q`, cursor).OK(`"ttlMs":3600000,"cacheScope":"private"`).Result("nextCursor")
			}
		}
	})
}
