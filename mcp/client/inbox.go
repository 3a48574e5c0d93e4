package client

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/questionid"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// An inbox takes what a server sends in one session, other than replies: questions,
// progress, logs and changes. It is safe for concurrent use.
type inbox struct {
	answerer *answerer
	onLog    func(context.Context, *protocol.LogParams)

	modern        atomic.Bool // A modern revision is settled, so the server may send no request.
	askedIn       sync.Map    // The id of a legacy question, to the context of the call whose stream it came on.
	progress      sync.Map    // jsonrpc.ID to *progressSink
	subscriptions sync.Map    // jsonrpc.ID to *Subscription
}

// liftedLimits leaves size as the one limit on what a server sends.
func liftedLimits() jsonrpc.Limits { return jsonrpc.Limits{MaxDepth: -1, MaxBatch: -1} }

// serve answers the server's requests and takes its notifications.
func (in *inbox) serve(stream jsonrpc.Stream) *jsonrpc.Conn {
	return jsonrpc.NewConn(stream, &jsonrpc.ConnOptions{
		CancelMethod: protocol.NotifyCancelled,
		CancelParam:  "requestId",
		Limits:       liftedLimits(),
		Handler: func(ctx context.Context, m *jsonrpc.Message) (json.RawMessage, error) {
			switch {
			case !m.WantsReply():
				in.notified(ctx, m)
				return nil, nil
			case m.Method == protocol.MethodPing, in.modern.Load(): // The link drops a reply to a modern server.
				return json.RawMessage("{}"), nil
			}
			if call, ok := in.askedIn.LoadAndDelete(m.ID); ok {
				during, cancel := context.WithCancel(call.(context.Context))
				defer cancel()
				defer context.AfterFunc(ctx, cancel)()
				ctx = during
			}
			return in.answerer.answer(questionid.NewContext(ctx, m.ID), protocol.InputRequest{Method: m.Method, Params: m.Params}, nil)
		},
	})
}

// askedDuring makes the answer to a legacy question part of the call that has ctx.
func (in *inbox) askedDuring(ctx context.Context, question jsonrpc.ID) {
	in.askedIn.Store(question, ctx)
	context.AfterFunc(ctx, func() { in.askedIn.CompareAndDelete(question, ctx) })
}

func (in *inbox) notified(ctx context.Context, m *jsonrpc.Message) {
	switch m.Method {
	case protocol.NotifyProgress:
		var p protocol.ProgressParams
		if jsonx.Unmarshal(m.Params, &p) == nil {
			if sink, ok := in.progress.Load(asSent(p.ProgressToken)); ok {
				sink.(*progressSink).report(&p)
			}
		}
	case protocol.NotifyLog:
		var p protocol.LogParams
		if in.onLog != nil && jsonx.Unmarshal(m.Params, &p) == nil {
			in.onLog(ctx, &p)
		}
	default:
		for _, sub := range in.subscriptions.Range {
			sub.(*Subscription).offer(m)
		}
	}
}

// cancelled ends the modern subscription that the server has cancelled, if id is one.
func (in *inbox) cancelled(id jsonrpc.ID) {
	if sub, ok := in.subscriptions.Load(asSent(id)); ok && sub.(*Subscription).modern {
		sub.(*Subscription).end(io.EOF)
	}
}

// followProgress passes on the progress of a call. Once stop has returned, to is not called.
func (in *inbox) followProgress(id jsonrpc.ID, to func(*protocol.ProgressParams)) (stop func()) {
	sink := &progressSink{to: to}
	in.progress.Store(id, sink)
	return func() {
		sink.stop()
		in.progress.Delete(id)
	}
}

// A progressSink passes on progress until its call has returned.
type progressSink struct {
	mu sync.Mutex
	to func(*protocol.ProgressParams)
}

func (p *progressSink) report(progress *protocol.ProgressParams) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.to != nil {
		p.to(progress)
	}
}

func (p *progressSink) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to = nil
}
