package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

func toolsOf(t *testing.T, c *client.Client) (all []*protocol.Tool) {
	t.Helper()
	for tool, err := range c.Tools(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, tool)
	}
	return all
}

func TestOddSchemasAreMendedOrLeftOut(t *testing.T) {
	const good = `{"name":"good","inputSchema":{"type":"object"}}`
	for schema, want := range map[string]string{
		`{"type":"object","properties":[]}`: `{"type":"object","properties":{}}`,
		`{}`:                                `{"type":"object"}`,
		`[]`:                                `{"type":"object"}`,
		`{"properties":{"a":[]},"required":null}`:                                          `{"type":"object","properties":{"a":{}}}`,
		`{"type":"object","properties":{"a":{"$ref":"#/definitions/A"}},"$defs":{"A":{}}}`: `{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}},"$defs":{"A":{}}}`,
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/Gone"}}}`:                     "",
		`{"type":"object","properties":{"a":"string"}}`:                                    "",
		`{"type":"string"}`: "",
		`"object"`:          "",
	} {
		var log journal
		s := fake.Start(t, legacy, fake.Script{
			"tools/list": fake.Replies(`{"tools":[` + good + `,7,{"name":"odd","inputSchema":` + schema + `}]}`),
			"tools/call": fake.Replies(done),
		})
		g := start(t, log.options(), gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}})
		for _, caller := range []protocol.Version{modern, legacy} {
			c := connect(t, client.InMemory(t.Context(), g.Server()), client.Options{Version: caller})
			if want == "" {
				wantEqual(t, names(t, c.Tools(t.Context())), "up__good")
				log.want(t, `left out a tool for its input schema" upstream=up name=odd`)
			} else if all := toolsOf(t, c); len(all) != 2 {
				t.Errorf("%s: listed %d tools", schema, len(all))
			} else {
				wantEqual(t, string(all[1].InputSchema), want)
				wantEqual(t, said(t.Context(), c, "up__odd", nil), "done")
			}
		}
	}
}

func TestABrokenOutputSchemaCostsOnlyItself(t *testing.T) {
	c, _ := scripted(t, legacy, legacy, fake.Script{
		"tools/list": fake.Replies(`{"tools":[{"name":"t","outputSchema":{"type":"object","properties":{"a":{"$ref":"#/gone"}}}}]}`),
		"tools/call": fake.Replies(done),
	})
	if all := toolsOf(t, c); len(all) != 1 || all[0].OutputSchema != nil {
		t.Errorf("listed %+v", all)
	}
	wantEqual(t, said(t.Context(), c, "up__t", nil), "done")
}

func TestOddNamesGetAliasesThatRulesSeeThrough(t *testing.T) {
	own := []string{"get weather", "get/weather", "天气", strings.Repeat("n", 63), strings.Repeat("n", 200), "drop all"}
	var list []string
	for _, name := range own {
		list = append(list, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	s := fake.Start(t, legacy, fake.Script{
		"tools/list": fake.Replies(`{"tools":[` + strings.Join(list, ",") + `]}`),
		"tools/call": func(r *fake.Request) { r.Reply(`{"content":[{"type":"text","text":` + string(r.Param("name")) + `}]}`) },
	})
	ctx, up := t.Context(), gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}}
	open := start(t, gateway.Options{}, up)
	portable := regexp.MustCompile(`^[\w-]{1,64}$`)
	for _, rules := range []gateway.Options{
		{Allow: func(_ context.Context, _ string, item mcp.Item) bool { return item.Name != "drop all" }},
		{Server: mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "up__drop all" }}},
	} {
		for _, form := range []func(*gateway.Gateway) *mcp.Server{(*gateway.Gateway).Server, func(g *gateway.Gateway) *mcp.Server { return g.Scoped("up") }} {
			all := toolsOf(t, connect(t, client.InMemory(ctx, form(open)), client.Options{}))
			if len(all) != len(own) {
				t.Fatalf("listed %d tools", len(all))
			}
			c := connect(t, overHTTP(t, form(start(t, rules, up))), client.Options{}) // Another replica, which has not listed.
			for i, tool := range all {
				want := own[i]
				if want == "drop all" {
					want = "error: unknown tool"
				}
				if wantPrefix(t, said(ctx, c, tool.Name, nil), want); !portable.MatchString(tool.Name) {
					t.Errorf("listed the name %q", tool.Name)
				}
			}
			wantEqual(t, fmt.Sprint(len(toolsOf(t, c))), "5")
		}
	}
}

func TestAToolThatNeedsLegacyTasks(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		c, s := scripted(t, caller, legacy, fake.Script{
			"initialize":   fake.Replies(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"tasks":{"requests":{"tools":{"call":{}}}}}}`),
			"tools/list":   fake.Replies(`{"tools":[{"name":"t","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]}`),
			"tools/call":   fake.Replies(`{"task":{"taskId":"7","status":"working"}}`),
			"tasks/result": fake.Replies(done),
		})
		wantEqual(t, said(t.Context(), c, "up__t", nil), "done")
		wantCount(t, s, "tools/call", 1)
		wantEqual(t, string(toolsOf(t, c)[0].Extra["execution"]), "")
	}
}

func TestOddValuesCross(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		c, _ := scripted(t, caller, legacy, fake.Script{
			"initialize": fake.Replies(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"experimental":[]}}`),
			"tools/call": fake.Replies(`{"content":[{"type":"image","mimeType":"a/b","data":"+/8"}],"structuredContent":null}`),
		})
		var got json.RawMessage
		err := c.Call(t.Context(), protocol.MethodCallTool, map[string]string{"name": "up__t"}, &got, nil)
		if err != nil || !strings.Contains(string(got), `"data":"+/8="`) || strings.Contains(string(got), "structuredContent") {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestARequiredURLIsKept(t *testing.T) {
	const page = "https://example.com/connect?id=1"
	for _, caller := range protocol.Versions() {
		c, _ := scripted(t, caller, legacy, fake.Script{"tools/call": func(r *fake.Request) {
			r.Event(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32042,"message":"sign in","data":`+
				`{"elicitations":[{"mode":"url","elicitationId":"1","message":"Connect.","url":%q}]}}}`, r.ID, page))
		}})
		r, err := c.CallTool(t.Context(), "up__t", nil, nil)
		if caller == legacy {
			if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != -32042 || !strings.Contains(string(e.Data), page) {
				t.Errorf("got %+v, %v", r, err)
			}
		} else if err != nil || !r.IsError || !strings.HasSuffix(r.Content[0].Text, page) {
			t.Errorf("%s: got %+v, %v", caller, r, err)
		}
	}
}

func TestATaskThatRefusesItsAnswersIsCancelled(t *testing.T) {
	s := fake.Start(t, modern, fake.Script{
		"tools/call":   fake.Replies(`{"resultType":"task","taskId":"1","status":"working","pollIntervalMs":10}`),
		"tasks/get":    fake.Replies(`{"taskId":"1","status":"input_required","inputRequests":{"q":{"method":"roots/list","params":{}}}}`),
		"tasks/update": func(r *fake.Request) { r.Fail(http.StatusOK, -32602, "not that") },
		"tasks/cancel": fake.Replies(`{}`),
	})
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}, Relay: true})
	opts := person(modern, "Ada")
	opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
	c := connect(t, client.InMemory(t.Context(), g.Server()), opts)
	_, err := c.CallTool(t.Context(), "up__t", nil, nil)
	started, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	if _, err := c.WaitTask(t.Context(), started.Task.TaskID, nil); err == nil || !strings.Contains(err.Error(), "not that") {
		t.Errorf("got %v", err)
	}
	wantCount(t, s, "tasks/cancel", 1)
}

func TestARefusedPollDoesNotFailARelayedTask(t *testing.T) {
	var polls atomic.Int32
	s := fake.Start(t, modern, fake.Script{
		"tools/call": fake.Replies(`{"resultType":"task","taskId":"1","status":"working","pollIntervalMs":10}`),
		"tasks/get": func(r *fake.Request) {
			switch polls.Add(1) {
			case 1:
				r.Reply(`{"taskId":"1","status":"working","pollIntervalMs":10}`)
			case 2:
				r.W.WriteHeader(http.StatusTooManyRequests)
			case 3:
				r.W.WriteHeader(http.StatusBadGateway)
			default:
				r.Reply(`{"taskId":"1","status":"completed","result":` + done + `}`)
			}
		},
	})
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}, Relay: true})
	c := connect(t, client.InMemory(t.Context(), g.Server()), answering(modern))
	_, err := c.CallTool(t.Context(), "up__t", nil, nil)
	started, ok := errors.AsType[*client.TaskError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	if r, err := c.WaitTask(t.Context(), started.Task.TaskID, nil); err != nil || r.Content[0].Text != "done" {
		t.Errorf("got %+v, %v", r, err)
	}
	wantCount(t, s, "tasks/cancel", 0)
}

func TestAnEmptyStateCrosses(t *testing.T) {
	s := fake.Start(t, modern, fake.Script{"tools/call": func(r *fake.Request) {
		if string(r.Param("requestState")) == `""` {
			r.Reply(done)
		} else {
			r.Reply(`{"resultType":"input_required","requestState":""}`)
		}
	}})
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}, Relay: true})
	wantEqual(t, said(t.Context(), connect(t, overHTTP(t, g.Server()), answering(modern)), "up__t", nil), "done")
}
