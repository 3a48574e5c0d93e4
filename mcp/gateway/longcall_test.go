package gateway_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

func TestEndAccessCancelsLongCallsAtTheUpstream(t *testing.T) {
	inFakeTime(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, _ := endless(t, mcp.Limits{})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: inBubbleAs(t, srv, "gateway"), Version: upstream})
		for _, name := range []string{"ada", "bo"} {
			begin(t, model(as(t.Context(), name), t, g.Server(), caller), "up__work")
		}
		if err := g.Server().EndAccess(t.Context(), mcp.Callers{Subject: "ada"}); err != nil {
			t.Fatal(err)
		}
		tasks, err := srv.Tasks(t.Context(), mcp.Callers{Subject: "gateway"})
		if err != nil || len(tasks) != 2 {
			t.Fatal(tasks, err)
		}
		statuses := []protocol.TaskStatus{tasks[0].Status, tasks[1].Status}
		slices.Sort(statuses)
		wantEqual(t, fmt.Sprint(statuses), "[cancelled working]")
	})
}

func TestAnUnknownTaskHasTheIDThatTheCallerSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := model(t.Context(), t, start(t, gateway.Options{}, inMemory(t, "up", slow(t, ""))).Server(), modern)
		for _, tool := range []string{"up__wait_for_task", "up__cancel_task"} {
			wantEqual(t, said(t.Context(), c, tool, map[string]string{"task_id": "up__GONE"}), `isError: task "up__GONE" is unknown, or has expired`)
		}
	})
}
