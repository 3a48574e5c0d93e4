package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/transport"
)

// guards returns the guard of each MCP route by its suffix, or nil guards if anyone may
// call. It keeps those whose settings are the same, with the issuer's keys that they hold.
func (p *program) guards(previous, next *settings) (map[string]*auth.Guard, error) {
	guards := map[string]*auth.Guard{"": nil}
	for _, sv := range next.servers {
		guards["/"+sv.upstream.Name] = nil
	}
	if p.address == nil || next.access.isOpen() {
		return guards, nil
	}
	same := previous.access.hasSameCallers(&next.access)
	for _, suffix := range slices.Collect(maps.Keys(guards)) {
		if guards[suffix] = p.guarding[suffix]; !same || guards[suffix] == nil {
			var err error
			if guards[suffix], err = next.access.guard(suffix); err != nil {
				return nil, err
			}
		}
	}
	return guards, nil
}

// route replaces the routes. Requests in flight finish on the earlier ones.
func (p *program) route(s *settings, guards map[string]*auth.Guard) {
	routes := map[string]http.Handler{"/healthz": http.HandlerFunc(health), "/readyz": http.HandlerFunc(p.ready)}
	for suffix, guard := range guards {
		srv := p.gateway.Server()
		if suffix != "" {
			srv = p.gateway.Scoped(suffix[1:])
		}
		opts := &transport.HTTPOptions{AllowedHosts: s.access.hosts, AllowedOrigins: s.access.origins, MaxMessageBytes: s.tuning.limits.MaxMessageBytes}
		if guard != nil {
			opts.Auth = guard
		}
		if guard != nil && s.access.jwt != nil {
			path, metadata := guard.Metadata()
			routes[strings.TrimSuffix(path, "/")] = metadata
		}
		routes["/mcp"+suffix] = p.auditRefusals(transport.NewHTTPHandler(srv, opts))
	}
	p.guarding = guards
	p.routes.Store(&routes)
}

func (p *program) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h := (*p.routes.Load())[strings.TrimSuffix(r.URL.Path, "/")]; h != nil {
		h.ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
}

func health(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

// ready needs no key, so it gives counts and names no server.
func (p *program) ready(w http.ResponseWriter, _ *http.Request) {
	s, states := p.settings.Load(), p.gateway.Status()
	up, ready := 0, !p.stopping.Load()
	for _, status := range states {
		if sv := s.named(status.Name); status.State == gateway.StateUp {
			up++
		} else if sv != nil && sv.required || status.State == gateway.StateStarting && !p.wasReady.Load() {
			ready = false
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	if ready && up > 0 {
		p.wasReady.Store(true)
	} else {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintf(w, "%d of %d servers are up\n", up, len(states))
}
