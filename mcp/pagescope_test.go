package mcp_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func scopesOfPages(c *wire.Client, method string) string {
	var scopes []string
	for cursor := ""; scopes == nil || cursor != ""; {
		page := c.Do(method, `"cursor":%q`, cursor).OK()
		scopes, cursor = append(scopes, page.Result("cacheScope")), page.Result("nextCursor")
	}
	return strings.Join(scopes, " ")
}

func TestPagesHaveOneCacheScope(t *testing.T) {
	// It looks at the caller only on the page that has the item "b".
	filter := func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			result, err := next(ctx, req)
			page, ok := result.(*protocol.ListToolsResult)
			if ok && slices.ContainsFunc(page.Tools, func(tool *protocol.Tool) bool { return tool.Name == "b" }) && mcp.CallerFrom(ctx) == nil {
				return &protocol.ListToolsResult{NextCursor: page.NextCursor, CacheHint: page.CacheHint}, err
			}
			return result, err
		}
	}
	for name, want := range map[string]string{"plain": "public", "scopes": "private", "middleware": "private"} {
		bubble(t, name, func(t *testing.T) {
			srv := quietServer(mcp.Options{ListCache: mcp.Cache{TTL: time.Hour, Public: true}, Limits: mcp.Limits{PageSize: 1, ToolPageSize: 1}})
			for _, item := range []string{"a", "b", "c"} {
				var scopes []string
				if name == "scopes" && item == "c" {
					scopes = []string{"s"}
				}
				srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: item, Scopes: scopes}, func(context.Context, struct{}) (string, error) { return "", nil }))
				srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: item, Scopes: scopes}, func(context.Context, struct{}) (string, error) { return "", nil }))
				srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "a://" + item, Scopes: scopes}, "", nil), namedResource(item+"://t/{x}"))
			}
			srv.AddMethod(mcp.MethodInfo{Name: "x/list"}, func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				item, page := "a", protocol.Fields{"cacheScope": []byte(`"public"`), "nextCursor": []byte(`"page-b"`)}
				if strings.Contains(string(req.Params), "page-b") {
					item, page["nextCursor"] = "b", []byte(`"page-c"`)
				} else if strings.Contains(string(req.Params), "page-c") {
					item, page["nextCursor"] = "c", []byte(`""`)
				}
				return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: page}}, srv.Authorize(ctx, mcp.Item{Kind: mcp.KindTool, Name: item})
			})
			if name == "middleware" {
				srv.Use(filter)
			}
			c := visit(t, srv, modernRev).As(&mcp.Caller{Scopes: []string{"s"}})
			for _, method := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list", "x/list"} {
				wantSame(t, method, scopesOfPages(c, method), fmt.Sprintf("%s %[1]s %[1]s", want))
			}
		})
	}
}
