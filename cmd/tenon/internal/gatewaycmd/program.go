package gatewaycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/cmd/tenon/internal/login"
	"github.com/tenon/tenon/cmd/tenon/internal/serve"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
)

// A program is a gateway that follows a file.
type program struct {
	path     string
	storeURL string      // The flag.
	state    mcp.Options // Its Store and Keys.
	at       serve.Endpoint
	login    *login.Profile
	log      *slog.Logger

	gateway  *gateway.Gateway
	routes   *router
	settings atomic.Pointer[settings]
}

// load reads the file, lets in the environment's key, and logs the warnings.
func (p *program) load() (*settings, error) {
	storeURL := cmp.Or(p.storeURL, os.Getenv(storeVariable))
	s, err := loadSettings(p.path)
	if err == nil && p.at.Key != "" {
		err = s.access.addOwnerKey(p.at.Key)
	}
	if err == nil {
		err = checkExposure(p.at, &s.access)
	}
	if err == nil && storeURL == "" {
		err = checkWithoutStore(p.at, s)
	}
	if err != nil {
		return nil, err
	}
	for _, sv := range s.servers {
		sv.upstream.Endpoint = withoutSecrets(sv.upstream.Endpoint, sv.Entry, storeURL)
	}
	for _, warning := range s.warnings {
		p.log.Warn(warning.Error())
	}
	return s, nil
}

func (p *program) start(s *settings) error {
	opts := s.tuning.options()
	opts.Server.Logger, opts.Allow, opts.AllowUpstream, opts.Server.Audit = p.log, p.allows, p.allowsServer, auditLog(p.log)
	opts.AllowTaskTool = p.allowsTaskTool
	opts.Server.Store, opts.Server.Keys = p.state.Store, p.state.Keys
	var err error
	// Sealed values and stored records are bound to the name.
	if p.gateway, err = gateway.New("gateway", command.Version(), nil, opts); err != nil {
		return err
	}
	p.settings.Store(&settings{tuning: s.tuning})
	p.routes = &router{gateway: p.gateway}
	all := p.gateway.Server()
	if err := errors.Join(s.tuning.installBudget(all), s.tuning.installSearch(all), p.apply(s)); err != nil {
		return errors.Join(err, drain(p.gateway.Shutdown))
	}
	return nil
}

// allows asks the newest settings, so that a reload holds for open sessions too.
func (p *program) allows(ctx context.Context, upstream string, item mcp.Item) bool {
	s := p.settings.Load()
	sv := s.named(upstream)
	if sv == nil || item.Kind == mcp.KindTool && !sv.Allows(item.Name) {
		return false
	}
	return p.at.IsStdio() || s.access.allows(mcp.CallerFrom(ctx), upstream, item)
}

// allowsTaskTool lets a caller wait for a task whatever its patterns are. A ban still holds.
func (p *program) allowsTaskTool(_ context.Context, upstream, tool string) bool {
	sv := p.settings.Load().named(upstream)
	return sv != nil && !sv.Bans(tool)
}

func (p *program) allowsServer(ctx context.Context, upstream string) bool {
	return p.at.IsStdio() || p.settings.Load().access.allowsSome(mcp.CallerFrom(ctx), upstream)
}

// apply makes the gateway match next. An upstream whose entry means the same as before
// keeps its connection.
func (p *program) apply(next *settings) error {
	previous := p.settings.Load()
	changes, err := p.changes(previous, next)
	if err != nil {
		return err
	}
	var guards map[string]*auth.Guard
	if !p.at.IsStdio() {
		if guards, err = p.routes.guards(previous, next); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(previous.tuning, next.tuning) {
		p.log.Warn(`changes to "limits", "toolSearch" and "resultBudget" take effect only after a restart`)
		next.tuning = previous.tuning
	}
	p.settings.Store(next) // First, so that no new upstream is served without its bans.
	if err := p.gateway.Update(changes); err != nil {
		p.settings.Store(previous)
		return err
	}
	for _, sv := range next.servers {
		if previous.named(sv.upstream.Name) == nil {
			_ = next.tuning.installBudget(p.gateway.Scoped(sv.upstream.Name)) // It has worked for the first server, and this one has no tools of its own.
		}
	}
	p.routes.replace(next, guards)
	sameCallers := previous.access.hasSameCallers(&next.access)
	for _, sv := range next.servers {
		if old := previous.named(sv.upstream.Name); old != nil && (!sameCallers || !old.hasSameBans(sv)) {
			for _, kind := range []mcp.Kind{mcp.KindTool, mcp.KindPrompt, mcp.KindResource} {
				p.gateway.Server().ListChanged(kind)
				p.gateway.Scoped(sv.upstream.Name).ListChanged(kind)
			}
		}
	}
	return nil
}

func (p *program) changes(previous, next *settings) (c gateway.Changes, err error) {
	for _, sv := range previous.servers {
		if next.named(sv.upstream.Name) == nil {
			c.Remove = append(c.Remove, sv.upstream.Name)
		}
	}
	for _, sv := range next.servers {
		u := sv.upstream
		if old := previous.named(u.Name); old != nil && reflect.DeepEqual(old.upstream, u) && reflect.DeepEqual(old.OAuth, sv.OAuth) {
			continue
		}
		if web, ok := u.Endpoint.(client.HTTP); ok && sv.OAuth != nil {
			account, err := p.login.Transport(sv.Server)
			if err != nil {
				return c, err
			}
			web.Client = &http.Client{Transport: hinting{account, u.Name}}
			u.Endpoint = web
		}
		c.Set = append(c.Set, u)
	}
	return c, nil
}

// drainTimeout is how long calls may go on after a signal.
const drainTimeout = 10 * time.Second

func drain(shutdown func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := shutdown(ctx); err != nil {
		return fmt.Errorf("calls were still running after %v: %w", drainTimeout, err)
	}
	return nil
}
