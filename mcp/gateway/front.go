package gateway

import (
	"context"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A front is one of the gateway's servers: a view, and the sources, middleware and hooks that serve it.
type front struct {
	*view
	startup  *startup
	presence *presence
}

// newServer gives the view its server.
func (f *front) newServer(name, version string) {
	opts := f.opts.Server
	if opts.Visible != nil {
		opts.Visible = f.visible
	}
	if opts.VisibleTool != nil {
		opts.VisibleTool = f.visibleTool
	}
	if opts.Audit != nil {
		opts.Audit = f.audit
	}
	opts.OnSessionEnd, opts.OnSessionStream = f.sessionEnded, f.streamOpened
	f.srv = mcp.NewServer(name, version, &opts)
	f.srv.AddToolSource(tools{f.view})
	f.srv.AddPromptSource(prompts{f.view})
	f.srv.AddResourceSource(resources{f.view})
	if f.prefixed {
		f.srv.Use(f.nameAppTools)
	}
	f.srv.Use(f.observe)
	f.srv.UseTools(noteReadOnly)
	if f.opts.Setup != nil {
		f.opts.Setup(f.srv)
	}
	f.srv.Use(relayErrorData, f.extend, f.relayCancellation, f.presence.trackListens)
}

// observe is middleware that traces each call, read and get to its end.
func (f *front) observe(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		if !isRouted(req.Method) {
			return next(ctx, req)
		}
		t := new(trace)
		if req.Method != protocol.MethodReadResource || !f.prefixed {
			if u := f.pin(req.Name); u != nil {
				defer u.routed.Add(-1)
				t.upstream.Store(u)
			}
		}
		ctx = context.WithValue(ctx, traceKey{}, t)
		result, err := next(ctx, req)
		if _, asks := result.(*protocol.InputRequiredResult); !asks && t.parked.Load() != nil {
			f.forwarder.parking.drop(*t.parked.Load()) // Nobody will come back for it.
		}
		return result, err
	}
}

// extend is middleware for what a Source cannot serve.
func (f *front) extend(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		if !f.startup.served.Load() {
			f.startup.served.Store(true)
		}
		result, err := next(ctx, req)
		switch r := result.(type) {
		case *protocol.InitializeResult:
			r = new(*r)
			f.describe(ctx, &r.Capabilities, &r.Instructions)
			return r, err
		case *protocol.DiscoverResult:
			r = new(*r)
			f.describe(ctx, &r.Capabilities, &r.Instructions)
			return r, err
		}
		if req.Method == protocol.NotifyRootsChanged {
			f.rootsChanged(ctx)
		}
		if serve := f.skillMethod(req.Method); serve != nil && isUnknownMethod(err) {
			return serve(ctx, req)
		}
		return result, err
	}
}

// rootsChanged has the caller asked again before its next call.
func (f *front) rootsChanged(ctx context.Context) {
	for _, u := range f.upstreams() {
		if c := u.pool.existingConn(ctx); c != nil && c.is(roleOwn) {
			c.roots.set(nil)
		}
	}
}

func (f *front) sessionEnded(session string) {
	for _, u := range f.upstreams() {
		u.pool.endSession(session)
	}
	if also := f.opts.Server.OnSessionEnd; also != nil {
		also(session)
	}
}

// streamOpened notes a legacy session's stream while it lasts.
func (f *front) streamOpened(session string) (closed func()) {
	var also func()
	if opened := f.opts.Server.OnSessionStream; opened != nil {
		also = opened(session)
	}
	anonymous := owner{session: session}
	f.presence.streams.add(anonymous, +1)
	return func() {
		f.presence.streams.add(anonymous, -1)
		for _, u := range f.upstreams() {
			u.pool.noteHungUp(anonymous)
		}
		if also != nil {
			also()
		}
	}
}
