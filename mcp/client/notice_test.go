package client_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/jsonx"
	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp/client"
)

const (
	waitMark = `,"_meta":{"tenon/task":"wait_for_task"}`
	notice   = `{"isError":true,"content":[{"type":"text","text":"running"}],"_meta":{"tenon/task":` +
		`{"task":{"taskId":"7","status":"working","pollIntervalMs":10},"waitTool":%q,"cancelTool":"cancel_task"}}}`
)

func listOf(marks map[string]string) func(*fake.Request) {
	var tools []string
	for name, mark := range marks {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}%s}`, name, mark))
	}
	return fake.Replies(`{"tools":[` + strings.Join(tools, ",") + `]}`)
}

func calledTools(s *fake.Server) string {
	var names []string
	for _, r := range s.Got("tools/call") {
		name, _ := jsonx.String(r.Param("name"))
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func TestWhichToolANoticeLeadsTo(t *testing.T) {
	for name, test := range map[string]struct {
		named  string
		listed map[string]string
		rounds int
		want   string
	}{
		"marked":               {"await", map[string]string{"await": waitMark}, 0, "b_t await"},
		"left out of the list": {"wait_for_task", nil, 0, "b_t wait_for_task"},
		"renamed by a proxy":   {"wait_for_task", map[string]string{"wait_for_task": "", "a_wait_for_task": waitMark, "b_wait_for_task": waitMark}, 0, "b_t b_wait_for_task"},
		"another tool":         {"wait_for_task", map[string]string{"wait_for_task": ""}, 0, "b_t"},
		"an unlisted tool":     {"delete", nil, 0, "b_t"},
		"for a proxy":          {"await", map[string]string{"await": waitMark}, -1, "b_t"},
	} {
		t.Run(name, func(t *testing.T) {
			c, s := scripted(t, modern, client.Options{MaxRounds: test.rounds}, fake.Script{"tools/list": listOf(test.listed), "tools/call": func(r *fake.Request) {
				if string(r.Param("arguments")) == `{"task_id":"7"}` {
					r.Reply(done)
				} else {
					r.Reply(fmt.Sprintf(notice, test.named))
				}
			}})
			result, err := c.CallTool(t.Context(), "b_t", nil, nil)
			if got := calledTools(s); err != nil || got != test.want || result.IsError != (got == "b_t") {
				t.Errorf("called %q, and got %v, %v", got, result, err)
			}
		})
	}
}

func TestAWaitGoesOnAfterADeploy(t *testing.T) {
	t.Parallel() // The client pauses after each failure.
	for name, fail := range map[string]func(*fake.Request){
		"expired session": func(r *fake.Request) { r.W.WriteHeader(http.StatusNotFound) },
		"bad gateway":     func(r *fake.Request) { r.W.WriteHeader(http.StatusBadGateway) },
		"lost connection": func(*fake.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replies := make(chan func(*fake.Request), 3)
			replies <- fake.Replies(fmt.Sprintf(notice, "wait_for_task"))
			replies <- fail
			replies <- fake.Replies(done)
			c, s := scripted(t, legacy, client.Options{}, fake.Script{
				"tools/list": listOf(map[string]string{"wait_for_task": waitMark}), "tools/call": func(r *fake.Request) { (<-replies)(r) },
			})
			if got := text(t, c, "t", nil); got != "done" || calledTools(s) != "t wait_for_task wait_for_task" {
				t.Errorf("got %q after %q", got, calledTools(s))
			}
		})
	}
}
