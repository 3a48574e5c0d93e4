package toolsearch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const modern = protocol.V20260728

var (
	readOnly = &protocol.ToolAnnotations{ReadOnlyHint: new(true)}
	quiet    = slog.New(slog.DiscardHandler)
)

func inRevisions(t *testing.T, body func(*testing.T, protocol.Version)) {
	for _, v := range protocol.Versions() {
		t.Run(string(v), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { body(t, v) }) })
	}
}

// tool returns a tool that answers "ran" and its name.
func tool(info mcp.ToolInfo) mcp.Tool {
	return mcp.NewTool(info, func(context.Context, struct{}) (string, error) { return "ran " + info.Name, nil })
}

func described(name, description string) mcp.Tool {
	return tool(mcp.ToolInfo{Name: name, Description: description})
}

func install(t testing.TB, srv *mcp.Server, opts *toolsearch.Options) *mcp.Server {
	t.Helper()
	if err := toolsearch.Install(srv, opts); err != nil {
		t.Fatal(err)
	}
	return srv
}

func newServer(opts mcp.Options, tools ...mcp.Tool) *mcp.Server {
	opts.Logger = quiet
	srv := mcp.NewServer("test", "1", &opts)
	srv.AddTools(tools...)
	return srv
}

func visit(t *testing.T, srv *mcp.Server, v protocol.Version) *wire.Client {
	return wire.Serve(t, srv, transport.HTTPOptions{}).Join(v, &mcp.Caller{Subject: "ada"})
}

// wantFound checks the names that a search returns, in order.
func wantFound(c *wire.Client, query string, want ...string) {
	c.T.Helper()
	var found struct{ Tools []struct{ Name string } }
	if err := json.Unmarshal([]byte(c.Call("search_tools", fmt.Sprintf(`{"query":%q}`, query)).OK().ToolText()), &found); err != nil {
		c.T.Fatal(err)
	}
	var got []string
	for _, tool := range found.Tools {
		got = append(got, tool.Name)
	}
	if !slices.Equal(got, want) {
		c.T.Errorf("%q finds %q, want %q", query, got, want)
	}
}

func TestListIsShortForAnyCatalogue(t *testing.T) {
	testenv.Large(t)
	var tools []mcp.Tool
	for i := range 1000 {
		tools = append(tools, described(fmt.Sprint("tool", i), "Does one thing."))
	}
	for _, pageSize := range []int{0, 300} {
		inRevisions(t, func(t *testing.T, v protocol.Version) {
			srv := install(t, newServer(mcp.Options{Limits: mcp.Limits{ToolPageSize: pageSize}}, tools...),
				&toolsearch.Options{Pinned: []string{"tool999", "absent"}, Topics: strings.Repeat("topic", 400)})
			if err := overflow.Install(srv, nil); err != nil {
				t.Fatal(err)
			}
			c := visit(t, srv, v)
			list := c.Do("tools/list", "").OK("!nextCursor", "cover: topic")
			names := strings.Fields(list.Names())
			slices.Sort(names)
			if got := strings.Join(names, " "); got != "call_readonly_tool call_tool read_result search_tools tool999" || len(list.Text) >= 6000 {
				t.Errorf("the list has %d bytes: %s", len(list.Text), got)
			}
			t.Logf("the list has %d bytes", len(list.Text))
			c.Call("tool7", `{}`).OK("ran tool7")
			c.Call("call_tool", `{"name":"tool998"}`).OK("ran tool998")
		})
	}
}

func TestToolsSuitEveryClient(t *testing.T) {
	c := mcptest.Connect(t, install(t, newServer(mcp.Options{}), nil), nil)
	c.WantPortable()
	for listed, err := range c.Tools(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		if got := *listed.Annotations.ReadOnlyHint; got != (listed.Name != "call_tool") {
			t.Errorf("%s has readOnlyHint %t", listed.Name, got)
		}
	}
}

func TestSearchDescribesItsMatches(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := newServer(mcp.Options{}, tool(mcp.ToolInfo{
			Name: "get_order", Title: "Order", Description: "Get an order by <id>.", Annotations: readOnly,
			InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"}}}`),
		}))
		for i := range 9 {
			srv.AddTools(described(fmt.Sprint("ship", i), "Ship a parcel."))
		}
		c := visit(t, install(t, srv, nil), v)
		wire.WantText(t, c.Call("search_tools", `{"query":"orders"}`).ToolText(), `{"tools":[{"name":"get_order","title":"Order",`+
			`"description":"Get an order by <id>.","callWith":"call_readonly_tool","inputSchema":{"type":"object","properties":{"id":{"type":"integer"}}}}]}`)
		wantFound(c, "parcel", "ship0", "ship1", "ship2", "ship3", "ship4")
		wire.WantText(t, c.Call("search_tools", `{"query":"parcel","limit":2}`).ToolText(), "ship1", "!ship2", `"callWith":"call_tool"`)
		wire.WantText(t, c.Call("search_tools", `{"query":"zebra"}`).ToolText(), `"tools":[]`, "Try other words")
		wantFound(c, "call_tool")
		c.Call("search_tools", `{"query":""}`).WantToolError("query")
		c.Call("search_tools", `{"query":"x","limit":51}`).WantToolError("limit")
	})
}

func TestCallerFindsAndRunsOnlyWhatItCouldList(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := install(t, newServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "hidden" }},
			described("open", "A report."), described("hidden", "A report."), described("filtered", "A report."),
			tool(mcp.ToolInfo{Name: "old", Description: "A report.", Unlisted: true}),
			tool(mcp.ToolInfo{Name: "scoped", Description: "A report.", Scopes: []string{"admin"}}),
			tool(mcp.ToolInfo{Name: "offered", Description: "A report.", Scopes: []string{"admin"}, ListWithoutScopes: true}),
		), &toolsearch.Options{Pinned: []string{"hidden", "scoped"}})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				result, err := next(ctx, req)
				if list, ok := result.(*protocol.ListToolsResult); ok {
					list = new(*list)
					list.Tools = slices.DeleteFunc(slices.Clone(list.Tools), func(t *protocol.Tool) bool { return t.Name == "filtered" })
					return list, err
				}
				return result, err
			}
		})
		c := visit(t, srv, v)
		admin := c.Join(v, &mcp.Caller{Subject: "root", Scopes: []string{"admin"}})
		wantFound(admin, "report", "offered", "open", "scoped")
		admin.Call("call_tool", `{"name":"scoped"}`).OK("ran scoped")

		wantFound(c, "report", "offered", "open")
		c.Do("tools/list", "").OK("!hidden", "!scoped")
		for _, name := range []string{"hidden", "filtered", "old", "missing"} {
			wantFound(c, name)
			c.Call("call_tool", fmt.Sprintf(`{"name":%q}`, name)).WantToolError("unknown tool")
		}
		for _, name := range []string{"scoped", "offered"} {
			c.Call("call_tool", fmt.Sprintf(`{"name":%q}`, name)).Want(403, mcp.CodeForbidden, `"scopes":["admin"]`)
		}
	})
}

// A toolSource serves tools that a test changes. It makes each afresh.
type toolSource struct{ descriptions sync.Map }

func (s *toolSource) List(context.Context) iter.Seq2[mcp.Tool, error] {
	return func(yield func(mcp.Tool, error) bool) {
		s.descriptions.Range(func(name, description any) bool { return yield(described(name.(string), description.(string)), nil) })
	}
}

func (s *toolSource) Find(_ context.Context, name string) (mcp.Tool, error) {
	if description, ok := s.descriptions.Load(name); ok {
		return described(name, description.(string)), nil
	}
	return nil, mcp.ErrNotFound
}

func TestIndexFollowsUpdatesAndSources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, source := install(t, newServer(mcp.Options{}, described("a", "Feeds cats.")), nil), new(toolSource)
		srv.AddToolSource(source)
		c := visit(t, srv, modern)
		wantFound(c, "cat", "a")

		if err := srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "a"}}, Tools: []mcp.Tool{described("a", "Walks dogs.")}}); err != nil {
			t.Fatal(err)
		}
		wantFound(c, "cat")
		wantFound(c, "dog", "a")

		source.descriptions.Store("b", "Feeds cats.")
		wantFound(c, "cat", "b")
		c.Call("call_tool", `{"name":"b"}`).OK("ran b")
		source.descriptions.Store("b", "Feeds fish.")
		wantFound(c, "cat")
		wantFound(c, "fish", "b")
		source.descriptions.Delete("b")
		wantFound(c, "fish")
		c.Call("call_tool", `{"name":"b"}`).WantToolError("unknown tool")
	})
}

func TestRankerCanBeReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(mcp.Options{}, described("a", ""), described("b", ""), tool(mcp.ToolInfo{Name: "scoped", Scopes: []string{"admin"}}))
		c := visit(t, install(t, srv, &toolsearch.Options{Rank: func(_ context.Context, query string, tools []*protocol.Tool, _ int) ([]string, error) {
			if query == "fail" {
				return nil, fmt.Errorf("cannot rank %d tools: %w", len(tools), errors.ErrUnsupported)
			}
			return []string{"scoped", "b", "missing", "b", "a"}, nil
		}}), modern)
		wantFound(c, "anything", "b", "a")
		c.Call("search_tools", `{"query":"anything","limit":1}`).OK(`\"b\"`, `!\"a\"`)
		c.Call("search_tools", `{"query":"fail"}`).WantToolError("cannot rank 2 tools")
	})
}

func TestInstallNamesAMistakeAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(mcp.Options{}, described("call_tool", ""), described("other", ""))
		wire.WantText(t, toolsearch.Install(srv, &toolsearch.Options{Topics: strings.Repeat("x", 2001)}), "Topics")
		wire.WantText(t, toolsearch.Install(srv, nil), "call_tool")
		visit(t, srv, modern).Do("tools/list", "").OK("other", "!search_tools")
	})
}
