package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func replicaOutages(t *testing.T, opts mcp.Options, test func(*testing.T, *replicaFleet, replicaFault)) {
	for _, fault := range []replicaFault{replicaFails, replicaHangs} {
		t.Run(string(fault), func(t *testing.T) {
			replicaTest(t, opts, func(t *testing.T, f *replicaFleet) { test(t, f, fault) })
		})
	}
}

// replicaWithin measures on the fake clock.
func replicaWithin(t *testing.T, limit time.Duration, f func()) {
	t.Helper()
	start := time.Now()
	if f(); time.Since(start) > limit {
		t.Errorf("it took %v, want at most %v", time.Since(start), limit)
	}
}

func taskFilter(id string) string { return fmt.Sprintf(`{"taskIds":[%q]}`, id) }

func TestTaskFailsWithItsReplica(t *testing.T) {
	replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		c := taskClient(t)
		finished, waiting := c.start(f.a, "long"), c.start(f.a, "ask")
		time.Sleep(taskLength)
		polled, followed := c.start(f.a, "long"), c.start(f.a, "long")
		stream := c.listen(f.b, taskFilter(followed))
		stream.want("params.status", "working")
		time.Sleep(3*time.Second + time.Millisecond)
		f.a.store.set(fault)

		replicaWithin(t, 20*time.Second, func() {
			time.Sleep(15 * time.Second)
			c.wantTask(f.b, polled, "failed", "error.code", "-32603", "statusMessage", "~the replica that ran the task stopped")
			stream.want("params.status", "failed", "params.error.message", "~not restarted")
		})
		c.wantTask(f.b, finished, "completed", "result.content", "~done")
		c.update(f.b, waiting, "q", "yes").want("error", "")
		c.wantTask(f.b, waiting, "completed", "result.content", "~once 1, word yes")

		// A replica that was only cut off stops the work, and leaves the verdict.
		f.a.store.set(replicaUp)
		time.Sleep(6 * time.Second)
		f.wantWork(5, 0)
		time.Sleep(time.Hour)
		c.wantTask(f.a, polled, "failed")
		f.wantWork(5, 0)
	})
}

func TestTaskRidesOutAnOutage(t *testing.T) {
	replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		c := taskClient(t)
		ending := c.start(f.a, "long")
		stream := c.listen(f.b, taskFilter(ending))
		stream.want("params.status", "working")
		time.Sleep(taskLength - time.Second)
		dying := f.add()
		going, orphan := c.start(f.a, "long"), c.start(dying, "long")
		f.setStore(fault)
		time.Sleep(30 * time.Second) // Longer than a lease.
		f.a.store.set(replicaUp)
		f.b.store.set(replicaUp)
		for range 10 {
			c.wantTask(f.b, going, "working")
			time.Sleep(time.Second)
		}
		c.wantTask(f.b, orphan, "failed")
		for m := stream.next(); m.at("params.status") != "completed"; m = stream.next() {
			m.want(t, "params.status", "working")
		}
		time.Sleep(taskLength)
		c.wantTask(f.b, going, "completed")
	})
}

func TestTaskLearnsOfACancellationThatItMissed(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		id := c.start(f.a, "long")
		f.a.store.set(replicaFails)
		c.task(f.b, "cancel", id).want("error", "")
		f.wantWork(1, 1)
		f.a.store.set(replicaUp)
		time.Sleep(3 * time.Second)
		f.wantWork(1, 0)
	})
}

func TestTaskLostByTheStore(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		id := c.start(f.a, "long")
		stream := c.listen(f.b, taskFilter(id))
		created := stream.want("params.status", "working").at("params.createdAt")
		f.replaceStore()
		time.Sleep(3 * time.Second)
		f.wantWork(1, 0)
		c.task(f.b, "get", id).want("error.code", "-32602")
		stream.want("params.status", "failed", "params.taskId", id, "params.createdAt", created, "params.error.message", "~lost")
		time.Sleep(time.Minute)
		if more := stream.ready(); more != nil {
			t.Errorf("after the end: %s", more)
		}
	})
}

func TestTaskAndShutdown(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient(t)
		inTime := c.start(f.a, "long")
		time.Sleep(taskLength / 2)
		tooLate, waiting := c.start(f.a, "long"), c.start(f.a, "ask")
		stream := c.listen(f.b, taskFilter(tooLate))
		stream.want("params.status", "working")
		grace, cancel := context.WithTimeout(t.Context(), taskLength*3/4)
		defer cancel()
		if err := f.a.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown: %v", err)
		}
		replicaWithin(t, 0, func() { stream.want("params.status", "failed", "params.error.message", "~shut down") })
		c.wantTask(f.b, inTime, "completed")
		c.update(f.a, waiting, "q", "refused").status(http.StatusServiceUnavailable)
		c.update(f.b, waiting, "q", "yes").want("error", "")
		c.wantTask(f.b, waiting, "completed", "result.content", "~word yes")
	})
}

func TestTaskResultThatTheStoreHasNoRoomFor(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(context.Context) (string, error) { return strings.Repeat("x", 1<<20), nil }))
		if _, err := f.opts.Store.Swap(t.Context(), "tenon:fleet:task:ballast", nil, make([]byte, 127<<20), time.Minute); err != nil {
			t.Fatal(err)
		}
		c := taskClient(t)
		id := c.start(f.a, "x")
		time.Sleep(time.Second)
		c.wantTask(f.b, id, "failed", "error.message", "~the memory store is full")
		time.Sleep(time.Minute)
		c.wantTask(f.b, c.start(f.a, "x"), "completed")
	})
}

func TestReplicaPlainCallsGoOnInAnOutage(t *testing.T) {
	replicaOutages(t, mcp.Options{ResumeWindow: time.Minute}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		modern, legacy := replicaModern(t), replicaLegacy(t, f.a, protocol.V20251125)
		posts, connection := replicaSSE(t, f.a, f.b)
		f.setStore(fault)
		for range 20 {
			replicaWithin(t, 0, func() { modern.call(f.b, "log").want("result.content", "~done") })
			replicaWithin(t, 500*time.Millisecond, func() { legacy.call(f.b, "log").want("result.content", "~done") })
			replicaWithin(t, 500*time.Millisecond, func() {
				posts.call(f.a, "log")
				connection.want("result.content", "~done")
			})
			time.Sleep(time.Second)
		}
		replicaLegacy(t, f.a, protocol.V20250326).call(f.b, "long").want("result.content", "~done")
	})
}

func TestReplicaFailsClearlyInAnOutage(t *testing.T) {
	replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		c, legacy := taskClient(t), replicaLegacy(t, f.a, protocol.V20251125)
		posts, _ := replicaSSE(t, f.a, f.b)
		id, call := c.start(f.a, "ask"), legacy.call(f.a, "ask")
		question := call.want("method", "elicitation/create")
		f.setStore(fault)
		replicaWithin(t, 3500*time.Millisecond, func() {
			for _, refused := range []*replicaResponse{
				c.call(f.b, "long"), c.task(f.b, "get", id), c.task(f.b, "cancel", id), c.update(f.b, id, "q", "yes"),
				c.request(f.b, "subscriptions/listen", `{"notifications":`+taskFilter(id)+`}`),
				legacy.request(f.b, "logging/setLevel", `{"level":"debug"}`), legacy.request(f.b, "resources/subscribe", replicaURIParams),
				legacy.do(f.b, http.MethodDelete, ""), legacy.answer(f.b, question, "lost"), posts.call(f.b, "plain"),
			} {
				refused.status(http.StatusServiceUnavailable).want("error.code", "-31503", "error.message", "the server cannot reach its store")
				if refused.header.Get("Retry-After") != "1" {
					t.Errorf("headers: %v", refused.header)
				}
			}
		})
		legacy.cancelLast(f.b).status(http.StatusServiceUnavailable)
		f.wantWork(2, 0)

		f.setStore(replicaUp)
		time.Sleep(6 * time.Second)
		legacy.answer(f.b, question, "yes").status(http.StatusAccepted)
		call.want("result.content", "~word yes")
		c.wantTask(f.b, id, "input_required")
	})
}

func TestReplicaRefreshesSubscribersAfterAnOutage(t *testing.T) {
	for name, outage := range map[string]func(*replicaFleet){
		"Publisher":  func(f *replicaFleet) { f.b.store.set(replicaFails) },
		"Subscriber": func(f *replicaFleet) { f.a.store.set(replicaFails) },
		"Hung":       func(f *replicaFleet) { f.setStore(replicaHangs) },
		"DataLost":   func(f *replicaFleet) { f.replaceStore(); f.setStore(replicaFails) },
	} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				legacy := replicaLegacy(t, f.a, protocol.V20251125)
				legacy.request(f.b, "resources/subscribe", replicaURIParams).want("result", "{}")
				posts, connection := replicaSSE(t, f.a, f.b)
				posts.request(f.b, "resources/subscribe", replicaURIParams)
				connection.want("result", "{}")
				streams := []*replicaResponse{legacy.do(f.a, http.MethodGet, "").status(http.StatusOK), connection, replicaModern(t).listen(f.a, replicaFilter)}

				outage(f)
				replicaWithin(t, 0, func() { f.b.ResourceUpdated(replicaURI) })
				time.Sleep(2 * time.Minute)
				f.setStore(replicaUp)
				time.Sleep(6 * time.Second)
				for i, stream := range streams {
					var heard []string
					for _, m := range stream.ready() {
						heard = append(heard, m.at("method")+m.at("params.uri"))
					}
					if !slices.Contains(heard, replicaUpdated+replicaURI) || !slices.Contains(heard, replicaChanged) {
						t.Errorf("client %d heard %q", i, heard)
					}
				}
				f.b.ResourceUpdated(replicaURI)
				for _, stream := range streams {
					stream.want("method", replicaUpdated)
				}
				posts.call(f.b, "plain").status(http.StatusAccepted)
				connection.want("result.content", "~done")
			})
		})
	}
}

func TestReplicaStartsInAnOutage(t *testing.T) {
	for _, fault := range []replicaFault{replicaFails, replicaHangs} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			var late *replicaNode
			f.startWith = fault
			replicaWithin(t, 3*time.Second, func() { late = f.add() })
			stream := replicaModern(t).listen(late, `{"resourceSubscriptions":["`+replicaURI+`"]}`)
			f.a.ResourceUpdated(replicaURI)
			late.store.set(replicaUp)
			stream.want("method", replicaUpdated)
		})
	}
}

func TestReplicaCatchesUpOnSessions(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		deleted, subscribed := replicaLegacy(t, f.a, protocol.V20251125), replicaLegacy(t, f.a, protocol.V20251125)
		ending, going := deleted.do(f.a, http.MethodGet, "").status(http.StatusOK), subscribed.do(f.a, http.MethodGet, "").status(http.StatusOK)
		f.a.store.set(replicaFails)
		deleted.do(f.b, http.MethodDelete, "").status(http.StatusNoContent)
		subscribed.request(f.b, "resources/subscribe", replicaURIParams).want("result", "{}")
		deleted.call(f.a, "plain").status(http.StatusOK) // An id is no credential.
		f.a.store.set(replicaUp)
		for ending.next() != "" {
		}
		deleted.call(f.a, "plain").status(http.StatusNotFound)
		for m := going.next(); m.at("method") != replicaUpdated; m = going.next() {
			m.want(t, "method", "~list_changed")
		}
	})
}

func TestReplicaThatDiesTakesItsSSEConnections(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c, _ := replicaSSE(t, f.a, f.b)
		f.a.store.set(replicaFails)
		time.Sleep(time.Minute)
		c.call(f.b, "plain").status(http.StatusNotFound)
	})
}
