package gateway

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// patience bounds a request that the gateway makes for itself.
const patience = time.Minute

// A line holds the client of one connection while that is up. Its users report trouble
// here, and the supervisor reads those reports.
type line struct {
	ctx     context.Context
	stop    context.CancelFunc
	stopped chan struct{} // Closed once its process has exited.
	first   firstTry
	listing *protocol.ClientCapabilities  // For the lists that the gateway reads for itself.
	up      atomic.Pointer[client.Client] // Nil while it is down.
	// reportsTools is set once the upstream has agreed to tell of changes to its tools.
	reportsTools atomic.Bool
	trouble      chan error
	doubt        chan struct{} // A request was abandoned.
}

func newLine(ctx context.Context, startTimeout time.Duration) *line {
	l := &line{stopped: make(chan struct{}), first: newFirstTry(startTimeout), trouble: make(chan error, 1), doubt: make(chan struct{}, 1)}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

// client returns the connection's client. Only the first attempt to make it is waited for.
func (l *line) client(ctx context.Context) (*client.Client, error) {
	select {
	case <-l.first.ended:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if cl := l.up.Load(); cl != nil {
		return cl, nil
	}
	return nil, errDown
}

// report has the supervisor check the connection.
func (l *line) report(err error) {
	select {
	case l.trouble <- err:
	default:
	}
}

// reportLoss is report for an error that shows the connection or its session to be gone.
func (l *line) reportLoss(err error) {
	if errors.Is(err, jsonrpc.ErrClosed) || errors.Is(err, client.ErrSessionExpired) {
		l.report(err)
	}
}

// reportAbandoned has the supervisor see whether the upstream still answers.
func (l *line) reportAbandoned() {
	select {
	case l.doubt <- struct{}{}:
	default:
	}
}

func ping(ctx context.Context, cl *client.Client) error {
	method := protocol.MethodDiscover
	if cl.Server().Version.Has(protocol.Handshake) {
		method = protocol.MethodPing
	}
	err := cl.Call(ctx, method, nil, nil, nil)
	if errors.Is(err, client.ErrSessionExpired) {
		err = cl.Call(ctx, method, nil, nil, nil)
	}
	if e, ok := errors.AsType[*client.Error](err); ok && e.Code != 0 {
		return nil // A refusal is an answer.
	}
	return err
}
