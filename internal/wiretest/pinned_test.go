package wiretest

import (
	"net/http"
	"testing"
)

func TestPinnedSet(t *testing.T) {
	const pinned = `["2026-07-28","2025-11-25","2025-06-18","2025-03-26"]`
	spec := schemas{}
	run := func(name, revision, transport string, f func(*client)) {
		t.Run(transport+"/"+name, func(t *testing.T) {
			c := dial(t, newServer(t, v20250326, v20250618, v20251125, v20260728), revision, transport)
			f(c)
			spec.checkAll(t, c)
		})
	}
	for transport := range transports {
		run("discover", v20260728, transport, func(c *client) {
			c.call("server/discover", "").want("result.supportedVersions", pinned)
			c.revision = "2099-01-01"
			c.call("server/discover", "").wantError(-32022, 400).want("error.data", `{"requested":"2099-01-01","supported":`+pinned+`}`)
			c.revision = v20260728
		})
		for asked, agreed := range map[string]string{
			v20250326: v20250326, v20250618: v20250618, v20251125: v20251125,
			v20241105: v20251125, v20260728: v20251125, "1999-01-01": v20251125,
		} {
			run("initialize "+asked, agreed, transport, func(c *client) {
				c.initialize(asked).want("result.protocolVersion", `"`+agreed+`"`)
				c.call("acme/echo", "").want("result.revision", `"`+agreed+`"`)
			})
		}
	}
	run("header", v20241105, streamable, func(c *client) {
		for _, method := range []string{"initialize", "tools/list"} {
			body, id, _ := c.request(method, `"protocolVersion":"2024-11-05"`)
			c.write(body, http.Header{"Mcp-Protocol-Version": {v20241105}})
			c.next().wantError(-32022, 400).want("id", id, "error.data", `{"requested":"2024-11-05","supported":`+pinned+`}`)
		}
	})
}
