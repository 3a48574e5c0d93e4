package gatewaycmd

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

// settings are what a file asks for. They do not change once they are read.
type settings struct {
	servers  []*server
	access   access
	tuning   tuning
	warnings []error
}

// A server is an entry of the file, and the upstream that it becomes.
type server struct {
	*config.Server
	upstream gateway.Upstream // Its endpoint does not sign in yet.
	required bool
}

// hasSameBans compares what is left of two entries without their other settings.
func (sv *server) hasSameBans(other *server) bool {
	bans := func(entry config.Server) config.Server {
		entry.Endpoint, entry.Timeout, entry.OAuth, entry.Entry, entry.Warnings = nil, 0, nil, config.Value{}, nil
		return entry
	}
	return reflect.DeepEqual(bans(*sv.Server), bans(*other.Server))
}

var fileOptions = config.Options{
	Keys:       []string{"apiKeys", "jwt", "allowedHosts", "allowedOrigins", "limits", "toolSearch", "resultBudget"},
	ServerKeys: []string{"relay", "protocolVersion", "shared", "perCaller", "maxConnections", "idleTimeout", "maxMessageBytes", "required"},
}

func loadSettings(path string) (*settings, error) {
	f, err := config.Load(path, &fileOptions)
	if err != nil {
		return nil, err
	}
	s := &settings{warnings: f.Warnings}
	var faults []error
	for _, name := range f.Names() {
		faults = append(faults, s.addServer(f, name))
	}
	if len(faults) == 0 {
		faults = append(faults, f.Root.Errorf(`no enabled server under "mcpServers" or "servers"`))
	}
	callers := accessReader{servers: s.names()}
	if err := errors.Join(append(faults, callers.read(f.Root), s.tuning.read(f.Root))...); err != nil {
		return nil, errors.Join(append([]error{err}, f.Warnings...)...) // A server that was ignored may be the cause.
	}
	s.access, s.warnings = callers.access, append(s.warnings, callers.warnings...)
	return s, nil
}

// names returns those of the upstreams.
func (s *settings) names() (names []string) {
	for _, sv := range s.servers {
		names = append(names, sv.upstream.Name)
	}
	return names
}

// named returns nil if there is no such upstream.
func (s *settings) named(name string) *server {
	if i := slices.IndexFunc(s.servers, func(sv *server) bool { return sv.upstream.Name == name }); i >= 0 {
		return s.servers[i]
	}
	return nil
}

// notInName matches what cannot be part of a tool's name, or would hide the "__".
var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+|__+|_$`)

// servedName returns the prefix and path of one of the file's servers. Names in another script
// can lose all that tells them apart, and then each gets a hash.
func servedName(name string, all []string) string {
	plain := notInName.ReplaceAllString(name, "-")
	isASCII := !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
	if isASCII || !slices.ContainsFunc(all, func(other string) bool { return other != name && notInName.ReplaceAllString(other, "-") == plain }) {
		return plain
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", cmp.Or(strings.Trim(plain, "-"), "server"), sum[:4])
}

// withoutBans leaves the bans to program.allows, so that a reload changes them and keeps the connections.
func withoutBans(to client.Endpoint) client.Endpoint {
	if command, ok := to.(client.Command); ok {
		command.Rules.Tools = nil
		return command
	}
	web := to.(client.HTTP)
	web.Rules.Tools = nil
	return web
}

func (s *settings) addServer(f *config.File, name string) error {
	entry, err := f.Server(name)
	if err != nil {
		return err
	}
	sv := &server{Server: entry, upstream: gateway.Upstream{Name: servedName(name, f.Names()), Endpoint: withoutBans(entry.Endpoint)}}
	u, at := &sv.upstream, entry.Entry
	err = errors.Join(
		at.Get("relay").Decode(&u.Relay), at.Get("protocolVersion").Decode(&u.Version), at.Get("required").Decode(&sv.required),
		at.Get("shared").Decode(&u.Shared), at.Get("maxConnections").Decode(&u.MaxConnections), at.Get("idleTimeout").Decode(&u.IdleTimeout),
		at.Get("maxMessageBytes").Decode(&u.MaxMessageBytes))
	switch {
	case err != nil:
		return err
	case u.Name == "":
		return at.Errorf("a server needs a name")
	case s.named(u.Name) != nil:
		return at.Errorf("another server is named %q", u.Name)
	case u.Version != "" && !slices.Contains(protocol.Versions(), u.Version):
		return at.Get("protocolVersion").Errorf("want one of %q", protocol.Versions())
	case u.MaxConnections < 0:
		return at.Get("maxConnections").Errorf("this cannot be negative")
	case at.Get("perCaller").Exists():
		return at.Get("perCaller").Errorf(`remove this: each caller has its own connection, unless you write "shared": true`)
	case u.Shared && (u.MaxConnections != 0 || u.IdleTimeout != 0):
		return at.Errorf(`a "shared" server has one connection, so "maxConnections" and "idleTimeout" do not apply`)
	case u.Name != name:
		s.warnings = append(s.warnings, at.Errorf("served as %q", u.Name))
	}
	s.servers, s.warnings = append(s.servers, sv), append(s.warnings, entry.Warnings...)
	return nil
}

func (s *settings) mustHave(name string) (*server, error) {
	for _, sv := range s.servers {
		if sv.Name == name || sv.upstream.Name == name {
			return sv, nil
		}
	}
	return nil, fmt.Errorf("no enabled server is named %q", name)
}
