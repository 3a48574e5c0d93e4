package gateway

import (
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/mcp"
)

// A startup tells whether the gateway is still being set up, so that no client knows its lists.
type startup struct {
	ends   time.Time   // The time counts too, since a legacy client can open its stream without a request.
	served atomic.Bool // A request has come.
}

func (s *startup) isOver() bool { return s.served.Load() || !time.Now().Before(s.ends) }

// An audience is the callers of the two servers that have an upstream.
type audience struct {
	all, scoped *mcp.Server
	aliases     aliasPrefix
	startup     *startup
}

// remind tells those who follow some URIs to read them again. It does not block.
func (a *audience) remind(uris ...string) {
	for _, uri := range uris {
		a.all.ResourceUpdated(uri)
		a.scoped.ResourceUpdated(uri)
		if alias := a.aliases.alias(uri); alias != "" {
			a.all.ResourceUpdated(alias)
		}
	}
}

// announce tells the callers that lists have changed.
func (a *audience) announce(kinds ...mcp.Kind) {
	for _, kind := range kinds {
		a.all.ListChanged(kind)
		a.scoped.ListChanged(kind)
	}
}
