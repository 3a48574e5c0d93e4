package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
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

// drop breaks a stream, and returns the id of its last event.
func drop(r *wire.Exchange) string {
	r.Ready()
	r.HangUp()
	return r.LastEventID
}

func TestResumeIsOptInAndLegacy(t *testing.T) {
	for window, version := range map[time.Duration]protocol.Version{0: protocol.V20251125, replicaWindow: protocol.V20260728} {
		replicaTest(t, mcp.Options{ResumeWindow: window}, func(t *testing.T, f *replicaFleet) {
			f.tools(replicaCounter(1, ""))
			c := replicaModern()
			if window == 0 {
				c = replicaLegacy(f.a, version)
			}
			call := c.At(f.a.site).StartCall("count")
			call.WantNext("params.progress", "1")
			if call.WantNext("result.content", "~done"); call.LastEventID != "" {
				t.Errorf("%s with a window of %v has the event id %q", version, window, call.LastEventID)
			}
		})
	}
}

func TestResumeOnAnyReplica(t *testing.T) {
	for _, version := range protocol.Versions()[1:] {
		t.Run(string(version), func(t *testing.T) {
			replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
				f.tools(replicaCounter(9, ""))
				c := replicaLegacy(f.a, version)
				stream := c.At(f.a.site).StartCall("count")
				id := fmt.Sprint(c.LastID())
				c.At(f.a.site).StartCall("count") // Its events belong to another stream.
				for step := 1; step <= 9; step++ {
					stream.WantNext("params.progress", fmt.Sprint(step))
					if step%3 == 1 {
						stream.HangUp()
						time.Sleep(250 * time.Millisecond)
						stream = c.At(f.nodes[step%2].site).Resume(stream.LastEventID)
					}
				}
				beforeLast := stream.LastEventID
				stream.WantNext("id", id, "result.content", "~done")
				stream.WantEnd()

				time.Sleep(replicaWindow - time.Second)
				c.At(f.b.site).Resume(beforeLast).WantNext("id", id, "result.content", "~done")
				time.Sleep(time.Second)
				c.At(f.b.site).Resume(beforeLast).WantStatus(http.StatusBadRequest).WantNext("error.message", "~expired")
			})
		})
	}
}

func TestResumeASilentCallAndAQuestion(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, protocol.V20251125)
		primed := drop(c.At(f.a.site).StartCall("slow"))
		time.Sleep(taskLength - time.Second) // Longer than the window.
		c.At(f.b.site).Resume(primed).WantNext("result.content", "~done")

		call := c.At(f.a.site).StartCall("ask")
		stream := c.At(f.b.site).Resume(strings.TrimSuffix(drop(call), "1") + "0")
		c.At(f.b.site).Answer(stream.WantNext("method", "elicitation/create"), `"result":`+replicaAccept("yes"))
		stream.WantNext("result.content", "~word yes")

		stream = c.At(f.b.site).Resume(drop(c.At(f.a.site).StartCall("slow"))).WantStatus(http.StatusOK)
		c.At(f.b.site).Cancel(c.LastID())
		stream.WantEnd()
	})
}

func TestResumeIsBounded(t *testing.T) {
	for _, test := range []struct{ steps, size, kept int }{{100, 0, 63}, {4, 100 << 10, 2}, {4, 300 << 10, 0}} {
		replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
			f.tools(replicaCounter(test.steps, strings.Repeat("x", test.size)))
			c := replicaLegacy(f.a, protocol.V20251125)
			primed := drop(c.At(f.a.site).StartCall("count"))
			time.Sleep(11 * time.Second)
			stream := c.At(f.b.site).Resume(primed)
			for step := test.steps - test.kept + 1; step <= test.steps; step++ {
				stream.WantNext("params.progress", fmt.Sprint(step))
			}
			stream.WantNext("result.content", "~done")
		})
	}
}

func TestResumeRefusesWhatIsNotTheSessions(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c, other := replicaLegacy(f.a, protocol.V20251125), replicaLegacy(f.a, protocol.V20251125)
		primed := drop(c.At(f.a.site).StartCall("slow"))
		other.At(f.b.site).Resume(primed).WantStatus(http.StatusBadRequest)
		stream := strings.TrimSuffix(primed, "-0")
		for _, id := range []string{"1", "-", stream, stream + "--1", stream + "-x", strings.Repeat("A", 5000) + "-0"} {
			c.At(f.b.site).Resume(id).WantStatus(http.StatusBadRequest).WantNext("error.message", "~Last-Event-ID")
		}
		c.At(f.b.site).Resume(primed).WantStatus(http.StatusOK).WantNext("result.content", "~done")
		c.At(f.b.site).Resume(stream+"-2").WantStatus(http.StatusBadRequest).WantNext("error.message", "~Last-Event-ID")
	})
}

func TestResumeTellsOfADeadReplica(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, protocol.V20251125)
		primed := drop(c.At(f.a.site).StartCall("slow"))
		f.a.store.set(replicaFails)
		replicaWithin(t, replicaWindow+2*time.Second, func() {
			c.At(f.b.site).Resume(primed).WantNext("id", fmt.Sprint(c.LastID()), "error.message", "~replica that ran the request has stopped")
		})
	})
}

func TestResumeACallThatEndedInAnOutage(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, protocol.V20251125)
		primed := drop(c.At(f.a.site).StartCall("slow"))
		time.Sleep(taskLength - time.Second)
		f.setStore(replicaFails)
		c.At(f.b.site).Resume(primed).WantStatus(http.StatusServiceUnavailable)
		time.Sleep(5 * time.Second)
		f.setStore(replicaUp)
		c.At(f.b.site).Resume(primed).WantNext("result.content", "~done")
	})
}

func TestResumeTheSessionsOwnStream(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, protocol.V20251125)
		c.At(f.b.site).Start("resources/subscribe", replicaURIParams).WantNext("result", "{}")
		primed := drop(c.At(f.a.site).Send(http.MethodGet, ""))
		f.a.ResourceUpdated(replicaURI)
		if heard := fmt.Sprint(c.At(f.b.site).Resume(primed).Ready()); !strings.Contains(heard, replicaURI) || !strings.Contains(heard, replicaChanged) {
			t.Errorf("heard %s", heard)
		}
	})
}

func TestResumeAndTasksNeedNoStoreOption(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		srv := mcp.NewServer("alone", "1.0.0", &mcp.Options{ResumeWindow: replicaWindow})
		f.equip(srv)
		alone := &replicaNode{Server: srv, site: serve(t, srv)}
		legacy, c := replicaLegacy(alone, protocol.V20251125), taskClient()
		done, cancelled := c.At(alone.site).StartTask("long"), c.At(alone.site).StartTask("long")
		c.At(alone.site).Task("cancel", cancelled).WantNext("error", "")
		f.wantWork(2, 1)
		legacy.At(alone.site).Resume(drop(legacy.At(alone.site).StartCall("slow"))).WantNext("result.content", "~done")
		c.At(alone.site).WantTask(done, "completed")
	})
}

func TestResumedStreamRidesOutAnOutage(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, protocol.V20251125)
		stream := c.At(f.b.site).Resume(drop(c.At(f.a.site).StartCall("slow"))).WantStatus(http.StatusOK)
		f.setStore(replicaFails)
		time.Sleep(replicaWindow + time.Second)
		f.b.store.set(replicaUp)
		time.Sleep(time.Second)
		f.a.store.set(replicaUp)
		stream.WantNext("result.content", "~done")
	})
}

func TestResumeAfterAnEventThatIsNotStoredYet(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: replicaWindow}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaCounter(2, ""))
		c := replicaLegacy(f.a, protocol.V20251125)
		call := c.At(f.a.site).StartCall("count").WantStatus(http.StatusOK)
		f.a.store.set(replicaDropsCommands)
		call.WantNext("params.progress", "1")
		f.a.store.set(replicaUp)
		stream := c.At(f.b.site).Resume(drop(call)).WantStatus(http.StatusOK)
		stream.WantNext("params.progress", "2")
		stream.WantNext("result.content", "~done")
	})
}
