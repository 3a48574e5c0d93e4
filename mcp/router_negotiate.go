package mcp

import (
	"cmp"
	"context"
	"net/http"

	"github.com/tenon/tenon/internal/httpx/header"
	"github.com/tenon/tenon/internal/httpx/mirror"
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/negotiate"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// negotiate fills in the revision, session and target of a message. With an
// error, the revision is the one to report it in.
func (s *router) negotiate(ctx context.Context, m *message, ex *transport.Exchange) *jsonrpc.Error {
	isRequest := m.msg.WantsReply()
	m.meta = readMeta(m.msg.Param("_meta"))
	m.from.tag = callertag.Read(m.meta.shareTag)
	named, _ := jsonx.String(m.meta.version)
	claims := negotiate.Claims{
		Method:      m.msg.Method,
		Header:      headerVersion(ex),
		NeedsHeader: isRequest && ex.Header != nil && !m.from.onConn,
		Meta:        protocol.Version(named),
		HasMeta:     m.meta.version != nil,
	}
	var err *jsonrpc.Error
	if m.version, err = s.chooseRevision(ctx, m, ex, claims); err != nil && (isRequest || !m.from.onConn) {
		return err
	}
	if m.modern() {
		m.from.handshake = nil
	}
	if !m.modern() || m.msg.Method == protocol.MethodListen {
		s.bus.AwaitStart(ctx)
	}
	if m.from.conn != nil && isRequest {
		m.from.conn.modern.Store(m.modern())
	}
	if m.msg.IsResponse() {
		return nil
	}
	if param := s.targetParam(m.msg.Method); param != "" {
		m.target, _ = jsonx.String(m.msg.Param(param))
	}
	if err := m.checkMeta(isRequest); err != nil {
		return err
	}
	return mirror.Check(ex.Header, m.msg.Method, m.target, m.needsHeaders(ex.Header))
}

func (s *backend) chooseRevision(ctx context.Context, m *message, ex *transport.Exchange, claims negotiate.Claims) (protocol.Version, *jsonrpc.Error) {
	if _, agree := header.Single(ex.Header[protocol.HeaderVersion]); !agree {
		return likelyRevision(ex, m.from), jsonrpc.Errorf(protocol.CodeHeaderMismatch, "header %s names more than one version", protocol.HeaderVersion)
	}
	if m.msg.Method == protocol.MethodInitialize {
		v, err := s.served.Choose(claims)
		if err != nil || !v.Has(protocol.Handshake) {
			return v, err
		}
		requested, _ := jsonx.String(m.msg.Param("protocolVersion"))
		agreed, err := s.served.Initialize(protocol.Version(requested))
		return cmp.Or(agreed, v), err
	}
	if ex.SessionID != "" && !m.from.onConn && !claims.HasMeta && (claims.Header == "" || claims.Header.Has(protocol.Handshake)) {
		if v, err := s.served.Choose(claims); err != nil && claims.Header != "" {
			return v, err
		}
		h, err := s.sessions.Open(ctx, callerOf(ctx).identity(), ex.SessionID)
		if err != nil {
			return likelyRevision(ex, m.from), err
		}
		m.from.owner, m.from.handshake = h.ID, h
	}
	if h := m.from.handshake; h != nil {
		claims.Session = h.Revision
	}
	return s.served.Choose(claims)
}

func (s *router) readOne(ctx context.Context, ex *transport.Exchange, m *message) (_ transport.Outcome, done bool) {
	msg, malformed := jsonrpc.Parse(ex.Body, s.parsing)
	m.msg = msg
	from, inBatch := m.from, m.batchFull != nil
	if malformed == nil && msg.ID == jsonrpc.NullID() && !msg.IsResponse() {
		malformed = rpcerr.InvalidRequest(`invalid request: "id" must be a string or a number, not null`)
	}
	switch {
	case malformed != nil && msg.WantsReply():
		return rejection(likelyRevision(ex, from), msg.ID, malformed), true
	case malformed != nil && !msg.IsResponse():
		return transport.Outcome{Status: http.StatusBadRequest}, true
	}

	err := s.negotiate(ctx, m, ex)
	if err == nil && inBatch && (msg.Method == protocol.MethodInitialize || !m.version.Has(protocol.Batches)) {
		err = rpcerr.InvalidRequest("invalid request: %.100q cannot be part of a batch in version %s", msg.Method, m.version)
	}
	switch {
	case err != nil && msg.WantsReply():
		return rejection(m.version, msg.ID, err), true
	case err != nil && (from.onConn || inBatch):
		return transport.Outcome{Status: http.StatusBadRequest}, true
	case err != nil:
		return rejection(m.version, jsonrpc.ID{}, err), true // It explains the status, and answers no message.
	case msg.IsResponse():
		return s.peers.receiveAnswer(ctx, m, malformed), true
	}
	return transport.Outcome{}, false
}

// refuseUnparsed refuses a message that is too costly to parse. The question that a
// refused answer was for gets the error.
func (s *router) refuseUnparsed(ctx context.Context, ex *transport.Exchange, from *origin, err *jsonrpc.Error) transport.Outcome {
	m := message{msg: envelopeOf(ex.Body), from: *from}
	if m.msg.IsResponse() && s.negotiate(ctx, &m, ex) == nil {
		return s.peers.receiveAnswer(ctx, &m, err)
	}
	out := rejection(likelyRevision(ex, *from), m.msg.ID, err)
	if !m.msg.WantsReply() {
		out.Reply = nil
	}
	return out
}
