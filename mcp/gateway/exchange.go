package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/internal/names/questionid"
	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/confirm"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/protocol"
)

const (
	// gatherTime is how long a question waits for another, to go out in one round with it.
	gatherTime = 50 * time.Millisecond
	// maxOpenQuestions bounds the unanswered questions of one call.
	maxOpenQuestions = 16
)

// An exchange is a call to a legacy upstream whose questions are relayed. The upstream asks
// within its one request, but the gateway's handler has to return in order to ask. So the
// request runs by itself, and is parked until the handler runs again with the answers.
//
// One goroutine at a time owns it: the one that began it, or took it from the parking.
type exchange struct {
	inbox
	upstream *upstream
	conn     *conn
	hop      *hop
	cancel   context.CancelFunc

	progress chan *protocol.ProgressParams
	done     chan struct{} // Closed once result and err are set.
	result   protocol.Result
	err      error

	open   map[string]*question
	keys   map[string]bool // All that were used.
	lack   error           // Why the caller could not take a question.
	expiry *time.Timer
}

// A sender makes one request of an upstream.
type sender func(context.Context, *client.Client, *client.CallOptions) (protocol.Result, error)

// beginExchange sends the request of an exchange.
func beginExchange(ctx context.Context, u *upstream, c *conn, req *mcp.Request, cl *client.Client, opts *client.CallOptions, send sender) *exchange {
	x := &exchange{
		inbox: inbox{id: rand.Text(), questions: make(chan *question), resumed: make(chan struct{}, 1)}, upstream: u, conn: c,
		progress: make(chan *protocol.ProgressParams, maxProgress), done: make(chan struct{}), open: map[string]*question{}, keys: map[string]bool{},
	}
	x.waiter.Store(&ctx)
	opts.Input.InputResponses = nil
	if req.Meta(protocol.MetaProgressToken) != nil {
		opts.OnProgress = enqueueProgress(x.progress)
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	u.pool.hold(detached, c)
	x.cancel = cancel
	detached, x.hop = c.hops.enter(detached, &x.inbox)
	if room := intake.RoomOf(ctx); room != nil {
		detached = intake.Count(detached, exchangeRoom{room, &x.inbox}, true)
	}
	go func() {
		defer close(x.done)
		x.result, x.err = send(detached, cl, opts)
	}()
	return x
}

// An exchangeRoom counts a reply for the request that waits for it. While none does, the
// reply is left unread.
type exchangeRoom struct {
	intake.Room
	inbox *inbox
}

func (r exchangeRoom) Resize(ctx context.Context, bytes int) error {
	for {
		waiter := *r.inbox.waiter.Load()
		if err := r.Room.Resize(waiter, bytes); waiter.Err() == nil || bytes == 0 {
			return err
		}
		select {
		case <-r.inbox.resumed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wait returns the upstream's result, or else the questions that the exchange must be parked for.
func (x *exchange) wait(ctx context.Context, req *mcp.Request) (_ protocol.Result, asks *mcp.InputRequired, _ error) {
	x.waiter.Store(&ctx)
	select {
	case x.resumed <- struct{}{}:
	default:
	}
	var gathered <-chan time.Time
	if len(x.open) > 0 {
		gathered = time.After(gatherTime)
	}
	for {
		select {
		case p := <-x.progress:
			mcp.Progress(ctx, p.Progress, p.Total, p.Message)
		case q := <-x.questions:
			if x.admit(req, q) {
				gathered = time.After(gatherTime)
			}
		case <-gathered:
			if round := x.round(); len(round) > 0 {
				return nil, &mcp.InputRequired{Requests: round, State: callState + x.id}, nil
			}
		case <-x.done:
			x.end()
			for len(x.progress) > 0 {
				p := <-x.progress
				mcp.Progress(ctx, p.Progress, p.Total, p.Message)
			}
			result, err := x.outcome(ctx, req)
			return result, nil, err
		case <-ctx.Done():
			x.end()
			return nil, nil, ctx.Err()
		}
	}
}

// admit opens a question, unless it can be replied to at once.
func (x *exchange) admit(req *mcp.Request, q *question) (opened bool) {
	key := questionid.Key(q.ctx)
	for n := len(x.keys) + 1; key == "" || x.keys[key]; n++ {
		key = fmt.Sprint("question-", n)
	}
	theirs, input := req.Capabilities(), req.Input()
	_, err := shape.Question(req.Version, q.InputRequest, &theirs)
	_, unsupported := errors.AsType[*shape.UnsupportedError](err)
	switch early := input.InputResponses[key]; {
	case input.RequestState == "" && early != nil && shape.CheckAnswer(q.Method, early) == nil:
		x.keys[key] = true
		q.reply <- reply{answer: early}
	case unsupported:
		x.lack = err
		q.reply <- reply{err: jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "%v", err)}
	case err != nil:
		q.reply <- reply{err: jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%v", err)}
	case len(x.open) == maxOpenQuestions:
		q.reply <- reply{err: fmt.Errorf("the gateway relays %d questions at a time", maxOpenQuestions)}
	default:
		x.keys[key], x.open[key] = true, q
		return true
	}
	return false
}

// round returns the open questions that the upstream has not withdrawn.
func (x *exchange) round() map[string]protocol.InputRequest {
	round := map[string]protocol.InputRequest{}
	for key, q := range x.open {
		if q.ctx.Err() == nil {
			round[key] = q.InputRequest
		} else {
			delete(x.open, key)
		}
	}
	return round
}

func (x *exchange) outcome(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	called, _ := x.result.(*protocol.CallToolResult)
	_, refused := errors.AsType[*client.Error](x.err)
	if x.lack != nil && (refused || called != nil && called.IsError && !goesOn(called) && confirm.Read(called) == nil) && req.Version.Has(protocol.Stateless) {
		return nil, x.lack // The server names the capability that the caller has to declare.
	}
	err := x.err
	if err != nil {
		err = x.upstream.translate(ctx, x.conn, req, err)
	}
	return x.hop.account(x.upstream.Name, x.result, err)
}

// end cancels the request if it is still running, and fails the open questions.
func (x *exchange) end() {
	select {
	case <-x.done:
	default:
		x.conn.hops.abandoned.Store(new(time.Now())) // Before it leaves, so that its questions never look like another call's.
		defer x.conn.reportAbandoned()
	}
	x.cancel()
	x.conn.hops.leave(x.hop)
}

// answer replies to the open questions with the answers of a request.
func (x *exchange) answer(req *mcp.Request) {
	answers := req.Input().InputResponses
	for key, q := range x.open {
		switch answer := answers[key]; {
		case answer != nil:
			q.reply <- reply{answer: answer}
		case req.Version.Has(protocol.Handshake): // It was asked, and failed or timed out.
			q.reply <- reply{err: errors.New("the client gave no answer")}
		default:
			continue // It is asked again.
		}
		delete(x.open, key)
	}
}
