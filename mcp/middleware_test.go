package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestMiddlewareSeesEverything(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		var seen []string
		watch := func(label string) mcp.Middleware {
			return func(next mcp.Handler) mcp.Handler {
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					seen = append(seen, label)
					result, err := next(ctx, req)
					if label == "outer" {
						seen = append(seen, fmt.Sprintf("%s %q %v %s %v %v", req.Method, req.Name, req.ID.IsZero(), mcp.CallerFrom(ctx).Subject, req.Version == v, err != nil))
					}
					return result, err
				}
			}
		}
		srv := quietServer(mcp.Options{})
		srv.Use(watch("outer"), watch("inner"))
		srv.AddTools(namedTool("t"), namedTool("scoped", "s"))
		srv.AddResources(plainResource("a://r", func(context.Context) (string, error) { panic("x") }))
		p := serve(t, srv).Join(v, &mcp.Caller{Subject: "ann"})
		for want, send := range map[string]func(){
			`tools/call "t" false ann true false`:        func() { p.Call("t", "{}") },
			`tools/call "scoped" false ann true true`:    func() { p.Call("scoped", "{}") },
			`resources/read "a://r" false ann true true`: func() { p.Read("a://r") },
			`x/unknown "" false ann true true`:           func() { p.Do("x/unknown", "") },
			`x/told "" true ann true false`:              func() { p.Notify("x/told", "").Reply() },
		} {
			seen = nil
			send()
			wantSame(t, "seen", strings.Join(seen, ", "), "outer, inner, "+want)
		}
	})
}

func plainResource(uri string, f func(context.Context) (string, error)) mcp.Resource {
	return mcp.NewResource(mcp.ResourceInfo{URI: uri}, func(ctx context.Context, _ string, _ map[string]string) (string, error) { return f(ctx) })
}

func TestMiddlewareDecides(t *testing.T) {
	type tenantKey struct{}
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				switch req.Name {
				case "own":
					return &protocol.CallToolResult{Content: []protocol.Content{protocol.Audio([]byte{0}, "audio/wav")}}, nil
				case "refused":
					return nil, &jsonrpc.Error{Code: mcp.CodeRateLimited, Message: "later", Data: []byte(`{"retryAfterMs":2000}`)}
				case "bad-data":
					return nil, &jsonrpc.Error{Code: -7, Message: "kept", Data: []byte(`{`)}
				case "failed":
					return nil, errors.New("plain")
				case "panics":
					panic("private")
				}
				return next(mcp.ContextWithCaller(context.WithValue(ctx, tenantKey{}, "acme"), &mcp.Caller{Scopes: []string{"s"}}), req)
			}
		})
		srv.AddTools(namedTool("scoped", "s"), plainTool("tenant", func(ctx context.Context) (string, error) { return ctx.Value(tenantKey{}).(string), nil }))
		p := visit(t, srv, v)
		own := p.Call("own", "{}").OK()
		wantSame(t, "audio", strings.Contains(own.Text, `"type":"audio"`), v.Has(protocol.AudioContent))
		wantSame(t, "resultType", own.Result("resultType") != "", v == modernRev)
		wantSame(t, "Retry-After", p.Call("refused", "{}").Want(429, mcp.CodeRateLimited).Header.Get("Retry-After"), "2")
		p.Call("bad-data", "{}").Want(200, -7, "kept")
		p.Call("failed", "{}").Want(200, -32603, "plain")
		p.Call("panics", "{}").Want(200, -32603, "!private")
		p.Call("tenant", "{}").OK("acme")
		p.Call("scoped", "{}").OK()
	})
}

func TestCustomMethods(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddExtension("com.example/echo", nil)
		var runs int
		srv.AddMethod(mcp.MethodInfo{Name: "x/echo"}, func(_ context.Context, req *mcp.Request) (protocol.Result, error) {
			runs++
			var params protocol.Fields
			err := json.Unmarshal(req.Params, &params)
			return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: protocol.Fields{"echo": params["n"]}}}, err
		})
		srv.AddMethod(mcp.MethodInfo{Name: "x/empty"}, func(context.Context, *mcp.Request) (protocol.Result, error) { return (*protocol.OpenResult)(nil), nil })
		srv.AddMethod(mcp.MethodInfo{Name: "x/ask"}, func(ctx context.Context, _ *mcp.Request) (protocol.Result, error) {
			_, err := mcp.Roots(ctx, "r")
			return nil, err
		})
		p := visit(t, srv, v)
		p.Do("x/echo", `"n":9007199254740993`).OK(`"echo":9007199254740993`)
		wantSame(t, "reply to a notification", p.Notify("x/echo", `"n":1`).Reply().Want(202, 0).Text, "")
		wantSame(t, "runs", runs, 2)
		p.Do("x/empty", "").OK(`"result":{`)
		p.Do("x/ask", "").Want(200, -32603, "a method with Asks can ask")
		p.Notify("x/unknown", "").Reply().Want(202, 0)
		if v == modernRev {
			p.Do("server/discover", "").OK(`"extensions":{"com.example/echo":{}}`)
		}
	})
}

func TestRequestInContext(t *testing.T) {
	wantSame(t, "outside a request", mcp.RequestFrom(t.Context()), nil)
	onWires(t, 0, func(t *testing.T, v protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("t", func(ctx context.Context) (string, error) {
			r := mcp.RequestFrom(ctx)
			caps := r.Capabilities()
			return fmt.Sprintf("%s %s %s %s %v %v %v", r.Version, r.Name, r.Client().Name, r.Meta("trace"), caps.Roots != nil, caps.Sampling != nil, mcp.CallerFrom(ctx)), nil
		}))
		c := dial(srv, client.Options{Info: protocol.Implementation{Name: "app"}, Capabilities: protocol.ClientCapabilities{Roots: protocol.Fields{}}})
		got := outcomeOf(c.CallTool(t.Context(), "t", nil, &client.CallOptions{Meta: protocol.Fields{"trace": []byte("7")}}))
		wantSame(t, "request", got, string(v)+" t app 7 true false <nil>")
	})
}

// outcomeOf returns a call's text, or its error.
func outcomeOf(result *protocol.CallToolResult, err error) string {
	switch {
	case err != nil:
		return "failed: " + err.Error()
	case result.IsError:
		return "isError: " + result.Content[0].Text
	}
	return result.Content[0].Text
}

func TestNothingSecretIsLogged(t *testing.T) {
	type in struct {
		Word string `json:"word" maxLength:"10"`
	}
	type out struct {
		Word string `json:"word" maxLength:"1"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		srv.AddTools(
			mcp.NewTool(mcp.ToolInfo{Name: "echo"}, func(_ context.Context, in in) (out, error) { return out(in), nil }),
			plainTool("panics", func(context.Context) (string, error) { panic("oops") }))
		srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "a://{key}"}, "", errors.New("secret")), plainResource("panics://{key}", func(context.Context) (string, error) { panic("oops") }))
		srv.AddPrompts(reviewPrompt())
		p := serve(t, srv).Join(v, &mcp.Caller{Claims: map[string]any{"k": "secret"}})
		p.Call("echo", `{"word":"secret"}`).WantToolError()
		p.Call("echo", `{"word":"a long secret"}`).WantToolError()
		p.Call("panics", `{}`).Want(200, -32603)
		p.Read("a://secret").Want(200, -32603)
		p.Read("panics://secret").Want(200, -32603)
		p.Do("prompts/get", `"name":"review","arguments":{"code":"secret"}`).OK()
		p.Do("tools/call", `"name":"echo","requestState":"secret","arguments":{"word":""}`)
		p.Call(strings.Repeat("n", 1000), "{}")
		wire.WantText(t, &log, "method=tools/call", "name=echo", "code=-32603", "revision="+string(v), "oops", "!secret", "!"+strings.Repeat("n", 129))
		if id := p.Session; id != "" {
			wire.WantText(t, &log, "!"+id[:40])
		}
	})
}

func TestMiddlewareMayRetryOnAnotherGoroutine(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Method == protocol.MethodCallTool {
					<-inBackground(func() error { _, err := next(ctx, req); return err })
				}
				return next(ctx, req)
			}
		})
		srv.AddTools(plainTool("ask", askName))
		wantSame(t, "answer", outcomeOf(dial(srv, answering(acceptAnn)).CallTool(t.Context(), "ask", nil, nil)), "{Ann 30}")
	})
}
