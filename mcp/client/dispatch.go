package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client/internal/loose"
	"github.com/tenon/tenon/protocol"
)

// A dispatcher sorts the messages in the responses of Streamable HTTP. It is also a
// [jsonrpc.Stream] that reads a legacy server's requests, and posts the answers.
type dispatcher struct {
	session   *httpSession
	inbox     *inbox
	questions chan []byte
}

// receive dispatches a message or batch, and returns the reply to id if it is there.
func (d *dispatcher) receive(ctx context.Context, id jsonrpc.ID, data []byte) (reply *jsonrpc.Message, err error) {
	messages, _ := jsonrpc.SplitBatch(data, liftedLimits())
	if messages == nil {
		messages = [][]byte{data}
	}
	for _, data := range messages {
		m, fault := jsonrpc.Parse(data, liftedLimits())
		if fault != nil && fault.Code == jsonrpc.CodeParseError {
			data = mendText(data)
			m, fault = jsonrpc.Parse(data, liftedLimits())
		}
		if fault != nil && fault.Code == jsonrpc.CodeInvalidRequest && m.IsResponse() {
			m, fault = jsonrpc.Parse(loose.WithLastKeys(data), liftedLimits())
		}
		// An error without an id can only be about this POST.
		mine := !id.IsZero() && m.IsResponse() && (m.ID == id || asSent(m.ID) == id || isUnaddressed(m))
		switch {
		case mine && fault != nil:
			err = fmt.Errorf("malformed reply: %s", fault.Message)
		case mine:
			reply = m
		case fault != nil || m.IsResponse(), m.WantsReply() && d.inbox.modern.Load():
		case m.WantsReply() || m.Method == protocol.NotifyCancelled:
			if m.WantsReply() && !id.IsZero() {
				d.inbox.askedDuring(ctx, m.ID)
			}
			select {
			case d.questions <- data:
			case <-d.session.life.ctx.Done():
			}
		default:
			d.inbox.notified(ctx, m)
		}
	}
	return reply, err
}

func (d *dispatcher) Read() ([]byte, error) {
	select {
	case data := <-d.questions:
		return data, nil
	case <-d.session.life.ctx.Done():
		return nil, jsonrpc.ErrClosed
	}
}

func (d *dispatcher) Write(message []byte) error {
	d.session.tell(d.session.life.ctx, http.MethodPost, message)
	return nil
}

func (*dispatcher) Close() error { return nil }
