package client

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// An Endpoint says where a server is: an [HTTP], a [Command], a [Dialer], or the
// result of [InMemory].
type Endpoint interface {
	open(ctx context.Context, opts linkOptions) (link, error)
}

// A link carries one session's messages.
type link interface {
	// send sends m once, and returns the result if m is a request.
	send(ctx context.Context, v protocol.Version, m *jsonrpc.Message) (json.RawMessage, error)
	// listen makes sure that what a legacy server sends outside any call arrives.
	// The channel is closed once it would.
	listen() <-chan struct{}
	// stateful is [Server.Stateful], once the revision is settled.
	stateful() bool
	close()
}

// A lifetime is that of one session. The session or its link may end it.
type lifetime struct {
	ctx    context.Context // Ends with the session, and holds why.
	end    context.CancelCauseFunc
	closed context.Context // Ends with [Client.Close]. A call over Streamable HTTP outlives its session, but not this.
}

// linkOptions are what a link is opened with.
type linkOptions struct {
	life  lifetime
	inbox *inbox
	tools *toolTable // Says which arguments go in headers.
	limit int        // [Options.MaxMessageBytes]
	log   *slog.Logger

	checkExpiry func(ctx context.Context, method string, err error) error // The session's, for refusals that no call gets.
}

// cancellable reports whether the server is told when the caller of m gives up.
// Before the handshake, a legacy server expects nothing else.
func cancellable(m *jsonrpc.Message) bool {
	return m.WantsReply() && m.Method != protocol.MethodInitialize && m.Method != protocol.MethodDiscover
}

func isUnaddressed(m *jsonrpc.Message) bool {
	return m.Error != nil && cmp.Or(m.ID, jsonrpc.NullID()) == jsonrpc.NullID()
}

func outcome(reply *jsonrpc.Message) (json.RawMessage, error) {
	if reply.Error != nil {
		return nil, serverError(reply.Error)
	}
	return reply.Result, nil
}
