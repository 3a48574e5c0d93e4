package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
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
		c := taskClient(t)
		const call = `"name":"x","arguments":{"n":9007199254740993}`
		state := c.request(f.a, "tools/call", "{"+call+"}").want("result.resultType", "input_required", "result.taskId", "").at("result.requestState")
		id := c.request(f.b, "tools/call", fmt.Sprintf(`{%s,"requestState":%q,"inputResponses":{"q":%s}}`, call, state, replicaAccept("first"))).
			want("result.resultType", "task", "result.requestState", "").at("result.taskId")

		time.Sleep(time.Hour) // Longer than a lease, or the time for an answer outside a task.
		c.wantTask(f.a, id, "input_required", "inputRequests.after.params.message", "And now?", "inputRequests.q", "")
		c.update(f.a, id, "after", "second").want("result.resultType", "complete")
		c.wantTask(f.b, id, "completed", "result.content", "~tools/call x 9007199254740993, once 1, word first, second")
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
		c := taskClient(t)
		id := c.start(f.a, "x")
		c.wantTask(f.b, id, "input_required", "inputRequests.q.method", "elicitation/create", "inputRequests.r.method", "elicitation/create")
		for _, malformed := range []string{`null`, `[]`, `{"q":1}`, `{"q":` + replicaAccept("lost") + `,"r":{"action":"shrug"}}`} {
			c.request(f.a, "tasks/update", fmt.Sprintf(`{"taskId":%q,"inputResponses":%s}`, id, malformed)).want("error.code", "-32602")
		}
		for _, answer := range [][2]string{{"unknown", "ignored"}, {"q", "one"}, {"q", "ignored"}} {
			c.update(f.b, id, answer[0], answer[1]).want("error", "")
		}
		c.wantTask(f.a, id, "input_required", "inputRequests.q", "", "inputRequests.r.method", "elicitation/create")
		f.wantWork(1, 0)
		c.update(f.a, id, "r", "two").want("error", "")
		c.wantTask(f.b, id, "completed", "result.content", "~once 1, word one two")
	})
}

func TestTaskNeverReusesAKey(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxRounds: 3}}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(ctx context.Context) (string, error) {
			_, err := mcp.Elicit[replicaForm](ctx, "q", fmt.Sprint("Price ", f.runs.Add(1)))
			return "", err
		}))
		c := taskClient(t)
		id := c.start(f.a, "x")
		for i, key := range []string{"q", "q~2", "q~3"} {
			c.wantTask(f.b, id, "input_required", "inputRequests."+key+".params.message", fmt.Sprint("Price ", i+1))
			c.update(f.nodes[i%2], id, key, "yes").want("error", "")
			c.update(f.a, id, key, "again").want("error", "")
		}
		c.wantTask(f.b, id, "failed", "error.message", "~Limits.MaxRounds")
	})
}

func TestTaskDeclinedQuestionFailsClosed(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		for _, answer := range []string{`{"action":"decline"}`, `{"action":"cancel"}`, `{"action":"accept","content":{}}`} {
			id := c.start(f.a, "ask")
			c.wantTask(f.b, id, "input_required")
			c.request(f.b, "tasks/update", fmt.Sprintf(`{"taskId":%q,"inputResponses":{"q":%s}}`, id, answer)).want("error", "")
			c.wantTask(f.a, id, "completed", "result.isError", "true")
		}
	})
}

func TestTaskRunsOnceForRacingAnswers(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTasks: 1}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		id := c.start(f.a, "ask")
		f.setStore(replicaSlow)
		for _, reply := range []*replicaResponse{c.update(f.a, id, "q", "yes"), c.update(f.b, id, "q", "yes")} {
			reply.want("error", "")
		}
		time.Sleep(time.Second)
		c.wantTask(f.a, id, "completed", "result.content", "~once 1, word yes")
		f.wantWork(2, 0)
		c.start(f.a, "long") // The loser gave its place back.
		c.start(f.b, "long")
	})
}

func TestTaskSurvivesAClientThatHangsUpOnItsUpdate(t *testing.T) {
	for patience := 50 * time.Millisecond; patience < 700*time.Millisecond; patience += 100 * time.Millisecond {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			c := taskClient(t)
			id := c.start(f.a, "ask")
			f.setStore(replicaSlow)
			time.AfterFunc(patience, c.update(f.b, id, "q", "yes").hangUp)
			time.Sleep(time.Second)
			c.update(f.a, id, "q", "yes").want("error", "")
			time.Sleep(time.Second)
			c.wantTask(f.a, id, "completed", "result.content", "~word yes")
			f.wantWork(2, 0)
		})
	}
}

func TestTaskWaitsForAReplicaThatCanRunIt(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.a.AddTools(taskTool(mcp.ToolInfo{Name: "x"}, f.ask))
		c := taskClient(t)
		id := c.start(f.a, "x")
		c.update(f.b, id, "q", "yes").want("error.code", "-32602", "error.message", `~"x"`)
		f.b.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "x", Tasks: mcp.TasksOptional}, func(context.Context, replicaForm) (string, error) { return "", nil }))
		c.update(f.b, id, "q", "yes").want("error.code", "-32602", "error.message", "~no longer fit")
		c.update(f.a, id, "q", "yes").want("error", "")
		c.wantTask(f.b, id, "completed", "result.content", "~word yes")
	})
}
