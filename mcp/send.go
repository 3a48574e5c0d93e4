package mcp

import (
	"context"
	"errors"
	"math"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

var errNoWayBack = errors.New("the client cannot be reached")

// Progress reports how far a request has got, to a client that asked to know.
// total is 0 if it is unknown. A report is dropped if done has not grown, or the
// request is over. In a task it becomes the status text. It is safe for concurrent
// use, and waits for a slow client no longer than the transport's WriteTimeout.
func Progress(ctx context.Context, done, total float64, message string) {
	c := callFrom(ctx)
	if c == nil || math.IsNaN(done+total) || math.IsInf(done+total, 0) || c.job.report(done, total, message) {
		return
	}
	var token jsonrpc.ID
	if jsonx.IsAbsent(c.meta.progressToken) || !c.takesReports() || token.UnmarshalJSON(c.meta.progressToken) != nil {
		return
	}
	encoded, _ := notification(protocol.NotifyProgress, protocol.ProgressParams{ProgressToken: token, Progress: done, Total: total, Message: message}) // The numbers are finite.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == nil || done > *c.progress {
		c.progress = &done
		_ = c.sendLocked(encoded) // A client that has gone needs no report.
	}
}

// takesReports reports whether progress and logs may go ahead of the reply. A listen
// stream must carry none, and a stream opened for one would go out without the
// header that holds a new session's id.
func (c *call) takesReports() bool {
	return c.Method != protocol.MethodListen && (c.Method != protocol.MethodInitialize || c.from.onConn)
}

func notification(method string, params any) ([]byte, error) {
	o := jsonx.Begin(nil)
	o.String("jsonrpc", "2.0")
	o.String("method", method)
	o.Value("params", params)
	return o.End()
}

func (c *call) notify(method string, params any) error {
	message, err := notification(method, params)
	if err != nil {
		return err
	}
	return c.send(message)
}

// send sends a message ahead of the call's reply.
func (c *call) send(message []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sendLocked(message)
}

func (c *call) sendLocked(message []byte) error {
	if c.over || c.from.sender == nil || c.ID.IsZero() || errors.Is(context.Cause(&c.ctx), errWithdrawn) {
		return errNoWayBack
	}
	if !c.resumable() {
		return c.from.sender.Send(transport.Event{Data: message})
	}
	if c.replay == nil {
		c.startReplay()
	}
	_ = c.from.sender.Send(c.replay.add(message, false)) // A client that is gone may yet resume.
	return nil
}

// begin marks the point where every check has passed and the handler may take long.
func (c *call) begin() {
	c.letNextIn()
	if c.tool != nil && c.resumable() && c.Version.Has(protocol.PrimingEvents) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.replay == nil {
			c.startReplay()
		}
	}
}

// finish ends sending, and returns what is left for the transport to send.
func (c *call) finish(out transport.Outcome) transport.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.over = true
	switch {
	case c.replay != nil:
		_ = c.from.sender.Send(c.replay.add(out.Reply, true)) // It is recorded.
		return transport.Outcome{}
	case c.trailer != nil && out.Reply != nil:
		_ = c.from.sender.Send(transport.Event{Data: out.Reply}) // The transport meets the same failure next.
		out.Reply = c.trailer
	}
	return out
}
