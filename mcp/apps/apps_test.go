package apps_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	uri        = "ui://test/view"
	showsViews = `{"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`
)

func returning[Out any](info mcp.ToolInfo, out Out) mcp.Tool {
	return mcp.NewTool(info, func(context.Context, struct{}) (Out, error) { return out, nil })
}

func named(name string) mcp.Tool { return returning(mcp.ToolInfo{Name: name}, name+" ran") }

func withMeta(name, key, value string) mcp.Tool {
	return returning(mcp.ToolInfo{Name: name, Meta: protocol.Fields{key: []byte(value)}}, "ran")
}

func install(t *testing.T, opts *mcp.Options, view apps.View) *mcp.Server {
	t.Helper()
	srv := mcp.NewServer("test", "1", opts)
	view.URI, view.HTML = uri, "<!doctype html><p>hi"
	if err := apps.Install(srv, view); err != nil {
		t.Fatal(err)
	}
	return srv
}

func join(t *testing.T, srv *mcp.Server, v protocol.Version, capabilities string) *wire.Client {
	c := wire.NewClient(wire.Serve(t, srv, transport.HTTPOptions{}), v)
	c.Capabilities = capabilities
	if !c.Modern() {
		c.OpenSession()
	}
	return c
}

func inEachRevision(t *testing.T, test func(*testing.T, protocol.Version)) {
	for _, v := range []protocol.Version{protocol.V20241105, protocol.V20250326, protocol.V20250618, protocol.V20251125, protocol.V20260728} {
		t.Run(string(v), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, v) }) })
	}
}

func TestMetadataIsWhereHostsLook(t *testing.T) {
	inEachRevision(t, func(t *testing.T, v protocol.Version) {
		c := join(t, install(t, nil, apps.View{
			Tools:         []mcp.Tool{withMeta("a", "ui", `{"entrypoints":[{"type":"global"}]}`)},
			ViewOnlyTools: []mcp.Tool{withMeta("b", "com.example/x", `1`)},
			CSP: apps.CSP{
				Connect: []string{"wss://a.example:8443"}, Resources: []string{"https://*.b.example"},
				Frames: []string{"https://c.example"}, BaseURIs: []string{"https://d.example"},
			},
			Permissions: apps.Permissions{Camera: true, ClipboardWrite: true},
			Border:      new(false), Fullscreen: true, Domain: "view.example",
		}), v, showsViews)

		if c.Modern() {
			c.Do("server/discover", "").OK(showsViews[1 : len(showsViews)-1])
		} else {
			wire.NewClient(c.Site, v).Initialize().Reply().OK(showsViews[1 : len(showsViews)-1])
		}
		c.Do("tools/list", "").Last.WantFields(
			"result.tools.0._meta", `{"ui":{"resourceUri":"ui://test/view","entrypoints":[{"type":"global"}]},"ui/resourceUri":"ui://test/view"}`,
			"result.tools.1._meta", `{"ui":{"visibility":["app"]},"com.example/x":1}`)
		const meta = `{"csp":{"connectDomains":["wss://a.example:8443"],"resourceDomains":["https://*.b.example"],
			"frameDomains":["https://c.example"],"baseUriDomains":["https://d.example"]},"permissions":{"camera":{},"clipboardWrite":{}},
			"prefersBorder":false,"domain":"view.example","availableDisplayModes":["inline","fullscreen"]}`
		c.Do("resources/list", "").Last.Part("result.resources.0").WantFields("uri", uri, "mimeType", "text/html;profile=mcp-app", "_meta.ui", meta)
		c.Read(uri).Last.Part("result.contents.0").WantFields("mimeType", "text/html;profile=mcp-app", "_meta.ui", meta, "text", "<!doctype html><p>hi")
	})
}

func TestDefaultsAskForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		join(t, install(t, nil, apps.View{}), protocol.V20260728, `{}`).Read(uri).Last.WantFields("result.contents.0._meta", `{"ui":{}}`)
	})
}

func TestViewOnlyToolsAreListedOnlyWithTheExtension(t *testing.T) {
	inEachRevision(t, func(t *testing.T, v protocol.Version) {
		asks := mcp.NewTool(mcp.ToolInfo{Name: "asks"}, func(ctx context.Context, _ struct{}) (string, error) {
			return fmt.Sprint(apps.Supported(ctx)), nil
		})
		srv := install(t, &mcp.Options{ListCache: mcp.Cache{TTL: time.Hour, Public: true}},
			apps.View{Tools: []mcp.Tool{asks}, ViewOnlyTools: []mcp.Tool{named("refresh")}})
		settings := func(s string) string { return `{"extensions":{"io.modelcontextprotocol/ui":` + s + `}}` }
		for capabilities, supported := range map[string]bool{
			showsViews: true,
			settings(`{"mimeTypes":["text/uri-list","Text/HTML; profile=\"mcp-app\""]}`): true,
			settings(`{"mimeTypes":["text/html"]}`):                                      false,
			settings(`{"mimeTypes":7}`):                                                  false,
			settings(`{}`):                                                               false,
			`{}`:                                                                         false,
		} {
			c := join(t, srv, v, capabilities)
			list, want := c.Do("tools/list", ""), map[bool]string{true: "asks refresh", false: "asks"}[supported]
			if list.Names() != want {
				t.Errorf("with %s, the tools are %q, want %q", capabilities, list.Names(), want)
			}
			if c.Modern() {
				list.Last.WantFields("result.cacheScope", "private", "result.ttlMs", "3600000")
			}
			c.Call("asks", `{}`).OK(fmt.Sprintf(`"text":"%t"`, supported))
			c.Call("refresh", `{}`).OK("refresh ran")
		}
	})
	if apps.Supported(t.Context()) {
		t.Error("Supported is true outside a request")
	}
}

func TestToolSearchDoesNotOfferViewOnlyTools(t *testing.T) {
	inEachRevision(t, func(t *testing.T, v protocol.Version) {
		srv := install(t, nil, apps.View{Tools: []mcp.Tool{named("chart_show")}, ViewOnlyTools: []mcp.Tool{named("chart_zoom")}})
		if err := toolsearch.Install(srv, nil); err != nil {
			t.Fatal(err)
		}
		c := join(t, srv, v, showsViews)
		c.Do("tools/list", "").OK("chart_show", "chart_zoom")
		c.Call("search_tools", `{"query":"chart"}`).OK("chart_show", "!chart_zoom")
		c.Call("call_tool", `{"name":"chart_zoom"}`).WantToolError("unknown tool")
		join(t, srv, v, `{}`).Do("tools/list", "").OK("search_tools", "!chart_show", "!chart_zoom")
	})
}

func TestScopesApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret := returning(mcp.ToolInfo{Name: "secret", Scopes: []string{"write"}}, "ran")
		c := join(t, install(t, nil, apps.View{Scopes: []string{"read"}, ViewOnlyTools: []mcp.Tool{secret}}), protocol.V20260728, showsViews)
		c.Read(uri).Want(403, mcp.CodeForbidden)
		reader := c.As(&mcp.Caller{Subject: "a", Scopes: []string{"read"}})
		reader.Read(uri).OK("hi")
		reader.Call("secret", `{}`).Want(403, mcp.CodeForbidden)
	})
}

type node struct {
	Children []node `json:"children"`
}

func TestResultsHaveOneShapeAndText(t *testing.T) {
	type result = protocol.CallToolResult
	info := mcp.ToolInfo{Name: "tool"}
	either := mcp.ToolInfo{Name: "tool", OutputSchema: json.RawMessage(`{"anyOf":[{"type":"object"},{"type":"array"}]}`)}
	for name, tt := range map[string]struct {
		tool             mcp.Tool
		structured, text string
	}{
		"object":             {returning(info, map[string]int{"result": 1}), `{"result":1}`, `{"result":1}`},
		"list":               {returning(info, []int{1, 2}), `{"result":[1,2]}`, `[1,2]`},
		"nil list":           {returning(info, []int(nil)), `{"result":[]}`, `[]`},
		"number":             {returning(info, 7), `{"result":7}`, `7`},
		"recursive list":     {returning(info, []node{{Children: []node{{}}}}), `{"result":[{"children":[{"children":[]}]}]}`, `[{"children":[{"children":[]}]}]`},
		"object or list":     {returning(either, &result{StructuredContent: []byte(`{"a":1}`)}), `{"result":{"a":1}}`, `{"a":1}`},
		"list with no text":  {returning(info, &result{StructuredContent: []byte(` [1]`)}), `{"result":[1]}`, `[1]`},
		"text":               {returning(info, "plain"), ``, `plain`},
		"empty text":         {returning(info, ""), ``, `tool finished, and returned no data.`},
		"nothing":            {returning(info, (*result)(nil)), ``, `tool finished, and returned no data.`},
		"own text":           {returning(info, mcp.Result[[]int]{Value: []int{1}, Text: "one row"}), `{"result":[1]}`, `one row`},
		"any":                {returning[any](info, []int{1}), `{"result":[1]}`, `[1]`},
		"error with no text": {returning(info, &result{IsError: true}), ``, `tool failed, and gave no reason.`},
	} {
		t.Run(name, func(t *testing.T) {
			schemas := map[string]bool{}
			inEachRevision(t, func(t *testing.T, v protocol.Version) {
				c := join(t, install(t, nil, apps.View{Tools: []mcp.Tool{tt.tool}}), v, showsViews)
				schemas[c.Do("tools/list", "").Last.JSON("result.tools.0.outputSchema")] = true
				reply := c.Call("tool", `{}`)
				reply.Last.WantFields("result.structuredContent", tt.structured, "result.content.1", "")
				if reply.ToolText() != tt.text {
					t.Errorf("the text is %q, want %q", reply.ToolText(), tt.text)
				}
			})
			if len(schemas) != 1 {
				t.Errorf("the output schema varies: %v", schemas)
			}
		})
	}
}

func TestServerOptionsLeaveTheViewItsData(t *testing.T) {
	seconds := mcp.NewType(json.RawMessage(`{"type":"number"}`), func(d *time.Duration) ([]byte, error) { return json.Marshal(d.Seconds()) }, nil)
	inEachRevision(t, func(t *testing.T, v protocol.Version) {
		for textOnly, items := range map[bool]string{false: "number", true: ""} {
			tool := returning(mcp.ToolInfo{Name: "tool"}, []time.Duration{1500 * time.Millisecond})
			c := join(t, install(t, &mcp.Options{TextOnly: textOnly, Types: []mcp.Type{seconds}}, apps.View{Tools: []mcp.Tool{tool}}), v, showsViews)
			c.Do("tools/list", "").Last.WantFields("result.tools.0.outputSchema.properties.result.items.type", items)
			c.Call("tool", `{}`).Last.WantFields("result.structuredContent", `{"result":[1.5]}`)
		}
	})
}

func TestOverflowCanSpareAViewsData(t *testing.T) {
	inEachRevision(t, func(t *testing.T, v protocol.Version) {
		rows := make([]int, 1000)
		srv := install(t, nil, apps.View{Tools: []mcp.Tool{returning(mcp.ToolInfo{Name: "rows"}, rows)}})
		srv.AddTools(returning(mcp.ToolInfo{Name: "plain"}, rows))
		err := overflow.Install(srv, &overflow.Options{Budget: 1000, ToolBudget: func(tool *mcp.ToolInfo) int {
			return map[bool]int{true: -1}[slices.Contains(tool.Tags, apps.Tag)]
		}})
		if err != nil {
			t.Fatal(err)
		}
		c := join(t, srv, v, showsViews)
		c.Call("rows", `{}`).OK("!read_result").Last.WantFields("result.structuredContent.result.999", "0")
		c.Call("plain", `{}`).OK("read_result")
	})
}

func TestWrappedOutputIsStillValidated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		info := mcp.ToolInfo{Name: "tool", OutputSchema: json.RawMessage(`{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`)}
		tool := returning(info, []string{"x"})
		join(t, install(t, nil, apps.View{Tools: []mcp.Tool{tool}}), protocol.V20260728, showsViews).Call("tool", `{}`).WantToolError("does not fit", "integer")
	})
}

func TestMistakesChangeNothing(t *testing.T) {
	tools := func(tools ...mcp.Tool) apps.View { return apps.View{URI: uri, HTML: "x", Tools: tools} }
	connect := func(origin string) apps.View {
		return apps.View{URI: uri, HTML: "x", CSP: apps.CSP{Connect: []string{origin}}}
	}
	for _, tt := range []struct {
		view apps.View
		want string
	}{
		{apps.View{URI: "https://a/b", HTML: "x"}, `"ui://server/view"`},
		{apps.View{URI: "ui://a/{id}", HTML: "x"}, "braces"},
		{apps.View{URI: "ui://good", HTML: "x"}, "ui://good"},
		{apps.View{URI: uri}, "HTML or FS"},
		{apps.View{URI: uri, HTML: " \n"}, "HTML is empty"},
		{apps.View{URI: uri, HTML: "x", Page: "a.html"}, "not both"},
		{connect("example.com"), `"example.com" is not an origin`},
		{connect("https://example.com/api"), "no path"},
		{connect("https://example.com; script-src *"), "not an origin"},
		{tools(nil), "a tool is nil"},
		{tools(named("good")), `"good"`},
		{tools(withMeta("a", "ui", `{"resourceUri":"ui://missing"}`)), `tool "a": its Meta names another view, "ui://missing"`},
		{tools(withMeta("a", "ui/resourceUri", `"ui://missing"`)), "ui://missing"},
		{tools(withMeta("a", "ui", `null`)), "not an object"},
		{tools(withMeta("a", "ui", `{"csp":{}}`)), "set them in the View"},
		{tools(returning(mcp.ToolInfo{Name: "a"}, make(chan int))), `tool "a": output schema`},
		{tools(mcp.NewTool[struct{}, int](mcp.ToolInfo{Name: "a"}, nil)), "function is nil"},
		{apps.View{URI: uri, HTML: "x", ViewOnlyTools: []mcp.Tool{withMeta("a", "ui", `{"visibility":["model"]}`)}}, "visibility"},
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := mcp.NewServer("test", "1", nil)
			err := apps.Install(srv, apps.View{URI: "ui://good", HTML: "x", Tools: []mcp.Tool{named("good")}}, tt.view)
			wire.WantText(t, fmt.Sprint(err), "apps: ", tt.want)
			join(t, srv, protocol.V20260728, showsViews).Do("server/discover", "").OK("!tools", "!resources", "!"+apps.Extension)
		})
	}
}

func TestAHandWrittenToolCannotNameAMissingView(t *testing.T) {
	add := func(srv *mcp.Server, tool mcp.Tool) error { return srv.Update(mcp.Changes{Tools: []mcp.Tool{tool}}) }
	synctest.Test(t, func(t *testing.T) {
		srv := install(t, nil, apps.View{Tools: []mcp.Tool{named("a")}})
		wire.WantText(t, add(srv, withMeta("typo", "ui", `{"resourceUri":"ui://test/veiw"}`)), `"typo"`, "ui://test/veiw")
		wire.WantText(t, add(srv, withMeta("typo", "ui/resourceUri", `"ui://test/veiw"`)), `"typo"`, "ui://test/veiw")
		view, a, b := mcp.Item{Kind: mcp.KindResource, Name: uri}, mcp.Item{Kind: mcp.KindTool, Name: "a"}, mcp.Item{Kind: mcp.KindTool, Name: "b"}
		wire.WantText(t, srv.Update(mcp.Changes{Remove: []mcp.Item{view}}), `"a"`, uri)

		srv.AddTools(withMeta("b", "ui", `{"resourceUri":"`+uri+`"}`))
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "ui://own/{name}", MIMEType: apps.MIMEType},
			func(context.Context, string, map[string]string) (string, error) { return "<p>own", nil }))
		srv.AddTools(withMeta("c", "ui", `{"resourceUri":"ui://own/chart"}`))
		if err := srv.Update(mcp.Changes{Remove: []mcp.Item{view, a, b}}); err != nil {
			t.Fatal(err)
		}
		if got := join(t, srv, protocol.V20260728, showsViews).Do("tools/list", "").Names(); got != "c" {
			t.Errorf("the tools are %q, want c", got)
		}

		earlier := mcp.NewServer("test", "1", nil)
		earlier.AddTools(withMeta("early", "ui", `{"resourceUri":"`+uri+`"}`))
		wire.WantText(t, apps.Install(earlier, apps.View{URI: "ui://test/other", HTML: "<p>hi"}), `"early"`, uri)
		if err := apps.Install(earlier, apps.View{URI: uri, HTML: "<p>hi"}, apps.View{URI: "ui://test/other", HTML: "<p>hi"}); err != nil {
			t.Error(err)
		}
	})
}

func TestAnAppKeepsAShortListPrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", &mcp.Options{Limits: mcp.Limits{ToolPageSize: 1}, ListCache: mcp.Cache{TTL: time.Hour, Public: true}})
		if err := toolsearch.Install(srv, nil); err != nil {
			t.Fatal(err)
		}
		if err := apps.Install(srv, apps.View{URI: uri, HTML: "<p>hi", ViewOnlyTools: []mcp.Tool{named("a")}}); err != nil {
			t.Fatal(err)
		}
		join(t, srv, protocol.V20260728, showsViews).Do("tools/list", "").OK(`"name":"a"`, `"cacheScope":"private"`)
	})
}
