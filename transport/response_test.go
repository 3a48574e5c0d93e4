package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestQuietStreamsAreKeptAlive(t *testing.T) {
	overHTTP(t, nil, func(t *testing.T, _ *server, s *wire.Site) {
		start := time.Now()
		stream := s.Fetch("GET", "", openSession(s)...).WantHeader("Content-Type", typeEvents).WantHeader("X-Accel-Buffering", "no")
		for n := range 4 {
			if frame := stream.Frame(); frame[0] != ':' {
				t.Errorf("got %q", frame)
			}
			wantElapsed(t, start, time.Duration(n)*15*time.Second)
		}
	})
}

func TestEachNoticeGoesToOneStream(t *testing.T) {
	overHTTP(t, nil, func(t *testing.T, srv *server, s *wire.Site) {
		session, bodies := openSession(s), make(chan string)
		for range 2 {
			stream := s.Fetch("GET", "", session...)
			go func() {
				body, _ := io.ReadAll(stream.Body)
				bodies <- fmt.Sprint(stream.Status, string(body))
			}()
		}
		srv.ListChanged(mcp.KindTool)
		synctest.Wait()
		s.Fetch("DELETE", "", session...).WantBody(204)
		if both := <-bodies + <-bodies; strings.Count(both, "200") != 2 || strings.Count(both, "list_changed") != 1 {
			t.Errorf("the streams got %q", both)
		}
	})
}

// inBothHTTPs runs f in a bubble for HTTP/1 and for HTTP/2, whose deadlines differ.
func inBothHTTPs(t *testing.T, f func(*testing.T, *http.Protocols)) {
	for _, enable := range []func(*http.Protocols, bool){(*http.Protocols).SetHTTP1, (*http.Protocols).SetUnencryptedHTTP2} {
		protocols := new(http.Protocols)
		enable(protocols, true)
		t.Run(protocols.String(), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { f(t, protocols) }) })
	}
}

func TestHostTimeoutsCutNothing(t *testing.T) {
	inBothHTTPs(t, func(t *testing.T, protocols *http.Protocols) {
		srv := newServer(t)
		srv.AddMethod(mcp.MethodInfo{Name: "slow"}, func(context.Context, *mcp.Request) (protocol.Result, error) {
			time.Sleep(time.Minute)
			return nil, nil
		})
		s := wire.ServeHTTP(t, &http.Server{
			Handler:   transport.NewHTTPHandler(srv, &transport.HTTPOptions{KeepAlive: -1}),
			Protocols: protocols, WriteTimeout: 5 * time.Second, ReadTimeout: 5 * time.Second,
		})
		stream := s.Post(listen, modernHeaders("subscriptions/listen")...)
		wire.WantText(t, stream.Event(), "acknowledged")
		for _, reports := range []uint8{0, 1} {
			s.Post(job{Reports: reports, Seconds: 300, Text: "done"}.call(1, modernMeta), modernHeaders("tools/call")...).WantBody(200, `"done"`)
		}
		s.Post(`{"jsonrpc":"2.0","method":"slow"}`).WantBody(202)
		srv.ListChanged(mcp.KindTool)
		wire.WantText(t, stream.Event(), "list_changed")
	})
}

// watch reports the end of each request on a channel.
func watch(h http.Handler) (http.Handler, chan string) {
	ended := make(chan string, 10)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(w, r)
		ended <- r.URL.RawQuery
	}), ended
}

func TestClientThatStopsReadingIsDropped(t *testing.T) {
	inBothHTTPs(t, func(t *testing.T, protocols *http.Protocols) {
		h, ended := watch(transport.NewHTTPHandler(newServer(t), &transport.HTTPOptions{KeepAlive: -1}))
		s := wire.ServeHTTP(t, &http.Server{Handler: h, Protocols: protocols})
		for _, reports := range []uint8{0, 1} {
			start := time.Now()
			stalled := s.Post(job{Reports: reports, Text: "x", Repeats: 6 << 20}.call(1, legacyMeta))
			s.Post(ping).WantBody(200, pong)
			<-ended
			wantElapsed(t, start, 0)
			<-ended
			wantElapsed(t, start, 30*time.Second)
			if _, err := io.ReadAll(stalled.Body); err == nil {
				t.Error("a cut reply looks whole")
			}
		}
	})
}

func TestSlowReaderIsKept(t *testing.T) {
	overHTTP(t, nil, func(t *testing.T, _ *server, s *wire.Site) {
		slow := s.Post(job{Text: "x", Repeats: 2 << 20}.call(1, legacyMeta))
		for range 8 {
			time.Sleep(20 * time.Second)
			if _, err := slow.Body.Discard(256 << 10); err != nil {
				t.Fatal(err)
			}
		}
		slow.WantBody(200, `x"}]}}`)
	})
}

func TestStalledListenerDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t)
		h, ended := watch(transport.NewHTTPHandler(srv, &transport.HTTPOptions{KeepAlive: -1}))
		s := wire.ServeHTTP(t, &http.Server{Handler: h})
		healthy := s.Post(listen, modernHeaders("subscriptions/listen")...)
		healthy.Event()
		s.URL += "?stalled"
		s.Post(listen, modernHeaders("subscriptions/listen")...)
		start := time.Now()
		for range 1000 {
			srv.ListChanged(mcp.KindTool)
			wire.WantText(t, healthy.Event(), "list_changed")
		}
		wantElapsed(t, start, 0)
		if who := <-ended; who != "stalled" {
			t.Errorf("%q was dropped", who)
		}
		wantElapsed(t, start, 30*time.Second)
	})
}

func TestFailedKeepAliveEndsTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, ended := watch(transport.NewHTTPHandler(newServer(t), nil))
		start := time.Now()
		wire.ServeHTTP(t, &http.Server{Handler: h}).Fetch("GET", "")
		<-ended
		wantElapsed(t, start, 45*time.Second)
	})
}
