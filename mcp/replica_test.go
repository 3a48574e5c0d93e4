package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	replicaURIParams = `{"uri":"` + replicaURI + `"}`
	replicaFilter    = `{"toolsListChanged":true,"resourceSubscriptions":["` + replicaURI + `"]}`
	replicaUpdated   = "notifications/resources/updated"
	replicaChanged   = "notifications/tools/list_changed"
)

func TestReplicaStoreNeedsKeys(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "Options.Store needs Options.Keys") {
			t.Errorf("panic: %s", got)
		}
	}()
	mcp.NewServer("fleet", "1.0.0", &mcp.Options{Store: mcp.NewMemoryStore()})
}

func TestReplicaPlainModernCallLeavesTheStoreAlone(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: time.Minute}, func(t *testing.T, f *replicaFleet) {
		before, c := f.a.store.used.Load(), replicaModern(t)
		c.request(f.a, "tools/list", "{}").want("result.tools", "~plain")
		c.call(f.a, "log").want("result.content", "~done")
		state := c.call(f.b, "ask").want("result.resultType", "input_required").at("result.requestState")
		c.request(f.a, "tools/call", fmt.Sprintf(`{"name":"ask","requestState":%q,"inputResponses":{"q":%s}}`, state, replicaAccept("yes"))).
			want("result.content", "~once 1, word yes")
		if synctest.Wait(); f.a.store.used.Load() != before {
			t.Error("the Store was used")
		}
	})
}

func TestReplicaSessions(t *testing.T) {
	for _, version := range protocol.Versions()[1:] {
		t.Run(string(version), func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				c, other := replicaLegacy(t, f.a, version), replicaLegacy(t, f.a, version)
				c.call(f.b, "log").want("result.content", "~done")
				c.request(f.a, "logging/setLevel", `{"level":"debug"}`).want("result", "{}")
				c.call(f.b, "log").want("method", "notifications/message", "params.level", "debug")
				other.call(f.b, "log").want("result.content", "~done")

				stream, call := c.do(f.a, http.MethodGet, "").status(http.StatusOK), c.call(f.a, "slow")
				f.wantWork(1, 1)
				c.do(f.b, http.MethodDelete, "").status(http.StatusNoContent)
				f.wantWork(1, 0)
				stream.wantEnd()
				call.status(http.StatusNotFound)
				time.Sleep(time.Hour)
				c.call(f.add(), "plain").status(http.StatusNotFound)
				other.call(f.a, "plain").status(http.StatusOK)
			})
		})
	}
}

func TestReplicaChangesArriveOnce(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		early, late := replicaLegacy(t, f.a, protocol.V20251125), replicaLegacy(t, f.a, protocol.V20250326)
		early.request(f.b, "resources/subscribe", replicaURIParams).want("result", "{}")
		posts, connection := replicaSSE(t, f.a, f.b)
		// One session has a stream on each replica.
		streams := [][]*replicaResponse{
			{early.do(f.a, http.MethodGet, ""), early.do(f.b, http.MethodGet, "")},
			{late.do(f.a, http.MethodGet, "").status(http.StatusOK)},
			{connection},
			{replicaModern(t).listen(f.a, replicaFilter)},
		}
		late.request(f.b, "resources/subscribe", replicaURIParams).want("result", "{}")
		posts.request(f.b, "resources/subscribe", replicaURIParams)
		connection.want("result", "{}")
		wantHeard := func(method string, counts ...int) {
			t.Helper()
			for i, client := range streams {
				var heard []replicaJSON
				for _, stream := range client {
					heard = append(heard, stream.ready()...)
				}
				if len(heard) != counts[i] || len(heard) > 0 && heard[0].at("method") != method {
					t.Errorf("client %d heard %s, want %d of %s", i, heard, counts[i], method)
				}
			}
		}
		wantHeard("", 0, 0, 0, 0)
		for _, from := range f.nodes {
			from.ResourceUpdated(replicaURI)
			from.ResourceUpdated("test://other")
			wantHeard(replicaUpdated, 1, 1, 1, 1)
			from.ListChanged(mcp.KindTool)
			wantHeard(replicaChanged, 1, 1, 1, 1)
		}
		late.request(f.b, "resources/unsubscribe", replicaURIParams).want("result", "{}")
		f.b.ResourceUpdated(replicaURI)
		wantHeard(replicaUpdated, 1, 0, 1, 1)
	})
}

func TestReplicaLegacyQuestionAndCancellation(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c, other := replicaLegacy(t, f.b, protocol.V20251125), replicaLegacy(t, f.b, protocol.V20251125)
		call := c.call(f.a, "ask")
		question := call.want("method", "elicitation/create")
		other.answer(f.b, question, "from another session").status(http.StatusAccepted)
		c.answer(f.b, question, "yes").status(http.StatusAccepted)
		call.want("result.content", "~once 1, word yes")

		call = c.call(f.a, "slow")
		f.wantWork(3, 1)
		other.lastRequest = c.lastRequest
		other.cancelLast(f.b).status(http.StatusAccepted)
		f.wantWork(3, 1)
		c.cancelLast(f.b).status(http.StatusAccepted)
		f.wantWork(3, 0)
		call.wantEnd()
	})
}

func TestReplicaSSEPosts(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		third := f.add()
		c, stream := replicaSSE(t, f.a, f.b)
		time.Sleep(time.Hour)
		for i, path := range [][2]*replicaNode{{f.b, third}, {f.b, f.a}, {f.a, f.b}} {
			c.call(path[0], "ask").status(http.StatusAccepted)
			c.answer(path[1], stream.want("method", "elicitation/create"), "yes").status(http.StatusAccepted)
			stream.want("id", fmt.Sprint(c.lastRequest), "result.content", fmt.Sprintf("~once %d, word yes", i+1))
		}

		c.call(f.b, "slow")
		f.wantWork(7, 1)
		c.cancelLast(third).status(http.StatusAccepted)
		f.wantWork(7, 0)

		c.caller = &mcp.Caller{Subject: "another"}
		c.call(f.b, "plain").status(http.StatusNotFound)
		c.caller = nil
		c.call(f.b, "slow")
		f.wantWork(8, 1)
		stream.hangUp()
		f.wantWork(8, 0)
		c.call(f.b, "plain").status(http.StatusNotFound)
	})
}

func TestReplicaSSESessionNameIsSafeToLog(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		var names []string
		f.tools(replicaTool(mcp.ToolInfo{Name: "who"}, func(ctx context.Context) (string, error) {
			names = append(names, mcp.RequestFrom(ctx).Session)
			return "done", nil
		}))
		c, stream := replicaSSE(t, f.a, f.b)
		for _, to := range f.nodes {
			c.call(to, "who").status(http.StatusAccepted)
			stream.want("result.content", "~done")
		}
		if names[0] == "" || names[0] != names[1] {
			t.Fatalf("the replicas call the connection %q", names)
		}
		param, _, _ := strings.Cut(c.endpoint, "=")
		c.endpoint = param + "=" + names[0]
		c.call(f.a, "plain").status(http.StatusNotFound)
	})
}

func TestReplicaSSEHandshakeIsKnownBeforeItsReply(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.a.store.set(replicaSlow)
		c, stream := replicaSSE(t, f.a, f.b)
		c.call(f.b, "ask")
		stream.want("method", "elicitation/create")
	})
}

func TestReplicaShutdownPassesOnItsLastEvents(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		listening := replicaModern(t).listen(f.b, replicaFilter)
		c, _ := replicaSSE(t, f.a, f.b)
		c.call(f.b, "slow")
		f.wantWork(1, 1)
		f.a.store.set(replicaSlow)
		for range 3 {
			f.a.ResourceUpdated("test://other")
		}
		f.a.ResourceUpdated(replicaURI)
		if err := f.a.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		f.wantWork(1, 0) // Its reply had nowhere to go.
		if heard := listening.ready(); len(heard) != 1 || heard[0].at("method") != replicaUpdated {
			t.Errorf("heard %s, want one update", heard)
		}
	})
}

func TestReplicaKeyRotation(t *testing.T) {
	oldKey, newKey := []byte(replicaKey), []byte(strings.ToUpper(replicaKey))
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		steps := []*replicaNode{f.a}
		for _, f.opts.Keys = range [][][]byte{{oldKey, newKey}, {newKey, oldKey}, {newKey}} {
			steps = append(steps, f.add())
		}
		for i := range len(steps) - 1 { // Neighbours run side by side.
			replicaLegacy(t, steps[i], protocol.V20251125).call(steps[i+1], "plain").status(http.StatusOK)
			replicaLegacy(t, steps[i+1], protocol.V20251125).call(steps[i], "plain").status(http.StatusOK)
		}
		replicaLegacy(t, steps[0], protocol.V20251125).call(steps[3], "plain").status(http.StatusNotFound)
		c := taskClient(t)
		c.wantTask(steps[3], c.start(steps[0], "long"), "working")
	})
}

func TestReplicaServersOfOtherNamesShareNothing(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		other, c := f.addNamed("fleet:task"), taskClient(t)
		stream := c.listen(other, replicaFilter)
		c.task(other, "get", c.start(f.a, "long")).want("error.code", "-32602")
		replicaLegacy(t, f.a, protocol.V20251125).call(other, "plain").status(http.StatusNotFound)
		f.a.ListChanged(mcp.KindTool)
		if heard := stream.ready(); heard != nil {
			t.Errorf("heard %s", heard)
		}
	})
}

func TestReplicaBurstOfChangesLosesNone(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		stream := replicaModern(t).listen(f.b, `{"resourceSubscriptions":["`+replicaURI+`"]}`)
		f.a.store.set(replicaSlow)
		replicaWithin(t, 0, func() {
			for range 5000 { // More than the queue holds.
				f.a.ResourceUpdated("test://other")
			}
			f.a.ResourceUpdated(replicaURI)
		})
		replicaWithin(t, time.Second, func() { stream.want("params.uri", replicaURI) })
	})
}
