package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// An Upstream is a server behind the gateway.
type Upstream struct {
	// Name is made of letters, digits and the marks - . _ with no "__" and no "_" last.
	Name string
	// Endpoint says where it is, and holds its credentials. If a [client.Command] has
	// no Stderr, each line of it is logged with the upstream's name.
	Endpoint client.Endpoint
	// Version and MaxMessageBytes are as in [client.Options].
	Version         protocol.Version
	MaxMessageBytes int
	// Timeout is the [mcp.ToolInfo] Timeout of each of its tools. It does not limit a task that
	// an interim result has named, and a wait for one has at least two minutes. The default is
	// the CallTimeout in the endpoint's [client.Rules].
	Timeout time.Duration
	// Relay passes the upstream's questions and tasks on to callers, and shows it
	// their capabilities.
	Relay bool

	// Shared makes all callers use one connection, and so see the same state. Questions
	// are then relayed only from a modern upstream to a modern caller.
	//
	// By default each caller has its own connection to an upstream that can keep state for
	// one: a subprocess or other stream, HTTP+SSE, or a legacy HTTP session. A caller is one
	// identity in one session. A request with neither is known by its network address, and
	// is refused if it came through a proxy.
	Shared bool
	// MaxConnections bounds the callers' connections. The default is 32. When all are taken,
	// an idle one makes room, unless it is another identity's only one and has served a call, or
	// an anonymous client is still working in it. One more connection may serve lists.
	MaxConnections int
	// IdleTimeout is how long a caller's connection stays open unused. The default is
	// 30 minutes, or no limit for a caller on stdio. A negative value keeps it open.
	IdleTimeout time.Duration

	_ [0]func() // Not comparable, so that any field can be added.
}

// Options configure a [Gateway]. The zero value is safe.
type Options struct {
	// Server configures each of the gateway's servers. Visible always sees tools
	// and prompts as "server__name", so one rule holds for the scoped form too.
	// Logger is also the gateway's. Audit's records name their upstream.
	Server mcp.Options
	// Setup, if set, is called for each of the gateway's servers before it serves, to
	// add middleware, extensions and the like.
	// New and Update call it for one server at a time, so it must not call Update or Shutdown.
	Setup func(*mcp.Server)
	// Allow, if set, is asked as well as Visible, with an item's own name and its
	// upstream's. Only this tells whose a resource is.
	Allow func(ctx context.Context, upstream string, item mcp.Item) bool
	// AllowUpstream, if set, says whether a caller may use an upstream at all. If not, the
	// caller gets none of its items nor its instructions, and no connection to it.
	AllowUpstream func(ctx context.Context, upstream string) bool
	// AllowTaskTool is asked about an upstream's wait_for_task or cancel_task that Allow, Visible
	// or VisibleTool has refused, if the caller may use another tool of that upstream. The default
	// allows it, since that tool's result may come only through a wait.
	AllowTaskTool func(ctx context.Context, upstream, tool string) bool
	// ListTimeout is how long a list waits for one page from an upstream. The default is 5 s.
	// If an upstream has lately been slow, lists wait longer for it, up to ten times as long.
	ListTimeout time.Duration
	// StartTimeout is how long lists wait for an upstream that is starting. The
	// default is six times ListTimeout.
	StartTimeout time.Duration
	// PingTimeout is how long an upstream has to answer the ping that follows an
	// abandoned call, before it is restarted. The default is 15 s. Calls that are
	// already in flight first get up to 20 times as long to end.
	PingTimeout time.Duration
	// MaxBackoff is the longest wait between attempts to reach an upstream; the
	// first is 100 ms. The default is 30 s.
	MaxBackoff time.Duration
}

func (o Options) withDefaults() (Options, error) {
	if min(o.ListTimeout, o.StartTimeout, o.PingTimeout, o.MaxBackoff) < 0 {
		return o, errors.New("ListTimeout, StartTimeout, PingTimeout and MaxBackoff cannot be negative")
	}
	o.Server.Logger = cmp.Or(o.Server.Logger, slog.Default())
	o.ListTimeout = cmp.Or(o.ListTimeout, 5*time.Second)
	o.StartTimeout = cmp.Or(o.StartTimeout, 6*min(o.ListTimeout, 24*time.Hour))
	o.PingTimeout = cmp.Or(o.PingTimeout, 15*time.Second)
	o.MaxBackoff = cmp.Or(o.MaxBackoff, 30*time.Second)
	return o, nil
}

// hasRules reports whether Allow or Visible may hide an item.
func (o *Options) hasRules() bool { return o.Allow != nil || o.Server.Visible != nil }

// longestListWait is how long a list waits for the slowest upstream. By default that is within the
// minute that the TypeScript client gives a request.
func (o *Options) longestListWait() time.Duration { return 10 * min(o.ListTimeout, 24*time.Hour) }

var validName = regexp.MustCompile(`^(_?[A-Za-z0-9.-])+$`)

func check(upstreams []Upstream) error {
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
		case u.MaxConnections < 0:
			return fmt.Errorf("upstream %q: MaxConnections cannot be negative", u.Name)
		case u.Shared && (u.MaxConnections != 0 || u.IdleTimeout != 0):
			return fmt.Errorf("upstream %q: a Shared upstream has one connection, so MaxConnections and IdleTimeout do not apply", u.Name)
		}
		taken[u.Name] = true
	}
	return nil
}
