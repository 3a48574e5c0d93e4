package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// exampleTool returns a tool that always gives the same text.
func exampleTool(info mcp.ToolInfo, text string) mcp.Tool {
	return mcp.NewTool(info, func(context.Context, struct{}) (string, error) { return text, nil })
}

func ExampleServer_UseTools() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(exampleTool(mcp.ToolInfo{Name: "settings"}, "password=hunter2"))
	srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
		return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
			result, err := next(ctx, tool, args)
			if err != nil {
				return nil, err
			}
			clean := *result // The result may be shared, so change a copy.
			clean.Content = slices.Clone(result.Content)
			for i, block := range clean.Content {
				clean.Content[i].Text = strings.ReplaceAll(block.Text, "hunter2", "***")
			}
			return &clean, nil
		}
	})

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	fmt.Println(exampleMust(c.CallTool(ctx, "settings", nil, nil)).Content[0].Text)
	// Output: password=***
}

func ExampleServer_Use() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(exampleTool(mcp.ToolInfo{Name: "search"}, "3 tickets"))
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method == protocol.MethodCallTool && req.Name == "find" {
				req = new(*req)
				req.Name = "search"
			}
			return next(ctx, req)
		}
	})

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	fmt.Println(exampleMust(c.CallTool(ctx, "find", nil, nil)).Content[0].Text)
	// Output: 3 tickets
}

func ExampleServer_AddMethod() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(exampleTool(mcp.ToolInfo{Name: "search"}, ""), exampleTool(mcp.ToolInfo{Name: "purge", Scopes: []string{"admin"}}, ""))
	srv.AddExtension("com.example/help", nil)
	srv.AddMethod(mcp.MethodInfo{Name: "example/help", Target: "tool", Kind: mcp.KindTool},
		func(_ context.Context, req *mcp.Request) (protocol.Result, error) {
			page, err := json.Marshal("How to " + req.Name)
			return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: protocol.Fields{"page": page}}}, err
		})

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	for _, tool := range []string{"search", "purge"} {
		var help struct {
			Page string `json:"page"`
		}
		err := c.Call(ctx, "example/help", map[string]string{"tool": tool}, &help, nil)
		fmt.Printf("%q %v\n", help.Page, err)
	}
	// Output:
	// "How to search" <nil>
	// "" insufficient scope: tool "purge" needs admin (code -31403)
}

func ExampleServer_CallTool() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(
		exampleTool(mcp.ToolInfo{Name: "count", Scopes: []string{"read"}}, "3 tickets"),
		mcp.NewTool(mcp.ToolInfo{Name: "report"}, func(ctx context.Context, _ struct{}) (*protocol.CallToolResult, error) {
			return srv.CallTool(ctx, "count", nil)
		}))

	ctx := context.Background()
	_, err := srv.CallTool(ctx, "report", nil)
	fmt.Println(err)
	ctx = mcp.ContextWithCaller(ctx, &mcp.Caller{Subject: "reader", Scopes: []string{"read"}})
	fmt.Println(exampleMust(srv.CallTool(ctx, "report", nil)).Content[0].Text)
	// Output:
	// insufficient scope: tool "count" needs read (code -31403)
	// 3 tickets
}

func ExampleOptions_visibleTool() {
	srv := mcp.NewServer("tickets", "1.0.0", &mcp.Options{VisibleTool: func(_ context.Context, tool *mcp.ToolInfo) bool {
		return !slices.Contains(tool.Tags, "beta")
	}})
	srv.AddTools(
		exampleTool(mcp.ToolInfo{Name: "search"}, ""),
		exampleTool(mcp.ToolInfo{Name: "find", Unlisted: true}, ""),
		exampleTool(mcp.ToolInfo{Name: "close", Scopes: []string{"write"}, ListWithoutScopes: true}, ""),
		exampleTool(mcp.ToolInfo{Name: "summarize", Tags: []string{"beta"}}, ""),
	)
	for _, tool := range exampleMust(srv.ListTools(context.Background())) {
		fmt.Println(tool.Name)
	}
	// Output:
	// close
	// search
}

// queueTools has a tool for each of that many queues.
type queueTools int

func (q queueTools) ListAfter(_ context.Context, cursor string, yield func(mcp.Tool, string) bool) error {
	last, err := strconv.Atoi(cursor)
	if cursor != "" && (err != nil || last < 0) {
		return mcp.ErrNotFound
	}
	fmt.Printf("listing after %q\n", cursor)
	for n := last; n < int(q); n++ {
		if !yield(queueTool(n+1), strconv.Itoa(n+1)) {
			break
		}
	}
	return nil
}

func (q queueTools) List(ctx context.Context) iter.Seq2[mcp.Tool, error] {
	return func(yield func(mcp.Tool, error) bool) {
		if err := q.ListAfter(ctx, "", func(tool mcp.Tool, _ string) bool { return yield(tool, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (q queueTools) Find(_ context.Context, name string) (mcp.Tool, error) {
	n, _ := strconv.Atoi(strings.TrimPrefix(name, "queue"))
	if tool := queueTool(n); 1 <= n && n <= int(q) && tool.Info().Name == name {
		return tool, nil
	}
	return nil, mcp.ErrNotFound
}

func queueTool(n int) mcp.Tool {
	return exampleTool(mcp.ToolInfo{Name: fmt.Sprint("queue", n)}, "empty")
}

func ExamplePager() {
	srv := mcp.NewServer("tickets", "1.0.0", &mcp.Options{Limits: mcp.Limits{ToolPageSize: 2}})
	srv.AddToolSource(queueTools(5))
	fmt.Println(len(exampleMust(srv.ListTools(context.Background()))), "tools")
	// Output:
	// listing after ""
	// listing after "2"
	// listing after "4"
	// 5 tools
}

func ExampleErrUnauthorized() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "search"}, func(context.Context, struct{}) (string, error) {
		return "", fmt.Errorf("the ticket service refused the user's token: %w", mcp.ErrUnauthorized)
	}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	_, err := c.CallTool(ctx, "search", nil, nil)
	fmt.Println(err)
	// Output: the caller's credentials are no longer valid; sign in again (code -31401)
}
