package transport

import (
	"errors"
	"io"
	"slices"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	maxBacklog      = 8 << 20
	backlogOverhead = 128 // Counted for each message.
)

// An inbox reads a connection's messages. While the client is behind with reading its
// replies, it holds back all but answers and cancellations. One goroutine uses it at a time.
type inbox struct {
	stream jsonrpc.Stream
	unsent *budget.Window
	closed <-chan struct{}

	backlog []received
	bytes   int
	reading chan received // Set while a goroutine reads.
	ended   bool          // The last of the backlog is the end of the stream.
}

type received struct {
	body []byte
	err  error
	id   jsonrpc.ID // Of a request in the backlog.
}

func (r received) cost() int { return len(r.body) + backlogOverhead }

// next is Stream.Read, in the order in which messages are to be served.
func (in *inbox) next() ([]byte, error) {
	for {
		if len(in.backlog) == 0 && in.reading == nil {
			body, err := in.stream.Read()
			if in.unsent.Full() == nil || !in.holdBack(received{body: body, err: err}) {
				return body, err
			}
		}
		opened := in.unsent.Full()
		if len(in.backlog) > 0 && opened == nil {
			first := in.backlog[0]
			in.backlog[0], in.backlog, in.bytes = received{}, in.backlog[1:], in.bytes-first.cost()
			return first.body, first.err
		}
		select {
		case r := <-in.readAhead():
			in.reading = nil
			if !in.holdBack(r) {
				return r.body, r.err
			}
		case <-opened:
		case <-in.closed:
			return nil, io.EOF
		}
	}
}

// readAhead returns the channel of the next message, or nil if the backlog is full.
func (in *inbox) readAhead() <-chan received {
	if in.reading == nil && !in.ended && in.bytes < maxBacklog {
		in.reading = make(chan received, 1)
		go func(result chan<- received) {
			body, err := in.stream.Read()
			result <- received{body: body, err: err}
		}(in.reading)
	}
	return in.reading
}

// holdBack adds a message to the backlog, unless it should overtake that.
func (in *inbox) holdBack(r received) bool {
	if r.err != nil {
		in.ended = !errors.Is(r.err, jsonrpc.ErrTooLarge)
	} else if m, malformed := jsonrpc.Parse(r.body, jsonrpc.Limits{}); m.IsResponse() {
		return false
	} else if malformed == nil && m.ID.IsZero() && m.Method == protocol.NotifyCancelled {
		return in.withdraw(m)
	} else {
		r.id = m.ID
	}
	in.backlog, in.bytes = append(in.backlog, r), in.bytes+r.cost()
	return true
}

// withdraw reports whether a cancellation names a request in the backlog, and drops that.
func (in *inbox) withdraw(cancellation *jsonrpc.Message) bool {
	var id jsonrpc.ID
	if id.UnmarshalJSON(cancellation.Param("requestId")) != nil || id.IsZero() {
		return false
	}
	at := slices.IndexFunc(in.backlog, func(r received) bool { return r.id == id })
	if at >= 0 {
		in.bytes -= in.backlog[at].cost()
		in.backlog = slices.Delete(in.backlog, at, at+1)
	}
	return at >= 0
}
