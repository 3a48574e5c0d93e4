package dialogue

import (
	"fmt"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/questionid"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// Fail notes why a question that was sent as a request has no answer.
func (d *Dialogue) Fail(key string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	set(&d.failed, key, err)
}

// Failure returns what Fail has noted, or nil.
func (d *Dialogue) Failure(key string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failed[key]
}

// MendAnswer reads an empty list as {} where an answer has an object.
func MendAnswer(answer []byte) []byte {
	if jsonx.Member(answer, "action") == nil { // The content of a sampled message may be a list.
		return jsonx.WithObjects(answer, "_meta")
	}
	return jsonx.WithObjects(answer, "_meta", "content")
}

// TakeResponse notes a legacy client's response to a question.
func (d *Dialogue) TakeResponse(key string, response *jsonrpc.Message) {
	const userRejected = -1
	if e := response.Error; e != nil {
		kind := ErrInvalidAnswer
		switch e.Code {
		case userRejected:
			kind = ErrDeclined
		case jsonrpc.CodeMethodNotFound:
			kind = ErrNotSupported
		}
		d.Fail(key, fmt.Errorf("%w: %.300s", kind, e.Message))
		return
	}
	d.mu.Lock()
	err := d.memo.Receive(protocol.Fields{key: MendAnswer(response.Result)})
	d.mu.Unlock()
	if err != nil {
		d.Fail(key, fmt.Errorf("%w: %s", ErrInvalidAnswer, rpcerr.From(err).Message))
	}
}

// An Inbox routes the responses of legacy clients to the calls that wait for them on
// this replica. Its zero value is ready, and it is safe for concurrent use.
type Inbox struct{ waiters sync.Map }

type waiter struct {
	owner     string
	responses chan<- *jsonrpc.Message
}

// Expect returns the id for a new question to a session or connection. responses
// must have room for its response.
func (in *Inbox) Expect(owner, key string, responses chan<- *jsonrpc.Message) jsonrpc.ID {
	id := questionid.New(key)
	in.waiters.Store(id, &waiter{owner, responses})
	return id
}

// Forget stops waiting for a response.
func (in *Inbox) Forget(id jsonrpc.ID) { in.waiters.Delete(id) }

// Deliver passes on the first response from the owner that was asked, and reports
// whether this was it. It does not block.
func (in *Inbox) Deliver(owner string, response *jsonrpc.Message) bool {
	responses := in.Claim(owner, response.ID)
	if responses != nil {
		responses <- response
	}
	return responses != nil
}

// Claim is Deliver for a response that is yet to be loaded. It returns the channel that
// has room for it, or nil.
func (in *Inbox) Claim(owner string, id jsonrpc.ID) chan<- *jsonrpc.Message {
	w, ok := in.waiters.Load(id)
	if !ok || w.(*waiter).owner != owner || !in.waiters.CompareAndDelete(id, w) {
		return nil
	}
	return w.(*waiter).responses
}
