package mcp_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestProgress(t *testing.T) {
	onWires(t, 0, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("steps", func(ctx context.Context) (string, error) {
			for _, done := range []float64{0, 1, 1, 0.5, math.NaN(), math.Inf(1), 2} {
				mcp.Progress(ctx, done, 2, "")
			}
			return "done", nil
		}), plainTool("parallel", func(ctx context.Context) (string, error) {
			var workers sync.WaitGroup
			for i := range 20 {
				workers.Go(func() { mcp.Progress(ctx, float64(i), 0, "") })
			}
			workers.Wait()
			return "done", nil
		}))
		c := dial(srv, client.Options{})
		var got []float64
		opts := &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) {
			if len(got) > 0 && p.Progress <= got[len(got)-1] {
				t.Errorf("%v came after %v", p.Progress, got)
			}
			got = append(got, p.Progress)
		}}
		wantSame(t, "result", outcomeOf(c.CallTool(t.Context(), "steps", nil, opts)), "done")
		wantSame(t, "progress", fmt.Sprint(got), "[0 1 2]")
		got = nil
		wantSame(t, "result", outcomeOf(c.CallTool(t.Context(), "parallel", nil, opts)), "done")
		wantSame(t, "last", got[len(got)-1], 19)
	})
}

func TestReportsGoOnlyWhereTheyAreWanted(t *testing.T) {
	mcp.Progress(t.Context(), 1, 1, "")
	wantSame(t, "outside a request", mcp.ClientLogger(t.Context()).Enabled(t.Context(), slog.LevelError), false)
	inEras(t, func(t *testing.T, v protocol.Version) {
		var kept context.Context
		p := visitTool(t, v, plainTool("t", func(ctx context.Context) (string, error) {
			kept = ctx
			mcp.Progress(ctx, 1, 4, "line\n\nbreak")
			return "", nil
		}))
		wantSame(t, "type", p.Call("t", "{}").OK("!progress").Header.Get("Content-Type"), "application/json")
		const asking = `"name":"t","_meta":{"progressToken":%s}`
		p.Do("tools/call", asking, "9007199254740993").OK(`"progressToken":9007199254740993,"progress":1,"total":4,"message":"line\n\nbreak"`)
		p.Do("tools/call", asking, "{}").OK("!progress")
		p.With("Accept", "application/json").Do("tools/call", asking, "1").OK("!progress")

		p.Do("tools/call", asking, `"a"`).OK(`"progressToken":"a"`)
		mcp.Progress(kept, 2, 4, "")
		wantSame(t, "logging after the reply", mcp.ClientLogger(kept).Enabled(kept, slog.LevelError), false)
		wantSame(t, "the context after the reply", kept.Err(), context.Canceled)
	})
}

func TestLoggerReachesTheClient(t *testing.T) {
	onWires(t, 0, func(t *testing.T, v protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("t", func(ctx context.Context) (string, error) {
			log := mcp.ClientLogger(ctx)
			log.Debug("d")
			log.With("a", 1).WithGroup("g").Info("i", "level", "own")
			log.Error("e", "k", 1, "k", 2)
			return "done", nil
		}))
		const debug, info, failure = `debug {"msg":"d"};`, `info {"msg":"i","a":1,"g":{"level":"own"}};`, `error "{\"msg\":\"e\",\"k\":1,\"k\":2}";`
		byDefault := info + failure
		if v == modernRev {
			byDefault = ""
		}
		for level, want := range map[protocol.LogLevel]string{"": byDefault, "debug": debug + info + failure, "notice": failure, "critical": ""} {
			var got strings.Builder
			c := dial(srv, client.Options{LogLevel: level, OnLog: func(_ context.Context, m *protocol.LogParams) { fmt.Fprintf(&got, "%s %s;", m.Level, m.Data) }})
			wantSame(t, "result", outcomeOf(c.CallTool(t.Context(), "t", nil, nil)), "done")
			wantSame(t, "at level "+string(level), got.String(), want)
		}
	})
	bubble(t, "unknown level", func(t *testing.T) {
		visitTool(t, legacyRev, namedTool("t")).Do("logging/setLevel", `"level":"loud"`).Want(200, -32602, "loud")
		visitTool(t, modernRev, namedTool("t")).Do("tools/list", `"_meta":{%q:"loud"}`, protocol.MetaLogLevel).Want(400, -32602, "loud")
	})
}

func TestCancellation(t *testing.T) {
	onWires(t, 0, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		c := dial(srv, client.Options{})
		other := make(chan string)
		go func() { other <- outcomeOf(c.CallTool(t.Context(), "wait", nil, nil)) }()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wire.WantText(t, outcomeOf(c.CallTool(ctx, "wait", nil, nil)), "deadline")
		synctest.Wait()
		wantSame(t, "entered and cancelled", [2]int32{g.entered.Load(), g.cancelled.Load()}, [2]int32{2, 1})
		close(g.open)
		wantSame(t, "the other call", <-other, "opened")
	})
}

func TestOnlyItsOwnSessionCancelsALegacyCall(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		p := visit(t, srv, legacyRev)
		left, call := p.StartCall("wait"), p.StartCall("wait")
		left.HangUp()
		p.Join(legacyRev, nil).Cancel(call.ID).Reply().Want(202, 0)
		for _, members := range []string{fmt.Sprintf(`"requestId":"%d"`, call.ID), `"requestId":99`, `"requestId":null`, `"requestId":{}`, ``} {
			p.Notify("notifications/cancelled", "%s", members).Reply().Want(202, 0)
		}
		wantSame(t, "cancelled", g.cancelled.Load(), 0)
		p.Cancel(call.ID).Reply().Want(202, 0)
		wantSame(t, "cancelled", g.cancelled.Load(), 1)
		wantSame(t, "reply", call.Reply().Text, "")
		close(g.open)
	})
}

func TestNoStandingStreams(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{NoStandingStreams: true})
		srv.AddTools(plainTool("steps", func(ctx context.Context) (string, error) {
			mcp.Progress(ctx, 1, 2, "half")
			return "done", nil
		}))
		srv.AddResources(namedResource("test://r"))
		srv.AddPrompts(namedPrompt("p"))
		c := visit(t, srv, v)
		c.Send(http.MethodGet, "").WantStatus(http.StatusMethodNotAllowed)
		wire.NewClient(c.Site, protocol.V20241105).Send(http.MethodGet, "").WantStatus(http.StatusMethodNotAllowed)
		if c.Modern() {
			c.Do("server/discover", "").OK(`"tools"`, "!listChanged", "!subscribe")
			c.Do("subscriptions/listen", `"notifications":{"toolsListChanged":true}`).OK("!toolsListChanged")
		} else {
			wire.NewClient(c.Site, v).Initialize().Reply().OK(`"tools"`, "!listChanged", "!subscribe")
		}
		c.Meta = `"progressToken":1`
		c.Call("steps", "{}").OK("half", "done")
	})
}
