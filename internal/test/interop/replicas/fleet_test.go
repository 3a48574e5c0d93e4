package replicas

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// patience is for what must happen. Package mcp tests the stated times, on a fake clock.
const patience = time.Minute

// The arguments of the tool "report".
var (
	quick   = json.RawMessage(`{"pages":2,"pageMs":0}`)
	lasting = json.RawMessage(`{"pages":30,"pageMs":100}`)
	long    = json.RawMessage(`{"pages":40,"pageMs":250}`)
	endless = json.RawMessage(`{"pages":1000,"pageMs":1000}`)
)

// A fleet is replicas behind a round-robin balancer.
type fleet struct {
	t        *testing.T
	ctx      context.Context
	replicas []*harness.Process
	web      *http.Transport
	accepted atomic.Int32 // Responses with status 202.

	mu      sync.Mutex
	serving []*harness.Process
	turn    int
}

// onEachStore runs a test with a fleet on each kind of database.
func onEachStore(t *testing.T, test func(*testing.T, *fleet)) {
	t.Parallel()
	kinds := []harness.Kind{harness.VolatileRedis, harness.PostgreSQL, harness.PgBouncer, harness.SQLite}
	harness.OnEach(t, kinds, func(t *testing.T, db harness.Database) { test(t, newFleet(t, db)) })
}

func newFleet(t *testing.T, db harness.Database) *fleet { return startFleet(t, db, 3, "examples/jobs") }

func startFleet(t *testing.T, db harness.Database, size int, program string, args ...string) *fleet {
	f := &fleet{t: t, web: &http.Transport{DisableKeepAlives: true}}
	for range size {
		f.replicas = append(f.replicas, harness.Serve(t, program, db.Env(), append(args, "-store", db.URL)...))
	}
	f.serving = f.replicas
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	f.ctx = ctx
	return f
}

// route says which replicas get requests from now on.
func (f *fleet) route(replicas ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.serving = nil
	for _, i := range replicas {
		f.serving = append(f.serving, f.replicas[i])
	}
}

func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	f.mu.Lock()
	f.turn++
	req.URL.Host = f.serving[f.turn%len(f.serving)].Addr
	f.mu.Unlock()
	resp, err := f.web.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusAccepted {
		f.accepted.Add(1)
	}
	return resp, err
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) eventually(check func() error) {
	f.t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || time.Since(start) > patience {
			f.must(err)
			return
		}
	}
}

// A kind is a way for a client to connect.
type kind struct {
	version    protocol.Version
	sse, tasks bool
	token      string
}

// as returns k with the token of a caller of the program steps.
func (k kind) as(caller string) kind {
	k.token = TokenPrefix + caller
	return k
}

var (
	tasks  = kind{version: protocol.V20260728, tasks: true}
	modern = kind{version: protocol.V20260728}
	legacy = kind{version: protocol.V20251125}
	sse    = kind{version: protocol.V20250618, sse: true}
)

type user struct {
	*client.Client
	*fleet
	kind
	// beforeAnswer, if set, runs while a question is open.
	beforeAnswer func()
}

func (f *fleet) connect(k kind) *user {
	f.t.Helper()
	u := &user{fleet: f, kind: k}
	opts := &client.Options{Version: k.version, MaxRounds: 1, Answer: func(context.Context, protocol.InputRequest) (any, error) {
		if u.beforeAnswer != nil {
			u.beforeAnswer()
		}
		return json.RawMessage(`{"action":"accept","content":{"publish":true}}`), nil
	}}
	opts.Capabilities.Elicitation = protocol.Fields{}
	if k.tasks {
		opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
	}
	endpoint := client.HTTP{URL: f.replicas[0].URL(), SSE: k.sse, Client: &http.Client{Transport: f}}
	if k.token != "" {
		endpoint.Header = http.Header{"Authorization": {"Bearer " + k.token}}
	}
	var err error
	u.Client, err = client.Connect(f.ctx, endpoint, opts)
	f.must(err)
	f.t.Cleanup(func() { u.Close() })
	return u
}

func (u *user) wantPublished(result *protocol.CallToolResult, err error) {
	u.t.Helper()
	var out struct{ Published bool }
	if err != nil || json.Unmarshal(result.StructuredContent, &out) != nil || !out.Published {
		u.t.Fatalf("%+v: result %+v, error %v", u.kind, result, err)
	}
}

// report makes a call with a question, which goes to the next replica in turn.
func (u *user) report() {
	u.t.Helper()
	u.wantPublished(u.CallTool(u.ctx, "report", quick, nil))
}

func (u *user) list() error { return u.Call(u.ctx, protocol.MethodListTools, nil, nil, nil) }

func (u *user) start(args json.RawMessage) string {
	u.t.Helper()
	return u.startTool("report", args)
}

func (u *user) startTool(name string, args any) string {
	u.t.Helper()
	_, err := u.CallTool(u.ctx, name, args, nil)
	detached, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		u.t.Fatalf("got %v, want a task", err)
	}
	return detached.Task.TaskID
}

// await returns a task once it is no longer working.
func (u *user) await(id string, want protocol.TaskStatus) (task *protocol.Task) {
	u.t.Helper()
	u.eventually(func() (err error) {
		if task, err = u.GetTask(u.ctx, id); err == nil && task.Status == protocol.TaskWorking {
			return errors.New("the task is still working")
		}
		return err
	})
	if task.Status != want {
		u.t.Fatalf("the task is %s (%s), want %s", task.Status, task.StatusMessage, want)
	}
	return task
}

func (u *user) finish(id string) {
	u.t.Helper()
	u.wantPublished(u.WaitTask(u.ctx, id, nil))
}

func (u *user) subscribe(filter protocol.SubscriptionFilter) *client.Subscription {
	u.t.Helper()
	sub, err := u.Subscribe(u.ctx, filter)
	u.must(err)
	u.t.Cleanup(func() { sub.Close() })
	return sub
}

func (f *fleet) wantCode(err error, code int) {
	f.t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != code {
		f.t.Fatalf("got %v, want the code %d", err, code)
	}
}
