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

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// restartEmpty is too short to count as an outage. It returns when b has subscribed
// again, and a has not.
func (f *replicaFleet) restartEmpty() {
	f.replaceStore()
	f.a.store.set(replicaFails)
	time.Sleep(time.Second)
}

func TestSSEConnectionOutlivesAStoreThatRestartsEmpty(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c, stream := replicaSSE(f.a, f.b)
		f.restartEmpty()
		c.At(f.b.site).StartCall("plain").WantStatus(http.StatusServiceUnavailable)

		f.a.store.set(replicaUp)
		time.Sleep(time.Second)
		stream.Ready() // The refresh.
		c.At(f.b.site).StartCall("plain").WantStatus(http.StatusAccepted)
		stream.WantNext("result.content", "~done")

		stream.HangUp()
		time.Sleep(10 * time.Second)
		c.At(f.b.site).StartCall("plain").WantStatus(http.StatusNotFound)
	})
}

func TestResumeOutlivesAStoreThatRestartsEmpty(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: time.Hour}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaCounter(60, ""))
		c := replicaLegacy(f.a, protocol.V20251125)
		silent, counting := drop(c.At(f.a.site).StartCall("slow")), drop(c.At(f.a.site).StartCall("count"))
		resumed := c.At(f.b.site).Resume(silent).WantStatus(http.StatusOK)
		time.Sleep(1950 * time.Millisecond)
		f.restartEmpty()
		c.At(f.b.site).Resume(counting).WantStatus(http.StatusServiceUnavailable)

		f.a.store.set(replicaUp)
		time.Sleep(time.Second)
		whole := c.At(f.add().site).Resume(counting) // A new replica knows nothing of the restart.
		for step := range 60 {
			whole.WantNext("params.progress", fmt.Sprint(step+1))
		}
		whole.WantNext("result.content", "~done")
		resumed.WantNext("result.content", "~done")
	})
}

func TestAQuestionStaysOpenWhileResumingIsRefused(t *testing.T) {
	replicaTest(t, mcp.Options{ResumeWindow: 30 * time.Second}, func(t *testing.T, f *replicaFleet) {
		c := replicaLegacy(f.a, protocol.V20251125)
		call := c.At(f.a.site).StartCall("ask")
		question := call.WantNext("method", "elicitation/create")
		last := drop(call)
		c.At(f.b.site).Resume(last).WantStatus(http.StatusOK).HangUp()
		time.Sleep(28 * time.Second)
		f.replaceStore() // It forgets that the stream had a reader.
		time.Sleep(5 * time.Second)
		c.At(f.b.site).Answer(question, `"result":`+replicaAccept("yes")).WantStatus(http.StatusAccepted)
		c.At(f.b.site).Resume(last).WantNext("result.content", "~word yes")
	})
}

func TestNothingIsLostOnAReplicaThatIsLateToSubscribeAgain(t *testing.T) {
	// Each test calls outage, from which a returns later than b.
	for name, test := range map[string]func(t *testing.T, f *replicaFleet, outage func()){
		"Answer": func(_ *testing.T, f *replicaFleet, outage func()) {
			c := replicaLegacy(f.a, protocol.V20251125)
			call := c.At(f.a.site).StartCall("ask")
			question := call.WantNext("method", "elicitation/create")
			outage()
			c.At(f.b.site).Answer(question, `"result":`+replicaAccept("yes")).WantStatus(http.StatusAccepted)
			call.WantNext("result.content", "~word yes")
		},
		"Cancellation": func(_ *testing.T, f *replicaFleet, outage func()) {
			c := replicaLegacy(f.a, protocol.V20251125)
			c.At(f.a.site).StartCall("slow")
			outage()
			c.At(f.b.site).Cancel(c.LastID()).WantStatus(http.StatusAccepted)
			f.wantWork(1, 0)
		},
		"Delete": func(_ *testing.T, f *replicaFleet, outage func()) {
			c := replicaLegacy(f.a, protocol.V20251125)
			c.At(f.a.site).StartCall("slow")
			outage()
			c.At(f.b.site).Send(http.MethodDelete, "").WantStatus(http.StatusNoContent)
			f.wantWork(1, 0)
		},
		"SSEReply": func(t *testing.T, f *replicaFleet, outage func()) {
			c, stream := replicaSSE(f.a, f.b)
			outage()
			c.At(f.b.site).StartCall("plain").WantStatus(http.StatusAccepted)
			time.Sleep(5 * time.Second)
			if !slices.ContainsFunc(stream.Ready(), func(m wire.Message) bool { return strings.Contains(m.Get("result.content"), "done") }) {
				t.Error("the reply was lost")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			replicaOutages(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, fault replicaFault) {
				test(t, f, func() {
					time.Sleep(time.Second)
					f.setStore(fault)
					time.Sleep(8200 * time.Millisecond)
					f.b.store.set(replicaUp)
					time.AfterFunc(1500*time.Millisecond, func() {
						f.a.store.mu.Lock()
						defer f.a.store.mu.Unlock()
						f.a.store.fault = replicaUp
					})
				})
			})
		})
	}
}

// A deafStore does all but subscribe.
type deafStore struct{ mcp.Store }

func (deafStore) Subscribe(context.Context, string) (<-chan []byte, error) {
	return nil, errors.New("no right to subscribe")
}

// deafen breaks a replica's subscription for good.
func (s *replicaStore) deafen() {
	s.mu.Lock()
	s.inner = deafStore{s.inner}
	s.mu.Unlock()
	s.set(replicaFails)
	s.set(replicaUp)
}

func TestAReplicaThatCannotSubscribeHoldsEventsBackOnlyOnce(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(replicaCounter(20, ""))
		c, stream := replicaSSE(f.a, f.b)
		f.b.store.deafen()
		replicaWithin(t, 6*time.Second, func() {
			c.At(f.b.site).StartCall("count")
			for !strings.Contains(stream.Next().Get("result.content"), "done") {
			}
		})
	})
}

func TestShutdownHoldsNoReplyBack(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		c, stream := replicaSSE(f.a, f.b)
		c.At(f.b.site).StartCall("slow")
		f.wantWork(1, 1)
		f.b.store.deafen()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		replicaWithin(t, 100*time.Millisecond, func() {
			_ = f.b.Shutdown(ctx) // It cuts the call short.
			stream.WantNext("error.code", fmt.Sprint(mcp.CodeUnavailable))
		})
	})
}
