package transport_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestQuietCallBecomesAStream(t *testing.T) {
	inBothHTTPs(t, func(t *testing.T, protocols *http.Protocols) {
		s := serve(t, &http.Server{Handler: transport.NewHTTPHandler(newServer(t), nil), Protocols: protocols})
		slow := job{Seconds: 50, Text: "done"}
		for body, headers := range map[string][]string{
			slow.call(1, modernMeta):             modernHeaders("tools/call"),
			slow.call(1, legacyMeta):             s.session(),
			"[" + slow.call(1, legacyMeta) + "]": nil,
		} {
			start := time.Now()
			stream := s.post(body, headers...).wantHeader("Content-Type", typeEvents)
			for n := range 3 {
				wantTexts(t, stream.frame(), ":\n\n")
				wantElapsed(t, start, time.Duration(n+1)*15*time.Second)
			}
			stream.want(200, `"done"`)
		}
		s.post(job{Seconds: 11}.call(1, legacyMeta)).wantHeader("Content-Type", "application/json").want(200)
		s.post(slow.call(1, legacyMeta), "Accept", "application/json").wantHeader("Content-Type", "application/json").want(200, `"done"`)
	})
}

// behind serves a server whose every message passes through before.
func behind(t *testing.T, before func(context.Context) error, f func(*mcp.Server, *site)) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", &mcp.Options{Middleware: []mcp.Middleware{func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if err := before(ctx); err != nil {
					return nil, err
				}
				return next(ctx, req)
			}
		}}})
		defer func() { _ = srv.Shutdown(t.Context()) }()
		f(srv, serve(t, &http.Server{Handler: transport.NewHTTPHandler(srv, nil)}))
	})
}

func TestKeepAliveCostsNoStatusOrSession(t *testing.T) {
	behind(t, func(context.Context) error { time.Sleep(time.Minute); return nil }, func(srv *mcp.Server, s *site) {
		srv.AddMethod("slow", func(context.Context, *mcp.Request) (protocol.Result, error) {
			time.Sleep(time.Minute)
			return nil, nil
		})
		const slow = `{"jsonrpc":"2.0","method":"slow"}`
		s.post(slow).want(202)
		s.post("[" + slow + "]").want(202)
		s.post(`{"jsonrpc":"2.0","id":1,"method":"none","params":{`+modernMeta+`}}`, modernHeaders("none")...).want(404)
		s.send("DELETE", "", s.session()...).want(204)
	})
}

func TestReportsCostNoSessionAndStayOffListenStreams(t *testing.T) {
	report := func(ctx context.Context) error {
		mcp.Logger(ctx).Info("hello")
		mcp.Progress(ctx, 1, 0, "")
		return nil
	}
	behind(t, report, func(_ *mcp.Server, s *site) {
		s.post(ping, s.session()...).want(200, "hello", pong)
		s.send("DELETE", "", s.session()...).want(204)
		logged := listen[:len(listen)-len("}}}")] + `,"io.modelcontextprotocol/logLevel":"debug"}}}`
		wantTexts(s.t, s.post(logged, modernHeaders("subscriptions/listen")...).event(), "acknowledged")
	})
}

func TestRefusedNotificationGetsAnErrorStatus(t *testing.T) {
	behind(t, func(context.Context) error { return jsonrpc.Errorf(mcp.CodeForbidden, "no") }, func(_ *mcp.Server, s *site) {
		const note = `{"jsonrpc":"2.0","method":"note"}`
		s.post(note).want(403)
		s.post("[" + note + "]").want(403)
		s.post(`[{"method":"note"}]`).want(400)
	})
}
