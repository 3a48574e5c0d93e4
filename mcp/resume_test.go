package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const replicaWindow = 30 * time.Second

// replicaCounter reports progress ten times a second.
func replicaCounter(steps int, message string) mcp.Tool {
	return replicaTool(mcp.ToolInfo{Name: "count"}, func(ctx context.Context) (string, error) {
		for i := range steps {
			time.Sleep(time.Second / 10)
			mcp.Progress(ctx, float64(i+1), 0, message)
		}
		return "done", nil
	})
}

func (c *replicaClient) resume(to *replicaNode, lastEvent string) *replicaResponse {
	return c.do(to, http.MethodGet, "", "Last-Event-ID", lastEvent)
}

// drop breaks a stream, and returns the id of its last event.
func (r *replicaResponse) drop() string {
	r.ready()
	r.hangUp()
	return r.lastID
}

func TestResumeIsOptInAndLegacy(t *testing.T) {
	for window, version := range map[time.Duration]protocol.Version{0: protocol.V20251125, replicaWindow: protocol.V20260728} {
		replicaTest(t, mcp.Options{ResumeWindow: window}, func(t *testing.T, f *replicaFleet) {
			f.tools(replicaCounter(1, ""))
			c := replicaModern(t)
			if window == 0 {
				c = replicaLegacy(t, f.a, version)
			}
			call := c.call(f.a, "count")
			call.want("params.progress", "1")
			if call.want("result.content", "~done"); call.lastID != "" {
				t.Errorf("%s with a window of %v has the event id %q", version, window, call.lastID)
			}
		})
	}
}

func TestResumeOnAnyReplica(t *testing.T) {
	for _, version := range protocol.Versions()[1:] {
		t.Run(string(version), func(t *testing.T) {
			replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
				f.tools(replicaCounter(9, ""))
				c := replicaLegacy(t, f.a, version)
				stream := c.call(f.a, "count")
				id := fmt.Sprint(c.lastRequest)
				c.call(f.a, "count") // Its events belong to another stream.
				for step := 1; step <= 9; step++ {
					stream.want("params.progress", fmt.Sprint(step))
					if step%3 == 1 {
						stream.hangUp()
						time.Sleep(250 * time.Millisecond)
						stream = c.resume(f.nodes[step%2], stream.lastID)
					}
				}
				beforeLast := stream.lastID
				stream.want("id", id, "result.content", "~done")
				stream.wantEnd()

				time.Sleep(replicaWindow - time.Second)
				c.resume(f.b, beforeLast).want("id", id, "result.content", "~done")
				time.Sleep(time.Second)
				c.resume(f.b, beforeLast).status(http.StatusBadRequest).want("error.message", "~expired")
			})
		})
	}
}

func TestResumeASilentCallAndAQuestion(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(t, f.a, protocol.V20251125)
		primed := c.call(f.a, "slow").drop()
		time.Sleep(taskLength - time.Second) // Longer than the window.
		c.resume(f.b, primed).want("result.content", "~done")

		call := c.call(f.a, "ask")
		stream := c.resume(f.b, strings.TrimSuffix(call.drop(), "1")+"0")
		c.answer(f.b, stream.want("method", "elicitation/create"), "yes")
		stream.want("result.content", "~word yes")

		stream = c.resume(f.b, c.call(f.a, "slow").drop()).status(http.StatusOK)
		c.cancelLast(f.b)
		stream.wantEnd()
	})
}

func TestResumeIsBounded(t *testing.T) {
	for _, test := range []struct{ steps, size, kept int }{{100, 0, 63}, {4, 100 << 10, 2}, {4, 300 << 10, 0}} {
		replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
			f.tools(replicaCounter(test.steps, strings.Repeat("x", test.size)))
			c := replicaLegacy(t, f.a, protocol.V20251125)
			primed := c.call(f.a, "count").drop()
			time.Sleep(11 * time.Second)
			stream := c.resume(f.b, primed)
			for step := test.steps - test.kept + 1; step <= test.steps; step++ {
				stream.want("params.progress", fmt.Sprint(step))
			}
			stream.want("result.content", "~done")
		})
	}
}

func TestResumeRefusesWhatIsNotTheSessions(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c, other := replicaLegacy(t, f.a, protocol.V20251125), replicaLegacy(t, f.a, protocol.V20251125)
		primed := c.call(f.a, "slow").drop()
		other.resume(f.b, primed).status(http.StatusBadRequest)
		stream := strings.TrimSuffix(primed, "-0")
		for _, id := range []string{"1", "-", stream, stream + "--1", stream + "-x", strings.Repeat("A", 5000) + "-0"} {
			c.resume(f.b, id).status(http.StatusBadRequest).want("error.message", "~Last-Event-ID")
		}
		c.resume(f.b, primed).status(http.StatusOK).want("result.content", "~done")
		c.resume(f.b, stream+"-2").status(http.StatusBadRequest).want("error.message", "~Last-Event-ID")
	})
}

func TestResumeTellsOfADeadReplica(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(t, f.a, protocol.V20251125)
		primed := c.call(f.a, "slow").drop()
		f.a.store.set(replicaFails)
		replicaWithin(t, replicaWindow+2*time.Second, func() {
			c.resume(f.b, primed).want("id", fmt.Sprint(c.lastRequest), "error.message", "~replica that ran the request has stopped")
		})
	})
}

func TestResumeACallThatEndedInAnOutage(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(t, f.a, protocol.V20251125)
		primed := c.call(f.a, "slow").drop()
		time.Sleep(taskLength - time.Second)
		f.setStore(replicaFails)
		c.resume(f.b, primed).status(http.StatusServiceUnavailable)
		time.Sleep(5 * time.Second)
		f.setStore(replicaUp)
		c.resume(f.b, primed).want("result.content", "~done")
	})
}

func TestResumeTheSessionsOwnStream(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(t, f.a, protocol.V20251125)
		c.request(f.b, "resources/subscribe", replicaURIParams).want("result", "{}")
		primed := c.do(f.a, http.MethodGet, "").drop()
		f.a.ResourceUpdated(replicaURI)
		if heard := fmt.Sprint(c.resume(f.b, primed).ready()); !strings.Contains(heard, replicaURI) || !strings.Contains(heard, replicaChanged) {
			t.Errorf("heard %s", heard)
		}
	})
}

func TestResumeAndTasksNeedNoStoreOption(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		srv := mcp.NewServer("alone", "1.0.0", &mcp.Options{ResumeWindow: replicaWindow})
		f.equip(srv)
		alone := &replicaNode{Server: srv, handler: transport.NewHTTPHandler(srv, nil)}
		legacy, c := replicaLegacy(t, alone, protocol.V20251125), taskClient(t)
		done, cancelled := c.start(alone, "long"), c.start(alone, "long")
		c.task(alone, "cancel", cancelled).want("error", "")
		f.wantWork(2, 1)
		legacy.resume(alone, legacy.call(alone, "slow").drop()).want("result.content", "~done")
		c.wantTask(alone, done, "completed")
	})
}

func TestResumedStreamRidesOutAnOutage(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(t, f.a, protocol.V20251125)
		stream := c.resume(f.b, c.call(f.a, "slow").drop()).status(http.StatusOK)
		f.setStore(replicaFails)
		time.Sleep(replicaWindow + time.Second)
		f.b.store.set(replicaUp)
		time.Sleep(time.Second)
		f.a.store.set(replicaUp)
		stream.want("result.content", "~done")
	})
}

func TestResumeAfterAnEventThatIsNotStoredYet(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaCounter(2, ""))
		c := replicaLegacy(t, f.a, protocol.V20251125)
		call := c.call(f.a, "count").status(http.StatusOK)
		f.a.store.set(replicaDropsCommands)
		call.want("params.progress", "1")
		f.a.store.set(replicaUp)
		stream := c.resume(f.b, call.drop()).status(http.StatusOK)
		stream.want("params.progress", "2")
		stream.want("result.content", "~done")
	})
}
