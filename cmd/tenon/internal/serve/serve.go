// Package serve is the set-up of the commands that serve: where they listen, who may
// call them, and their log.
package serve

import (
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/host"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
)

const (
	// KeyVariable holds a bearer token that may use everything.
	KeyVariable = "TENON_API_KEY"
	// KeyRule says what [IsStrongKey] asks for.
	KeyRule = "16 or more visible ASCII characters"
)

// IsStrongKey reports whether a key is hard to guess, and fits in a header.
func IsStrongKey(key string) bool {
	return len(key) >= 16 && !strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Flags are -http, -open and -log-json.
type Flags struct {
	HTTP          string
	Open, LogJSON bool
}

// Define adds the flags to a command's.
func (f *Flags) Define(flags *flag.FlagSet) {
	flags.StringVar(&f.HTTP, "http", "", "serve HTTP at this `address`, such as :8080 (loopback) or 0.0.0.0:8080, rather than stdio")
	flags.BoolVar(&f.Open, "open", false, "serve beyond loopback even if nothing checks callers")
	flags.BoolVar(&f.LogJSON, "log-json", false, "write the log as lines of JSON")
}

// StartLog sets up the process's default logger, which writes to standard error, and returns it.
// A log that nobody reads does not end the process, even before it serves.
func (f *Flags) StartLog() *slog.Logger {
	host.SurviveBrokenPipes()
	if f.LogJSON {
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	}
	return slog.Default()
}

// An Endpoint says where to serve, and to whom. The zero value is stdio, which needs no
// key: its client started the program.
type Endpoint struct {
	Addr *net.TCPAddr // Nil on stdio.
	Key  string       // From the environment, or empty.
	open bool
}

// Endpoint keeps an address that names no host off the network. A name is looked up once,
// so that the address which is checked is the one that is listened on.
func (f *Flags) Endpoint() (Endpoint, error) {
	addr := f.HTTP
	if addr == "" {
		return Endpoint{}, nil
	}
	if port := strings.TrimPrefix(addr, ":"); !strings.Contains(port, ":") {
		addr = "127.0.0.1:" + port
	}
	at, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return Endpoint{}, fmt.Errorf("-http: %w", err)
	}
	set := os.Getenv(KeyVariable)
	key := strings.TrimSpace(set) // A secret from a file often ends in a line break.
	if set != "" && !IsStrongKey(key) {
		return Endpoint{}, fmt.Errorf("%s must be %s", KeyVariable, KeyRule)
	}
	return Endpoint{Addr: at, Key: key, open: f.Open}, nil
}

// IsStdio reports whether there is no address.
func (e Endpoint) IsStdio() bool { return e.Addr == nil }

// RequireKey returns nil on stdio, with a key, or with -open. Otherwise it returns the
// risk as an error, with the ways out: those two, and the command's own.
func (e Endpoint) RequireKey(risk string, ways ...string) error {
	if e.IsStdio() || e.Key != "" || e.open {
		return nil
	}
	const setKey = "set " + KeyVariable + " to a secret of 16 or more characters that callers send as a bearer token"
	ways = slices.Concat([]string{setKey}, ways, []string{"add -open if it is open on purpose"})
	return fmt.Errorf("%s; %s", risk, strings.Join(ways, ", or "))
}

// CheckAddress requires a key for an address beyond loopback. harm is what a caller could do.
func (e Endpoint) CheckAddress(harm string, ways ...string) error {
	if e.IsStdio() || e.Addr.IP.IsLoopback() {
		return nil
	}
	return e.RequireKey(fmt.Sprintf("-http %s would let anyone on the network %s", e.Addr, harm),
		append(slices.Clip(ways), fmt.Sprintf("listen on loopback with -http :%d", e.Addr.Port))...)
}

// RunOptions are for a command that has one server, and no check of callers but the key.
// harm is as in [Endpoint.CheckAddress].
func (f *Flags) RunOptions(harm string) (*mcp.RunOptions, error) {
	e, err := f.Endpoint()
	if err == nil {
		err = e.CheckAddress(harm)
	}
	if err != nil {
		return nil, err
	}
	opts := &mcp.RunOptions{}
	if !e.IsStdio() {
		opts.Addr = e.Addr.String()
	}
	if e.Key != "" {
		if opts.HTTP.Auth, err = auth.New(auth.Options{Keys: map[string]mcp.Caller{e.Key: {Subject: "owner"}}}); err != nil {
			return nil, fmt.Errorf("%s: %w", KeyVariable, err)
		}
	}
	return opts, nil
}
