package mcp_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

var firstSeed, seeds = flag.Int("first-seed", 0, "of TestTasksUnderRandomFaults"), flag.Int("seeds", 20, "of TestTasksUnderRandomFaults")

// A seed fixes the plans and the kinds of fault. The scheduler still decides whom a fault hits.
func TestTasksUnderRandomFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(_ *testing.T, f *replicaFleet) {
				w := &chaos{replicaFleet: f, shared: f.opts.Store, rand: rand.New(rand.NewPCG(uint64(seed), 0)), jobs: map[string]*chaosJob{}}
				w.run()
			})
		})
	}
}

type chaos struct {
	*replicaFleet
	shared mcp.Store
	faults atomic.Int32 // In a thousand operations of the Store.
	tasks  [8]chaosTask
	up     [2]atomic.Pointer[chaosNode]

	mu   sync.Mutex // Also guards the maps of tasks.
	rand *rand.Rand
	jobs map[string]*chaosJob // By idempotency key.
}

type chaosTask struct {
	tool, plan string // The plan has Detach, steps, questions, and hand-offs that are awaited (h) or not yet (H).
	padding    int
	values     map[string]string // What Once has returned.
	id         string
	cancelled  bool
	reran      atomic.Bool
}

type chaosJob struct {
	task             int
	ends             time.Time
	settled, unknown bool // It was seen done or cancelled; its replica went before it could store the reference.
}

// A chaosNode is also its replica's way to the Store. That never blocks, since a bubble cannot wait for a mutex.
type chaosNode struct {
	mcp.Store
	node       *replicaNode
	w          *chaos
	dead, gone atomic.Bool
}

func (w *chaos) pick(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rand.IntN(n)
}

func (w *chaos) upTo(d time.Duration) time.Duration {
	return time.Duration(w.pick(int(d.Milliseconds()))) * time.Millisecond
}

// flaky can fail before or after op, and can kill the replica there.
func flaky[T any](n *chaosNode, op func() (T, error)) (none T, _ error) {
	runtime.Gosched()
	if !n.dead.Load() {
		if n.w.pick(1000) >= int(n.w.faults.Load()) {
			return op()
		}
		if n.w.pick(2) == 0 {
			_, _ = op()
		}
		if n.w.pick(20) == 0 {
			n.dead.Store(true)
		}
	}
	return none, errors.New("the connection broke")
}

func (n *chaosNode) Get(ctx context.Context, key string) ([]byte, error) {
	return flaky(n, func() ([]byte, error) { return n.Store.Get(ctx, key) })
}

func (n *chaosNode) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	return flaky(n, func() (bool, error) { return n.Store.Swap(ctx, key, old, next, ttl) })
}

func (n *chaosNode) List(ctx context.Context, list, after string, limit int) ([]mcp.StoreEntry, error) {
	return flaky(n, func() ([]mcp.StoreEntry, error) { return n.Store.List(ctx, list, after, limit) })
}

func (n *chaosNode) Publish(ctx context.Context, topic string, message []byte) error {
	_, err := flaky(n, func() (any, error) { return nil, n.Store.Publish(ctx, topic, message) })
	return err
}

func (w *chaos) enlist(slot int, node *replicaNode) {
	n := &chaosNode{Store: w.shared, node: node, w: w}
	node.store.mu.Lock()
	node.store.inner = n
	node.store.mu.Unlock()
	settle := func(ref string, cancel bool) (bool, error) {
		return flaky(n, func() (bool, error) {
			return w.withJob(ref, func(j *chaosJob) { j.settled = j.settled || cancel || time.Now().After(j.ends) }), nil
		})
	}
	external := &mcp.External{
		Check: func(_ context.Context, ref string) (bool, string, error) {
			done, err := settle(ref, false)
			return done, "", err
		},
		Cancel: func(_ context.Context, ref string) error { _, err := settle(ref, true); return err },
	}
	for _, name := range []string{"restartable", "once"} {
		node.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name, Tasks: mcp.TasksOptional, Restartable: name != "once", External: external}, n.handle))
	}
	w.up[slot].Store(n)
}

func (w *chaos) withJob(ref string, change func(*chaosJob)) (settled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jobs[ref] == nil {
		return false
	}
	change(w.jobs[ref])
	return w.jobs[ref].settled
}

func (n *chaosNode) handle(ctx context.Context, in struct{ N int }) (_ string, err error) {
	task := &n.w.tasks[in.N]
	if mcp.TaskID(ctx) != "" {
		task.reran.Store(true)
	}
	var all string
	var pending error
	for i, op := range task.plan {
		var value string
		switch key := fmt.Sprint(i); op {
		case 'D':
			ctx, err = mcp.Detach(ctx)
		case 's':
			value, err = n.step(ctx, task, key)
		case 'q':
			var form replicaForm
			form, err = mcp.Elicit[replicaForm](ctx, key, "Which word?")
			value = form.Word
		default:
			if err = n.handOff(ctx, in.N, key); op == 'H' && errors.Is(err, mcp.ErrPending) {
				pending, err = err, nil
			}
		}
		if all += value; err != nil {
			return "", err
		}
	}
	return all + strings.Repeat(".", task.padding), pending
}

func (n *chaosNode) step(ctx context.Context, task *chaosTask, key string) (string, error) {
	w := n.w
	value, err := mcp.Once(ctx, key, func() (string, error) {
		w.mu.Lock()
		if task.values[key] != "" && !n.dead.Load() {
			w.t.Errorf("step ran again: %s of %s %s", key, task.tool, task.plan)
		}
		w.mu.Unlock()
		return fmt.Sprint("<", w.onces.Add(1), ">"), sleep(ctx, w.upTo([]time.Duration{time.Second, 30 * time.Second}[w.pick(2)]))
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && !n.dead.Load() {
		if task.values[key] = cmp.Or(task.values[key], value); task.values[key] != value {
			w.t.Errorf("step has two values: %s of %s %s", key, task.tool, task.plan)
		}
	}
	return value, err
}

func (n *chaosNode) handOff(ctx context.Context, task int, key string) error {
	w, ref := n.w, ""
	_, err := mcp.HandOff(ctx, key, func(ctx context.Context) (string, error) {
		job := &chaosJob{task: task, ends: time.Now().Add(w.upTo(time.Minute))}
		if n.dead.Load() {
			return "", errors.New("dead")
		}
		ref = mcp.IdempotencyKey(ctx, key)
		w.mu.Lock()
		w.jobs[ref] = cmp.Or(w.jobs[ref], job)
		w.mu.Unlock()
		time.Sleep(w.upTo(2 * time.Second))
		return ref, nil
	})
	w.withJob(ref, func(j *chaosJob) { j.unknown = !errors.Is(err, mcp.ErrPending) && (n.dead.Load() || n.gone.Load()) })
	return err
}

const chaosAnswer = `{"action":"accept","content":{"word":"w"}}`

// send returns the reply of any replica, which is empty if none came. It answers a legacy question on the way.
func (w *chaos) send(c *wire.Client, method, params string, args ...any) wire.Message {
	c = c.At(w.up[w.pick(2)].Load().node.site)
	body, headers := c.Request(method, params, args...)
	res, err := c.HTTP.Do(c.HTTPRequest(w.t.Context(), http.MethodPost, body, headers...))
	if err != nil {
		return wire.Message{}
	}
	defer res.Body.Close()
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		line := strings.TrimPrefix(lines.Text(), "data: ")
		if !strings.HasPrefix(line, "{") {
			continue
		}
		switch m := (wire.Message{Data: line}); m.Get("method") {
		case "":
			return m
		case "elicitation/create":
			answer := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.JSON("id"), chaosAnswer)
			if res, err := c.HTTP.Do(c.HTTPRequest(w.t.Context(), http.MethodPost, answer)); err == nil {
				_ = res.Body.Close()
			}
		}
	}
	return wire.Message{}
}

// answers returns the inputResponses for a reply's questions, or "".
func (w *chaos) answers(m wire.Message) string {
	for key := range 10 {
		if m.Get(fmt.Sprint("result.inputRequests.", key)) != "" {
			time.Sleep(w.upTo(20 * time.Second))
			return fmt.Sprintf(`"inputResponses":{"%d":%s}`, key, chaosAnswer)
		}
	}
	return ""
}

func (w *chaos) call(c *wire.Client, tool, args string) wire.Message {
	m := w.send(c, "tools/call", `"name":%q,"arguments":%s`, tool, args)
	for m.Get("result.requestState") != "" {
		m = w.send(c, "tools/call", `"name":%q,"arguments":%s,"requestState":%q,%s`, tool, args, m.Get("result.requestState"), w.answers(m))
	}
	return m
}

// follow is one task's client.
func (w *chaos) follow(c *wire.Client, n int) {
	task, extension := &w.tasks[n], strings.Contains(c.Capabilities, protocol.ExtensionTasks)
	time.Sleep(w.upTo(30 * time.Second))
	m := w.call(c, task.tool, fmt.Sprintf(`{"N":%d}`, n))
	if task.id = cmp.Or(m.Get("result.taskId"), m.Get(noticePath+".task.taskId")); task.id == "" {
		return
	}
	args, patience := fmt.Sprintf(`{"task_id":%q}`, task.id), 20*time.Minute
	if w.pick(3) == 0 {
		time.Sleep(w.upTo([]time.Duration{2 * time.Second, 40 * time.Second}[w.pick(2)]))
		if task.cancelled = true; extension {
			w.send(c, "tasks/cancel", `"taskId":%q`, task.id)
		} else {
			w.call(c, "cancel_task", args)
		}
	}
	for began := time.Now(); time.Since(began) < patience; time.Sleep(w.upTo(30 * time.Second)) {
		var status, text string
		if extension {
			m = w.send(c, "tasks/get", `"taskId":%q`, task.id)
			status, text = m.Get("result.status"), cmp.Or(m.Get("result.result.content.0.text"), m.Get("result.statusMessage"))
			if answers := w.answers(m); answers != "" {
				w.send(c, "tasks/update", `"taskId":%q,%s`, task.id, answers)
			}
		} else if m = w.call(c, "wait_for_task", args); m.Get("result") != "" {
			if status, text = m.Get(noticePath+".task.status"), m.Get("result.content.0.text"); m.Get(noticePath) == "" {
				status = "completed"
			}
		}
		if status == "completed" || status == "failed" || status == "cancelled" {
			w.judge(task, status, text)
			return
		}
	}
	w.t.Errorf("stranded: %s %s: %v", task.tool, task.plan, m)
}

func (w *chaos) judge(task *chaosTask, status, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var want string
	for i, op := range task.plan {
		want += task.values[fmt.Sprint(i)] + map[rune]string{'q': "w"}[op]
	}
	lost := strings.Contains(text, "the task was not restarted") || strings.Contains(text, "shut down")
	switch {
	case status == "completed" && text == want+strings.Repeat(".", task.padding):
	case status == "cancelled" && task.cancelled:
	case status == "failed" && strings.Contains(text, "MaxTaskAttempts"):
	case status == "failed" && lost && (task.tool == "once" || !task.reran.Load()): // A first run may die before it is restartable.
	default:
		w.t.Errorf("wrong end: %s %s %s with %.200q, want %q", task.tool, task.plan, status, text, want)
	}
}

// disturb may kill, stop or cut off a replica. It replaces one that is gone.
func (w *chaos) disturb(slot, event int, stopping *sync.WaitGroup) {
	n, grace := w.up[slot].Load(), 25*time.Second
	switch {
	case event == 0 || n.dead.Load():
		n.dead.Store(true)
		n.node.store.set(replicaFails)
		_, grace = n.node.site.Server.Close(), 0
	case event == 1:
	case event == 2:
		n.node.store.set(replicaFails)
		return
	default:
		if event < 8 {
			n.node.store.set(replicaUp)
		}
		return
	}
	n.gone.Store(true)
	stopping.Go(func() {
		ctx, cancel := context.WithTimeout(w.t.Context(), grace)
		defer cancel()
		_ = n.node.Shutdown(ctx)
		time.Sleep(time.Second)
		n.dead.Store(true)
		_ = n.node.site.Server.Close()
	})
	w.enlist(slot, w.add())
}

func (w *chaos) run() {
	w.enlist(0, w.a)
	w.enlist(1, w.b)
	var running sync.WaitGroup
	var clients []*wire.Client
	for i := range w.tasks {
		task, caller := &w.tasks[i], &mcp.Caller{Subject: fmt.Sprint(i % 3)}
		for range 1 + w.pick(6) {
			task.plan += string("ssssqhH"[w.pick(7)])
		}
		at := w.pick(2)
		task.plan = task.plan[:at] + "D" + task.plan[at:]
		task.tool, task.padding, task.values = []string{"once", "restartable"}[min(w.pick(4), 1)], 5000*w.pick(2), map[string]string{}
		clients = append(clients, []*wire.Client{taskClient().As(caller), taskClient().As(caller), w.a.site.Join(protocol.V20260728, caller), w.a.site.Join(protocol.V20250618, caller)}[w.pick(4)])
	}
	w.faults.Store([]int32{0, 5, 30, 100}[w.pick(4)])
	for i, c := range clients {
		running.Go(func() { w.follow(c, i) })
	}
	calm := 20 + w.pick(200)
	for i := range 150 {
		time.Sleep(w.upTo(2 * time.Second))
		w.disturb(i%2, w.pick(calm), &running)
	}
	w.faults.Store(0)
	time.Sleep(time.Second)
	for slot := range w.up {
		w.disturb(slot, 3, &running)
	}
	running.Wait()
	time.Sleep(3 * time.Minute)
	w.checkLeftovers()
}

func (w *chaos) checkLeftovers() {
	w.mu.Lock()
	for _, job := range w.jobs {
		if task := &w.tasks[job.task]; task.id != "" && !job.settled && !job.unknown {
			w.t.Errorf("outside work goes on: %s %s, cancelled %t", task.tool, task.plan, task.cancelled)
		}
	}
	w.mu.Unlock()
	for i := range w.tasks {
		task := &w.tasks[i]
		// A step is left to expire if its task never became restartable, or if its run had yet to hear of a cancellation.
		if record, _ := w.shared.Get(w.t.Context(), "tenon:fleet:task:"+task.id); task.cancelled || !strings.Contains(string(record), `"restartable":true`) {
			continue
		}
		entries, _ := w.shared.List(w.t.Context(), "tenon:fleet:steps:"+task.id, "", 1000)
		for _, e := range entries {
			if strings.Contains(string(e.Value), `"steps"`) { // Fences stay.
				w.t.Errorf("step is left: %s %s: %s %s", task.tool, task.plan, e.Name, e.Value)
			}
		}
	}
	if left := w.stored("due:tasks"); left > 0 {
		w.t.Errorf("due list has %d entries", left)
	}
}
