package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

const (
	extensionApps   = "io.modelcontextprotocol/ui"
	extensionSkills = "io.modelcontextprotocol/skills"
)

// extended returns an upstream with an extension, which answers calls and reads with its name.
func extended(t *testing.T, name string, v protocol.Version, extension string, script fake.Script) (gateway.Upstream, *fake.Server) {
	capabilities := `"capabilities":{"tools":{},"resources":{},"extensions":{` + extension + `}}}`
	if v == modern {
		script["server/discover"] = fake.Replies(`{"supportedVersions":["2026-07-28"],` + capabilities)
	} else {
		script["initialize"] = fake.Replies(`{"protocolVersion":"2025-11-25",` + capabilities)
	}
	script["tools/call"] = fake.Replies(`{"content":[{"type":"text","text":"` + name + `"}]}`)
	script["resources/read"] = func(r *fake.Request) {
		r.Reply(fmt.Sprintf(`{"contents":[{"uri":%s,"text":%q}]}`, r.Param("uri"), name))
	}
	s := fake.Start(t, v, script)
	return gateway.Upstream{Name: name, Endpoint: client.HTTP{URL: s.URL}}, s
}

// app returns an App whose view is not listed, and has a tool to itself.
func app(t *testing.T, name string, v protocol.Version) (gateway.Upstream, *fake.Server) {
	return extended(t, name, v, `"`+extensionApps+`":{}`, fake.Script{"tools/list": fake.Replies(
		`{"tools":[{"name":"show","_meta":{"ui":{"resourceUri":"ui://` + name + `/view"}}},{"name":"poll-` + name + `","_meta":{"ui":{"visibility":["app"]}}}]}`)})
}

func host(v protocol.Version) client.Options {
	return client.Options{Version: v, Capabilities: protocol.ClientCapabilities{
		Extensions: map[string]protocol.Fields{extensionApps: {"mimeTypes": []byte(`["text/html;profile=mcp-app"]`)}},
	}}
}

func TestAnAppWorksAtBothEndpoints(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		plain, _ := reading(t, "plain", fake.Script{})
		chart, s := app(t, "chart", upstream)
		g, ctx := start(t, gateway.Options{}, plain, chart), t.Context()
		for prefix, srv := range map[string]*mcp.Server{"chart__": g.Server(), "": g.Scoped("chart")} {
			c := connect(t, overHTTP(t, srv), host(caller))
			if c.Server().Capabilities.Extensions[extensionApps] == nil {
				t.Errorf("declared %+v", c.Server().Capabilities)
			}
			wantEqual(t, read(ctx, c, "ui://chart/view"), "chart") // Before any list, as on another replica.
			wantEqual(t, said(ctx, c, "poll-chart", nil)+said(ctx, c, prefix+"show", nil), "chartchart")
			all := toolsOf(t, c)
			wantEqual(t, all[len(all)-1].Name+string(all[len(all)-2].Meta["ui"]), prefix+`poll-chart{"resourceUri":"ui://chart/view"}`)
			wantPrefix(t, said(ctx, c, "t", nil), "error: unknown tool")
		}
		told := s.Got(map[protocol.Version]string{legacy: "initialize", modern: "tools/call"}[upstream])[0].Params
		if !strings.Contains(string(told), "profile=mcp-app") {
			t.Errorf("the upstream got %s", told)
		}
	})
}

func TestAViewsCallsKeepToTheRules(t *testing.T) {
	a, _ := app(t, "a", legacy)
	b, _ := app(t, "b", legacy)
	g := start(t, gateway.Options{Allow: func(_ context.Context, _ string, item mcp.Item) bool { return item.Name != "poll-b" }}, a, b)
	c, ctx := connect(t, overHTTP(t, g.Server()), host(modern)), t.Context()
	wantEqual(t, said(ctx, c, "poll-a", nil), "a")
	wantPrefix(t, said(ctx, c, "poll-b", nil), "error: unknown tool")
	wantPrefix(t, said(ctx, c, "show", nil), `error: tool "show" is ambiguous: it could be any of a__show, b__show`)
	wantEqual(t, names(t, connect(t, overHTTP(t, g.Server()), client.Options{}).Tools(ctx)), "a__show b__show")
}

func TestSkillsWorkAtBothEndpoints(t *testing.T) {
	skilled := func(t *testing.T, name string, v protocol.Version) gateway.Upstream {
		entry := func(skill string) string {
			return fmt.Sprintf(`{"uri":"skill://%s/SKILL.md","frontmatter":{"name":%[1]q},"name":%[1]q}`, skill)
		}
		u, _ := extended(t, name, v, `"`+extensionSkills+`":{"directoryRead":true}`, fake.Script{
			"skills/list": fake.Replies(`{"skills":[` + entry(name) + `,` + entry(name+"-secret") + `]}`),
			"skills/get":  fake.Replies(`{"skill":` + entry(name) + `}`),
			"resources/directory/read": fake.Replies(
				`{"resources":[{"uri":"skill://` + name + `/notes.md","name":"notes"},{"uri":"skill://` + name + `/secret.md","name":"secret"}]}`),
		})
		return u
	}
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		opts := gateway.Options{Allow: func(_ context.Context, _ string, item mcp.Item) bool { return !strings.Contains(item.Name, "secret") }}
		g, ctx := start(t, opts, skilled(t, "a", upstream), skilled(t, "b", upstream)), t.Context()
		toolsOf(t, connect(t, overHTTP(t, g.Server()), client.Options{})) // The settings are known once both have started.
		for _, form := range []struct {
			srv  *mcp.Server
			want string
		}{{g.Server(), "a b"}, {g.Scoped("b"), "b"}} {
			c := connect(t, overHTTP(t, form.srv), client.Options{Version: caller})
			wantEqual(t, string(c.Server().Capabilities.Extensions[extensionSkills]["directoryRead"]), "true")
			wantEqual(t, read(ctx, c, "skill://b/notes.md"), "b")
			wantEqual(t, names(t, client.List[json.RawMessage](ctx, c, "skills/list", "skills", nil)), form.want)
			var got struct {
				Skill     struct{ Name string }
				Resources []struct{ Name string }
			}
			for method, uri := range map[string]string{"skills/get": "skill://b/SKILL.md", "resources/directory/read": "skill://b"} {
				if err := c.Call(ctx, method, map[string]string{"uri": uri}, &got, nil); err != nil {
					t.Errorf("%s: %v", method, err)
				}
			}
			wantEqual(t, fmt.Sprint(got), "{{b} [{notes}]}")
			wantPrefix(t, fmt.Sprint(c.Call(ctx, "skills/get", map[string]string{"uri": "skill://b-secret/SKILL.md"}, nil, nil)), "no skill has the URI")
		}
	})
}

func TestTwoAppsWithOneURIEachShowTheirOwnView(t *testing.T) {
	const uri = "ui://app/view"
	for _, listing := range []string{"", "a", "b", "ab"} {
		var upstreams []gateway.Upstream
		for _, name := range []string{"a", "b"} {
			script := fake.Script{"tools/list": fake.Replies(`{"tools":[{"name":"show","_meta":{"ui":{"resourceUri":"` + uri + `"}}}]}`)}
			if strings.Contains(listing, name) {
				script["resources/list"] = fake.Replies(`{"resources":[{"name":"` + name + `","uri":"` + uri + `"}]}`)
			}
			u, _ := extended(t, name, modern, `"`+extensionApps+`":{}`, script)
			upstreams = append(upstreams, u)
		}
		replica := func(opts gateway.Options) *client.Client {
			return connect(t, overHTTP(t, start(t, opts, upstreams...).Server()), host(modern))
		}
		c, ctx := replica(gateway.Options{}), t.Context()
		hiding := replica(gateway.Options{Server: mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != uri }}})
		for _, tool := range toolsOf(t, c) {
			var ui struct{ ResourceURI string }
			if err := json.Unmarshal(tool.Meta["ui"], &ui); err != nil {
				t.Fatal(err)
			}
			r, err := replica(gateway.Options{}).ReadResource(ctx, ui.ResourceURI, nil)
			if err != nil || r.Contents[0].URI != ui.ResourceURI || r.Contents[0].Text != tool.Name[:1] {
				t.Errorf("listed by %q, the view of %s is %+v, %v", listing, tool.Name, r, err)
			}
			wantPrefix(t, read(ctx, hiding, ui.ResourceURI), "error: resource not found")
		}
		for r, err := range c.Resources(ctx) {
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, read(ctx, c, r.URI), r.Name)
		}
	}
}
