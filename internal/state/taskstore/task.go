package taskstore

import (
	"crypto/sha256"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/dialogue"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	pollInterval = time.Second
	ownShare     = 4
)

// A Task is a task's record in the Store.
type Task struct {
	ID     string            `json:"id"`
	Caller [sha256.Size]byte `json:"caller"`
	Tool   string            `json:"tool"`
	// Nested names the tools that Tool had called, and that made it a task.
	Nested    []string        `json:"nested,omitzero"`
	Scopes    []string        `json:"scopes,omitzero"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Memo      dialogue.Memo   `json:"memo,omitzero"`

	Status  protocol.TaskStatus `json:"status"`
	Message string              `json:"message,omitzero"`
	Created time.Time           `json:"created"`
	Updated time.Time           `json:"updated"`
	Expires time.Time           `json:"expires"`
	// Run names the lease of the run that is working.
	Run string `json:"run,omitzero"`
	// Questions are open, by their keys on the wire; Keys are all that were ever used.
	Questions map[string]question `json:"questions,omitzero"`
	Keys      []string            `json:"keys,omitzero"`
	Result    json.RawMessage     `json:"result,omitzero"`
	Error     *jsonrpc.Error      `json:"error,omitzero"`
	// Read says that the task has ended and its caller has been sent the outcome.
	Read bool `json:"read,omitzero"`

	// These are the lengths of arguments and of a result that are stored apart. The
	// field above is then empty: see [Store.Arguments] and [Store.LoadResult].
	ArgumentBytes int `json:"argumentBytes,omitzero"`
	ResultBytes   int `json:"resultBytes,omitzero"`

	// UnknownFields keeps what a later release has added, through a change made by this one.
	UnknownFields protocol.Fields `json:",embed"` //nolint:staticcheck // It is an option of JSON v2.
}

type question struct {
	Key     string                `json:"key"` // The handler's.
	Request protocol.InputRequest `json:"request"`
}

// Split reports whether the record has parts under other keys.
func (t *Task) Split() bool { return t.ArgumentBytes > 0 || t.ResultBytes > 0 }

// spent reports whether the task holds nothing that its caller is still waiting for.
func (t *Task) spent() bool { return t.Read || t.Status == protocol.TaskCancelled }

// Unread reports whether the task has an outcome that its caller has yet to be sent.
func (t *Task) Unread() bool { return t.Status.Done() && !t.spent() }

// Become sets the status, and drops what the new status does not need.
func (t *Task) Become(status protocol.TaskStatus, message string) {
	t.Status, t.Message, t.Updated, t.Run, t.Questions = status, message, time.Now(), "", nil
	if status.Done() {
		t.Arguments, t.ArgumentBytes, t.Memo, t.Keys = nil, 0, dialogue.Memo{}, nil
	}
}

// Fail ends the task with an error.
func (t *Task) Fail(err *jsonrpc.Error) {
	t.Become(protocol.TaskFailed, err.Message)
	t.Error = err
}

// Await puts questions to the client, under keys that the task has never used. Every poll
// loads the record, so the task fails instead if it would keep more than maxBytes of
// answers, or ownShare times that of what its tool made.
func (t *Task) Await(round dialogue.Round, m dialogue.Memo, maxBytes int) {
	own, maxOwn := m.OwnBytes(), min(maxBytes, math.MaxInt/ownShare)*ownShare
	for _, q := range round {
		own += len(q.Params)
	}
	switch {
	case outgrows(t.Memo.AnswerBytes(), m.AnswerBytes(), maxBytes):
		t.Fail(rpcerr.InvalidParams("a task may keep at most %d bytes of answers while it waits for more (Limits.MaxAnswerBytes)", maxBytes))
		return
	case outgrows(t.Memo.OwnBytes(), own, maxOwn):
		t.Fail(rpcerr.Internal("a waiting task may keep at most %d bytes of questions, state and results of Once (%d times Limits.MaxAnswerBytes)", maxOwn, ownShare))
		return
	}
	t.Become(protocol.TaskInputRequired, "")
	t.Memo, t.Questions = m, map[string]question{}
	for key, q := range round {
		wireKey := key
		for n := 2; slices.Contains(t.Keys, wireKey); n++ {
			wireKey = key + "~" + strconv.Itoa(n)
		}
		t.Keys = append(t.Keys, wireKey)
		t.Questions[wireKey] = question{key, q}
	}
}

// Wire returns the task as a client sees it.
func (t *Task) Wire() *protocol.Task {
	const iso8601 = "2006-01-02T15:04:05.000Z"
	task := &protocol.Task{
		TaskID: t.ID, Status: t.Status, StatusMessage: t.Message, Result: t.Result, Error: t.Error,
		CreatedAt: t.Created.UTC().Format(iso8601), LastUpdatedAt: t.Updated.UTC().Format(iso8601),
		TTLMs: new(t.Expires.Sub(t.Created).Milliseconds()), PollIntervalMs: pollInterval.Milliseconds(),
	}
	if len(t.Questions) > 0 {
		task.InputRequests = dialogue.Round{}
	}
	for wireKey, q := range t.Questions {
		task.InputRequests[wireKey] = q.Request
	}
	return task
}

// Receive takes the answers to open questions, by their keys on the wire. It refuses
// those that take the task's answers past maxBytes, since every poll loads them.
func (t *Task) Receive(answers protocol.Fields, maxBytes int) error {
	own := protocol.Fields{}
	for wireKey, q := range t.Questions {
		if answer, ok := answers[wireKey]; ok {
			own[q.Key] = answer
			delete(t.Questions, wireKey)
		}
	}
	if len(own) == 0 {
		return kv.ErrUnchanged
	}
	t.Updated = time.Now()
	before := t.Memo.AnswerBytes()
	if err := t.Memo.Receive(own); err != nil {
		return err
	}
	if outgrows(before, t.Memo.AnswerBytes(), maxBytes) {
		return rpcerr.InvalidParams("a task may keep at most %d bytes of answers (Limits.MaxAnswerBytes); it still waits, so send a shorter answer or cancel it", maxBytes)
	}
	return nil
}

// outgrows reports whether a part of a record passes its limit. A part that was stored
// under a higher limit may grow by this one, so that its task can go on.
func outgrows(before, after, limit int) bool {
	if before > limit {
		after -= before
	}
	return after > limit
}
