package mcp_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func saying(text string) protocol.Result {
	return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: protocol.Fields{"said": fmt.Appendf(nil, "%q", text)}}}
}

func sayName(_ context.Context, req *mcp.Request) (protocol.Result, error) {
	return saying(req.Name), nil
}

func TestAddExtensionToARunningServer(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddExtension("com.example/a", protocol.Fields{"old": []byte("1")})
		p := visit(t, srv, v)
		settings := protocol.Fields{"n": []byte("2")}
		srv.AddExtension("com.example/a", settings)
		srv.AddExtension("com.example/b", nil)
		clear(settings)
		const want = `{"com.example/a":{"n":2},"com.example/b":{}}`
		if p.Modern() {
			p.Start("server/discover", "").WantNext("result.capabilities.extensions", want)
		} else {
			wire.NewClient(p.Site, v).Initialize().WantNext("result.capabilities.extensions", want)
		}
	})
}

func TestMistakesInAnExtension(t *testing.T) {
	srv := quietServer(mcp.Options{})
	srv.AddMethod(mcp.MethodInfo{Name: "x/taken"}, sayName)
	for want, add := range map[string]func(){
		"a prefix and a name": func() { srv.AddExtension("search", nil) },
		`setting "k"`:         func() { srv.AddExtension("com.example/a", protocol.Fields{"k": []byte("{")}) },
		"not built in":        func() { srv.AddMethod(mcp.MethodInfo{Name: "tools/call"}, sayName) },
		"needs a handler":     func() { srv.AddMethod(mcp.MethodInfo{Name: "x/a"}, nil) },
		"added twice":         func() { srv.AddMethod(mcp.MethodInfo{Name: "x/taken"}, sayName) },
		"needs a Target":      func() { srv.AddMethod(mcp.MethodInfo{Name: "x/a", Kind: mcp.KindTool}, sayName) },
		`Kind "widget"`:       func() { srv.AddMethod(mcp.MethodInfo{Name: "x/a", Target: "n", Kind: "widget"}, sayName) },
		`"a b"`:               func() { srv.AddMethod(mcp.MethodInfo{Name: "x/a", Scopes: []string{"a b"}}, sayName) },
		"middleware is nil":   func() { srv.Use(nil) },
		"tool middleware is":  func() { srv.UseTools(nil) },
	} {
		wire.WantText(t, panicOf(add), want)
	}
}

func TestAccessToACustomMethod(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		var lastName string
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "hidden" && item.Name != "a://hidden" }})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				lastName = req.Name
				return next(ctx, req)
			}
		})
		srv.AddTools(namedTool("open"), namedTool("hidden"), namedTool("scoped", "tool"))
		srv.AddResources(namedResource("a://{id}"))
		srv.AddMethod(mcp.MethodInfo{Name: "x/job", Target: "job", Scopes: []string{"jobs"}}, sayName)
		srv.AddMethod(mcp.MethodInfo{Name: "x/help", Target: "tool", Kind: mcp.KindTool}, sayName)
		srv.AddMethod(mcp.MethodInfo{Name: "x/stat", Target: "uri", Kind: mcp.KindResource}, sayName)
		site := serve(t, srv)
		p, admin := site.Join(v, &mcp.Caller{}), site.Join(v, &mcp.Caller{Scopes: []string{"jobs", "tool"}})

		admin.Do("x/job", `"job":"j1"`).OK(`"said":"j1"`)
		wantSame(t, "the Name that middleware saw", lastName, "j1")
		for _, params := range []string{``, `"job":5`, `"job":""`} {
			admin.Do("x/job", "%s", params).Want(200, -32602, "job")
		}
		p.Do("x/job", `"job":"j1"`).Want(403, mcp.CodeForbidden, `"scopes":["jobs"]`)
		p.Notify("x/job", `"job":"j1"`).WantStatus(403)

		p.Do("x/help", `"tool":"open"`).OK(`"said":"open"`)
		p.Do("x/help", `"tool":"scoped"`).Want(403, mcp.CodeForbidden, `"scopes":["tool"]`)
		admin.Do("x/help", `"tool":"scoped"`).OK()
		for _, name := range []string{"hidden", "missing"} {
			admin.Do("x/help", `"tool":%q`, name).Want(200, -32602, "unknown tool")
		}
		p.Do("x/stat", `"uri":"a://1"`).OK()
		for _, uri := range []string{"a://hidden", "a://hidde%6E", "b://missing"} {
			p.Do("x/stat", `"uri":%q`, uri).WantNotFound(v)
		}
	})
}

func TestAuthorize(t *testing.T) {
	srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "hidden" }})
	srv.AddPrompts(namedPrompt("open"), namedPrompt("hidden"), namedPrompt("scoped", "s"))
	for name, want := range map[string]string{
		"open": "<nil>", "hidden": "not found", "missing": "not found", "scoped": "needs s",
	} {
		wire.WantText(t, fmt.Sprint(srv.Authorize(t.Context(), mcp.Item{Kind: mcp.KindPrompt, Name: name})), want)
	}
	ctx := mcp.ContextWithCaller(t.Context(), &mcp.Caller{Scopes: []string{"s"}})
	wantSame(t, "with the scope", srv.Authorize(ctx, mcp.Item{Kind: mcp.KindPrompt, Name: "scoped"}), nil)
	wire.WantText(t, srv.Authorize(ctx, mcp.Item{Kind: "widget"}), "not a Kind")
}

func TestACustomMethodAsks(t *testing.T) {
	newServer := func() *mcp.Server {
		srv := quietServer(mcp.Options{})
		for _, name := range []string{"x/ask", "x/other"} {
			srv.AddMethod(mcp.MethodInfo{Name: name, Asks: true}, func(ctx context.Context, _ *mcp.Request) (protocol.Result, error) {
				text, err := askName(ctx)
				return saying(text), err
			})
		}
		return srv
	}
	bubble(t, "modern", func(t *testing.T) {
		p := visit(t, newServer(), modernRev)
		state := p.Do("x/ask", `"n":1`).OK(`"resultType":"input_required"`).Result("requestState")
		const retry = `"n":%d,"requestState":%q,"inputResponses":{"who":%s}`
		p.Do("x/ask", retry, 1, state, acceptAnn).OK(`"said":"{Ann 30}"`)
		p.Do("x/ask", retry, 2, state, acceptAnn).Want(200, -32602)
		p.Do("x/other", retry, 1, state, acceptAnn).Want(200, -32602)
		p.Capabilities = "{}"
		p.Do("x/ask", "").Want(400, protocol.CodeMissingCapability)
	})
	for _, over := range []wire.Transport{wire.Stdio, wire.Streamable, wire.SSE} {
		t.Run("legacy/"+string(over), func(t *testing.T) {
			c := wire.Dial(t, newServer(), legacyRev, over)
			c.Do("initialize", "%s", c.Client.InitializeParams(legacyRev))
			c.Start("x/ask", "")
			c.Answer(c.WantNext("method", protocol.MethodElicit), `"result":`+acceptAnn)
			c.WantNext("result.said", "{Ann 30}")
		})
	}
}

func TestACustomMethodNotifies(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		var served *mcp.Request
		srv := quietServer(mcp.Options{})
		srv.AddMethod(mcp.MethodInfo{Name: "x/run"}, func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			served = req
			wire.WantText(t, req.Notify("x/step", 5), "an object")
			wire.WantText(t, req.Notify("", nil), "a method")
			wire.WantText(t, req.Notify("x/step", make(chan int)), "cannot be encoded")
			mcp.Progress(ctx, 1, 2, "")
			return saying("done"), req.Notify("x/step", map[string]string{"text": "a\n\ndata: b"})
		})
		p := visit(t, srv, v)
		p.Meta = `"progressToken":"p"`
		run := p.Start("x/run", "")
		run.WantNext("method", "notifications/progress")
		run.WantNext("method", "x/step", "params.text", "a\n\ndata: b")
		run.WantNext("result.said", "done")
		run.WantEnd()
		if served.Notify("x/step", nil) == nil {
			t.Error("Notify must fail after the reply")
		}
	})
}
