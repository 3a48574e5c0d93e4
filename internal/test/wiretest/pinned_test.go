package wiretest

import (
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
)

func TestPinnedSet(t *testing.T) {
	const pinned = `["2026-07-28","2025-11-25","2025-06-18","2025-03-26"]`
	spec := schemas{}
	run := func(name, revision string, transport wire.Transport, f func(*trial)) {
		t.Run(string(transport)+"/"+name, func(t *testing.T) {
			c := dial(t, newServer(t, v20250326, v20250618, v20251125, v20260728), revision, transport)
			f(c)
			spec.checkAll(t, c)
		})
	}
	for _, transport := range transports {
		run("discover", v20260728, transport, func(c *trial) {
			c.Do("server/discover", "").WantFields("result.supportedVersions", pinned)
			c.Client.Version = "2099-01-01"
			c.Do("server/discover", "").WantError(400, -32022).WantFields("error.data", `{"requested":"2099-01-01","supported":`+pinned+`}`)
			c.Client.Version = v20260728
		})
		for asked, agreed := range map[string]string{
			v20250326: v20250326, v20250618: v20250618, v20251125: v20251125,
			v20241105: v20251125, v20260728: v20251125, "1999-01-01": v20251125,
		} {
			run("initialize "+asked, agreed, transport, func(c *trial) {
				c.initialize(asked).WantFields("result.protocolVersion", `"`+agreed+`"`)
				c.Do("acme/echo", "").WantFields("result.revision", `"`+agreed+`"`)
			})
		}
	}
	run("header", v20241105, wire.Streamable, func(c *trial) {
		for _, method := range []string{"initialize", "tools/list"} {
			body, id, _ := c.Request(method, `"protocolVersion":"2024-11-05"`)
			c.Write(body, "Mcp-Protocol-Version", v20241105)
			c.Next().WantError(400, -32022).WantFields("id", id, "error.data", `{"requested":"2024-11-05","supported":`+pinned+`}`)
		}
	})
}
