package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	// A running task renews its lease, and has failed once the lease is gone.
	leaseTTL     = 15 * time.Second
	leaseRenewal = leaseTTL / 5
	// leaseGrace is the time to take a lease again after an outage of the Store.
	leaseGrace   = 10 * time.Second
	pollInterval = time.Second
)

// taskRecord is a task in the Store.
type taskRecord struct {
	ID        string          `json:"id"`
	Caller    identity        `json:"caller"`
	Tool      string          `json:"tool"`
	Scopes    []string        `json:"scopes,omitzero"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Memo      memo            `json:"memo,omitzero"`

	Status  protocol.TaskStatus `json:"status"`
	Message string              `json:"message,omitzero"`
	Created time.Time           `json:"created"`
	Updated time.Time           `json:"updated"`
	Expires time.Time           `json:"expires"`
	// Run names the lease of the run that is working.
	Run string `json:"run,omitzero"`
	// Questions are open, by their keys on the wire; Keys are all that were ever used.
	Questions map[string]taskQuestion `json:"questions,omitzero"`
	Keys      []string                `json:"keys,omitzero"`
	Result    json.RawMessage         `json:"result,omitzero"`
	Error     *jsonrpc.Error          `json:"error,omitzero"`
}

type taskQuestion struct {
	Key     string                `json:"key"` // The handler's.
	Request protocol.InputRequest `json:"request"`
}

// A lease shows that a run is alive. It holds the status text too, so that progress
// does not rewrite the arguments.
type lease struct {
	Message string    `json:"message,omitzero"`
	Updated time.Time `json:"updated"`
}

func taskTopic(id string) topic { return topic{protocol.NotifyTask, id} }

func (t *taskRecord) become(status protocol.TaskStatus, message string) {
	t.Status, t.Message, t.Updated, t.Run, t.Questions = status, message, time.Now(), "", nil
	if status.Done() {
		t.Arguments, t.Memo, t.Keys = nil, memo{}, nil
	}
}

func (t *taskRecord) fail(err *jsonrpc.Error) {
	t.become(protocol.TaskFailed, err.Message)
	t.Error = err
}

// await puts questions to the client, under keys that the task has never used.
func (t *taskRecord) await(round questions, m memo) {
	t.become(protocol.TaskInputRequired, "")
	t.Memo = m
	for key, q := range round {
		wireKey := key
		for n := 2; slices.Contains(t.Keys, wireKey); n++ {
			wireKey = key + "~" + strconv.Itoa(n)
		}
		t.Keys = append(t.Keys, wireKey)
		set(&t.Questions, wireKey, taskQuestion{key, q})
	}
}

func (t *taskRecord) wire() *protocol.Task {
	const iso8601 = "2006-01-02T15:04:05.000Z"
	task := &protocol.Task{
		TaskID: t.ID, Status: t.Status, StatusMessage: t.Message, Result: t.Result, Error: t.Error,
		CreatedAt: t.Created.UTC().Format(iso8601), LastUpdatedAt: t.Updated.UTC().Format(iso8601),
		TTLMs: new(t.Expires.Sub(t.Created).Milliseconds()), PollIntervalMs: pollInterval.Milliseconds(),
	}
	for wireKey, q := range t.Questions {
		set(&task.InputRequests, wireKey, q.Request)
	}
	return task
}

// changeTask updates a task that exists, and tells those who follow it.
func (s *Server) changeTask(ctx context.Context, id string, change func(*taskRecord) error) (*taskRecord, error) {
	var changed bool
	t, err := update(ctx, s.records, s.records.key(recordTask, id), func(t *taskRecord) (*taskRecord, time.Duration, error) {
		if t == nil {
			return nil, 0, ErrNotFound
		}
		err := change(t)
		changed = err == nil
		return t, time.Until(t.Expires), err
	})
	if err == nil && changed {
		s.announce(taskTopic(id))
	}
	return t, err
}

// findTask returns a task as it is now, if it is this caller's and the caller may
// still use its tool.
func (s *Server) findTask(ctx context.Context, id string) (*taskRecord, error) {
	if !randomID.MatchString(id) {
		return nil, ErrNotFound
	}
	t, err := load[taskRecord](ctx, s.records, s.records.key(recordTask, id))
	if err != nil {
		return nil, err
	}
	if t == nil || t.Caller != callerOf(ctx).identity() || !s.visible(ctx, Item{KindTool, t.Tool}) {
		return nil, ErrNotFound
	}
	if err := checkScopes(ctx, Item{KindTool, t.Tool}, t.Scopes); err != nil || t.Status != protocol.TaskWorking {
		return t, err
	}
	run := t.Run
	alive, err := load[lease](ctx, s.records, s.records.key(recordLease, run))
	if err != nil {
		return nil, err
	}
	if alive != nil {
		t.Message, t.Updated = alive.Message, alive.Updated
		return t, nil
	}
	if s.records.recoveredWithin(leaseGrace) {
		return t, nil
	}
	return s.changeTask(ctx, id, func(t *taskRecord) error {
		if t.Run != run {
			return errUnchanged
		}
		t.fail(internalError("the replica that ran the task stopped, or lost its store for %v; the task was not restarted", leaseTTL))
		return nil
	})
}

func (c *call) takesTasks() bool {
	return c.modern() && c.Capabilities().Extensions[protocol.ExtensionTasks] != nil
}

func needsTasks(what string) error {
	return &protocol.UnsupportedError{
		Reason:   fmt.Sprintf("%s needs a client with the extension %s", what, protocol.ExtensionTasks),
		Required: &protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}},
	}
}

// withTask serves a request about the task that it names.
func (s *Server) withTask(ctx context.Context, c *call, serve func(*taskRecord) (protocol.Result, error)) (protocol.Result, error) {
	if !c.takesTasks() {
		return nil, c.translate(needsTasks(c.Method))
	}
	var result protocol.Result
	t, err := s.findTask(ctx, c.Name)
	if err == nil {
		result, err = serve(t)
	}
	if errors.Is(err, ErrNotFound) {
		return nil, invalidParams("task %.100q is unknown, or has expired", c.Name)
	}
	return result, err
}

func (s *Server) getTask(ctx context.Context, c *call) (protocol.Result, error) {
	return s.withTask(ctx, c, func(t *taskRecord) (protocol.Result, error) { return t.wire(), nil })
}

func (s *Server) cancelTask(ctx context.Context, c *call) (protocol.Result, error) {
	return s.withTask(ctx, c, func(t *taskRecord) (protocol.Result, error) {
		_, err := s.changeTask(context.WithoutCancel(ctx), t.ID, func(t *taskRecord) error {
			if t.Status.Done() {
				return errUnchanged
			}
			t.become(protocol.TaskCancelled, "cancelled by the client")
			return nil
		})
		if err == nil && !t.Status.Done() {
			s.bus.tellAll(ctx, event{Kind: eventEnd, Owner: t.ID})
		}
		return nil, err
	})
}

// updateTask stores answers. With the last of them, the task runs again, here.
func (s *Server) updateTask(ctx context.Context, c *call) (protocol.Result, error) {
	return s.withTask(ctx, c, func(t *taskRecord) (protocol.Result, error) {
		answers, err := readAnswers(c.msg.Param("inputResponses"))
		if err == nil && answers == nil {
			err = invalidParams(`%s needs "inputResponses", an object`, c.Method)
		}
		if err != nil || t.Status != protocol.TaskInputRequired {
			return nil, err
		}
		tool, err := s.findNamed(ctx, KindTool, t.Tool)
		if err != nil {
			return nil, err
		}
		// A client that hung up during the write would leave the task working, with no run.
		ctx := context.WithoutCancel(ctx)
		var j *job
		t, err = s.changeTask(ctx, t.ID, func(t *taskRecord) (err error) {
			if err := t.receive(answers); err != nil || len(t.Questions) > 0 {
				return err
			}
			if j == nil {
				if j, err = c.prepareRerun(ctx, tool, t); err != nil {
					return err
				}
			}
			t.become(protocol.TaskWorking, "")
			t.Run = j.run
			return nil
		})
		switch {
		case j == nil:
		case err == nil && t.Run == j.run:
			j.rerun(t.Memo)
		default:
			j.abandon()
		}
		return nil, err
	})
}

// receive takes the answers to open questions, by their keys on the wire.
func (t *taskRecord) receive(answers protocol.Fields) error {
	var own protocol.Fields
	for wireKey, q := range t.Questions {
		if answer, ok := answers[wireKey]; ok {
			set(&own, q.Key, answer)
			delete(t.Questions, wireKey)
		}
	}
	if own == nil {
		return errUnchanged
	}
	t.Updated = time.Now()
	return t.Memo.receive(own)
}
