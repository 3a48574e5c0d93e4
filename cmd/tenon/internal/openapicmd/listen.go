package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
)

// runOptions says where to serve, and to whom. Over HTTP, callers must send key if there
// is one. With none, an address beyond loopback is refused unless open is set.
func runOptions(addr, key string, open bool) (*mcp.RunOptions, error) {
	if addr == "" {
		return &mcp.RunOptions{}, nil
	}
	if strings.Trim(addr, "0123456789") == "" { // A port alone.
		addr = ":" + addr
	}
	if strings.HasPrefix(addr, ":") {
		addr = "127.0.0.1" + addr
	}
	at, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("-http: %w", err)
	}
	opts := &mcp.RunOptions{Addr: at.String()} // Not the name, which may resolve differently next time.
	switch {
	case key != "":
		key = strings.TrimSpace(key) // A secret from a file often ends in a line break.
		if opts.HTTP.Auth, err = auth.New(auth.Options{Keys: map[string]mcp.Caller{key: {Subject: "owner"}}}); err != nil {
			return nil, fmt.Errorf("TENON_API_KEY: %w", err)
		}
	case !at.IP.IsLoopback() && !open:
		return nil, fmt.Errorf("-http %s would let anyone on the network call the API as this program; set TENON_API_KEY to a secret of 16 or more "+
			"characters that callers send as a bearer token, or listen on loopback with -http :%d, or add -open if it is open on purpose", addr, at.Port)
	}
	return opts, nil
}
