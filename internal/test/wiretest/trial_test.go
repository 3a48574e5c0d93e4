package wiretest

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// The tests compare revisions by date, so that they do not rest on the revision
// table that they check.
const (
	v20241105 = "2024-11-05"
	v20250326 = "2025-03-26"
	v20250618 = "2025-06-18"
	v20251125 = "2025-11-25"
	v20260728 = "2026-07-28"

	everyCapability = `{"roots":{},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}}}`
)

var transports = []wire.Transport{wire.Streamable, wire.Memory, wire.SSE, wire.Stdio}

// A trial is one server and one connection to it. It records all that the server writes.
type trial struct {
	*wire.Conn
	t        *testing.T
	srv      *mcp.Server
	received []wire.Message
}

func dial(t *testing.T, srv *mcp.Server, revision string, over wire.Transport) *trial {
	c := &trial{Conn: wire.Dial(t, srv, protocol.Version(revision), over), t: t, srv: srv}
	c.Client.Capabilities, c.Client.Meta = everyCapability, `"progressToken":"p"`
	if c.Client.Modern() {
		c.Client.Info = "" // It is optional.
	}
	c.OnMessage = func(m wire.Message) {
		t.Helper()
		c.received = append(c.received, m)
		c.checkEra(m)
	}
	return c
}

func (c *trial) revision() string { return string(c.Client.Version) }

// since returns the first value from a revision on, and the second before it.
func since[T any](c *trial, revision string, from, before T) T {
	if c.revision() >= revision {
		return from
	}
	return before
}

func (c *trial) initialize(revision string) wire.Message {
	c.t.Helper()
	return c.Do("initialize", "%s", c.Client.InitializeParams(protocol.Version(revision)))
}

func (c *trial) callTool(name string) wire.Message {
	c.t.Helper()
	return c.Do("tools/call", `"name":%q`, name)
}

// echoRequest returns a call of "echo" with x, which a modern client mirrors in a header.
func (c *trial) echoRequest(x, moreArguments string) (body, id string, headers []string) {
	body, id, headers = c.Request("tools/call", `"name":"echo","arguments":{"x":%s%s}`, x, moreArguments)
	return body, id, append(headers, "Mcp-Param-X", since(c, v20260728, x, ""))
}

func (c *trial) echo(x, moreArguments string) wire.Message {
	c.t.Helper()
	body, id, headers := c.echoRequest(x, moreArguments)
	c.Write(body, headers...)
	return c.WantNext("id", id)
}

func (c *trial) shutdown() {
	c.t.Helper()
	if err := c.srv.Shutdown(c.t.Context()); err != nil {
		c.t.Fatal(err)
	}
}

// checkEra checks what the open schemas cannot: that neither era gets the other's fields.
func (c *trial) checkEra(m wire.Message) {
	c.t.Helper()
	if !c.Client.Modern() {
		wire.WantText(c.t, m, `!"resultType"`, `!"ttlMs"`, `!"cacheScope"`, `!"io.modelcontextprotocol/`)
		return
	}
	if c.Client.Session != "" || m.Value("method") != nil && m.Value("id") != nil {
		c.t.Errorf("a modern client got a session or a request: %q, %s", c.Client.Session, m)
	}
	if m.Value("result") != nil {
		m.WantFields("result._meta.$serverInfo.name", `"wire"`)
		if !strings.HasPrefix(m.JSON("result.resultType"), `"`) {
			c.t.Errorf("no resultType in\n%s", m)
		}
	}
}
