package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

const (
	stepLength = 10 * time.Second
	takeover   = 20 * time.Second
)

// A journal notes the steps that begin, by the replica that runs them.
type journal struct {
	mu    sync.Mutex
	began []string
	keys  map[string]int // The step of each idempotency key.
}

func (j *journal) want(t *testing.T, want string) {
	t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	if got := strings.Join(j.began, " "); got != want {
		t.Fatalf("these steps began: %q, want %q", got, want)
	}
}

// steps runs n steps, and returns the names of the replicas that finished them.
func (j *journal) steps(ctx context.Context, replica string, n int) (all string, _ error) {
	for step := 1; step <= n; step++ {
		by, err := mcp.Once(ctx, fmt.Sprint(step), func() (string, error) {
			j.mu.Lock()
			if j.began = append(j.began, fmt.Sprint(replica, step)); j.keys == nil {
				j.keys = map[string]int{}
			}
			j.keys[mcp.IdempotencyKey(ctx, fmt.Sprint(step))] = step
			j.mu.Unlock()
			mcp.Progress(ctx, float64(step), float64(n), "")
			return replica, sleep(ctx, stepLength)
		})
		if err != nil {
			return "", err
		}
		all += by
	}
	return all, nil
}

// restartable gives each replica the tool "x", which gets the replica's letter.
func (f *replicaFleet) restartable(run func(ctx context.Context, replica string) (string, error), nodes ...*replicaNode) {
	for i, n := range f.nodes {
		if len(nodes) == 0 || n == nodes[0] {
			n.AddTools(taskTool(mcp.ToolInfo{Name: "x", Restartable: true}, func(ctx context.Context) (string, error) { return run(ctx, string(rune('a'+i))) }))
		}
	}
}

func (f *replicaFleet) journaled(n int) *journal {
	j := new(journal)
	f.restartable(func(ctx context.Context, replica string) (string, error) { return j.steps(ctx, replica, n) })
	time.Sleep(3 * time.Second) // Until the replicas look for tasks.
	return j
}

// stored counts the entries of one of the fleet's lists.
func (f *replicaFleet) stored(list string) int {
	entries, err := f.opts.Store.List(f.t.Context(), "tenon:fleet:"+list, "", 100_000)
	if err != nil {
		f.t.Fatal(err)
	}
	return len(entries)
}

func TestAShutdownHandsATaskOver(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := f.journaled(3)
		id := taskClient().At(f.a.site).StartTask("x")
		time.Sleep(stepLength + stepLength/2)
		wantQuickShutdown(t, f.a, time.Second)
		taskClient().At(f.b.site).WantTask(id, "working", "statusMessage", "2 of 3")
		time.Sleep(time.Second)
		j.want(t, "a1 a2 b2")
		time.Sleep(2 * stepLength)
		taskClient().At(f.b.site).WantTask(id, "completed", "result.content.0.text", "abb")
		uuid := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
		for key := range j.keys {
			if len(j.keys) != 3 || !uuid.MatchString(key) {
				t.Fatalf("the idempotency keys are %v", j.keys)
			}
		}
		time.Sleep(takeover)
		if steps, due := f.stored("steps:"+id), f.stored("due:tasks"); steps != 1 || due != 0 {
			t.Errorf("%d entries of the log and %d of the queue are left, want only a fence", steps, due)
		}

		taskClient().At(f.b.site).StartTask("x")
		if synctest.Wait(); len(j.keys) != 4 {
			t.Errorf("two tasks share a key: %v", j.keys)
		}
	})
}

func TestAShutdownLetsAStepFinishButKeepsNoneThatItCutOff(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.restartable(func(ctx context.Context, replica string) (string, error) {
			var wg sync.WaitGroup
			got := make([]string, 3)
			for i, step := range []func(){
				func() { time.Sleep(time.Second / 2) },
				func() { _ = sleep(ctx, stepLength) }, // It hides that it was cut off.
				func() { time.Sleep(taskLength) },     // It ignores its context.
			} {
				wg.Go(func() {
					got[i], _ = mcp.Once(ctx, fmt.Sprint(i), func() (string, error) { step(); return replica, nil })
				})
			}
			wg.Wait()
			return strings.Join(got, ""), nil
		})
		id := taskClient().At(f.a.site).StartTask("x")
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(taskLength + takeover)
		taskClient().At(f.b.site).WantTask(id, "completed", "result.content.0.text", "abb")
	})
}

func TestAWaitingCallIsHandedOverToo(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := new(journal)
		f.restartable(func(ctx context.Context, replica string) (string, error) {
			all, err := j.steps(ctx, replica, 2)
			if err != nil {
				return "", err
			}
			form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
			return all + form.Word, err
		})
		c := f.a.site.Join(protocol.V20250618, nil)
		asking := c.StartCall("x")
		asking.WantNext("method", "elicitation/create")
		working := c.StartCall("x")
		time.Sleep(stepLength + stepLength/2)
		wantQuickShutdown(t, f.a, time.Second)
		asking.WantNext("method", "notifications/cancelled")
		c = c.At(f.b.site)
		for call, want := range map[*wire.Exchange]string{asking: "aa!", working: "ab!"} {
			wait := waitFor(c, stillRunning(call))
			c.Answer(wait.WantNext("method", "elicitation/create"), `"result":`+replicaAccept("!"))
			wait.WantNext("result.content.0.text", want)
		}
		j.want(t, "a1 a2 a1 a2 b2")
		if len(j.keys) != 4 {
			t.Errorf("the idempotency keys are %v", j.keys)
		}
	})
}

func TestATaskOutlivesItsProcessWithNobodyPolling(t *testing.T) {
	for after := 11 * time.Second; after < 20*time.Second; after += 1100 * time.Millisecond {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			j := f.journaled(3)
			id := taskClient().At(f.a.site).StartTask("x")
			time.Sleep(after)
			f.a.store.set(replicaFails)
			time.Sleep(17 * time.Second)
			j.want(t, "a1 a2 b2")
			time.Sleep(2 * stepLength)
			taskClient().At(f.b.site).WantTask(id, "completed", "result.content.0.text", "abb")
		})
	}
}

// The replica that was cut off stands for one that was paused: it comes back with a step to store.
func TestARunThatWasReplacedCommitsNothing(t *testing.T) {
	for _, away := range []time.Duration{18 * time.Second, 29 * time.Second, 5 * time.Minute} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			j := f.journaled(3)
			id := taskClient().At(f.a.site).StartTask("x")
			time.Sleep(stepLength + time.Second)
			f.a.store.set(replicaFails)
			time.Sleep(away)
			// Only the log can tell it: its renewals go on failing.
			f.a.store.only("tenon:fleet:steps:")
			time.Sleep(3 * stepLength)
			f.a.store.set(replicaUp)
			time.Sleep(takeover)
			j.want(t, "a1 a2 b2 b3")
			taskClient().At(f.a.site).WantTask(id, "completed", "result.content.0.text", "abb")
			if steps := f.stored("steps:" + id); steps != 1 {
				t.Errorf("after %v, the log has %d entries, want only a fence", away, steps)
			}
		})
	}
}

func TestAPausedRunBeginsNoStep(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := new(journal)
		f.restartable(func(ctx context.Context, replica string) (string, error) {
			if replica == "a" {
				time.Sleep(taskLength)
			}
			return j.steps(ctx, replica, 1)
		})
		id := taskClient().At(f.a.site).StartTask("x")
		f.a.store.set(replicaFails)
		time.Sleep(2 * taskLength)
		f.a.store.set(replicaUp)
		time.Sleep(takeover)
		j.want(t, "b1")
		taskClient().At(f.a.site).WantTask(id, "completed", "result.content.0.text", "b")
	})
}

func TestAStepIsStoredThroughAnOutage(t *testing.T) {
	for _, landed := range []bool{false, true} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			j := f.journaled(2)
			id := taskClient().At(f.a.site).StartTask("x")
			f.a.store.breakAtSwap("tenon:fleet:steps:"+id+"/0000000000", landed)
			time.Sleep(stepLength + 2*time.Second)
			j.want(t, "a1")
			f.a.store.set(replicaUp)
			time.Sleep(2 * time.Second)
			if steps := f.stored("steps:" + id); steps != 1 {
				t.Errorf("the log has %d entries", steps)
			}
			time.Sleep(stepLength)
			taskClient().At(f.b.site).WantTask(id, "completed", "result.content.0.text", "aa")
		})
	}
}

func TestTheWorkOfStepsGrowsLinearly(t *testing.T) {
	cost := func(steps int) (operations int32) {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			f.restartable(func(ctx context.Context, replica string) (string, error) {
				sum := 0
				for step := range steps {
					n, err := mcp.Once(ctx, fmt.Sprint(step), func() (int, error) { return int(f.onces.Add(1)), nil })
					if sum += n; err != nil {
						return "", err
					}
				}
				if replica == "a" {
					<-ctx.Done()
				}
				return fmt.Sprint("sum ", sum), nil
			})
			id := taskClient().At(f.a.site).StartTask("x")
			wantQuickShutdown(t, f.a, 0)
			time.Sleep(takeover)
			taskClient().At(f.b.site).WantTask(id, "completed", "result.content.0.text", fmt.Sprint("sum ", steps*(steps+1)/2))
			operations = f.a.store.used.Load() + f.b.store.used.Load()
		})
		return operations
	}
	if small, large := cost(1000), cost(10_000); large > 10*small || large > 21_000 {
		t.Errorf("1,000 steps take %d operations of the Store, and 10,000 take %d", small, large)
	}
}

type tenantKey struct{}

func TestANewRunHasTheOriginalRequest(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		caller := &mcp.Caller{Issuer: "i", Subject: "ada", Scopes: []string{"s"}, Claims: map[string]any{
			"secret": "do not store plainly", "n": 7, "big": int64(1) << 60, "groups": []string{"g"}, "quotas": map[string]int{"a": 1},
			"roles": []map[string]any{{"level": uint8(2)}}, "since": time.Unix(5, 0).UTC(), "raw": json.Number("1.50"), "org": map[string]any{"ids": []any{1.5, nil, true}},
		}}
		type seen struct {
			Caller                      *mcp.Caller
			Version                     protocol.Version
			Caps                        protocol.ClientCapabilities
			Client, Meta, Early, Tenant string
		}
		runs := make(chan seen, 2)
		var resumed []string
		for _, n := range f.nodes {
			n.Use(mcp.RateLimit(0.001, 2), func(next mcp.Handler) mcp.Handler {
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					if id := mcp.TaskID(ctx); id != "" {
						resumed = append(resumed, req.Method+" "+req.Name+" "+id)
					}
					return next(context.WithValue(ctx, tenantKey{}, mcp.CallerFrom(ctx).Subject+"'s"), req)
				}
			})
			n.AddTools(replicaTool(mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional, Restartable: true}, func(ctx context.Context) (string, error) {
				form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
				if err != nil {
					return "", err
				}
				once, _ := mcp.Once(ctx, "early", func() (int32, error) { return f.onces.Add(1), nil })
				if ctx, err = mcp.Detach(ctx); err != nil {
					return "", err
				}
				r := mcp.RequestFrom(ctx)
				runs <- seen{mcp.CallerFrom(ctx), r.Version, r.Capabilities(), r.Client().Name, string(r.Meta("trace")), fmt.Sprint(form.Word, once), ctx.Value(tenantKey{}).(string)}
				return f.work(ctx)
			}))
		}
		f.b.site.Join(protocol.V20250618, caller).Do("ping", "") // The caller's allowance at b is used up.
		c := f.a.site.Join(protocol.V20250618, caller)
		time.Sleep(time.Hour)
		c.Meta = `"trace":"t"`
		call := c.StartCall("x")
		c.Answer(call.WantNext("method", "elicitation/create"), `"result":`+replicaAccept("early"))
		id := stillRunning(call)
		record, _ := f.opts.Store.Get(t.Context(), "tenon:fleet:task:"+id)
		wire.WantText(t, record, `"origin"`, "!plainly")
		wantQuickShutdown(t, f.a, 0)
		if first, second := <-runs, <-runs; !reflect.DeepEqual(first, second) || first.Early != "early1" || first.Caps.Elicitation == nil {
			t.Errorf("the first run had %+v, and the second %+v", first, second)
		}
		if want := []string{"tools/call x " + id}; !reflect.DeepEqual(resumed, want) {
			t.Errorf("middleware saw %q, want %q", resumed, want)
		}
	})
}

func TestAClaimThatCannotBeKeptIsRefusedAtOnce(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := f.journaled(1)
		c := f.a.site.Join(protocol.V20250618, &mcp.Caller{Subject: "ada", Claims: map[string]any{"user": &replicaForm{}}})
		c.Call("x", `{}`).WantToolError(`claim \"user\"`, "replicaForm")
		j.want(t, "")
	})
}

func TestATaskThatCannotGoOnFailsWithTheCause(t *testing.T) {
	type before struct{ Rows, Old int }
	type renamed struct{ Rows, New int }
	type grown struct{ Rows, Old, New int }
	as := func(info mcp.ToolInfo, recall func(context.Context) error) func(*replicaNode) {
		return func(n *replicaNode) {
			info.Name = "x"
			n.AddTools(taskTool(info, func(ctx context.Context) (string, error) {
				if recall != nil {
					_ = recall(ctx) // The task fails all the same.
				}
				return "went on", nil
			}))
		}
	}
	same := mcp.ToolInfo{Restartable: true}
	refusing := func(result protocol.Result, err error) func(*replicaNode) {
		return func(n *replicaNode) {
			as(same, nil)(n)
			n.Use(func(next mcp.Handler) mcp.Handler {
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					if req.Method == protocol.MethodCallTool {
						return result, err
					}
					return next(ctx, req)
				}
			})
		}
	}
	for name, test := range map[string]struct {
		equip        func(*replicaNode)
		status, want string
	}{
		"Gone":           {func(*replicaNode) {}, "failed", `tool \"x\" is gone`},
		"NotRestartable": {as(mcp.ToolInfo{}, nil), "failed", "no longer restartable"},
		"NewScope":       {as(mcp.ToolInfo{Restartable: true, Scopes: []string{"admin"}}, nil), "failed", "insufficient scope"},
		"Arguments":      {as(mcp.ToolInfo{Restartable: true, InputSchema: json.RawMessage(`{"type":"object","required":["n"]}`)}, nil), "failed", "no longer fit"},
		"OtherType":      {as(same, recall[string]), "failed", `step \"s\" no longer fits its type`},
		"RenamedField":   {as(same, recall[[]renamed]), "failed", `no field for \"/0/Old\"`},
		"NewField":       {as(same, recall[[]grown]), "completed", "went on"},
		"Revoked":        {refusing(nil, mcp.ErrUnauthorized), "failed", "sign in again"},
		"Forbidden":      {refusing(nil, jsonrpc.Errorf(mcp.CodeForbidden, "suspended")), "failed", "suspended"},
		"Answered":       {refusing(&protocol.CallToolResult{Content: []protocol.Content{protocol.Text("not today")}, IsError: true}, nil), "completed", "not today"},
		"Busy":           {refusing(nil, jsonrpc.Errorf(mcp.CodeRateLimited, "later")), "working", "taskId"},
		"Undecided":      {refusing(nil, errors.New("the rules are down")), "working", "the rules are down"},
	} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				f.restartable(func(ctx context.Context, _ string) (string, error) {
					_, _ = mcp.Once(ctx, "s", func() ([]before, error) { return []before{{1, 2}}, nil })
					return f.work(ctx)
				}, f.a)
				test.equip(f.b)
				id := taskClient().At(f.a.site).StartTask("x")
				wantQuickShutdown(t, f.a, 0)
				c := taskClient().At(f.b.site)
				c.WantTask(id, "working")
				time.Sleep(takeover)
				wire.WantText(t, c.WantTask(id, test.status), test.want)
				if time.Sleep(5 * time.Minute); name == "Undecided" {
					c.WantTask(id, "failed", "error.message", "the rules are down")
				}
			})
		})
	}
}

func recall[T any](ctx context.Context) error {
	_, err := mcp.Once(ctx, "s", func() (T, error) { panic("the step ran again") })
	return err
}

func TestAHiddenToolIsNotRestarted(t *testing.T) {
	var hidden atomic.Bool
	opts := mcp.Options{Visible: func(ctx context.Context, _ mcp.Item) bool {
		return !hidden.Load() || mcp.CallerFrom(ctx).Subject != "ada"
	}}
	replicaTest(t, opts, func(t *testing.T, f *replicaFleet) {
		j, c := f.journaled(2), taskClient().As(&mcp.Caller{Subject: "ada"})
		id := c.At(f.a.site).StartTask("x")
		hidden.Store(true)
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(takeover)
		hidden.Store(false)
		j.want(t, "a1")
		c.At(f.b.site).WantTask(id, "failed", "error.message", "~no longer open to its caller")
	})
}

func TestAReplicaThatLacksTheToolOrTheKeyLeavesTheTask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := new(journal)
		run := func(ctx context.Context, replica string) (string, error) { return j.steps(ctx, replica, 1) }
		f.restartable(run, f.a)
		id := taskClient().At(f.a.site).StartTask("x")
		wantQuickShutdown(t, f.a, time.Second)
		keys := f.opts.Keys
		f.opts.Keys = [][]byte{[]byte(strings.ToUpper(replicaKey))}
		stranger := f.add()
		f.restartable(run, stranger)
		taskClient().At(f.b.site).WantTask(id, "working")
		time.Sleep(5 * time.Second)
		f.opts.Keys = keys
		heir := f.add()
		f.restartable(run, heir)
		time.Sleep(takeover)
		taskClient().At(f.b.site).WantTask(id, "completed", "result.content.0.text", "d")

		wantQuickShutdown(t, f.b, 0)
		id = taskClient().At(heir.site).StartTask("x")
		wantQuickShutdown(t, heir, time.Second)
		time.Sleep(takeover)
		taskClient().At(stranger.site).WantTask(id, "failed", "error.message", "~Options.Keys")
	})
}

func TestATaskThatKillsItsProcessFailsAlone(t *testing.T) {
	for _, progresses := range []bool{false, true} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			died := make(chan struct{}, 1)
			var deaths atomic.Int32
			start := func() *replicaNode {
				n := f.add()
				n.AddTools(taskTool(mcp.ToolInfo{Name: "poison", Restartable: true}, func(ctx context.Context) (string, error) {
					if progresses {
						_, _ = mcp.Once(ctx, fmt.Sprint(deaths.Load()), func() (int, error) { return 0, nil })
					}
					time.Sleep(time.Second)
					deaths.Add(1)
					died <- struct{}{}
					<-ctx.Done()
					return "", ctx.Err()
				}), taskTool(mcp.ToolInfo{Name: "innocent", Restartable: true}, func(ctx context.Context) (string, error) {
					return mcp.Once(ctx, "s", func() (string, error) { return "done", sleep(ctx, stepLength) })
				}))
				return n
			}
			n := start()
			ids := map[string]string{taskClient().At(n.site).StartTask("poison"): "failed"}
			for i := 0; i < 10 && !progresses; i++ {
				ids[taskClient().At(n.site).StartTask("innocent")] = "completed"
			}
			for alive := true; alive; {
				select {
				case <-died:
					n.store.set(replicaFails)
					_ = n.Shutdown(ended(t))
					n = start()
				case <-time.After(5 * time.Minute):
					alive = false
				}
			}
			for id, status := range ids {
				if got := taskClient().At(n.site).WantTask(id, status); status == "failed" {
					wire.WantText(t, got, "MaxTaskAttempts")
				}
			}
			if want := map[bool]int32{false: 5, true: 50}[progresses]; deaths.Load() != want {
				t.Errorf("%d processes died, want %d", deaths.Load(), want)
			}
		})
	}
}

func ended(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func TestDeploysUseUpNoAttempts(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTaskAttempts: 1}}, func(t *testing.T, f *replicaFleet) {
		run := func(ctx context.Context, _ string) (string, error) { return f.work(ctx) }
		f.restartable(run, f.a)
		id, n := taskClient().At(f.a.site).StartTask("x"), f.a
		for range 12 {
			_ = n.Shutdown(ended(t)) // Even with no grace.
			n = f.add()
			f.restartable(run, n)
			time.Sleep(5 * time.Second)
		}
		time.Sleep(taskLength)
		taskClient().At(n.site).WantTask(id, "completed")
		f.wantWork(13, 0)
	})
}

func TestOnlyAToolThatSaysSoIsRestartedThroughToolSearch(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := f.journaled(3)
		for _, n := range f.nodes {
			if err := toolsearch.Install(n.Server, nil); err != nil {
				t.Fatal(err)
			}
		}
		start := func(tool string) string {
			return taskClient().At(f.a.site).Start("tools/call", `"name":"call_tool","arguments":{"name":%q}`, tool).WantNext("result.resultType", "task").Get("result.taskId")
		}
		restarted, lost := start("x"), start("long")
		time.Sleep(stepLength + time.Second)
		f.a.store.set(replicaFails)
		time.Sleep(takeover + 2*stepLength)
		j.want(t, "a1 a2 b2 b3")
		taskClient().At(f.b.site).WantTask(restarted, "completed", "result.content.0.text", "abb")
		taskClient().At(f.b.site).WantTask(lost, "failed", "error.message", "~not restarted")
	})
}

func TestStepsAreBoundedAndGiveTheirRoomBack(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 1 << 20}}, func(t *testing.T, f *replicaFleet) {
		var steps, size int
		f.restartable(func(ctx context.Context, _ string) (string, error) {
			for step := range steps {
				_, _ = mcp.Once(ctx, fmt.Sprint(step), func() (string, error) { return strings.Repeat("x", size), nil })
			}
			return "done", nil
		})
		for _, test := range []struct {
			steps, size  int
			status, want string
		}{{1, 4_000_000, "failed", "can store 4000000"}, {10_000, 500, "failed", "MaxStoredBytes"}, {39, 100_000, "completed", "done"}, {39, 100_000, "completed", "done"}} {
			steps, size = test.steps, test.size
			id := taskClient().At(f.a.site).StartTask("x")
			time.Sleep(time.Second)
			wire.WantText(t, taskClient().At(f.b.site).WantTask(id, test.status), test.want)
		}
	})
}
