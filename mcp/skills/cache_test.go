package skills_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

// wantScope checks that a list has several pages, all with one scope.
func wantScope(t *testing.T, c *wire.Client, method, dir, want string) {
	t.Helper()
	var scopes []string
	for cursor := ""; scopes == nil || cursor != ""; {
		page := c.Do(method, `"uri":"skill://%s","cursor":%q`, dir, cursor).OK()
		scopes, cursor = append(scopes, page.Result("cacheScope")), page.Result("nextCursor")
	}
	if len(scopes) < 2 || strings.Count(strings.Join(scopes, " "), want) != len(scopes) {
		t.Errorf("the pages of %s %s are %v, want all %s", method, dir, scopes, want)
	}
}

func TestPagesHaveOneCacheScope(t *testing.T) {
	fsys := tree("team/c/notes.md", "")
	for _, name := range strings.Fields("a b c d e") {
		fsys["team/"+name+"/SKILL.md"] = tree("", skillText(name))[""]
	}
	for _, scoped := range []string{"", "team/a", "team/e", "another resource"} {
		synctest.Test(t, func(t *testing.T) {
			opts, ofAll, ofOne := &skills.Options{PageSize: 1, Cache: mcp.Cache{Public: true}}, "private", "public"
			if strings.HasPrefix(scoped, "team") {
				opts.FolderScopes = map[string][]string{scoped: {"staff"}}
			}
			srv, _ := install(t, quiet, fsys, opts)
			switch scoped {
			case "":
				ofAll = "public"
			case "another resource":
				srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "skill://team/e/SKILL.md", Scopes: []string{"staff"}},
					func(context.Context, string, map[string]string) (string, error) { return "", nil }))
				ofOne = "private"
			}
			for _, scopes := range [][]string{nil, {"staff"}} {
				c := join(t, srv, protocol.V20260728, &mcp.Caller{Subject: "a", Scopes: scopes})
				wantScope(t, c, "skills/list", "", ofAll)
				wantScope(t, c, "resources/directory/read", "team", ofAll)
				wantScope(t, c, "resources/directory/read", "team/c", ofOne)
			}
		})
	}
}
