package main

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

// keyVariable holds a key that may use everything. It is also the name of that key's holder.
const keyVariable = "TENON_API_KEY"

// addOwnerKey lets in whoever has the key from the environment.
func (s *settings) addOwnerKey(key string) error {
	a := &s.access
	if key = strings.TrimSpace(key); !isStrongKey(key) { // A secret from a file often ends in a line break.
		return fmt.Errorf("%s must be %d or more visible ASCII characters", keyVariable, minKeyBytes)
	}
	for holder, k := range a.keys {
		if holder == keyVariable || k.Key == key {
			return fmt.Errorf(`%q in "apiKeys" has the name or the key of %s, which may use everything; change one of them`, holder, keyVariable)
		}
	}
	if a.keys == nil {
		a.keys = map[string]apiKey{}
	}
	a.keys[keyVariable], a.byHolder[keyVariable] = apiKey{Key: key}, s.compile(config.Value{}, []string{"*"})
	return nil
}

// withoutOwnerKey keeps a command from inheriting that key, unless its entry passes it on.
func withoutOwnerKey(entry *config.Server) client.Endpoint {
	command, ok := entry.Endpoint.(client.Command)
	if !ok || entry.Entry.Get("env", keyVariable).Exists() {
		return entry.Endpoint
	}
	command.Env = slices.DeleteFunc(slices.Clone(command.Env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return strings.EqualFold(name, keyVariable) && value == os.Getenv(keyVariable)
	})
	return command
}

const waysOut = "set " + keyVariable + ` to a secret of 16 or more characters that callers send as a bearer token, or set "apiKeys" or "jwt" in the file`

// checkExposure refuses settings under which the network could use the servers unchecked.
func (p *program) checkExposure(next *settings) error {
	if p.address == nil || p.open || !next.access.isOpen() {
		return nil
	}
	const orOpen = "or add -open if it is open on purpose"
	switch public := slices.IndexFunc(next.access.hosts, isPublicHost); {
	case !p.address.IP.IsLoopback():
		return fmt.Errorf("-http %s would let anyone on the network use every server; %s, or listen on loopback with -http :%d, %s",
			p.address, waysOut, p.address.Port, orOpen)
	case public >= 0:
		return fmt.Errorf(`%q in "allowedHosts" would let anyone who reaches the proxy use every server; %s, %s`, next.access.hosts[public], waysOut, orOpen)
	}
	return nil
}

func isPublicHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	addr, err := netip.ParseAddr(name)
	return name != "localhost" && !strings.HasSuffix(name, ".localhost") && (err != nil || !addr.IsLoopback())
}

// resolve keeps an address that names no host off the network. A name is looked up once, so
// that the address which is checked is the one that is listened on.
func resolve(addr string) (*net.TCPAddr, error) {
	if port := strings.TrimPrefix(addr, ":"); !strings.Contains(port, ":") {
		addr = "127.0.0.1:" + port
	}
	at, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("-http: %w", err)
	}
	return at, nil
}
