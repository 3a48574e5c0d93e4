package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestACallIsNotAlsoRestartedAfterAWriteThatSeemedToFail(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := f.journaled(10)
		c := f.a.site.Join(protocol.V20250618, nil)
		call := c.StartCall("x")
		f.a.store.breakAtSwap("tenon:fleet:task:", true)
		time.Sleep(75 * time.Second)
		f.a.store.set(replicaUp)
		time.Sleep(3 * time.Minute)
		waitFor(c, stillRunning(call)).WantNext("result.content.0.text", "aaaaaaaaaa")
		j.want(t, "a1 a2 a3 a4 a5 a6 a7 a8 a9 a10")
	})
}

func TestATaskBecomesRestartableAfterAnOutageAtItsStart(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := f.journaled(7)
		c := f.a.site.Join(protocol.V20250618, nil)
		call := c.StartCall("x")
		f.a.store.breakAtSwap("tenon:fleet:steps:", false)
		id := stillRunning(call)
		f.a.store.set(replicaUp)
		time.Sleep(3500 * time.Millisecond)
		wantQuickShutdown(t, f.a, time.Second)
		waitFor(c.At(f.b.site), id).WantNext("result.content.0.text", "aaaabbb")
		j.want(t, "a1 a2 a3 a4 a5 b5 b6 b7")
	})
}

func TestATaskBecomesRestartableBeforeItWaitsForAnAnswer(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := new(journal)
		for i, n := range f.nodes {
			n.AddTools(replicaTool(mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional, Restartable: true}, func(ctx context.Context) (string, error) {
				_, _ = mcp.Once(ctx, "early", func() (bool, error) { return true, nil })
				ctx, _ = mcp.Detach(ctx)
				time.Sleep(time.Second)
				if _, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?"); err != nil {
					return "", err
				}
				return j.steps(ctx, string(rune('a'+i)), 2)
			}))
		}
		time.Sleep(3 * time.Second)
		c := taskClient().At(f.a.site)
		f.a.store.breakAtSwap("tenon:fleet:steps:", false)
		id := c.StartTask("x")
		f.a.store.set(replicaUp)
		time.Sleep(takeover)
		c.AnswerTask(id, "q", `{"action":"accept","content":{"word":"w"}}`).WantNext("result.resultType", "complete")
		time.Sleep(stepLength + stepLength/2)
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(taskLength)
		c.At(f.b.site).WantTask(id, "completed", "result.content.0.text", "ab")
	})
}

// The old replica dies after it has written a large result, and before the task's record.
func TestTheResultIsThatOfTheRunThatEndedTheTask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.restartable(func(ctx context.Context, replica string) (string, error) {
			time.Sleep(time.Second)
			if replica == "a" {
				return "", fmt.Errorf("a failed: %s", strings.Repeat("a", 5000))
			}
			return strings.Repeat(replica, 9000), nil
		})
		time.Sleep(3 * time.Second)
		id := taskClient().At(f.a.site).StartTask("x")
		f.a.store.breakAtSwap("tenon:fleet:task:"+id+"-result", true)
		time.Sleep(time.Minute)
		m := taskClient().At(f.b.site).WantTask(id, "completed")
		if got := m.Get("result.content.0.text"); got[0] != 'b' {
			t.Errorf("b ended the task, and its result is %.20s, isError %s", got, m.Get("result.isError"))
		}
	})
}

func TestStepsThatCannotBeStoredLeaveNothingAndLoseNoCall(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 8 << 20}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "big"}, func(context.Context) (string, error) { return strings.Repeat("x", 4<<20), nil }))
		var id string
		size := 5 << 20
		step := func(ctx context.Context, key string, n int) (string, error) {
			return mcp.Once(ctx, key, func() (string, error) { return strings.Repeat("r", n), nil })
		}
		f.tools(replicaTool(mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional, Restartable: true}, func(ctx context.Context) (string, error) {
			_, _ = step(ctx, "small", 1<<20)
			_, _ = step(ctx, "early", size)
			ctx, _ = mcp.Detach(ctx)
			id = mcp.TaskID(ctx)
			return f.work(ctx)
		}), taskTool(mcp.ToolInfo{Name: "quick", Restartable: true}, func(ctx context.Context) (string, error) { return step(ctx, "late", size) }))
		ada := &mcp.Caller{Subject: "ada"}
		c := f.a.site.Join(protocol.V20250618, ada)
		waitFor(c, stillRunning(c.StartCall("x"))).WantNext("result.content.0.text", "done") // A step is too large.
		tooLarge := id
		c.Call("quick", `{}`).Want(200, -32603, "can store 4000000")

		for size = 1; size < 3; size++ {
			taskClient().As(ada).At(f.a.site).StartTask("big")
			synctest.Wait()
		}
		c.StartCall("x").WantNext("result.content.0.text", "done") // The quota has no room for a task.
		if left := f.stored("steps:"+tooLarge) + f.stored("steps:"+id); left != 0 {
			t.Errorf("%d entries are left", left)
		}
	})
}

func TestAFullQuotaDoesNotStrandATask(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 1 << 20}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "big"}, func(context.Context) (string, error) { return strings.Repeat("x", 600<<10), nil }))
		f.journaled(3)
		c := taskClient().As(&mcp.Caller{Subject: "ada"})
		id := c.At(f.a.site).StartTask("x")
		for range 2 {
			c.At(f.b.site).StartTask("big")
			synctest.Wait()
		}
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(time.Hour)
		c.At(f.b.site).WantTask(id, "completed")
	})
}

func TestANewRunKnowsOfAQuestionThatWasRefused(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := new(journal)
		f.restartable(func(ctx context.Context, replica string) (string, error) {
			if _, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?"); errors.Is(err, mcp.ErrPending) {
				return "", err
			}
			return j.steps(ctx, replica, 6)
		})
		c := f.a.site.Join(protocol.V20250618, nil)
		call := c.StartCall("x")
		c.Answer(call.WantNext("method", "elicitation/create"), `"error":{"code":-32601,"message":"no"}`)
		id := stillRunning(call)
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(time.Hour)
		taskClient().At(f.b.site).WantTask(id, "completed")
	})
}

func TestAnOlderReplicaLeavesATaskToANewerOne(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		type newer struct {
			Format string `json:"format,omitempty"`
		}
		info := mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional, Restartable: true}
		tool := mcp.NewTool(info, func(ctx context.Context, _ newer) (string, error) {
			ctx, _ = mcp.Detach(ctx)
			return f.work(ctx)
		})
		f.a.AddTools(tool)
		f.b.AddTools(taskTool(info, f.work))
		time.Sleep(3 * time.Second)
		id := taskClient().At(f.a.site).Call("x", `{"format":"csv"}`).Result("taskId")
		wantQuickShutdown(t, f.a, time.Second)
		time.Sleep(5 * time.Second)
		f.add().AddTools(tool)
		time.Sleep(takeover + taskLength)
		taskClient().At(f.b.site).WantTask(id, "completed")
	})
}

func TestAServerThatDoesNotServeYetTakesUpNoTask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		tool := taskTool(mcp.ToolInfo{Name: "x", Restartable: true}, f.work)
		f.a.AddTools(tool)
		id := taskClient().At(f.a.site).StartTask("x")
		wantQuickShutdown(t, f.a, 0)
		srv := mcp.NewServer("fleet", "1.0.0", &f.opts)
		defer func() { _ = srv.Shutdown(ended(t)) }()
		srv.AddTools(tool)
		if err := srv.CheckTask(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		time.Sleep(taskLength)
		f.wantWork(1, 0)
		transport.NewHTTPHandler(srv, nil)
		time.Sleep(3 * time.Second)
		f.wantWork(2, 1)
	})
}

func TestATaskThatItsClientWasRefusedIsNotRestarted(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		j := f.journaled(1)
		f.a.store.breakAtSwap("tenon:fleet:task:", true)
		taskClient().At(f.a.site).StartCall("x").WantNext("error.code", "-31503")
		time.Sleep(5 * time.Second)
		f.a.store.set(replicaUp)
		time.Sleep(taskLength)
		j.want(t, "")
	})
}

// hourLong returns a restartable tool with no steps.
func (f *replicaFleet) hourLong() mcp.Tool {
	return taskTool(mcp.ToolInfo{Name: "x", Restartable: true}, func(ctx context.Context) (string, error) {
		f.running.Add(1)
		defer f.running.Add(-1)
		return "done", sleep(ctx, time.Hour)
	})
}

func TestTasksThatOnlyStoodByAreSoonCleared(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		tool := f.hourLong()
		n := f.a
		n.AddTools(tool)
		var ids []string
		for range 10 {
			ids = append(ids, taskClient().At(n.site).StartTask("x"))
		}
		for _, wait := range []time.Duration{takeover, takeover, takeover, 3 * time.Minute, takeover} {
			n.store.set(replicaFails)
			_ = n.Shutdown(ended(t))
			n = f.add()
			n.AddTools(tool)
			for began := time.Now(); f.running.Load() < 10 || time.Since(began) < time.Second; time.Sleep(time.Second / 2) {
				if time.Since(began) > wait {
					t.Fatalf("%d tasks run after %v", f.running.Load(), wait)
				}
			}
			if wait > takeover {
				time.Sleep(takeover) // The last of them is cleared too.
			}
		}
		taskClient().At(n.site).WantTask(ids[0], "working")
	})
}

func TestAFirstRecoveryDoesNotWaitForALastAttempt(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		tool := f.hourLong()
		n := f.a
		n.AddTools(tool)
		taskClient().At(n.site).StartTask("x")
		for death := 1; death <= 4; death++ {
			for synctest.Wait(); f.running.Load() == 0; synctest.Wait() {
				time.Sleep(time.Second / 10)
			}
			if time.Sleep(3 * time.Minute); death == 4 {
				time.Sleep(4 * time.Second) // Its lease then ends after that of the first task.
				taskClient().At(n.site).StartTask("x")
			}
			synctest.Wait()
			n.store.set(replicaFails)
			_ = n.Shutdown(ended(t))
			n = f.add()
			n.AddTools(tool)
		}
		if time.Sleep(takeover); f.running.Load() != 2 {
			t.Errorf("%d tasks run, want both", f.running.Load())
		}
	})
}
