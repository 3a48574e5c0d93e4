package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/names/questionid"
	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

const (
	// gatherTime is how long a question waits for another, to go out in one round with it.
	gatherTime = 50 * time.Millisecond
	// maxOpenQuestions bounds the unanswered questions of one call.
	maxOpenQuestions = 16
	// maxParked bounds the calls that wait for answers on one connection. The oldest makes room.
	maxParked = 64
)

// An exchange is a call to a legacy upstream whose questions are relayed. The upstream asks
// within its one request, but the gateway's handler has to return in order to ask. So the
// request runs by itself, and is parked until the handler runs again with the answers.
//
// One goroutine at a time owns it: the one that began it, or took it from Gateway.parked.
type exchange struct {
	id     string
	conn   *conn
	hop    *hop
	cancel context.CancelFunc
	waiter atomic.Pointer[context.Context] // Of the handler that last waited for it.

	questions chan *question
	progress  chan *protocol.ProgressParams
	done      chan struct{} // Closed once result and err are set.
	result    protocol.Result
	err       error

	open   map[string]*question
	keys   map[string]bool // All that were used.
	lack   error           // Why the caller could not take a question.
	expiry *time.Timer
}

// A question is a legacy upstream's request, which waits for its reply.
type question struct {
	protocol.InputRequest
	ctx   context.Context
	reply chan reply
}

type reply struct {
	answer json.RawMessage
	err    error
}

// begin sends the request of an exchange.
func (c *conn) begin(ctx context.Context, req *mcp.Request, cl *client.Client, opts *client.CallOptions, send sender) *exchange {
	x := &exchange{
		id: rand.Text(), conn: c, questions: make(chan *question), progress: make(chan *protocol.ProgressParams, maxProgress),
		done: make(chan struct{}), open: map[string]*question{}, keys: map[string]bool{},
	}
	x.waiter.Store(&ctx)
	opts.Input = protocol.Input{}
	if req.Meta(protocol.MetaProgressToken) != nil {
		opts.OnProgress = enqueueProgress(x.progress)
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.hold(detached)
	x.cancel = cancel
	detached, x.hop = c.enter(detached, x)
	go func() {
		defer close(x.done)
		x.result, x.err = send(detached, cl, opts)
	}()
	return x
}

// ask passes a question to the exchange's caller. taken is false if the exchange ends first.
func (x *exchange) ask(ctx context.Context, h *hop, asked protocol.InputRequest) (_ json.RawMessage, taken bool, _ error) {
	q := &question{asked, ctx, make(chan reply, 1)}
	for queue := x.questions; ; {
		select {
		case queue <- q:
			queue = nil
		case r := <-q.reply:
			return r.answer, true, r.err
		case <-ctx.Done():
			return nil, true, ctx.Err()
		case <-h.ended:
			if len(q.reply) == 0 {
				return nil, false, nil
			}
		}
	}
}

// wait returns the upstream's result, or parks the exchange and returns its questions.
func (x *exchange) wait(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	x.waiter.Store(&ctx)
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
				x.park(ctx)
				return nil, &mcp.InputRequired{Requests: round, State: callState + x.id}
			}
		case <-x.done:
			x.end()
			for len(x.progress) > 0 {
				p := <-x.progress
				mcp.Progress(ctx, p.Progress, p.Total, p.Message)
			}
			return x.outcome(ctx, req)
		case <-ctx.Done():
			x.end()
			return nil, ctx.Err()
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
	if x.lack != nil && (refused || called != nil && called.IsError) && req.Version.Has(protocol.Stateless) {
		return nil, x.lack // The server names the capability that the caller has to declare.
	}
	err := x.err
	if err != nil {
		err = x.conn.translate(ctx, req, err)
	}
	return x.hop.account(x.conn.u.Name, x.result, err)
}

// end cancels the request if it is still running, and fails the open questions.
func (x *exchange) end() {
	select {
	case <-x.done:
	default:
		x.conn.abandoned.Store(new(time.Now())) // Before it leaves, so that its questions never look like another call's.
		defer x.conn.reportAbandoned()
	}
	x.cancel()
	x.conn.leave(x.hop)
}

// park leaves the exchange for its caller's next request.
func (x *exchange) park(ctx context.Context) {
	u, g := x.conn.u, x.conn.u.g
	var parked []*exchange
	for _, h := range x.conn.inFlight() {
		if h.exchange != nil && h.exchange.isParked() {
			parked = append(parked, h.exchange)
		}
	}
	if len(parked) >= maxParked {
		g.dropParked(parked[0].id)
	}
	// The extra second lets a legacy caller's own time limit come first.
	limit := cmp.Or(g.opts.Server.Limits.AnswerTimeout, 15*time.Minute)
	if limit < 0 {
		limit = 24 * time.Hour
	}
	x.expiry = time.AfterFunc(limit+time.Second, func() { g.dropParked(x.id) })
	traceFrom(ctx).parked.Store(x)
	u.calls.Add(1)
	g.parked.Store(x.id, x)
}

func (x *exchange) isParked() bool {
	_, ok := x.conn.u.g.parked.Load(x.id)
	return ok
}

// takeParked makes the calling goroutine the owner of an exchange, or returns nil.
func (g *Gateway) takeParked(id string) *exchange {
	found, ok := g.parked.LoadAndDelete(id)
	if !ok {
		return nil
	}
	x := found.(*exchange)
	x.expiry.Stop()
	return x
}

func (g *Gateway) dropParked(id string) {
	if x := g.takeParked(id); x != nil {
		x.end()
		x.conn.u.calls.Add(-1)
	}
}

// resume gives a parked exchange its answers, and waits for it again. The sealed state
// that named it is bound to the caller and the request.
func (u *upstream) resume(ctx context.Context, req *mcp.Request, id string) (protocol.Result, error) {
	x := u.g.takeParked(id)
	if x == nil {
		traceFrom(ctx).failed.Store(true)
		return nil, fmt.Errorf("server %q is not waiting for these answers: they came late, twice, or to another replica; the request may have taken effect", u.Name)
	}
	defer x.conn.u.calls.Add(-1)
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
	return x.wait(ctx, req)
}
