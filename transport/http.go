package transport

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/httpx/header"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// HTTPOptions configure [NewHTTPHandler]. The zero value is safe. For the limits,
// zero takes the default and a negative value lifts the limit.
type HTTPOptions struct {
	// AllowedHosts lists the Host values to serve besides localhost and loopback
	// addresses: "mcp.example.com" for any port, "mcp.example.com:8443" for one,
	// or "*" to allow any host. With no list, Host is restricted only on
	// connections accepted over loopback, which stops DNS rebinding; a proxy on the
	// same machine that passes on a public Host needs the list.
	AllowedHosts []string
	// AllowedOrigins lists the web origins that may call the server besides its
	// own, such as "https://app.example.com", or "*" for any. They get CORS headers.
	AllowedOrigins []string
	// Auth, if set, authenticates every request but a CORS preflight.
	Auth Authenticator
	// MaxMessageBytes limits a request's body. The default is 16 MiB.
	MaxMessageBytes int
	// WriteTimeout is how long a client may take to accept one write (of at most
	// 256 KiB) before it is dropped. It replaces the http.Server's WriteTimeout,
	// which would cut streams. The default is 30 s.
	WriteTimeout time.Duration
	// KeepAlive is the time between comments on an event stream, which keep
	// proxies from closing it. A call that is quiet for about as long becomes a
	// stream, if the client takes one. The default is 15 s.
	KeepAlive time.Duration
}

// An Authenticator decides who is calling. Package mcp/auth has one for OAuth and
// API keys. If it also has the method InvalidTokenChallenge() string, that gives the
// WWW-Authenticate value of an [Outcome] with the status 401.
type Authenticator interface {
	// Authenticate returns a context, derived from the request's, that holds the
	// caller. Or it writes a refusal and returns false.
	Authenticate(w http.ResponseWriter, r *http.Request) (context.Context, bool)
	// Challenge returns the WWW-Authenticate value that asks for more scopes.
	Challenge(scopes []string) string
}

// connParam is the query parameter that ties an HTTP+SSE post to its stream.
const connParam = "sessionId"

type httpHandler struct {
	handler  Handler
	reserver reserver // The handler, if it is one.
	opts     HTTPOptions
	sites    sites
	quiet    quietCalls
	// unreserved is the size of the buffers that readUnreserved has made and that are in use.
	unreserved atomic.Int64
}

// NewHTTPHandler serves h at whatever path it is mounted on: Streamable HTTP for
// both eras, and HTTP+SSE for a GET with neither a session nor a version. It
// panics on a malformed host or origin in opts, which may be nil.
func NewHTTPHandler(h Handler, opts *HTTPOptions) http.Handler {
	o := *cmp.Or(opts, &HTTPOptions{})
	o.MaxMessageBytes = cmp.Or(o.MaxMessageBytes, jsonrpc.DefaultMaxMessageBytes)
	o.WriteTimeout = cmp.Or(o.WriteTimeout, 30*time.Second)
	o.KeepAlive = cmp.Or(o.KeepAlive, 15*time.Second)
	reserver, _ := h.(reserver)
	return &httpHandler{handler: h, reserver: reserver, opts: o, sites: newSites(o.AllowedHosts, o.AllowedOrigins), quiet: quietCalls{keepAlive: o.KeepAlive}}
}

func (h *httpHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fault := h.sites.admit(w.Header(), r); fault != "" {
		refuse(w, r, http.StatusForbidden, fault)
		return
	}
	if r.Method == http.MethodOptions {
		preflight(w, r)
		return
	}
	ctx := r.Context()
	if h.opts.Auth != nil {
		var ok bool
		if ctx, ok = h.opts.Auth.Authenticate(w, r); !ok {
			return
		}
	}
	res := &response{w: w, r: r, opts: &h.opts, accepts: parseAccept(r.Header["Accept"])}
	res.ex = Exchange{Header: r.Header, SessionID: first(r.Header, protocol.HeaderSession), Peer: r.RemoteAddr, Host: r.Host}
	if res.accepts.events && canFlush(w) {
		res.ex.Sender = res
	}
	defer res.stop()
	if r.ProtoMajor > 1 { // Its deadline would reset the stream even with nothing being written.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	}
	switch r.Method {
	case http.MethodPost:
		h.post(ctx, res)
	case http.MethodGet:
		h.get(ctx, res)
	case http.MethodDelete:
		res.ex.Op = OpEndSession
		res.finish(h.handler.Handle(ctx, &res.ex))
	default:
		refuse(w, r, http.StatusMethodNotAllowed, "send MCP messages with POST")
	}
}

// first returns a header's first line, or one copy if a proxy has only repeated it.
func first(h http.Header, canonicalKey string) string {
	value, _ := header.Single(h[canonicalKey])
	return value
}

func (h *httpHandler) get(ctx context.Context, res *response) {
	if res.accepts.events && res.ex.Sender == nil { // Clients go on without the stream only after a 405.
		refuse(res.w, res.r, http.StatusMethodNotAllowed, "GET opens a stream, but the server's ResponseWriter cannot flush; send MCP messages with POST")
		return
	}
	res.ex.Op = OpStream
	if res.ex.SessionID == "" && first(res.r.Header, protocol.HeaderVersion) == "" {
		res.ex.Op = OpConnect
	}
	res.finish(h.handler.Handle(ctx, &res.ex))
}

func (h *httpHandler) post(ctx context.Context, res *response) {
	w, r := res.w, res.r
	if r.URL.RawQuery != "" {
		res.ex.Conn = r.URL.Query().Get(connParam)
	}
	if fault := checkBodyType(r.Header); fault != "" {
		refuse(w, r, http.StatusUnsupportedMediaType, fault)
		return
	}
	if !res.accepts.json && !res.accepts.events && res.ex.Conn == "" {
		refuse(w, r, http.StatusNotAcceptable, "send Accept: application/json, text/event-stream")
		return
	}
	if !h.readBody(ctx, res) {
		return
	}
	if res.ex.Conn != "" {
		h.postToConn(ctx, res)
		return
	}
	keepsAlive := res.ex.Sender != nil && h.opts.KeepAlive > 0
	res.ex.Release = func() {
		res.releaseBody()
		if keepsAlive {
			h.quiet.add(res)
		}
	}
	if keepsAlive {
		defer h.quiet.remove(res)
	}
	buf := getBuffer()
	defer buf.done()
	res.ex.Buffer, res.ex.AfterReply = buf.bytes, buf.afterReply
	out := h.handler.Handle(ctx, &res.ex)
	res.finish(out)
	buf.keep(out.Reply)
}

// postToConn serves a post of the HTTP+SSE transport. It is answered as soon as
// it is accepted, and the call goes on after it, to reply on the stream.
func (h *httpHandler) postToConn(ctx context.Context, res *response) {
	answer := make(chan Outcome, 2)
	ex := res.ex
	ex.Header, ex.Sender = ex.Header.Clone(), nil
	ex.Release = func() { answer <- Outcome{Status: http.StatusAccepted} }
	go func() { answer <- h.handler.Handle(context.WithoutCancel(ctx), &ex) }()
	res.accepts = accepts{json: true}
	res.finish(<-answer)
}

// refuse writes an error for a request whose message was never read.
func refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	refuseWith(w, r, status, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: message})
}

func refuseWith(w http.ResponseWriter, r *http.Request, status int, err *jsonrpc.Error) {
	version := cmp.Or(protocol.Version(first(r.Header, protocol.HeaderVersion)), protocol.V20250326)
	reply, _ := version.ShapeError(jsonrpc.ID{}, err).Append(nil)
	writeJSONHeader(w, status, len(reply))
	_, _ = w.Write(reply)
}

const allowedMethods = "GET, POST, DELETE, OPTIONS"

func writeJSONHeader(w http.ResponseWriter, status, length int) {
	h := w.Header()
	h["Content-Type"] = []string{"application/json"}
	if length > 1024 { // net/http measures a short body by itself, for less.
		h["Content-Length"] = []string{strconv.Itoa(length)}
	}
	if status == http.StatusMethodNotAllowed {
		h.Set("Allow", allowedMethods)
	}
	w.WriteHeader(status)
}

// scopeChallenge is the challenge when the host service authenticates by itself.
func scopeChallenge(scopes []string) string {
	return `Bearer error="insufficient_scope", scope=` + strconv.QuoteToASCII(strings.Join(scopes, " "))
}
