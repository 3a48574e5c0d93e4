package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// maxFollowed bounds the resources that are followed at one upstream. A legacy
// caller may leave without a word, so the one least recently used makes room.
const maxFollowed = 1000

// following is the one subscription that all callers of an upstream share.
type following struct {
	mu      sync.Mutex
	uris    []string // Most recently used last.
	wanted  int      // How many URIs were ever added,
	covered int      // and how many of those the upstream has been asked for.

	renewing sync.Mutex
	end      context.CancelFunc
}

// use marks a URI as the most recently used, adding it if add is set.
func (f *following) use(uri string, add bool) (added bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.uris, uri)
	switch {
	case i >= 0:
		f.uris = slices.Delete(f.uris, i, i+1)
	case !add:
		return false
	case len(f.uris) == maxFollowed:
		f.uris = slices.Delete(f.uris, 0, 1)
	}
	if f.uris = append(f.uris, uri); i < 0 {
		f.wanted++
	}
	return i < 0
}

func (f *following) isBehind() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.covered < f.wanted
}

// catchUp returns once the upstream has been asked for every URI added so far.
// Those added while it is being asked share the next request.
func (u *upstream) catchUp() {
	f := &u.following
	if !f.isBehind() {
		return
	}
	f.renewing.Lock()
	defer f.renewing.Unlock()
	if c := u.up.Load(); c != nil && f.isBehind() {
		u.subscribe(c)
	}
}

// subscribe replaces the subscription, with no gap between the old and the new.
// The caller holds renewing.
func (u *upstream) subscribe(c *client.Client) {
	f := &u.following
	f.mu.Lock()
	uris, wanted := slices.Clone(f.uris), f.wanted
	f.mu.Unlock()
	defer func() { // After a failure, it is the supervisor that tries again.
		f.mu.Lock()
		defer f.mu.Unlock()
		f.covered = wanted
	}()
	server := c.Server()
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
	ctx, end := context.WithCancel(u.ctx)
	timeout := time.AfterFunc(u.opts.ListTimeout, end)
	sub, err := c.Subscribe(ctx, filter)
	if !timeout.Stop() && err == nil {
		err = errSlow
	}
	if err != nil {
		end()
		u.log.Warn("gateway: cannot follow the upstream's changes", "error", err)
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status >= http.StatusTooManyRequests {
			u.report(err)
		}
		return
	}
	if f.end != nil {
		f.end()
	}
	f.end = end
	go u.relayChanges(ctx, sub)
}

func (u *upstream) relayChanges(ctx context.Context, sub *client.Subscription) {
	for {
		change, err := sub.Next(u.ctx)
		if err != nil {
			if ctx.Err() == nil {
				u.report(err)
			}
			return
		}
		switch change.Method {
		case protocol.NotifyToolsChanged:
			u.changed(mcp.KindTool)
		case protocol.NotifyPromptsChanged:
			u.changed(mcp.KindPrompt)
		case protocol.NotifyResourcesChanged:
			u.changed(mcp.KindResource)
		case protocol.NotifyResourceUpdated:
			u.following.use(change.URI, false)
			for _, srv := range u.servers {
				srv.ResourceUpdated(change.URI)
			}
		}
	}
}

// changed forgets lists, and tells the callers.
func (u *upstream) changed(kinds ...mcp.Kind) {
	for _, kind := range kinds {
		switch kind {
		case mcp.KindTool:
			u.tools.forget()
		case mcp.KindPrompt:
			u.prompts.forget()
		case mcp.KindResource:
			u.resources.forget()
			u.templates.forget()
		}
		for _, srv := range u.servers {
			srv.ListChanged(kind)
		}
	}
}
