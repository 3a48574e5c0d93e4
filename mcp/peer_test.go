package mcp_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	modernRev = protocol.V20260728
	legacyRev = protocol.V20251125
)

// bubble runs a subtest on a fake clock. It fails if a goroutine outlives it.
func bubble(t *testing.T, name string, body func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, body) })
}

func inRevisions(t *testing.T, body func(*testing.T, protocol.Version)) {
	t.Helper()
	for _, v := range protocol.Versions() {
		bubble(t, string(v), func(t *testing.T) { body(t, v) })
	}
}

func inEras(t *testing.T, body func(*testing.T, protocol.Version)) {
	t.Helper()
	for _, v := range []protocol.Version{modernRev, legacyRev} {
		bubble(t, string(v), func(t *testing.T) { body(t, v) })
	}
}

// A dialer connects a client to a server, in the revision and over the transport
// of a subtest.
type dialer func(*mcp.Server, client.Options) *client.Client

// onWires runs body over each transport of each revision that has the features.
func onWires(t *testing.T, needs protocol.Feature, body func(*testing.T, protocol.Version, dialer)) {
	t.Helper()
	for _, v := range protocol.Versions() {
		for _, wire := range []string{"pipe", "http", "sse"} {
			if !v.Has(needs) || wire == "sse" && v == modernRev {
				continue
			}
			bubble(t, string(v)+"/"+wire, func(t *testing.T) {
				body(t, v, func(srv *mcp.Server, opts client.Options) *client.Client {
					to := client.InMemory(context.Background(), srv)
					if wire != "pipe" {
						to = client.HTTP{URL: siteURL, Client: newSite(t, srv, transport.HTTPOptions{}).client, SSE: wire == "sse"}
					}
					opts.Version, opts.MaxRounds = v, 100
					c, err := client.Connect(t.Context(), to, &opts)
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() { c.Close() })
					return c
				})
			})
		}
	}
}

func quietServer(opts mcp.Options) *mcp.Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return mcp.NewServer("test", "1", &opts)
}

func plainTool(name string, f func(context.Context) (string, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name}, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) })
}

// namedTool, namedResource and namedPrompt answer with their names.
func namedTool(name string, scopes ...string) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Scopes: scopes}, func(context.Context, struct{}) (string, error) { return name, nil })
}

func namedResource(uri string, scopes ...string) mcp.Resource {
	return resourceOf(mcp.ResourceInfo{URI: uri, Scopes: scopes}, uri, nil)
}

func namedPrompt(name string, scopes ...string) mcp.Prompt {
	return mcp.NewPrompt(mcp.PromptInfo{Name: name, Scopes: scopes}, func(context.Context, struct{}) (string, error) { return name, nil })
}

func resourceOf[Out any](info mcp.ResourceInfo, out Out, err error) mcp.Resource {
	return mcp.NewResource(info, func(context.Context, string, map[string]string) (Out, error) { return out, err })
}

// A gate is the tool "wait", which returns when it is opened or its context ends.
type gate struct {
	open               chan struct{}
	entered, cancelled atomic.Int32
}

func addGate(srv *mcp.Server) *gate {
	g := &gate{open: make(chan struct{})}
	srv.AddTools(plainTool("wait", func(ctx context.Context) (string, error) {
		g.entered.Add(1)
		select {
		case <-g.open:
			return "opened", nil
		case <-ctx.Done():
			g.cancelled.Add(1)
			return "", ctx.Err()
		}
	}))
	return g
}

// A logBuffer is a server's log, at every level.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	text := fmt.Sprintf("%s", got)
	for _, part := range parts {
		if rest, absent := strings.CutPrefix(part, "!"); strings.Contains(text, rest) == absent {
			t.Errorf("want %s\n  in %.2000s", part, text)
		}
	}
}

func wantSame[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

const siteURL = "http://mcp.test/mcp"

// A site is a real HTTP server on connections in memory, which work in a bubble.
// It is its own listener and authenticator.
type site struct {
	t       *testing.T
	web     *http.Server
	client  *http.Client
	conns   chan net.Conn
	closed  chan struct{}
	callers sync.Map // By Authorization header.
}

func newSite(t *testing.T, srv *mcp.Server, opts transport.HTTPOptions) *site {
	s := &site{t: t, conns: make(chan net.Conn), closed: make(chan struct{})}
	opts.Auth = s
	s.web = &http.Server{Handler: transport.NewHTTPHandler(srv, &opts)}
	s.client = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case s.conns <- far:
			return near, nil
		case <-s.closed:
			return nil, net.ErrClosed
		}
	}}}
	go s.web.Serve(s) //nolint:errcheck // It fails when it is closed.
	t.Cleanup(func() {
		s.web.Close()
		s.client.CloseIdleConnections()
	})
	return s
}

func (s *site) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *site) Close() error   { close(s.closed); return nil }
func (s *site) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }

func (s *site) Authenticate(_ http.ResponseWriter, r *http.Request) (context.Context, bool) {
	if caller, ok := s.callers.Load(r.Header.Get("Authorization")); ok {
		return mcp.ContextWithCaller(r.Context(), caller.(*mcp.Caller)), true
	}
	return r.Context(), true
}

func (s *site) Challenge(scopes []string) string { return "Bearer " + strings.Join(scopes, " ") }

// A peer writes raw messages to a site, as a client of one revision.
type peer struct {
	*site
	v      protocol.Version
	header http.Header
	ids    *atomic.Int32
}

const peerCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`

// visit starts a site, and returns an anonymous peer of it.
func visit(t *testing.T, srv *mcp.Server, v protocol.Version) *peer {
	return newSite(t, srv, transport.HTTPOptions{}).join(v, nil)
}

// join returns a peer that has its session, if the revision has sessions.
func (s *site) join(v protocol.Version, caller *mcp.Caller) *peer {
	s.t.Helper()
	p := (&peer{s, v, http.Header{protocol.HeaderVersion: {string(v)}}, new(atomic.Int32)}).as(caller)
	if v.Has(protocol.Handshake) {
		r := p.do("initialize", `"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"peer","version":"2"}`, v, peerCapabilities)
		p.header.Set(protocol.HeaderSession, r.want(200, 0).header.Get(protocol.HeaderSession))
	}
	return p
}

// with returns a copy of the peer that sends another header.
func (p *peer) with(name, value string) *peer {
	other := *p
	other.header = p.header.Clone()
	other.header.Set(name, value)
	return &other
}

// as returns a copy of the peer, with the same session, that has another token.
func (p *peer) as(caller *mcp.Caller) *peer {
	token := fmt.Sprintf("Bearer secret-%p", caller)
	if caller != nil {
		p.callers.Store(token, caller)
	}
	return p.with("Authorization", token)
}

// at returns a copy of the peer, with the same session, that talks to another server.
func (p *peer) at(srv *mcp.Server) *peer {
	other := *p
	other.site = newSite(p.t, srv, transport.HTTPOptions{})
	return &other
}

// start sends a request, whose params have the members that format gives.
func (p *peer) start(method, format string, args ...any) *flight {
	members := fmt.Sprintf(format, args...)
	if p.v == modernRev {
		var target struct{ Name, URI string }
		_ = json.Unmarshal([]byte("{"+members+"}"), &target)
		if p = p.with(protocol.HeaderMethod, method); protocol.TargetParam(method) != "" && target.Name+target.URI != "" {
			p = p.with(protocol.HeaderName, protocol.EncodeHeader(target.Name+target.URI))
		}
		meta := fmt.Sprintf(`"_meta":{%q:%q,%q:%s,%q:{"name":"peer","version":"2"}`,
			protocol.MetaProtocolVersion, p.v, protocol.MetaClientCapabilities, peerCapabilities, protocol.MetaClientInfo)
		if strings.Contains(members, `"_meta":{`) {
			members = strings.Replace(members, `"_meta":{`, meta+",", 1)
		} else {
			members = strings.TrimPrefix(members+","+meta+"}", ",")
		}
	}
	id := p.ids.Add(1)
	f := p.send("POST", fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, members))
	f.id = int(id)
	return f
}

func (p *peer) do(method, format string, args ...any) *reply {
	return p.start(method, format, args...).end()
}

func (p *peer) call(tool, args string) *reply {
	return p.do("tools/call", `"name":%q,"arguments":%s`, tool, args)
}

func (p *peer) read(uri string) *reply { return p.do("resources/read", `"uri":%q`, uri) }

func (p *peer) notify(method, members string) *reply {
	return p.send("POST", fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":{%s}}`, method, members)).end()
}

// answer responds to a legacy server's request with a "result" or "error" member.
func (p *peer) answer(request, member string) *reply {
	var asked struct{ ID json.RawMessage }
	_ = json.Unmarshal([]byte(request), &asked)
	return p.send("POST", fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, asked.ID, member)).end()
}

// follow opens a stream of every list's changes and of the resources' updates.
func (p *peer) follow(uris ...string) *flight {
	p.t.Helper()
	if p.v != modernRev {
		for _, uri := range uris {
			p.do("resources/subscribe", `"uri":%q`, uri).want(200, 0)
		}
		return p.send("GET", "")
	}
	list, _ := json.Marshal(append([]string{}, uris...))
	f := p.start("subscriptions/listen", `"notifications":{"toolsListChanged":true,"resourcesListChanged":true,"promptsListChanged":true,"resourceSubscriptions":%s}`, list)
	wantText(p.t, f.news(), append([]string{"acknowledged"}, uris...)...)
	return f
}

// send returns once the server has done all that it can do at once.
func (p *peer) send(verb, body string) *flight {
	ctx, hangUp := context.WithCancel(p.t.Context())
	req, _ := http.NewRequestWithContext(ctx, verb, siteURL, strings.NewReader(body))
	req.Header = p.header.Clone()
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", cmp.Or(req.Header.Get("Accept"), "application/json, text/event-stream"))
	f := &flight{t: p.t, hangUp: hangUp, messages: make(chan string, 1000), done: make(chan struct{})}
	go func() {
		defer close(f.done)
		resp, err := p.client.Do(req)
		if err != nil {
			return
		}
		defer resp.Body.Close()
		f.status, f.header = resp.StatusCode, resp.Header
		for lines := bufio.NewReader(resp.Body); err == nil; {
			var line []byte
			line, err = lines.ReadBytes('\n')
			if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:"))); json.Valid(line) {
				f.messages <- string(line)
			}
		}
		f.broken = !errors.Is(err, io.EOF)
	}()
	synctest.Wait()
	return f
}

// A flight is an HTTP exchange that may not be over.
type flight struct {
	t        *testing.T
	id       int
	hangUp   func()
	messages chan string
	done     chan struct{}

	// These are for when it is done.
	status int
	header http.Header
	broken bool
}

// news returns the messages since the last look, one a line.
func (f *flight) news() string {
	synctest.Wait()
	var lines []string
	for len(f.messages) > 0 {
		lines = append(lines, <-f.messages)
	}
	return strings.Join(lines, "\n")
}

func (f *flight) over() bool {
	synctest.Wait()
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (f *flight) end() *reply {
	f.t.Helper()
	if !f.over() {
		f.t.Fatalf("the exchange is still open, after %s", f.news())
	}
	r := &reply{flight: f, text: f.news()}
	_ = json.Unmarshal([]byte(r.text[strings.LastIndex(r.text, "\n")+1:]), r) // There may be no message.
	return r
}

// A reply is a whole exchange, and its last message.
type reply struct {
	*flight
	text   string
	Result json.RawMessage
	Error  jsonrpc.Error
}

// want checks the status and the error code, which is 0 for none. Each part must
// be in the messages or, if it starts with "!", must not.
func (r *reply) want(status, code int, parts ...string) *reply {
	r.t.Helper()
	if r.status != status || r.Error.Code != code {
		r.t.Errorf("got status %d and code %d, want %d and %d: %.2000s", r.status, r.Error.Code, status, code, r.text)
	}
	wantText(r.t, r.text, parts...)
	return r
}

func (r *reply) ok(parts ...string) *reply {
	r.t.Helper()
	return r.want(200, 0, append(parts, `!"isError"`)...)
}

func (r *reply) toolError(parts ...string) *reply {
	r.t.Helper()
	return r.want(200, 0, append(parts, `"isError":true`, `!"structuredContent"`)...)
}

func (r *reply) notFound(v protocol.Version) *reply {
	r.t.Helper()
	if v == modernRev {
		return r.want(200, jsonrpc.CodeInvalidParams, "not found")
	}
	return r.want(200, protocol.CodeResourceNotFound)
}

// field returns a string in the result.
func (r *reply) field(name string) string {
	var fields map[string]any
	_ = json.Unmarshal(r.Result, &fields)
	text, _ := fields[name].(string)
	return text
}

// said returns the first text of a tool's result.
func (r *reply) said() string {
	var result protocol.CallToolResult
	if json.Unmarshal(r.Result, &result) != nil || len(result.Content) == 0 {
		return r.text
	}
	return result.Content[0].Text
}

// names returns those of a list's entries, with spaces between.
func (r *reply) names() string {
	var lists struct{ Tools, Prompts, Resources, ResourceTemplates []struct{ Name string } }
	_ = json.Unmarshal(r.Result, &lists)
	var names []string
	for _, list := range [][]struct{ Name string }{lists.Tools, lists.Prompts, lists.Resources, lists.ResourceTemplates} {
		for _, entry := range list {
			names = append(names, entry.Name)
		}
	}
	return strings.Join(names, " ")
}
