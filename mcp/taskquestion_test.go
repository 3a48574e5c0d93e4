package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestTaskQuestionsBeforeAndAfterDetach(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(mcp.NewTool(mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional}, func(ctx context.Context, in struct {
			N int64 `json:"n"`
		}) (string, error) {
			before, err := f.ask(ctx)
			if err != nil {
				return "", err
			}
			if ctx, err = mcp.Detach(ctx); err != nil {
				return "", err
			}
			after, err := mcp.Elicit[replicaForm](ctx, "after", "And now?")
			request := mcp.RequestFrom(ctx)
			return fmt.Sprint(request.Method, " ", request.Name, " ", in.N, ", ", before, ", ", after.Word), err
		}))
		c := taskClient()
		const call = `"name":"x","arguments":{"n":9007199254740993}`
		state := c.At(f.a.site).Start("tools/call", call).WantNext("result.resultType", "input_required", "result.taskId", "").Get("result.requestState")
		id := c.At(f.b.site).Start("tools/call", `%s,"requestState":%q,"inputResponses":{"q":%s}`, call, state, replicaAccept("first")).
			WantNext("result.resultType", "task", "result.requestState", "").Get("result.taskId")

		time.Sleep(time.Hour) // Longer than a lease, or the time for an answer outside a task.
		c.At(f.a.site).WantTask(id, "input_required", "inputRequests.after.params.message", "And now?", "inputRequests.q", "")
		c.At(f.a.site).AnswerTask(id, "after", replicaAccept("second")).WantNext("result.resultType", "complete")
		c.At(f.b.site).WantTask(id, "completed", "result.content", "~tools/call x 9007199254740993, once 1, word first, second")
		f.wantWork(3, 0)
	})
}

func TestTaskTakesPartialAnswers(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(ctx context.Context) (string, error) {
			first, err1 := f.ask(ctx)
			second, err2 := mcp.Elicit[replicaForm](ctx, "r", "Another?")
			return first + " " + second.Word, errors.Join(err1, err2)
		}))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		c.At(f.b.site).WantTask(id, "input_required", "inputRequests.q.method", "elicitation/create", "inputRequests.r.method", "elicitation/create")
		for _, malformed := range []string{`null`, `[1]`, `{"q":1}`, `{"q":` + replicaAccept("lost") + `,"r":{"action":"shrug"}}`} {
			c.At(f.a.site).Start("tasks/update", `"taskId":%q,"inputResponses":%s`, id, malformed).WantNext("error.code", "-32602")
		}
		for _, answer := range [][2]string{{"unknown", "ignored"}, {"q", "one"}, {"q", "ignored"}} {
			c.At(f.b.site).AnswerTask(id, answer[0], replicaAccept(answer[1])).WantNext("error", "")
		}
		c.At(f.a.site).WantTask(id, "input_required", "inputRequests.q", "", "inputRequests.r.method", "elicitation/create")
		f.wantWork(1, 0)
		c.At(f.a.site).AnswerTask(id, "r", replicaAccept("two")).WantNext("error", "")
		c.At(f.b.site).WantTask(id, "completed", "result.content", "~once 1, word one two")
	})
}

func TestTaskRefusesAnswersPastTheLimitAndGoesOn(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, askTwice))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		for _, round := range []struct {
			key           string
			refused, fits int
		}{{"first", 270_000, 200_000}, {"second", 70_000, 50_000}} {
			c.At(f.b.site).WantTask(id, "input_required")
			c.At(f.a.site).AnswerTask(id, round.key, answerOfLength(round.refused)).WantNext("error.code", "-32602", "error.message", "~Limits.MaxAnswerBytes")
			c.At(f.b.site).AnswerTask(id, round.key, answerOfLength(round.fits)).WantNext("error", "")
		}
		c.At(f.a.site).WantTask(id, "completed", "result.content.0.text", "200000 50000")
	})
}

func TestTaskDoesNotWaitWithMoreThanItMayKeep(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		asksAfter := func(name string, kept, asked int) mcp.Tool {
			return taskTool(mcp.ToolInfo{Name: name}, func(ctx context.Context) (string, error) {
				_, err := mcp.Once(ctx, "step", func() (string, error) { return strings.Repeat("x", kept), nil })
				if err == nil {
					_, err = mcp.Elicit[replicaForm](ctx, "q", strings.Repeat("x", asked))
				}
				return "", err
			})
		}
		f.tools(taskTool(mcp.ToolInfo{Name: "early"}, askTwice), asksAfter("fits", 500_000, 500_000), asksAfter("step", 1_100_000, 1), asksAfter("question", 1, 1_100_000))
		c := taskClient().At(f.a.site)
		early := c.Start("tools/call", `"name":"early","inputResponses":{"first":%s}`, answerOfLength(270_000)).WantNext("result.resultType", "task")
		for _, id := range []string{early.Get("result.taskId"), c.StartTask("step"), c.StartTask("question")} {
			c.WantTask(id, "failed", "error.message", "~Limits.MaxAnswerBytes")
		}
		c.WantTask(c.StartTask("fits"), "input_required")
	})
}

func TestTaskThatWasStoredUnderAHigherLimitGoesOn(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxAnswerBytes: -1}}, func(t *testing.T, f *replicaFleet) {
		f.opts.Limits.MaxAnswerBytes = 0
		strict := f.add()
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, askTwice))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		c.At(f.a.site).WantTask(id, "input_required")
		c.At(f.a.site).AnswerTask(id, "first", answerOfLength(1_000_000)).WantNext("error", "")
		c.At(strict.site).WantTask(id, "input_required")
		c.At(strict.site).AnswerTask(id, "second", answerOfLength(270_000)).WantNext("error.code", "-32602")
		c.At(strict.site).AnswerTask(id, "second", answerOfLength(5)).WantNext("error", "")
		c.At(strict.site).WantTask(id, "completed", "result.content.0.text", "1000000 5")
	})
}

func TestTaskNeverReusesAKey(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxRounds: 3}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(ctx context.Context) (string, error) {
			_, err := mcp.Elicit[replicaForm](ctx, "q", fmt.Sprint("Price ", f.runs.Add(1)))
			return "", err
		}))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		for i, key := range []string{"q", "q~2", "q~3"} {
			c.At(f.b.site).WantTask(id, "input_required", "inputRequests."+key+".params.message", fmt.Sprint("Price ", i+1))
			c.At(f.nodes[i%2].site).AnswerTask(id, key, replicaAccept("yes")).WantNext("error", "")
			c.At(f.a.site).AnswerTask(id, key, replicaAccept("again")).WantNext("error", "")
		}
		c.At(f.b.site).WantTask(id, "failed", "error.message", "~Limits.MaxRounds")
	})
}

func TestTaskDeclinedQuestionFailsClosed(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		for _, answer := range []string{`{"action":"decline"}`, `{"action":"cancel"}`, `{"action":"accept","content":{}}`} {
			id := c.At(f.a.site).StartTask("ask")
			c.At(f.b.site).WantTask(id, "input_required")
			c.At(f.b.site).Start("tasks/update", `"taskId":%q,"inputResponses":{"q":%s}`, id, answer).WantNext("error", "")
			c.At(f.a.site).WantTask(id, "completed", "result.isError", "true")
		}
	})
}

func TestTaskRunsOnceForRacingAnswers(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTasks: 1}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		id := c.At(f.a.site).StartTask("ask")
		f.setStore(replicaSlow)
		for _, reply := range []*wire.Exchange{c.At(f.a.site).AnswerTask(id, "q", replicaAccept("yes")), c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes"))} {
			reply.WantNext("error", "")
		}
		time.Sleep(time.Second)
		c.At(f.a.site).WantTask(id, "completed", "result.content", "~once 1, word yes")
		f.wantWork(2, 0)
		c.At(f.a.site).StartTask("long") // The loser gave its place back.
		c.At(f.b.site).StartTask("long")
	})
}

func TestTaskSurvivesAClientThatHangsUpOnItsUpdate(t *testing.T) {
	for patience := 50 * time.Millisecond; patience < 700*time.Millisecond; patience += 100 * time.Millisecond {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			c := taskClient()
			id := c.At(f.a.site).StartTask("ask")
			f.setStore(replicaSlow)
			time.AfterFunc(patience, c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes")).HangUp)
			time.Sleep(time.Second)
			c.At(f.a.site).AnswerTask(id, "q", replicaAccept("yes")).WantNext("error", "")
			time.Sleep(time.Second)
			c.At(f.a.site).WantTask(id, "completed", "result.content", "~word yes")
			f.wantWork(2, 0)
		})
	}
}

func TestTaskWaitsForAReplicaThatCanRunIt(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.a.AddTools(taskTool(mcp.ToolInfo{Name: "x"}, f.ask))
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes")).WantNext("error.code", "-32602", "error.message", `~"x"`)
		f.b.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional}, func(context.Context, replicaForm) (string, error) { return "", nil }))
		c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes")).WantNext("error.code", "-32602", "error.message", "~no longer fit")
		c.At(f.a.site).AnswerTask(id, "q", replicaAccept("yes")).WantNext("error", "")
		c.At(f.b.site).WantTask(id, "completed", "result.content", "~word yes")
	})
}

func askTwice(ctx context.Context) (string, error) {
	first, err := mcp.Elicit[replicaForm](ctx, "first", "Which word?")
	if err != nil {
		return "", err
	}
	second, err := mcp.Elicit[replicaForm](ctx, "second", "And then?")
	return fmt.Sprint(len(first.Word), len(second.Word)), err
}

func answerOfLength(n int) string { return replicaAccept(strings.Repeat("x", n)) }

func TestAnswersThatAreSentTwiceGiveOneIdempotencyKey(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaTool(mcp.ToolInfo{Name: "pay"}, func(ctx context.Context) (string, error) {
			if _, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?"); err != nil {
				return "", err
			}
			return mcp.Once(ctx, "pay", func() (string, error) { return mcp.IdempotencyKey(ctx, "pay"), nil })
		}))
		c := f.a.site.Join(protocol.V20260728, nil)
		state := c.Call("pay", `{}`).Result("requestState")
		again := func() string {
			return c.Do("tools/call", `"name":"pay","arguments":{},"requestState":%q,"inputResponses":{"q":%s}`, state, replicaAccept("x")).ToolText()
		}
		if a, b := again(), again(); a != b {
			t.Errorf("keys differ: %s %s", a, b)
		}
	})
}
