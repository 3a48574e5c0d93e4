package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A role says whom a connection serves.
type role int32

const (
	// roleSpare serves no caller. It shows whether the upstream is up and whether it keeps
	// state, and then becomes the shared connection or the first caller's own.
	roleSpare  role = iota
	roleShared      // All callers.
	roleOwn         // One caller.
)

// A conn is one supervised connection to an upstream, and what is known through it.
type conn struct {
	u        *upstream
	role     atomic.Int32 // It changes under the upstream's lock, and only from roleSpare.
	outgrown atomic.Bool  // It was shared until the upstream began to keep state.
	lease    lease        // With roleOwn.
	declared protocol.ClientCapabilities

	ctx     context.Context
	stop    context.CancelFunc
	stopped chan struct{} // Closed once its process has exited.
	began   time.Time
	tried   chan struct{}                 // Closed after the first attempt to connect.
	up      atomic.Pointer[client.Client] // Nil while it is down.
	trouble chan error
	doubt   chan struct{} // A call was abandoned.

	tools     directory[definition]
	prompts   directory[protocol.Prompt]
	resources directory[protocol.Resource]
	templates directory[template]
	skills    directory[skill]

	hops      sync.Map                  // The set of each *hop in flight.
	abandoned atomic.Pointer[time.Time] // When an exchange was last abandoned.
	following following
	roots     roots
}

func (c *conn) is(r role) bool { return role(c.role.Load()) == r }

// newConn returns a connection to dial. first is nil, or the request that it is made for.
func (u *upstream) newConn(r role, first *mcp.Request) *conn {
	c := &conn{
		u: u, declared: u.declare(first), began: time.Now(),
		stopped: make(chan struct{}), tried: make(chan struct{}), trouble: make(chan error, 1), doubt: make(chan struct{}, 1),
	}
	c.role.Store(int32(r))
	c.ctx, c.stop = context.WithCancel(u.ctx)
	c.roots.init()
	c.tools.init(c, toolList())
	c.prompts.init(c, promptList())
	c.resources.init(c, resourceList())
	c.templates.init(c, templateList())
	c.skills.init(c, skillList())
	return c
}

// dial starts the connection once after, which may be nil, is closed. The caller holds the
// upstream's lock.
func (c *conn) dial(after <-chan struct{}) {
	u, to, release := c.u, c.u.Endpoint, func() {}
	if web, ok := u.web(); ok && c.is(roleSpare) {
		to, release = c.keepingCookiesApart(web)
	}
	u.running.Go(func() {
		defer release()
		defer close(c.stopped)
		for _, earlier := range []<-chan struct{}{u.predecessor, after} {
			if earlier != nil {
				<-earlier
			}
		}
		c.supervise(to)
	})
}

// declare returns what a connection tells the upstream that it can do. A legacy
// upstream hears nothing else, whereas each request to a modern one declares its own.
func (u *upstream) declare(first *mcp.Request) protocol.ClientCapabilities {
	declared := protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{extensionApps: {"mimeTypes": []byte(`["` + appMIMEType + `"]`)}}}
	if !u.Relay {
		return declared
	}
	if first != nil && u.takesQuestions(first) {
		declared = *u.capabilities(first)
	}
	if first != nil && first.Version.Has(protocol.Stateless) {
		// This caller's next request may take a kind of question that this one does not.
		for _, kind := range []*protocol.Fields{&declared.Roots, &declared.Sampling, &declared.Elicitation} {
			if *kind == nil {
				*kind = protocol.Fields{}
			}
		}
	}
	if declared.Roots != nil {
		declared.Roots = protocol.Fields{"listChanged": []byte("true")}
	}
	addExtension(&declared, protocol.ExtensionTasks, protocol.Fields{}) // For polling.
	return declared
}

// takesQuestions reports whether a request's caller may answer one of the upstream's, now or later.
func (u *upstream) takesQuestions(req *mcp.Request) bool {
	theirs := u.capabilities(req)
	return u.Relay && req.Version.Has(protocol.Stateless) || theirs.Roots != nil || theirs.Sampling != nil || theirs.Elicitation != nil
}

func addExtension(to *protocol.ClientCapabilities, name string, settings protocol.Fields) {
	if to.Extensions == nil {
		to.Extensions = map[string]protocol.Fields{}
	}
	to.Extensions[name] = settings
}

// client returns the connection's client. Only the first attempt to make it is waited for.
func (c *conn) client(ctx context.Context) (*client.Client, error) {
	select {
	case <-c.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if cl := c.up.Load(); cl != nil {
		return cl, nil
	}
	return nil, errDown
}

// client returns the caller's connection and its client, or an error that the caller may read.
func (u *upstream) client(ctx context.Context) (c *conn, cl *client.Client, err error) {
	if c, err = u.conn(ctx); err == nil {
		cl, err = c.client(ctx)
	}
	if err != nil {
		return nil, nil, u.explain(ctx, err)
	}
	return c, cl, nil
}

// report has the supervisor check the connection.
func (c *conn) report(err error) {
	select {
	case c.trouble <- err:
	default:
	}
}

// reportLoss is report for an error that shows the connection or its session to be gone.
func (c *conn) reportLoss(err error) {
	if errors.Is(err, jsonrpc.ErrClosed) || errors.Is(err, client.ErrSessionExpired) {
		c.report(err)
	}
}

// reportAbandoned has the supervisor see whether the upstream still answers.
func (c *conn) reportAbandoned() {
	select {
	case c.doubt <- struct{}{}:
	default:
	}
}
