package mcp

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/httpx/loopback"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
)

func errNeedsStore(tool *entry, where string) error {
	return fmt.Errorf("tool %q supports tasks and is served %s, but a restart would lose every task; set mcp.Options.Store to %s", tool.Name, where, kv.Choices)
}

// checkStoreAtStart refuses to serve the network with tasks that only memory would hold.
// A server on loopback serves it too if it allows the host of a proxy.
func (s *backend) checkStoreAtStart(tools []*entry, addr net.Addr, allowedHosts []string) error {
	i := slices.IndexFunc(tools, (*entry).startsTasks)
	if s.db.Shared() || i < 0 {
		return nil
	}
	if isPublicAddr(addr) {
		return errNeedsStore(tools[i], "at "+addr.String())
	}
	for _, host := range allowedHosts {
		if host != "*" && !loopback.IsHost(host) {
			return errNeedsStore(tools[i], "at "+host)
		}
	}
	return nil
}

// checkStoreAtCall is checkStoreAtStart for a mounted handler, whose address only a request
// shows, and for a tool that came later. It refuses every client, so that the first try finds it.
func (s *backend) checkStoreAtCall(ctx context.Context, tool *entry, r *Request) error {
	if s.db.Shared() || !tool.startsTasks() || !cameFromNetwork(ctx, r) {
		return nil
	}
	if isDue(&s.warned.lastNoStore) {
		s.log.ErrorContext(ctx, "mcp: a call was refused", "error", errNeedsStore(tool, "beyond loopback"))
	}
	return rpcerr.Internal("tool %q did not run: it supports tasks, and the server has no mcp.Options.Store to keep them in; its log lists the choices", tool.Name)
}

// The requests that net/http/httptest makes without a network have one of these.
const httptestHost, httptestPeer = "example.com", "192.0.2.1:1234"

// cameFromNetwork may trust headers, since a client that lies only has its own call refused,
// or starts a task that may be lost.
func cameFromNetwork(ctx context.Context, r *Request) bool {
	if r.Host == "" || r.Host == httptestHost || r.Peer == httptestPeer {
		return false
	}
	local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	forwarded := func(header string) bool {
		first, _, _ := strings.Cut(r.Header.Get(header), ",")
		return first != "" && !loopback.IsHost(strings.TrimSpace(first))
	}
	return isPublicAddr(local) || !loopback.IsHost(r.Host) || forwarded("X-Forwarded-For") || forwarded("X-Forwarded-Host")
}

func isPublicAddr(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && !tcp.IP.IsLoopback()
}
