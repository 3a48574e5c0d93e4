package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
)

func TestTaskKeepsItsEndThroughAnOutagePastItsTimeout(t *testing.T) {
	replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		f.tools(taskTool(mcp.ToolInfo{Name: "inTime", Timeout: taskLength + time.Millisecond}, f.work),
			taskTool(mcp.ToolInfo{Name: "late", Timeout: taskLength - time.Millisecond}, f.work))
		c := taskClient(t)
		late := c.start(f.a, "late")
		var inTime []string
		for range 10 { // Whichever of the result and the timeout is seen first.
			inTime = append(inTime, c.start(f.a, "inTime"))
		}
		time.Sleep(taskLength - 4*time.Second)
		f.setStore(fault)
		time.Sleep(time.Minute)
		f.setStore(replicaUp)
		time.Sleep(10 * time.Second)
		for _, id := range inTime {
			c.wantTask(f.b, id, "completed", "result.content", "~done")
		}
		c.wantTask(f.b, late, "failed", "error.code", "-31504")
	})
}

func TestTaskRunsOnceWhenTheStoreFailsDuringItsUpdate(t *testing.T) {
	for name, landed := range map[string]bool{"Written": true, "NotWritten": false} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{Limits: mcp.Limits{MaxTasks: 1}}, func(t *testing.T, f *replicaFleet) {
				c := taskClient(t)
				id := c.start(f.a, "ask")
				f.setStore(replicaUp)
				f.b.store.breakAtSwap("tenon:fleet:task:"+id, landed)
				c.update(f.b, id, "q", "yes").status(http.StatusServiceUnavailable)
				time.Sleep(5 * time.Second)
				c.update(f.a, id, "q", "yes").want("error", "")
				f.setStore(replicaUp)
				time.Sleep(time.Minute)
				c.wantTask(f.a, id, "completed", "result.content", "~once 1, word yes")
				f.wantWork(2, 0)
				c.start(f.b, "long") // Its place is free.
			})
		})
	}
}

func TestTaskEndsInAFullMemoryStore(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return strings.Repeat("x", 1<<20), nil
		}))
		c := taskClient(t)
		id := c.start(f.a, "x")
		ballast := make([]byte, 64<<20)
		for n, size := 0, len(ballast); size > 0; n++ {
			if _, err := f.opts.Store.Swap(t.Context(), fmt.Sprint("tenon:fleet:task:", n), nil, ballast[:size], time.Hour); err != nil {
				size /= 2
			}
		}
		c.call(f.a, "x").status(http.StatusServiceUnavailable).want("error.message", "~the memory store is full")
		time.Sleep(2 * time.Second)
		c.wantTask(f.b, id, "failed", "error.message", "~the memory store is full")
	})
}

func TestTaskFollowerIsNotHeldUpByAHungStore(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		var ids []string
		for range 20 {
			ids = append(ids, c.start(f.a, "ask"))
		}
		stream := c.listen(f.b, `{"toolsListChanged":true,"taskIds":["`+strings.Join(ids, `","`)+`"]}`)
		stream.ready()
		f.setStore(replicaHangs)
		time.Sleep(6 * time.Second)
		f.b.ListChanged(mcp.KindTool)
		replicaWithin(t, 3*time.Second, func() { stream.want("method", replicaChanged) })
	})
}

func TestTaskLostBeforeItsFollowerHeardOfIt(t *testing.T) {
	replicaTest(t, mcp.Options{Limits: mcp.Limits{TaskTTL: time.Minute}}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		id := c.start(f.a, "ask")
		f.setStore(replicaSlow)
		time.Sleep(time.Minute - 50*time.Millisecond)
		c.listen(f.b, taskFilter(id)).want("params.taskId", id, "params.status", "failed", "params.error.message", "~expired")
	})
}

func TestReplicaStreamOpenedInABriefOutageGetsItsSubscriptions(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(t, f.a, "2025-11-25")
		c.request(f.b, "resources/subscribe", replicaURIParams).want("result", "{}")
		f.a.store.set(replicaDropsCommands)
		stream := c.do(f.a, http.MethodGet, "").status(http.StatusOK)
		f.a.store.set(replicaUp)
		time.Sleep(3 * time.Second)
		if !slices.ContainsFunc(stream.ready(), func(m replicaJSON) bool { return m.at("params.uri") == replicaURI }) {
			t.Error("the client was not told to read the resource again")
		}
		f.b.ResourceUpdated(replicaURI)
		stream.want("params.uri", replicaURI)
	})
}
