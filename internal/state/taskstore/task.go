package taskstore

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/access"
	"github.com/tenon/tenon/internal/state/dialogue"
	"github.com/tenon/tenon/internal/state/due"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	pollInterval = time.Second
	ownShare     = 4
	// deathsPerAttempt bounds a task that finishes a new step in each run and then dies.
	deathsPerAttempt = 10
)

// A Task is a task's record in the Store.
type Task struct {
	ID     string            `json:"id"`
	Caller [sha256.Size]byte `json:"caller"`
	// Owner and ClientID name the caller, and Authenticated is when it was authenticated. They are
	// zero for an anonymous caller, and in a task of release 40d73a0 or 118b6e9.
	Owner         access.Who `json:"owner,omitzero"`
	ClientID      string     `json:"clientId,omitzero"`
	Authenticated time.Time  `json:"authenticated,omitzero"`
	// Operation ties the audit record of the task's end to those of its call. That record
	// also gets ClientName and Peer.
	Operation  string `json:"operation,omitzero"`
	ClientName string `json:"clientName,omitzero"`
	Peer       string `json:"peer,omitzero"`
	// CallerTag tells apart the callers of a gateway, which share its identity.
	CallerTag string `json:"callerTag,omitzero"`
	// ShareTag names the part of a gateway's share that the task counts in.
	ShareTag string `json:"shareTag,omitzero"`
	Tool     string `json:"tool"`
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
	// EndMark is a random id of the write that ended the task.
	EndMark string `json:"endMark,omitzero"`
	// Read says that the task has ended and its caller has been sent the outcome.
	Read bool `json:"read,omitzero"`

	// Origin is the sealed request of a task that may have to run with no client there.
	Origin string `json:"origin,omitzero"`
	// Restartable says that the task may run again, and that its steps are in a log.
	Restartable bool    `json:"restartable,omitzero"`
	Outside     Outside `json:"outside,omitzero"`
	// Due is when a replica must next look at a task that no run has: to run it, to check its
	// outside work, or to clean up after it. Turn counts the times that Due was set.
	Due  time.Time `json:"due,omitzero"`
	Turn int       `json:"turn,omitzero"`
	// Reruns counts the runs after the first, Deaths those that lost their lease, and Attempts
	// the deaths since the task last made progress.
	Reruns   int `json:"reruns,omitzero"`
	Deaths   int `json:"deaths,omitzero"`
	Attempts int `json:"attempts,omitzero"`
	// LivedMs is the longest that the last run to die can have lasted.
	LivedMs int64 `json:"livedMs,omitzero"`
	// Blocked is since when a run could not be started for a cause that may pass.
	Blocked time.Time `json:"blocked,omitzero"`

	// These are the lengths of arguments and of a result that are stored apart. The
	// field above is then empty: see [Store.Arguments] and [Store.LoadResult].
	ArgumentBytes int `json:"argumentBytes,omitzero"`
	ResultBytes   int `json:"resultBytes,omitzero"`
	// ResultSuffix ends the key of a result that is stored apart.
	ResultSuffix string `json:"resultSuffix,omitzero"`

	// UnknownFields keeps what a later release has added, through a change made by this one.
	UnknownFields protocol.Fields `json:",embed"` //nolint:staticcheck // It is an option of JSON v2.
}

type question struct {
	Key     string                `json:"key"` // The handler's.
	Request protocol.InputRequest `json:"request"`
}

// Split reports whether the record has parts under other keys.
func (t *Task) Split() bool { return t.ArgumentBytes > 0 || t.ResultBytes > 0 }

// spent reports whether the task holds nothing that is still needed.
func (t *Task) spent() bool { return t.Status.Done() && !t.Unread() && t.Due.IsZero() }

// Unread reports whether the task has an outcome that its caller has yet to be sent.
func (t *Task) Unread() bool { return t.Status.Done() && !t.Read && t.Status != protocol.TaskCancelled }

// Parked reports whether the task is working, but no run has it.
func (t *Task) Parked() bool { return t.Status == protocol.TaskWorking && t.Run == "" }

// Idle reports whether the task has not ended, and no run has it.
func (t *Task) Idle() bool { return !t.Status.Done() && t.Run == "" }

// LookAt sets Due.
func (t *Task) LookAt(at time.Time) { t.Due, t.Turn = at, t.Turn+1 }

// reminder returns the entry of the queue that stands for Due.
func (t *Task) reminder() due.Entry {
	e := due.Entry{At: t.Due, ID: t.ID, Turn: strconv.Itoa(t.Turn), Owner: fmt.Sprintf("%x", t.Caller[:8])}
	switch pending := t.Outside.Pending(); {
	case len(pending) > 0 && t.Status.Done():
		e.Lane = "cancel " + t.Outside[pending[0]].Tool
	case len(pending) > 0:
		e.Lane = "outside " + t.Outside[pending[0]].Tool
	case t.Status.Done():
		e.Lane = "cleanup"
	}
	return e
}

// Become sets the status, and drops what the new status does not need.
func (t *Task) Become(status protocol.TaskStatus, message string) {
	t.Status, t.Message, t.Updated, t.Run, t.Questions = status, message, time.Now(), "", nil
	t.Due, t.Blocked = time.Time{}, time.Time{}
	if !status.Done() {
		return
	}
	t.Arguments, t.ArgumentBytes, t.Memo, t.Keys = nil, 0, dialogue.Memo{}, nil
	if t.Restartable || len(t.Outside.Pending()) > 0 {
		t.LookAt(t.Updated)
	} else {
		t.Origin, t.Outside = "", nil
	}
}

// Rerun gives the task to the run of a lease.
func (t *Task) Rerun(l *Lease) {
	t.Become(protocol.TaskWorking, "")
	t.Run, t.Reruns = l.Run, t.Reruns+1
}

// Park leaves a working task for any replica to look at, after a delay.
func (t *Task) Park(message string, delay time.Duration) {
	t.Become(protocol.TaskWorking, message)
	t.LookAt(t.Updated.Add(delay))
}

// OnLastAttempt reports whether a task that has died more than once would fail by dying again.
func (t *Task) OnLastAttempt(maxAttempts int) bool {
	return t.Attempts > 1 && t.Attempts+1 >= maxAttempts
}

// loseRun follows the end of the task's lease.
func (t *Task) loseRun(maxAttempts int) {
	t.Deaths, t.Attempts, t.LivedMs = t.Deaths+1, t.Attempts+1, (time.Since(t.Updated) - LeaseTrust).Milliseconds()
	switch {
	case !t.Restartable:
		t.Fail(rpcerr.Internal("the replica that ran the task stopped, or lost its store for %v; the task was not restarted", leaseTTL))
	case t.Attempts >= maxAttempts || t.Deaths/deathsPerAttempt >= maxAttempts:
		t.Fail(rpcerr.Internal("the replica that ran the task stopped %d times, so the task was not restarted again (Limits.MaxTaskAttempts)", t.Deaths))
	case t.OnLastAttempt(maxAttempts):
		t.Park(fmt.Sprintf("its process has stopped %d times, so it waits for its turn to run alone", t.Attempts), 0)
	default:
		t.Park("", 0)
	}
}

// Fail ends the task with an error.
func (t *Task) Fail(err *jsonrpc.Error) {
	t.Become(protocol.TaskFailed, err.Message)
	t.Error = err
}

// Keep stores what the next run starts from, but for steps that are in the log. Every poll
// loads the record, so it refuses more than maxBytes of answers, or ownShare times that of
// what the tool made.
func (t *Task) Keep(round dialogue.Round, m dialogue.Memo, maxBytes int) *jsonrpc.Error {
	if t.Restartable {
		m.Once = nil
	}
	own, maxOwn := m.OwnBytes(), min(maxBytes, math.MaxInt/ownShare)*ownShare
	for _, q := range round {
		own += len(q.Params)
	}
	switch {
	case outgrows(t.Memo.AnswerBytes(), m.AnswerBytes(), maxBytes):
		return rpcerr.InvalidParams("a task may keep at most %d bytes of answers while it waits for more (Limits.MaxAnswerBytes)", maxBytes)
	case outgrows(t.Memo.OwnBytes(), own, maxOwn):
		return rpcerr.Internal("a waiting task may keep at most %d bytes of questions, state and results of Once (%d times Limits.MaxAnswerBytes)", maxOwn, ownShare)
	}
	t.Memo = m
	return nil
}

// Await ends a run that waits. It puts the questions to the client, under keys that the task
// has never used. With none, the task waits for its outside work. It fails the task if
// [Task.Keep] refuses.
func (t *Task) Await(round dialogue.Round, m dialogue.Memo, maxBytes int) {
	if refused := t.Keep(round, m, maxBytes); refused != nil {
		t.Fail(refused)
		return
	}
	if t.Attempts = 0; len(round) == 0 {
		t.Park("", 0)
		return
	}
	t.Become(protocol.TaskInputRequired, "")
	if len(t.Outside.Pending()) > 0 {
		t.LookAt(t.Updated)
	}
	t.Questions = map[string]question{}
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

// Refuse closes the open questions that a legacy client answered with an error, and reports
// whether there were any.
func (t *Task) Refuse(failure func(wireKey string) error) (closed bool) {
	for wireKey, q := range t.Questions {
		if t.Memo.Refuse(q.Key, failure(wireKey)) {
			delete(t.Questions, wireKey)
			t.Updated, closed = time.Now(), true
		}
	}
	return closed
}

// outgrows reports whether a part of a record passes its limit. A part that was stored
// under a higher limit may grow by this one, so that its task can go on.
func outgrows(before, after, limit int) bool {
	if before > limit {
		after -= before
	}
	return after > limit
}
