package gateway

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A conn is one connection to an upstream, and what is known through it.
type conn struct {
	*remote
	*line
	tenancy
	audience *audience
	declared protocol.ClientCapabilities
	outgrown atomic.Bool // It was shared until the upstream began to keep state.

	catalog   *catalog
	hops      hops
	following following
	roots     roots
}

// newConn returns a connection to dial. first is nil, or the request that it is made for.
func newConn(ctx context.Context, r *remote, a *audience, first *mcp.Request) *conn {
	c := &conn{remote: r, line: newLine(ctx, r.opts.StartTimeout), audience: a, declared: r.declare(first)}
	c.listing = new(c.declared)
	c.listing.Extensions = maps.Clone(c.declared.Extensions)
	delete(c.listing.Extensions, protocol.ExtensionTasks) // It would hide the wait tool and the cancel tool.
	c.catalog = newCatalog(origin{r, c.line, a, c.hearers})
	c.roots.init()
	return c
}

// suits reports whether a spare can become a caller's. A legacy upstream learns only in
// the handshake which questions it may ask.
func (c *conn) suits(req *mcp.Request) bool {
	cl := c.up.Load()
	return !c.takesQuestions(req) || cl != nil && cl.Server().Version.Has(protocol.Stateless)
}

// hearers returns who is told of what changes on the connection.
func (c *conn) hearers() identity {
	if c.is(roleOwn) {
		return c.owner.identity
	}
	return everyone
}

// bridges reports whether the upstream asks in the legacy way, and its questions are
// relayed. On a shared connection, one could reach the wrong caller.
func (c *conn) bridges(cl *client.Client) bool {
	return c.is(roleOwn) && c.Relay && cl.Server().Version.Has(protocol.Handshake)
}

// mayHaveTaskTools reads the list of tools to its end, where those come, unless that has been
// tried. It is true for a list that fails, since a task that starts with no caller's tag
// cannot be waited for with one.
func (c *conn) mayHaveTaskTools(ctx context.Context) bool {
	d := c.catalog.tools
	x, _ := d.survey(ctx, func(x *index[definition]) bool { return c.hasTaskTools.Load() || x.isScanned() || d.failed.Load() })
	return c.hasTaskTools.Load() || !x.isScanned()
}

// settle returns once the upstream has read what was sent so far, or is slow to.
func (c *conn) settle(ctx context.Context, cl *client.Client) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.ListTimeout)
	defer cancel()
	_ = ping(ctx, cl) // The next request meets the same failure.
}
