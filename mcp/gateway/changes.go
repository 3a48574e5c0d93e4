package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// catchUp returns once the upstream has been asked for every URI added so far.
// Those added while it is being asked share the next request.
func (c *conn) catchUp() {
	f := &c.following
	if !f.isBehind() {
		return
	}
	f.renewing.Lock()
	defer f.renewing.Unlock()
	if cl := c.up.Load(); cl != nil && f.isBehind() {
		c.subscribe(cl)
	}
}

// subscribe replaces the subscription, with no gap between the old and the new.
// The caller holds renewing.
func (c *conn) subscribe(cl *client.Client) {
	f := &c.following
	uris, wanted := f.snapshot()
	defer func() { // After a failure, it is the supervisor that tries again.
		f.mu.Lock()
		defer f.mu.Unlock()
		f.covered = wanted
	}()
	server := cl.Server()
	c.reportsTools.Store(false)
	reports := func(kind mcp.Kind) bool {
		o := offer(server.Capabilities, kind)
		return o != nil && o.ListChanged
	}
	filter := protocol.SubscriptionFilter{
		ToolsListChanged: reports(mcp.KindTool), PromptsListChanged: reports(mcp.KindPrompt), ResourcesListChanged: reports(mcp.KindResource),
	}
	if o := server.Capabilities.Resources; o != nil && o.Subscribe {
		filter.ResourceSubscriptions = uris
	}
	if !filter.ToolsListChanged && !filter.PromptsListChanged && !filter.ResourcesListChanged && len(filter.ResourceSubscriptions) == 0 {
		return
	}
	ctx, end := context.WithCancel(c.ctx)
	timeout := time.AfterFunc(c.opts.ListTimeout, end)
	sub, err := cl.Subscribe(ctx, filter)
	if !timeout.Stop() && err == nil {
		err = errSlow
	}
	if err != nil {
		end()
		if c.ctx.Err() == nil {
			c.log.Warn("gateway: cannot follow the upstream's changes", "error", err)
		}
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status >= http.StatusTooManyRequests {
			c.report(err)
		}
		return
	}
	if f.end != nil {
		f.end()
	}
	f.end = end
	// A legacy server with no session has no way to tell.
	c.reportsTools.Store(filter.ToolsListChanged && (server.Stateful || server.Version.Has(protocol.Stateless)))
	go c.relayChanges(ctx, sub)
}

func (c *conn) relayChanges(ctx context.Context, sub *client.Subscription) {
	for {
		change, err := sub.Next(c.ctx)
		if err != nil {
			if ctx.Err() == nil {
				c.report(err)
			}
			return
		}
		switch change.Method {
		case protocol.NotifyToolsChanged:
			c.changed(mcp.KindTool)
		case protocol.NotifyPromptsChanged:
			c.changed(mcp.KindPrompt)
		case protocol.NotifyResourcesChanged:
			c.changed(mcp.KindResource)
		case protocol.NotifyResourceUpdated:
			c.updated(change.URI)
		}
	}
}

// updated tells those who follow a URI, or one that it is a part of.
func (c *conn) updated(uri string) {
	followed := c.following.update(affectedBy(uri))
	if c.is(roleShared) && !slices.Contains(followed, uri) {
		followed = append(followed, uri) // It may be followed on another replica.
	}
	c.audience.remind(c.hearers(), followed...)
}

// changed passes on the upstream's word that a list has changed. Many servers say so as they
// start, which is news to nobody.
func (c *conn) changed(kind mcp.Kind) {
	c.catalog.forget(kind)
	inUse := c.audience.startup.isOver()
	if c.is(roleOwn) {
		inUse = c.hops.sent.Load() > 0
	}
	if inUse {
		c.audience.announce(c.hearers(), kind)
	} else {
		c.announce(kind)
	}
}

// announce tells of changes only to the lists that were asked for through this connection.
// Each caller that hears of one, on any replica, may open a connection to list again.
func (c *conn) announce(kinds ...mcp.Kind) {
	for _, kind := range kinds {
		if c.catalog.wasListed(kind) {
			c.audience.announce(c.hearers(), kind)
		}
	}
}

func offer(c protocol.ServerCapabilities, kind mcp.Kind) *protocol.ListCapability {
	switch kind {
	case mcp.KindTool:
		return c.Tools
	case mcp.KindPrompt:
		return c.Prompts
	}
	return c.Resources
}
