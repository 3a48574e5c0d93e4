package transport

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// sites holds the allowed hosts and origins, in lower case.
type sites struct{ hosts, origins []string }

func newSites(hosts, origins []string) sites {
	var s sites
	for _, host := range hosts {
		if host == "" || host != "*" && strings.ContainsAny(host, "/*, ") {
			panic(fmt.Sprintf(`transport: AllowedHosts has %q; write a host such as "mcp.example.com", or "*"`, host))
		}
		s.hosts = append(s.hosts, strings.ToLower(host))
	}
	for _, origin := range origins {
		normal, _ := normalOrigin(origin)
		if origin == "*" {
			normal = origin
		} else if normal == "" || strings.ContainsAny(origin, "*,") {
			panic(fmt.Sprintf(`transport: AllowedOrigins has %q; write an origin such as "https://app.example.com", or "*"`, origin))
		}
		s.origins = append(s.origins, normal)
	}
	return s
}

// normalOrigin returns an origin and its host as a browser writes them, or
// nothing if it is not an origin.
func normalOrigin(origin string) (normal, host string) {
	u, err := url.Parse(strings.ToLower(origin))
	if err != nil || u.Scheme == "" || u.Host == "" || u.User != nil || strings.TrimSuffix(u.RequestURI(), "/") != "" {
		return "", ""
	}
	host = u.Host
	if u.Scheme == "http" && u.Port() == "80" || u.Scheme == "https" && u.Port() == "443" {
		host = strings.TrimSuffix(host, ":"+u.Port())
	}
	return u.Scheme + "://" + host, host
}

// admit checks Host and Origin, and adds the CORS headers that are due.
func (s sites) admit(reply http.Header, r *http.Request) (fault string) {
	if !s.allowsHost(r) {
		return fmt.Sprintf("Host %.100q is not allowed; add it to HTTPOptions.AllowedHosts", r.Host)
	}
	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return ""
	}
	reply.Add("Vary", "Origin")
	origin, host := normalOrigin(origins[0])
	switch {
	case len(origins) > 1:
	case slices.Contains(s.origins, "*") || slices.Contains(s.origins, origin):
		reply.Set("Access-Control-Allow-Origin", origins[0])
		reply.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
		return ""
	case origin != "":
		scheme, _, _ := strings.Cut(origin, ":")
		if _, own := normalOrigin(scheme + "://" + r.Host); own == host {
			return ""
		}
	}
	return fmt.Sprintf("Origin %.100q is not allowed; add it to HTTPOptions.AllowedOrigins", strings.Join(origins, ", "))
}

func (s sites) allowsHost(r *http.Request) bool {
	if len(s.hosts) == 0 {
		if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); !ok || !local.IP.IsLoopback() {
			return true
		}
	}
	host := strings.ToLower(r.Host)
	name := (&url.URL{Host: host}).Hostname()
	if name == "localhost" {
		return true
	}
	if addr, err := netip.ParseAddr(name); err == nil && addr.Unmap().IsLoopback() {
		return true
	}
	return slices.ContainsFunc(s.hosts, func(allowed string) bool {
		return allowed == "*" || allowed == host || strings.Trim(allowed, "[]") == name
	})
}

// preflight answers OPTIONS. It allows the headers that are asked for, since
// the names of Mcp-Param headers are open.
func preflight(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Allow", allowedMethods)
	if h.Get("Access-Control-Allow-Origin") != "" {
		h.Set("Access-Control-Allow-Methods", allowedMethods)
		h["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers")
		h.Set("Access-Control-Max-Age", "600")
		h.Add("Vary", "Access-Control-Request-Headers")
	}
	w.WriteHeader(http.StatusNoContent)
}
