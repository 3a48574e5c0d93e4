package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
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
		c := taskClient()
		finished, waiting := c.At(f.a.site).StartTask("long"), c.At(f.a.site).StartTask("ask")
		time.Sleep(taskLength)
		polled, followed := c.At(f.a.site).StartTask("long"), c.At(f.a.site).StartTask("long")
		stream := c.At(f.b.site).Listen(taskFilter(followed))
		stream.WantNext("params.status", "working")
		time.Sleep(3*time.Second + time.Millisecond)
		f.a.store.set(fault)

		replicaWithin(t, 20*time.Second, func() {
			time.Sleep(15 * time.Second)
			c.At(f.b.site).WantTask(polled, "failed", "error.code", "-32603", "statusMessage", "~the replica that ran the task stopped")
			stream.WantNext("params.status", "failed", "params.error.message", "~not restarted")
		})
		c.At(f.b.site).WantTask(finished, "completed", "result.content", "~done")
		c.At(f.b.site).AnswerTask(waiting, "q", replicaAccept("yes")).WantNext("error", "")
		c.At(f.b.site).WantTask(waiting, "completed", "result.content", "~once 1, word yes")

		// A replica that was only cut off stops the work, and leaves the verdict.
		f.a.store.set(replicaUp)
		time.Sleep(6 * time.Second)
		f.wantWork(5, 0)
		time.Sleep(time.Hour)
		c.At(f.a.site).WantTask(polled, "failed")
		f.wantWork(5, 0)
	})
}

func TestTaskRidesOutAnOutage(t *testing.T) {
	replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		c := taskClient()
		ending := c.At(f.a.site).StartTask("long")
		stream := c.At(f.b.site).Listen(taskFilter(ending))
		stream.WantNext("params.status", "working")
		time.Sleep(taskLength - time.Second)
		dying := f.add()
		going, orphan := c.At(f.a.site).StartTask("long"), c.At(dying.site).StartTask("long")
		f.setStore(fault)
		time.Sleep(30 * time.Second) // Longer than a lease.
		f.a.store.set(replicaUp)
		f.b.store.set(replicaUp)
		for range 10 {
			c.At(f.b.site).WantTask(going, "working")
			time.Sleep(time.Second)
		}
		c.At(f.b.site).WantTask(orphan, "failed")
		for m := stream.Next(); m.Get("params.status") != "completed"; m = stream.Next() {
			m.WantFields("params.status", "working")
		}
		time.Sleep(taskLength)
		c.At(f.b.site).WantTask(going, "completed")
	})
}

func TestTaskLearnsOfACancellationThatItMissed(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		id := c.At(f.a.site).StartTask("long")
		f.a.store.set(replicaFails)
		c.At(f.b.site).Task("cancel", id).WantNext("error", "")
		f.wantWork(1, 1)
		f.a.store.set(replicaUp)
		time.Sleep(3 * time.Second)
		f.wantWork(1, 0)
	})
}

func TestTaskLostByTheStore(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		id := c.At(f.a.site).StartTask("long")
		stream := c.At(f.b.site).Listen(taskFilter(id))
		created := stream.WantNext("params.status", "working").Get("params.createdAt")
		f.replaceStore()
		time.Sleep(3 * time.Second)
		f.wantWork(1, 0)
		c.At(f.b.site).Task("get", id).WantNext("error.code", "-32602")
		stream.WantNext("params.status", "failed", "params.taskId", id, "params.createdAt", created, "params.error.message", "~lost")
		time.Sleep(time.Minute)
		if more := stream.Ready(); more != nil {
			t.Errorf("after the end: %s", more)
		}
	})
}

func TestTaskAndShutdown(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c := taskClient()
		inTime := c.At(f.a.site).StartTask("long")
		time.Sleep(taskLength / 2)
		tooLate, waiting := c.At(f.a.site).StartTask("long"), c.At(f.a.site).StartTask("ask")
		stream := c.At(f.b.site).Listen(taskFilter(tooLate))
		stream.WantNext("params.status", "working")
		grace, cancel := context.WithTimeout(t.Context(), taskLength*3/4)
		defer cancel()
		if err := f.a.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown: %v", err)
		}
		replicaWithin(t, 0, func() { stream.WantNext("params.status", "failed", "params.error.message", "~shut down") })
		c.At(f.b.site).WantTask(inTime, "completed")
		c.At(f.a.site).AnswerTask(waiting, "q", replicaAccept("refused")).WantStatus(http.StatusServiceUnavailable)
		c.At(f.b.site).AnswerTask(waiting, "q", replicaAccept("yes")).WantNext("error", "")
		c.At(f.b.site).WantTask(waiting, "completed", "result.content", "~word yes")
	})
}

func TestTaskResultThatTheStoreHasNoRoomFor(t *testing.T) {
	testenv.Large(t)
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "x"}, func(context.Context) (string, error) { return strings.Repeat("x", 1<<20), nil }))
		if _, err := f.opts.Store.Swap(t.Context(), "tenon:fleet:task:ballast", nil, make([]byte, 127<<20), time.Minute); err != nil {
			t.Fatal(err)
		}
		c := taskClient()
		id := c.At(f.a.site).StartTask("x")
		time.Sleep(time.Second)
		synctest.Wait()
		c.At(f.b.site).WantTask(id, "working", "statusMessage", "~waiting for room")
		time.Sleep(70 * time.Second)
		c.At(f.b.site).WantTask(id, "completed", "result.content.0.text", strings.Repeat("x", 1<<20))
		c.At(f.b.site).WantTask(c.At(f.a.site).StartTask("x"), "completed")
	})
}

func TestReplicaPlainCallsGoOnInAnOutage(t *testing.T) {
	replicaOutages(t, mcp.Options{ResumeWindow: time.Minute}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		modern, legacy := replicaModern(), replicaLegacy(f.a, protocol.V20251125)
		posts, connection := replicaSSE(f.a, f.b)
		f.setStore(fault)
		for range 20 {
			replicaWithin(t, 0, func() { modern.At(f.b.site).StartCall("log").WantNext("result.content", "~done") })
			replicaWithin(t, 500*time.Millisecond, func() { legacy.At(f.b.site).StartCall("log").WantNext("result.content", "~done") })
			replicaWithin(t, 500*time.Millisecond, func() {
				posts.At(f.a.site).StartCall("log")
				connection.WantNext("result.content", "~done")
			})
			time.Sleep(time.Second)
		}
		replicaLegacy(f.a, protocol.V20250326).At(f.b.site).StartCall("long").WantNext("result.content", "~done")
	})
}

func TestReplicaFailsClearlyInAnOutage(t *testing.T) {
	replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
		c, legacy := taskClient(), replicaLegacy(f.a, protocol.V20251125)
		posts, _ := replicaSSE(f.a, f.b)
		id, call := c.At(f.a.site).StartTask("ask"), legacy.At(f.a.site).StartCall("ask")
		question := call.WantNext("method", "elicitation/create")
		f.setStore(fault)
		replicaWithin(t, 3500*time.Millisecond, func() {
			for _, refused := range []*wire.Exchange{
				c.At(f.b.site).StartCall("long"), c.At(f.b.site).Task("get", id), c.At(f.b.site).Task("cancel", id), c.At(f.b.site).AnswerTask(id, "q", replicaAccept("yes")),
				c.At(f.b.site).Start("subscriptions/listen", `"notifications":%s`, taskFilter(id)),
				legacy.At(f.b.site).Start("logging/setLevel", `"level":"debug"`), legacy.At(f.b.site).Start("resources/subscribe", replicaURIParams),
				legacy.At(f.b.site).Send(http.MethodDelete, ""), legacy.At(f.b.site).Answer(question, `"result":`+replicaAccept("lost")), posts.At(f.b.site).StartCall("plain"),
			} {
				refused.WantStatus(http.StatusServiceUnavailable).WantNext("error.code", "-31503", "error.message", "the server cannot reach its store")
				if refused.Header().Get("Retry-After") != "1" {
					t.Errorf("headers: %v", refused.Header())
				}
			}
		})
		legacy.At(f.b.site).Cancel(legacy.LastID()).WantStatus(http.StatusServiceUnavailable)
		f.wantWork(2, 0)

		f.setStore(replicaUp)
		time.Sleep(6 * time.Second)
		legacy.At(f.b.site).Answer(question, `"result":`+replicaAccept("yes")).WantStatus(http.StatusAccepted)
		call.WantNext("result.content", "~word yes")
		c.At(f.b.site).WantTask(id, "input_required")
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
				legacy := replicaLegacy(f.a, protocol.V20251125)
				legacy.At(f.b.site).Start("resources/subscribe", replicaURIParams).WantNext("result", "{}")
				posts, connection := replicaSSE(f.a, f.b)
				posts.At(f.b.site).Start("resources/subscribe", replicaURIParams)
				connection.WantNext("result", "{}")
				streams := []*wire.Exchange{legacy.At(f.a.site).Send(http.MethodGet, "").WantStatus(http.StatusOK), connection, replicaModern().At(f.a.site).Listen(replicaFilter)}

				outage(f)
				replicaWithin(t, 0, func() { f.b.ResourceUpdated(replicaURI) })
				time.Sleep(2 * time.Minute)
				f.setStore(replicaUp)
				time.Sleep(6 * time.Second)
				for i, stream := range streams {
					var heard []string
					for _, m := range stream.Ready() {
						heard = append(heard, m.Get("method")+m.Get("params.uri"))
					}
					if !slices.Contains(heard, replicaUpdated+replicaURI) || !slices.Contains(heard, replicaChanged) {
						t.Errorf("client %d heard %q", i, heard)
					}
				}
				f.b.ResourceUpdated(replicaURI)
				for _, stream := range streams {
					stream.WantNext("method", replicaUpdated)
				}
				posts.At(f.b.site).StartCall("plain").WantStatus(http.StatusAccepted)
				connection.WantNext("result.content", "~done")
			})
		})
	}
}

func TestReplicaStartsInAnOutage(t *testing.T) {
	for _, fault := range []replicaFault{replicaFails, replicaHangs} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			var late *replicaNode
			f.startWith = fault
			replicaWithin(t, 0, func() {
				late = f.add()
				replicaModern().At(late.site).StartCall("plain").WantStatus(http.StatusOK)
			})
			stream := replicaModern().At(late.site).Listen(`{"resourceSubscriptions":["` + replicaURI + `"]}`)
			f.a.ResourceUpdated(replicaURI)
			late.store.set(replicaUp)
			stream.WantNext("method", replicaUpdated)
		})
	}
}

// A slowSubscriber takes a second to subscribe.
type slowSubscriber struct{ mcp.Store }

func (s slowSubscriber) Subscribe(ctx context.Context, topic string) (<-chan []byte, error) {
	time.Sleep(time.Second)
	return s.Store.Subscribe(ctx, topic)
}

func TestANewReplicaMissesNothingWhileItSubscribes(t *testing.T) {
	replicaTest(t, mcp.Options{Store: slowSubscriber{mcp.NewMemoryStore()}}, func(t *testing.T, f *replicaFleet) {
		time.Sleep(2 * time.Second)
		late := f.add()
		c := replicaClient(protocol.V20250618).At(late.site)
		stream := c.OpenSSE()
		c.At(f.a.site).Start("ping", "").WantStatus(http.StatusAccepted)
		stream.WantNext("result", "{}")
	})
}

func TestReplicaCatchesUpOnSessions(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		deleted, subscribed := replicaLegacy(f.a, protocol.V20251125), replicaLegacy(f.a, protocol.V20251125)
		ending, going := deleted.At(f.a.site).Send(http.MethodGet, "").WantStatus(http.StatusOK), subscribed.At(f.a.site).Send(http.MethodGet, "").WantStatus(http.StatusOK)
		f.a.store.set(replicaFails)
		deleted.At(f.b.site).Send(http.MethodDelete, "").WantStatus(http.StatusNoContent)
		subscribed.At(f.b.site).Start("resources/subscribe", replicaURIParams).WantNext("result", "{}")
		deleted.At(f.a.site).StartCall("plain").WantStatus(http.StatusOK) // An id is no credential.
		f.a.store.set(replicaUp)
		for ending.Next().Data != "" {
		}
		deleted.At(f.a.site).StartCall("plain").WantStatus(http.StatusNotFound)
		for m := going.Next(); m.Get("method") != replicaUpdated; m = going.Next() {
			m.WantFields("method", "~list_changed")
		}
	})
}

func TestReplicaThatDiesTakesItsSSEConnections(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c, _ := replicaSSE(f.a, f.b)
		f.a.store.set(replicaFails)
		time.Sleep(time.Minute)
		c.At(f.b.site).StartCall("plain").WantStatus(http.StatusNotFound)
	})
}
