package transport_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestQuietCallBecomesAStream(t *testing.T) {
	inBothHTTPs(t, func(t *testing.T, protocols *http.Protocols) {
		s := wire.ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(newServer(t), nil), Protocols: protocols})
		slow := job{Seconds: 50, Text: "done"}
		for body, headers := range map[string][]string{
			slow.call(1, modernMeta):             modernHeaders("tools/call"),
			slow.call(1, legacyMeta):             openSession(s),
			"[" + slow.call(1, legacyMeta) + "]": nil,
		} {
			start := time.Now()
			stream := s.Post(body, headers...).WantHeader("Content-Type", typeEvents)
			for n := range 3 {
				wire.WantText(t, stream.Frame(), ":\n\n")
				wantElapsed(t, start, time.Duration(n+1)*15*time.Second)
			}
			stream.WantBody(200, `"done"`)
		}
		s.Post(job{Seconds: 11}.call(1, legacyMeta)).WantHeader("Content-Type", "application/json").WantBody(200)
		s.Post(slow.call(1, legacyMeta), "Accept", "application/json").WantHeader("Content-Type", "application/json").WantBody(200, `"done"`)
	})
}

// behind serves a server whose every message passes through before.
func behind(t *testing.T, before func(context.Context) error, f func(*mcp.Server, *wire.Site)) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", nil)
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if err := before(ctx); err != nil {
					return nil, err
				}
				return next(ctx, req)
			}
		})
		defer func() { _ = srv.Shutdown(t.Context()) }()
		f(srv, wire.ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(srv, nil)}))
	})
}

func TestKeepAliveCostsNoStatusOrSession(t *testing.T) {
	behind(t, func(context.Context) error { time.Sleep(time.Minute); return nil }, func(srv *mcp.Server, s *wire.Site) {
		srv.AddMethod(mcp.MethodInfo{Name: "slow"}, func(context.Context, *mcp.Request) (protocol.Result, error) {
			time.Sleep(time.Minute)
			return nil, nil
		})
		const slow = `{"jsonrpc":"2.0","method":"slow"}`
		s.Post(slow).WantBody(202)
		s.Post("[" + slow + "]").WantBody(202)
		s.Post(`{"jsonrpc":"2.0","id":1,"method":"none","params":{`+modernMeta+`}}`, modernHeaders("none")...).WantBody(404)
		s.Fetch("DELETE", "", openSession(s)...).WantBody(204)
	})
}

func TestReportsCostNoSessionAndStayOffListenStreams(t *testing.T) {
	report := func(ctx context.Context) error {
		mcp.ClientLogger(ctx).Info("hello")
		mcp.Progress(ctx, 1, 0, "")
		return nil
	}
	behind(t, report, func(_ *mcp.Server, s *wire.Site) {
		s.Post(ping, openSession(s)...).WantBody(200, "hello", pong)
		s.Fetch("DELETE", "", openSession(s)...).WantBody(204)
		logged := listen[:len(listen)-len("}}}")] + `,"io.modelcontextprotocol/logLevel":"debug"}}}`
		wire.WantText(s.T, s.Post(logged, modernHeaders("subscriptions/listen")...).Event(), "acknowledged")
	})
}

func TestRefusedNotificationGetsAnErrorStatus(t *testing.T) {
	behind(t, func(context.Context) error { return jsonrpc.Errorf(mcp.CodeForbidden, "no") }, func(_ *mcp.Server, s *wire.Site) {
		const note = `{"jsonrpc":"2.0","method":"note"}`
		s.Post(note).WantBody(403)
		s.Post("[" + note + "]").WantBody(403)
		s.Post(`[{"method":"note"}]`).WantBody(400)
	})
}
