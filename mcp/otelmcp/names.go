package otelmcp

import (
	"cmp"
	"strings"
	"sync"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	other   = "_OTHER"
	maxName = 128
)

// A name is a method, with the tool or prompt that it is for, if any.
type name struct{ method, target string }

func nameOf(req *mcp.Request) name {
	if req.Method == protocol.MethodCallTool || req.Method == protocol.MethodGetPrompt {
		return name{req.Method, cmp.Or(req.Name, other)}
	}
	return name{method: req.Method}
}

// String returns the span's name.
func (n name) String() string {
	if n.target == "" || n.target == other {
		return n.method
	}
	return n.method + " " + n.target
}

// names remembers the names that exist, so that made-up ones can neither grow the
// metrics nor crowd out the real ones.
type names struct {
	limit int

	mu    sync.RWMutex
	known map[name]bool
}

// bound returns the request's name, with "_OTHER" for a part that is not known.
// If exists is set, the name is learnt while there is room.
func (ns *names) bound(req *mcp.Request, exists bool) name {
	n := nameOf(req)
	if isStandard(n.method) {
		return n
	}
	ns.mu.RLock()
	known := ns.known[n]
	ns.mu.RUnlock()
	switch {
	case known || exists && ns.learn(n):
		return n
	case n.target != "":
		return name{n.method, other}
	}
	return name{method: other}
}

// isStandard reports whether MCP defines the method for clients, with no target.
func isStandard(method string) bool {
	switch method {
	case protocol.MethodInitialize, protocol.MethodDiscover, protocol.MethodPing, protocol.MethodSetLevel,
		protocol.MethodListTools, protocol.MethodListResources, protocol.MethodListTemplates, protocol.MethodListPrompts,
		protocol.MethodReadResource, protocol.MethodSubscribe, protocol.MethodUnsubscribe, protocol.MethodListen,
		protocol.MethodComplete, protocol.MethodGetTask, protocol.MethodUpdateTask, protocol.MethodCancelTask,
		protocol.NotifyInitialized, protocol.NotifyCancelled, protocol.NotifyProgress, protocol.NotifyRootsChanged:
		return true
	}
	return false
}

func (ns *names) learn(n name) bool {
	if len(n.method) > maxName || len(n.target) > maxName {
		return false
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.limit < 0 || len(ns.known) < ns.limit {
		ns.known[name{strings.Clone(n.method), strings.Clone(n.target)}] = true
	}
	return ns.known[n]
}
