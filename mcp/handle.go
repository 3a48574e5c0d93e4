package mcp

import (
	"context"
	"errors"
	"net/http"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

var accepted = transport.Outcome{Status: http.StatusAccepted}

// Handle implements [transport.Handler]. Only a transport calls it.
func (s *Server) Handle(ctx context.Context, ex *transport.Exchange) transport.Outcome {
	switch ex.Op {
	case transport.OpMessage:
		if ex.Conn != "" {
			return s.receiveOnConn(ctx, ex)
		}
		return s.receive(ctx, ex, origin{caller: callerOf(ctx), sender: ex.Sender})
	case transport.OpStream:
		return s.streamSession(ctx, ex)
	case transport.OpEndSession:
		return s.endSession(ctx, ex)
	case transport.OpConnect:
		return s.connect(ctx, ex)
	}
	return rejection(likelyRevision(ex, origin{}), jsonrpc.ID{}, invalidRequest("unknown transport operation %d", ex.Op))
}

// receive serves the body of an exchange: one message, or a batch.
func (s *Server) receive(ctx context.Context, ex *transport.Exchange, from origin) transport.Outcome {
	if ex.Err != nil {
		out := rejection(likelyRevision(ex, from), jsonrpc.ID{}, invalidRequest("%v", ex.Err))
		if errors.Is(ex.Err, jsonrpc.ErrTooLarge) {
			out.Status = http.StatusRequestEntityTooLarge
		}
		return out
	}
	batch, err := jsonrpc.SplitBatch(ex.Body, s.parsing)
	switch {
	case err != nil:
		return rejection(likelyRevision(ex, from), jsonrpc.ID{}, err)
	case batch != nil:
		return s.receiveBatch(ctx, ex, from, batch)
	}
	return s.receiveOne(ctx, ex, from, false)
}

func (s *Server) receiveOne(ctx context.Context, ex *transport.Exchange, from origin, inBatch bool) transport.Outcome {
	msg, malformed := jsonrpc.Parse(ex.Body, s.parsing)
	c := s.newCall(ex, from, msg)
	c.inBatch = inBatch
	if malformed == nil && msg.ID == jsonrpc.NullID() && !msg.IsResponse() {
		malformed = invalidRequest(`invalid request: "id" must be a string or a number, not null`)
	}
	switch {
	case malformed != nil && msg.WantsReply():
		return rejection(likelyRevision(ex, from), msg.ID, malformed)
	case malformed != nil && !msg.IsResponse():
		return transport.Outcome{Status: http.StatusBadRequest}
	}

	err := s.negotiate(ctx, c, ex)
	if err == nil && inBatch && (c.Method == protocol.MethodInitialize || !c.Version.Has(protocol.Batches)) {
		err = invalidRequest("invalid request: %.100q cannot be part of a batch in version %s", c.Method, c.Version)
	}
	switch {
	case err != nil && msg.WantsReply():
		return rejection(c.Version, msg.ID, err)
	case err != nil && (from.onConn || inBatch):
		return transport.Outcome{Status: http.StatusBadRequest}
	case err != nil:
		return rejection(c.Version, jsonrpc.ID{}, err) // It explains the status, and answers no message.
	case msg.IsResponse():
		return s.receiveAnswer(ctx, c, malformed)
	}
	return s.serve(ctx, c, ex.Buffer)
}

// likelyRevision is the revision in which to refuse a message that cannot say.
func likelyRevision(ex *transport.Exchange, from origin) protocol.Version {
	if v := headerVersion(ex); v.Has(0) {
		return v
	}
	if from.link != nil && from.link.modern.Load() {
		return protocol.Versions()[0]
	}
	if from.handshake != nil {
		return from.handshake.Revision
	}
	return protocol.V20250326
}

func headerVersion(ex *transport.Exchange) protocol.Version {
	if values := ex.Header[protocol.HeaderVersion]; len(values) > 0 {
		return protocol.Version(values[0])
	}
	return ""
}
