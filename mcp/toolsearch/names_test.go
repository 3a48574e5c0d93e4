package toolsearch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

// rankedAs returns a client of the named tools, whose Ranker always gives the same answer.
func rankedAs(t *testing.T, answer []string, names ...string) *wire.Client {
	srv := newServer(mcp.Options{}, tool(mcp.ToolInfo{Name: "read_secret", Scopes: []string{"admin"}}))
	for _, name := range names {
		srv.AddTools(described(name, ""))
	}
	rank := func(context.Context, string, []*protocol.Tool, int) ([]string, error) { return answer, nil }
	return visit(t, install(t, srv, &toolsearch.Options{Rank: rank}), modern)
}

func TestShortNameIsNotCrowdedOutByALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const query = "get_user delete_pull_request_review_comment"
		srv := newServer(mcp.Options{}, described("get_user", ""))
		for _, verb := range []string{"get", "list", "create", "update", "delete", "hide"} {
			srv.AddTools(described(verb+"_pull_request_review_comment", ""), described(verb+"_user_key", ""))
		}
		tools, err := srv.ListTools(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got := ranked(t, toolsearch.Lexical(), query, tools)
		if len(got) != 5 || !slices.Equal(got[:2], strings.Fields(query)) {
			t.Errorf("Lexical finds %q", got)
		}
		wantFound(visit(t, install(t, srv, nil), modern), query, got...)
	})
}

func TestNamesAreFoundHoweverTheyAreSeparated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := rankedAs(t, nil, "get_user", "get_user_key", "user", "repos.list", "repos", "git-log", "echo", "getX", "getx", "a__send_mail", "b__send_mail")
		for _, format := range []string{
			"%s %s", "%s,%s", "%s;\n%s", `["%s", "%s"]`, "`%s` or '%s'?", "select:%s+%s", "%s|%s", "%s/%s", "%s() %s()", "- %s\n- %s",
			"Use %s. Then %s.", "%s...%s", "%s--%s", "**%s** __%s__", "“%s”、「%s」", "调用%s和%s", "mcp__shop__%s shop.%s", "%s %s %[1]s",
		} {
			wantFound(c, fmt.Sprintf(format, "repos.list", "get_user"), "repos.list", "get_user")
			wantFound(c, fmt.Sprintf(format, "git-log", "echo"), "git-log", "echo")
		}
		wantFound(c, "get_user_key", "get_user_key")
		wantFound(c, "get_users forget_user read_secret search_tools")
		wantFound(c, "GET_USER getx", "get_user", "getx")
		wantFound(c, "b__send_mail echo", "b__send_mail", "echo")
		wantFound(c, "send_mail echo", "a__send_mail", "b__send_mail", "echo")
	})
}

func TestNamesAreReturnedPastTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var names []string
		for i := range 60 {
			names = append(names, fmt.Sprint("tool_", 60-i))
		}
		c := rankedAs(t, names[:5], append(names, "search")...)
		wantFound(c, strings.Join(names[2:], ", "), names[2:]...)
		wantFound(c, "tool_1 tool_59", "tool_1", "tool_59", "tool_60", "tool_58", "tool_57")
		c.Call("search_tools", `{"query":"tool_1 tool_2","limit":1}`).OK("tool_1", "tool_2", "!tool_60")

		// A word of a sentence may not be meant as a name, so it takes no other match's place.
		wantFound(c, "search for a tool", append(names[:5:5], "search")...)
		wantFound(c, "the `search` tool", append([]string{"search"}, names[:4]...)...)
	})
}

func TestEveryNameIsReturnedWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(mcp.Options{})
		for name, size := range map[string]int{"huge_a": 3000, "huge_b": 3000, "half_a": 450, "half_b": 450, "tiny_a": 1, "tiny_b": 1} {
			srv.AddTools(described(name, strings.Repeat("é", size)))
		}
		c := visit(t, withBudget(t, install(t, srv, nil), 1000), modern)
		for query, want := range map[string]string{
			"huge_a half_a half_b huge_b tiny_a": "[{half_a} {tiny_a}] [huge_a half_b huge_b]",
			"huge_b huge_a":                      "[] [huge_b huge_a]",
		} {
			var got struct {
				Tools []struct{ Name string }
				More  []string
			}
			text := c.Call("search_tools", fmt.Sprintf(`{"query":%q,"limit":2}`, query)).OK("!too large").ToolText()
			if err := json.Unmarshal([]byte(text), &got); err != nil || fmt.Sprint(got.Tools, got.More) != want {
				t.Errorf("%q finds %v, want %s (%v)", query, got, want, err)
			}
		}
	})
}

func TestAQueryOfSeparatorsTakesLittleMemory(t *testing.T) {
	srv := install(t, newServer(mcp.Options{}, described("get_user", "")), nil)
	var varied strings.Builder
	for i := range 990 {
		fmt.Fprintf(&varied, "%c-", 'A'+(i*i/7+i)%26)
	}
	for _, noise := range []string{strings.Repeat("-", 1980), strings.Repeat("_", 1980), varied.String()} {
		var result *protocol.CallToolResult
		var err error
		used := testenv.Allocated(func() {
			result, err = srv.CallTool(t.Context(), "search_tools", json.RawMessage(`{"query":"`+noise+`GET_USER"}`))
		})
		if err != nil {
			t.Fatal(err)
		}
		wire.WantText(t, result.Content[0].Text, "get_user")
		if used > 2<<20 {
			t.Errorf("%.10q allocated %d bytes", noise, used)
		}
	}
}
