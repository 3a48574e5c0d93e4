package mcp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// pages returns the names of each page of a list, with "|" between pages.
func pageNames(p *wire.Client, method, cursor string) string {
	r := p.Do(method, `"cursor":%q`, cursor).OK()
	if next := r.Result("nextCursor"); next != "" {
		return r.Names() + "|" + pageNames(p, method, next)
	}
	return r.Names()
}

func TestPaging(t *testing.T) {
	prompts := func(names string) (all []mcp.Prompt) {
		for _, name := range strings.Fields(names) {
			all = append(all, namedPrompt(name))
		}
		return all
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, tt := range []struct{ direct, first, second, want string }{
			{"", "", "", ""},
			{"b a", "", "", "a b"},
			{"e d c b a", "", "", "a b|c d|e"},
			{"a b", "z y x", "", "a b|z y|x"},
			{"a", "z a y", "y x w v", "a z|y x|w v"},
			{"", "z y", "z x y w v", "z y|x w|v"},
		} {
			srv := quietServer(mcp.Options{Limits: mcp.Limits{PageSize: 2}})
			srv.AddPrompts(append(prompts(tt.direct), namedPrompt("bb", "scope"))...)
			srv.AddPromptSource(&listSource[mcp.Prompt]{items: prompts(tt.first)})
			srv.AddPromptSource(&listSource[mcp.Prompt]{items: prompts(tt.second)})
			wantSame(t, "pages", pageNames(visit(t, srv, v), "prompts/list", ""), tt.want)
		}

		srv := quietServer(mcp.Options{Limits: mcp.Limits{PageSize: 2}})
		srv.AddPrompts(prompts("a b c d")...)
		p := visit(t, srv, v)
		next := p.Do("prompts/list", "").Result("nextCursor")
		wantSame(t, "error", srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindPrompt, Name: "a"}, {Kind: mcp.KindPrompt, Name: "b"}}}), nil)
		wantSame(t, "after a change", pageNames(p, "prompts/list", next), "c d")
		for _, cursor := range []string{`"nonsense"`, `5`, `"e30"`, `{}`} {
			p.Do("prompts/list", `"cursor":%s`, cursor).Want(200, -32602, "cursor")
		}
		p.Do("prompts/list", `"cursor":null`).OK()
	})
}

func TestOnlyToolsAreUnpagedByDefault(t *testing.T) {
	for _, tt := range []struct {
		limits       mcp.Limits
		tools, other int
	}{{mcp.Limits{}, 1, 2}, {mcp.Limits{PageSize: -1, ToolPageSize: 200}, 3, 1}} {
		bubble(t, fmt.Sprint(tt.tools), func(t *testing.T) {
			srv := quietServer(mcp.Options{Limits: tt.limits})
			for i := range 501 {
				srv.AddTools(namedTool(fmt.Sprint("t", i)))
				srv.AddResources(namedResource(fmt.Sprint("a://", i)), namedResource(fmt.Sprint("a://", i, "/{x}")))
			}
			p := visit(t, srv, modernRev)
			for method, want := range map[string]int{"tools/list": tt.tools, "resources/list": tt.other, "resources/templates/list": tt.other} {
				pages := pageNames(p, method, "")
				wantSame(t, method, strings.Count(pages, "|")+1, want)
				wantSame(t, method, strings.Count(pages, "|")+strings.Count(pages, " "), 500)
			}
		})
	}
}
