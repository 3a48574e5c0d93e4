package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

// withItems adds to a script the prompt "p" and the resource "a://r".
func withItems(script fake.Script) fake.Script {
	script["prompts/list"] = fake.Replies(`{"prompts":[{"name":"p","arguments":[{"name":"a"}]}]}`)
	script["resources/list"] = fake.Replies(`{"resources":[{"name":"r","uri":"a://r"}]}`)
	return script
}

func TestACallAfterALostSessionWorks(t *testing.T) {
	for name, refuse := range map[string]func(*fake.Request){
		"text":   func(r *fake.Request) { http.Error(r.W, "Bad Request: No valid session ID provided", 400) },
		"-32600": func(r *fake.Request) { r.Fail(200, -32600, "Invalid Request") },
	} {
		t.Run(name, func(t *testing.T) {
			var s *fake.Server
			inSession := func(result string) func(*fake.Request) {
				return func(r *fake.Request) {
					if len(s.Got("tools/call")) > 0 && r.HTTP.Header.Get(protocol.HeaderSession) == s.Got("tools/call")[0].HTTP.Header.Get(protocol.HeaderSession) {
						refuse(r)
					} else {
						r.Reply(result)
					}
				}
			}
			s = fake.Start(t, legacy, fake.Script{"tools/call": inSession(done), "ping": inSession(`{}`), "tools/list": inSession(`{"tools":[{"name":"t"}]}`)})
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}})
			c := connect(t, client.InMemory(t.Context(), g.Server()), client.Options{})
			wantPrefix(t, said(t.Context(), c, "up__t", nil), `isError: the gateway's session with server "up" had expired`)
			wantEqual(t, said(t.Context(), c, "up__t", nil), "done")
			wantCount(t, s, "tools/call", 2)
		})
	}
}

func TestARoundWithoutAQuestionGoesOnWithRelay(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		for _, u := range []gateway.Upstream{{Relay: true}, {Relay: true, Shared: true}, {}} {
			synctest.Test(t, func(t *testing.T) {
				srv, ctx := newServer(modern), t.Context()
				twice := func(ctx context.Context) (string, error) {
					if state := mcp.RequestFrom(ctx).Input().RequestState; state != "++" {
						return "", &mcp.InputRequired{State: state + "+"}
					}
					return "done", nil
				}
				addTool(srv, "twice", twice)
				srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://r"}, func(ctx context.Context, _ string, _ map[string]string) (string, error) { return twice(ctx) }))
				runs := 0
				addTool(srv, "endless", func(context.Context) (string, error) { runs++; return "", &mcp.InputRequired{State: "+"} })
				u.Name, u.Endpoint = "up", client.InMemory(ctx, srv)
				g := start(t, gateway.Options{Server: mcp.Options{Limits: mcp.Limits{MaxRounds: 3}}}, u)
				c := connect(t, client.InMemory(ctx, g.Server()), client.Options{Version: caller, MaxRounds: 99})
				if got := said(ctx, c, "up__endless", nil); u.Relay {
					wantEqual(t, fmt.Sprint(runs, strings.Contains(got, "MaxRounds")), "4 true")
					wantEqual(t, said(ctx, c, "up__twice", nil)+" "+read(ctx, c, "a://r"), "done done")
				} else {
					wantEqual(t, fmt.Sprint(runs, strings.Contains(got, "does not relay")), "1 true")
				}
			})
		}
	}
}

func TestARelayedTaskKeepsItsCallersCapabilities(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, ctx := newServer(modern), t.Context()
		addTask(srv, "interview", func(ctx context.Context) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err != nil {
				return "", err
			}
			return interview(ctx)
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv), Relay: true, Shared: true})
		opts := person(modern, "Ada")
		opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
		c := connect(t, client.InMemory(ctx, g.Server()), opts)
		_, err := c.CallTool(ctx, "up__interview", nil, nil)
		started, ok := errors.AsType[*client.TaskError](err)
		if !ok {
			t.Fatal(err)
		}
		if r, err := c.WaitTask(ctx, started.Task.TaskID, nil); err != nil || r.Content[0].Text != "hello Ada Ada Ada" {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestMalformedPartsCostNoOthers(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		c, _ := scripted(t, caller, upstream, withItems(fake.Script{
			"tools/call":  fake.Replies(`{"content":[{"type":"text","text":{"rows":3}},{"n":1}]}`),
			"prompts/get": fake.Replies(`{"messages":[{"role":"system","content":"be brief"},null]}`),
		}))
		wantEqual(t, said(t.Context(), c, "up__t", nil), `{"rows":3}`)
		if r, err := c.GetPrompt(t.Context(), "up__p", nil, nil); err != nil || len(r.Messages) != 1 || r.Messages[0].Content.Text != "be brief" {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func failsWith(code int, data string) func(*fake.Request) {
	return func(r *fake.Request) {
		_, _ = io.WriteString(r.W, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no","data":%s}}`, r.ID, code, data))
	}
}

func dataOf(_ any, err error) string {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return string(e.Data)
	}
	return fmt.Sprint("no refusal: ", err)
}

func TestAnErrorsDataReachesTheCallerAndNoLog(t *testing.T) {
	const data = `{"field":"due_date"}`
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		for _, code := range []int{-32602, 7} {
			var log journal
			fails, ctx := failsWith(code, data), t.Context()
			s := fake.Start(t, upstream, withItems(fake.Script{"tools/call": fails, "prompts/get": fails, "resources/read": fails, "completion/complete": fails}))
			opts := log.options()
			opts.Server.Audit = func(ctx context.Context, r mcp.Record) {
				opts.Server.Logger.WarnContext(ctx, "audit", "record", fmt.Sprintf("%+v", r))
			}
			g := start(t, opts, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}})
			for prefix, srv := range map[string]*mcp.Server{"up__": g.Server(), "": g.Scoped("up")} {
				c := connect(t, client.InMemory(ctx, srv), client.Options{Version: caller})
				wantEqual(t, said(ctx, c, prefix+"t", nil), fmt.Sprintf("isError: server \"up\": no (code %d)\ndata: %s", code, data))
				wantEqual(t, dataOf(c.GetPrompt(ctx, prefix+"p", nil, nil)), data)
				wantEqual(t, dataOf(c.ReadResource(ctx, "a://r", nil)), data)
				wantEqual(t, dataOf(c.Complete(ctx, &protocol.CompleteParams{
					Ref: protocol.Reference{Type: protocol.RefPrompt, Name: prefix + "p"}, Argument: protocol.CompleteArgument{Name: "a"},
				})), data)
			}
			if log.want(t, "upstream failed"); log.has("due_date") {
				t.Error("the data is in the log or the audit")
			}
		}
	})
}

func TestAMissingResourceWithDataHasTheCallersCode(t *testing.T) {
	for caller, want := range map[protocol.Version]int{legacy: -32002, modern: -32602} {
		c, _ := scripted(t, caller, modern, withItems(fake.Script{"resources/read": failsWith(-32602, `{"uri":"a://r","hint":"x"}`)}))
		_, err := c.ReadResource(t.Context(), "a://r", nil)
		if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != want {
			t.Errorf("%s: got %v", caller, err)
		}
	}
}

func TestAnErrorsDataIsBoundedAndRedacted(t *testing.T) {
	for data, end := range map[string]string{
		`"` + strings.Repeat("é", 1<<19) + `"`:         `é… (1048578 bytes in all)"`,
		`"dial tcp 10.0.0.7:5432: connection refused"`: `a network request failed"`,
		`""`: "(code 7)",
	} {
		c, _ := scripted(t, legacy, modern, fake.Script{"tools/call": failsWith(7, data)})
		if got := said(t.Context(), c, "up__t", nil); len(got) > 9<<10 || !strings.HasSuffix(got, end) {
			t.Errorf("got %d bytes that end in %s", len(got), got[max(0, len(got)-100):])
		}
	}
}

func TestAFailedTaskKeepsItsErrorsData(t *testing.T) {
	s := fake.Start(t, modern, fake.Script{
		"tools/call": fake.Replies(`{"resultType":"task","taskId":"7","status":"working"}`),
		"tasks/get":  fake.Replies(`{"taskId":"7","status":"failed","error":{"code":7,"message":"no","data":{"field":"due_date"}}}`),
	})
	g := start(t, gateway.Options{}, ownUpstream(client.HTTP{URL: s.URL}))
	c := connect(t, client.InMemory(t.Context(), g.Server()), client.Options{Capabilities: protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}}})
	r, err := c.CallTool(t.Context(), "up__t", nil, nil)
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		r, err = c.WaitTask(t.Context(), started.Task.TaskID, nil)
	}
	wantEqual(t, dataOf(r, err), `{"field":"due_date"}`)
}
