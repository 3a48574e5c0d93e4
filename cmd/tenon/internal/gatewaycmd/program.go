package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"reflect"
	"sync/atomic"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
)

// A program is a gateway that follows a file.
type program struct {
	path, tokens string
	log          *slog.Logger
	// openPage stands in for the browser if it is set.
	openPage func(ctx context.Context, url string) error

	address  *net.TCPAddr // Nil on stdio, which needs no key: its client could read the file.
	open     bool         // It may serve the network unchecked.
	gateway  *gateway.Gateway
	settings atomic.Pointer[settings]
	routes   atomic.Pointer[map[string]http.Handler] // By path.
	guarding map[string]*auth.Guard                  // By the suffix of the route. Only apply uses it.
	stopping atomic.Bool
	wasReady atomic.Bool // From then on, an upstream that is starting does not hold up readiness.
}

// load reads the file and the environment's key, and logs the warnings.
func (p *program) load() (*settings, error) {
	s, err := loadSettings(p.path)
	if key := os.Getenv(keyVariable); err == nil && key != "" && p.address != nil {
		err = s.addOwnerKey(key)
	}
	if err == nil {
		err = p.checkExposure(s)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range s.warnings {
		p.log.Warn(warning.Error())
	}
	return s, nil
}

func (p *program) start(s *settings) error {
	opts := s.tuning.options()
	opts.Server.Logger, opts.Allow, opts.AllowUpstream, opts.Audit = p.log, p.allows, p.allowsServer, p.audit
	var err error
	if p.gateway, err = gateway.New("gateway", "1.0.0", nil, opts); err != nil {
		return err
	}
	p.settings.Store(&settings{tuning: s.tuning})
	p.routes.Store(new(map[string]http.Handler))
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
	return p.address == nil || s.access.allows(mcp.CallerFrom(ctx), upstream, item)
}

func (p *program) allowsServer(ctx context.Context, upstream string) bool {
	return p.address == nil || p.settings.Load().access.allowsSome(mcp.CallerFrom(ctx), upstream)
}

// follow reloads the file at each signal, until ctx ends or serving does.
func (p *program) follow(ctx context.Context, reloads <-chan os.Signal, served <-chan error) (ended bool, err error) {
	defer p.stopping.Store(true)
	for {
		select {
		case err := <-served:
			return true, err
		case <-ctx.Done():
			return false, nil
		case <-reloads:
		}
		s, err := p.load()
		if err == nil {
			err = p.apply(s)
		}
		if err != nil {
			p.log.Error("the file was not reloaded, and the earlier settings stay", "error", err)
		} else {
			p.log.Info("reloaded", "servers", len(s.servers))
		}
	}
}

// apply makes the gateway match next. An upstream whose entry means the same as before
// keeps its connection.
func (p *program) apply(next *settings) error {
	previous := p.settings.Load()
	changes, err := p.changes(previous, next)
	if err != nil {
		return err
	}
	guards, err := p.guards(previous, next)
	if err != nil {
		return err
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
	p.route(next, guards)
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
			login, err := p.login(sv)
			if err != nil {
				return c, err
			}
			web.Client = &http.Client{Transport: hinting{login, u.Name}}
			u.Endpoint = web
		}
		c.Set = append(c.Set, u)
	}
	return c, nil
}
