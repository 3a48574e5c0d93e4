package mcp_test

import (
	"fmt"
	"net/http"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/protocol"
)

// replicaClient returns a client that asks for progress and fills in forms.
// At chooses the replica for each request.
func replicaClient(v protocol.Version) *wire.Client {
	c := wire.NewClient(nil, v)
	c.Capabilities, c.Meta = `{"elicitation":{}}`, `"progressToken":"p"`
	return c
}

func replicaModern() *wire.Client { return replicaClient(modernRev) }

func taskClient() *wire.Client {
	c := replicaModern()
	c.Capabilities = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	return c
}

func replicaLegacy(to *replicaNode, v protocol.Version) *wire.Client {
	to.site.T.Helper()
	c := replicaClient(v).At(to.site)
	c.OpenSession()
	return c
}

// replicaSSE opens an HTTP+SSE connection on one replica, and shakes hands on another.
func replicaSSE(holder, other *replicaNode) (*wire.Client, *wire.Exchange) {
	holder.site.T.Helper()
	c := replicaClient(protocol.V20250618).At(holder.site)
	stream := c.OpenSSE()
	c.At(other.site).Initialize().WantStatus(http.StatusAccepted)
	stream.WantNext("result.protocolVersion", string(c.Version))
	return c, stream
}

func replicaAccept(word string) string {
	return fmt.Sprintf(`{"action":"accept","content":{"word":%q}}`, word)
}
