package gatewaycmd

import (
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/serve"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

// addOwnerKey lets in whoever has the key from the environment. The variable's name is
// also that of the key's holder.
func (a *access) addOwnerKey(key string) error {
	for holder, k := range a.keys {
		if holder == serve.KeyVariable || k.Key == key {
			return fmt.Errorf(`%q in "apiKeys" has the name or the key of %s, which may use everything; change one of them`, holder, serve.KeyVariable)
		}
	}
	if a.keys == nil {
		a.keys = map[string]apiKey{}
	}
	a.keys[serve.KeyVariable], a.byHolder[serve.KeyVariable] = apiKey{Key: key}, newGrant([]string{"*"})
	return nil
}

// withoutOwnerKey keeps a command from inheriting that key, unless its entry passes it on.
func withoutOwnerKey(entry *config.Server) client.Endpoint {
	program, ok := entry.Endpoint.(client.Command)
	if !ok || entry.Entry.Get("env", serve.KeyVariable).Exists() {
		return entry.Endpoint
	}
	program.Env = slices.DeleteFunc(slices.Clone(program.Env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return strings.EqualFold(name, serve.KeyVariable) && value == os.Getenv(serve.KeyVariable)
	})
	return program
}

// checkExposure refuses settings under which the network could use the servers unchecked.
func checkExposure(at serve.Endpoint, a *access) error {
	if !a.isOpen() {
		return nil
	}
	const inFile = `set "apiKeys" or "jwt" in the file`
	if err := at.CheckAddress("use every server", inFile); err != nil {
		return err
	}
	if i := slices.IndexFunc(a.hosts, isPublicHost); i >= 0 {
		return at.RequireKey(fmt.Sprintf(`%q in "allowedHosts" would let anyone who reaches the proxy use every server`, a.hosts[i]), inFile)
	}
	return nil
}

func isPublicHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	addr, err := netip.ParseAddr(name)
	return name != "localhost" && !strings.HasSuffix(name, ".localhost") && (err != nil || !addr.IsLoopback())
}
