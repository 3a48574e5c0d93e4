// Package gateway puts one MCP endpoint in front of many servers.
//
// A [Gateway] serves its upstreams through ordinary [mcp.Server] values, so
// transports, authentication, access, limits and telemetry apply as usual.
// [Gateway.Server] has them all, with tools and prompts named "server__name";
// [Gateway.Scoped] has one under its original names. A client of either era
// reaches an upstream of either era.
//
// # One call in, one call out
//
// Each call becomes exactly one upstream call. Nothing is retried, and callers
// share a connection, never a result. An upstream that wants answers or starts a
// task gives a tool error, unless [Upstream.Relay] is set.
//
// The caller's token, session, headers and reserved _meta stay on this side. Each
// upstream has its own credentials and revision. One that is down or slow is left
// out of lists and logged, and is reconnected or restarted with back-off.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// separator joins an upstream's name and the name of its tool or prompt.
const separator = "__"

// An Upstream is a server behind the gateway.
type Upstream struct {
	// Name is made of letters, digits and the marks - . _ with no "__" and no "_" last.
	Name string
	// Endpoint says where it is, and holds its credentials.
	Endpoint client.Endpoint
	// Version and MaxMessageBytes are as in [client.Options].
	Version         protocol.Version
	MaxMessageBytes int
	// Relay passes a modern upstream's questions and tasks on to modern callers.
	// The upstream then sees those callers' capabilities.
	Relay bool

	_ [0]func() // Not comparable, so that any field can be added.
}

// Options configure a [Gateway]. The zero value is safe.
type Options struct {
	// Server configures each of the gateway's servers. Visible always sees tools
	// and prompts as "server__name", so one rule holds for the scoped form too.
	// Logger is also the gateway's.
	Server mcp.Options
	// Allow, if set, is asked as well as Visible, with an item's own name and its
	// upstream's. Only this tells whose a resource is.
	Allow func(ctx context.Context, upstream string, item mcp.Item) bool
	// ListTimeout is how long an upstream may hold up a list. The default is 5 s.
	ListTimeout time.Duration
	// MaxBackoff is the longest wait between attempts to reach an upstream; the
	// first is 100 ms. The default is 30 s.
	MaxBackoff time.Duration
}

// A Gateway holds the connections to its upstreams, and the servers in front of
// them. It is safe for concurrent use.
type Gateway struct {
	all     *mcp.Server
	scoped  map[string]*mcp.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

var validName = regexp.MustCompile(`^(_?[A-Za-z0-9.-])+$`)

// New starts connecting to the upstreams, and does not wait for them. name and
// version are as for [mcp.NewServer]. opts may be nil.
func New(name, version string, upstreams []Upstream, opts *Options) (*Gateway, error) {
	o := *cmp.Or(opts, &Options{})
	o.Server.Logger = cmp.Or(o.Server.Logger, slog.Default())
	o.ListTimeout, o.MaxBackoff = cmp.Or(o.ListTimeout, 5*time.Second), cmp.Or(o.MaxBackoff, 30*time.Second)
	if err := check(upstreams, &o); err != nil {
		return nil, fmt.Errorf("gateway: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	g := &Gateway{scoped: map[string]*mcp.Server{}, stop: stop}
	all := &view{opts: &o, prefixed: true}
	for _, spec := range upstreams {
		all.upstreams = append(all.upstreams, newUpstream(ctx, spec, &o, protocol.Implementation{Name: name, Version: version}))
	}
	g.all = all.serve(name, version, o.Server)
	for _, u := range all.upstreams {
		// A name of its own keeps its sessions, sealed state and tasks apart.
		g.scoped[u.Name] = (&view{opts: &o, upstreams: []*upstream{u}}).serve(name+"/"+u.Name, version, scope(o.Server, u.Name))
		u.servers = []*mcp.Server{g.all, g.scoped[u.Name]}
		g.running.Go(u.supervise)
	}
	return g, nil
}

func check(upstreams []Upstream, o *Options) error {
	if o.ListTimeout < 0 || o.MaxBackoff < 0 {
		return errors.New("ListTimeout and MaxBackoff cannot be negative")
	}
	taken := map[string]bool{}
	for _, u := range upstreams {
		switch {
		case !validName.MatchString(u.Name):
			return fmt.Errorf(`upstream %q: a name is letters, digits and the marks - . _ with no "__" and no "_" last`, u.Name)
		case taken[u.Name]:
			return fmt.Errorf("two upstreams are named %q", u.Name)
		case u.Endpoint == nil:
			return fmt.Errorf("upstream %q needs an Endpoint", u.Name)
		case u.Version != "" && !u.Version.Has(protocol.Handshake) && !u.Version.Has(protocol.Stateless):
			return fmt.Errorf("upstream %q: Version %q is not one of %q", u.Name, u.Version, protocol.Versions())
		}
		taken[u.Name] = true
	}
	return nil
}

// scope makes Visible see the same names as it does for all upstreams.
func scope(opts mcp.Options, upstream string) mcp.Options {
	if visible := opts.Visible; visible != nil {
		opts.Visible = func(ctx context.Context, item mcp.Item) bool {
			if item.Kind != mcp.KindResource {
				item.Name = upstream + separator + item.Name
			}
			return visible(ctx, item)
		}
	}
	return opts
}

// Server returns the server that has every upstream. Tools of its own may be added.
func (g *Gateway) Server() *mcp.Server { return g.all }

// Scoped returns the server that has one upstream under its original names, or
// nil if there is no such upstream.
func (g *Gateway) Scoped(upstream string) *mcp.Server { return g.scoped[upstream] }

// Shutdown shuts down the servers as [mcp.Server.Shutdown] does, and then closes
// the connections and stops the subprocesses.
func (g *Gateway) Shutdown(ctx context.Context) error {
	outcomes := make(chan error, len(g.scoped))
	for _, srv := range g.scoped {
		go func() { outcomes <- srv.Shutdown(ctx) }()
	}
	err := g.all.Shutdown(ctx)
	for range g.scoped {
		err = cmp.Or(err, <-outcomes)
	}
	g.stop()
	g.running.Wait()
	return err
}

// A view is the upstreams of one server.
type view struct {
	opts      *Options
	upstreams []*upstream
	prefixed  bool
}

func (v *view) serve(name, version string, opts mcp.Options) *mcp.Server {
	if slices.ContainsFunc(v.upstreams, func(u *upstream) bool { return u.Relay }) {
		opts.Middleware = append(slices.Clip(opts.Middleware), v.relayCancellation)
	}
	srv := mcp.NewServer(name, version, &opts)
	srv.AddToolSource(tools{v})
	srv.AddPromptSource(prompts{v})
	srv.AddResourceSource(resources{v})
	return srv
}

// name returns what callers call an upstream's tool or prompt.
func (v *view) name(u *upstream, name string) string {
	if v.prefixed {
		return u.Name + separator + name
	}
	return name
}

// route reverses name. It finds nothing that the caller is not allowed.
func (v *view) route(ctx context.Context, kind mcp.Kind, name string) (*upstream, string, error) {
	for _, u := range v.upstreams {
		if own, ok := strings.CutPrefix(name, v.name(u, "")); ok && own != "" && v.allows(ctx, u, kind, own) {
			return u, own, nil
		}
	}
	return nil, "", mcp.ErrNotFound
}

func (v *view) allows(ctx context.Context, u *upstream, kind mcp.Kind, name string) bool {
	return v.opts.Allow == nil || v.opts.Allow(ctx, u.Name, mcp.Item{Kind: kind, Name: name})
}
