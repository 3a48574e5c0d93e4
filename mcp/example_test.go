package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// exampleClient connects to a server in this process.
func exampleClient(ctx context.Context, srv *mcp.Server, opts *client.Options) *client.Client {
	return exampleMust(client.Connect(ctx, client.InMemory(ctx, srv), opts))
}

func exampleMust[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleNewTool() {
	type SearchIn struct {
		Query string `json:"query" jsonschema:"words to look for" minLength:"1"`
		Limit int    `json:"limit" minimum:"1" maximum:"100" default:"2"`
	}
	type SearchOut struct {
		Titles []string `json:"titles"`
	}
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "search", Description: "Find tickets."},
		func(_ context.Context, in SearchIn) (out SearchOut, _ error) {
			for i := range in.Limit {
				out.Titles = append(out.Titles, fmt.Sprint(in.Query, " ", i+1))
			}
			return out, nil
		}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	found := exampleMust(c.CallTool(ctx, "search", map[string]any{"query": "crash"}, nil))
	fmt.Println(string(found.StructuredContent))
	refused := exampleMust(c.CallTool(ctx, "search", map[string]any{"query": "crash", "limit": 500}, nil))
	fmt.Println(refused.IsError, refused.Content[0].Text)
	// Output:
	// {"titles":["crash 1","crash 2"]}
	// true limit: expected an integer of at most 100, got 500
}

func ExampleSchemaFor() {
	type DeployIn struct {
		Region string `json:"region"`
	}
	schema := exampleMust(mcp.SchemaFor[DeployIn]())
	schema.Properties["region"].Enum = []any{"eu", "us"} // Known only at run time.
	fmt.Println(string(exampleMust(schema.MarshalJSON())))
	// Output:
	// {"type":"object","properties":{"region":{"type":"string","enum":["eu","us"]}},"required":["region"],"additionalProperties":false}
}

func ExampleNewResource() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "tickets://{id}", Name: "ticket"},
		func(_ context.Context, _ string, vars map[string]string) (string, error) {
			if vars["id"] != "7" {
				return "", mcp.ErrNotFound
			}
			return "The printer is on fire.", nil
		}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	fmt.Println(exampleMust(c.ReadResource(ctx, "tickets://7", nil)).Contents[0].Text)
	// Output: The printer is on fire.
}

func ExampleNewFS() {
	files := fstest.MapFS{"guide/read me.txt": {}, ".env": {}} // Or an embed.FS, or an os.Root's FS.
	srv := mcp.NewServer("docs", "1.0.0", nil)
	srv.AddResourceSource(mcp.NewFS(files, &mcp.FSOptions{Prefix: "docs:///"}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	for resource, err := range c.Resources(ctx) {
		fmt.Println(exampleMust(resource, err).URI)
	}
	// Output: docs:///guide/read%20me.txt
}

func ExampleNewPrompt() {
	type ReviewIn struct {
		File string `json:"file"`
		Tone string `json:"tone" enum:"kind,blunt" default:"kind"`
	}
	srv := mcp.NewServer("reviews", "1.0.0", nil)
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "review"}, func(_ context.Context, in ReviewIn) (string, error) {
		return fmt.Sprintf("Review %s, and be %s.", in.File, in.Tone), nil
	}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	prompt := exampleMust(c.GetPrompt(ctx, "review", map[string]string{"file": "main.go"}, nil))
	fmt.Println(prompt.Messages[0].Content.Text)
	// Output: Review main.go, and be kind.
}

func ExampleElicit() {
	type Confirm struct {
		Sure bool `json:"sure" title:"Delete them"`
	}
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "purge"}, func(ctx context.Context, _ struct{}) (string, error) {
		fmt.Println("the handler starts")
		ids, err := mcp.Once(ctx, "find", func() ([]int, error) {
			fmt.Println("looking for closed tickets")
			return []int{3, 7}, nil
		})
		if err != nil {
			return "", err
		}
		answer, err := mcp.Elicit[Confirm](ctx, "confirm", fmt.Sprintf("Delete tickets %v?", ids))
		if err != nil {
			return "", err // The first time, this sends the question.
		}
		if !answer.Sure {
			return "kept them", nil
		}
		return fmt.Sprint("deleted ", ids), nil
	}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, &client.Options{
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}},
		MaxRounds:    1,
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			return protocol.ElicitResult{Action: protocol.ActionAccept, Content: []byte(`{"sure":true}`)}, nil
		},
	})
	defer c.Close()
	fmt.Println(exampleMust(c.CallTool(ctx, "purge", nil, nil)).Content[0].Text)
	// Output:
	// the handler starts
	// looking for closed tickets
	// the handler starts
	// deleted [3 7]
}

func ExampleProgress() {
	srv := mcp.NewServer("builds", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "build"}, func(ctx context.Context, _ struct{}) (string, error) {
		mcp.Progress(ctx, 1, 2, "compiled")
		mcp.Progress(ctx, 2, 2, "linked")
		return "built", nil
	}))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	exampleMust(c.CallTool(ctx, "build", nil, &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) {
		fmt.Println(p.Progress, "of", p.Total, p.Message)
	}}))
	// Output:
	// 1 of 2 compiled
	// 2 of 2 linked
}

func ExampleMiddleware() {
	audit := func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			result, err := next(ctx, req)
			if req.Method == protocol.MethodCallTool {
				fmt.Println("called", req.Name, "and failed:", err != nil)
			}
			return result, err
		}
	}
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.Use(audit, mcp.RateLimit(10, 50))

	ctx := context.Background()
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	_, err := c.CallTool(ctx, "missing", nil, nil)
	fmt.Println(err)
	// Output:
	// called missing and failed: true
	// unknown tool "missing" (code -32602)
}

func ExampleOptions_visible() {
	srv := mcp.NewServer("tickets", "1.0.0", &mcp.Options{Visible: func(ctx context.Context, item mcp.Item) bool {
		return !strings.HasPrefix(item.Name, "admin_") || mcp.CallerFrom(ctx).HasScopes("admin")
	}})
	done := func(context.Context, struct{}) (string, error) { return "done", nil }
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "admin_reset"}, done),
		mcp.NewTool(mcp.ToolInfo{Name: "close", Scopes: []string{"write"}}, done),
	)

	ctx := mcp.ContextWithCaller(context.Background(), &mcp.Caller{Subject: "reader"})
	c := exampleClient(ctx, srv, nil)
	defer c.Close()
	for _, tool := range []string{"admin_reset", "close"} {
		_, err := c.CallTool(ctx, tool, nil, nil)
		fmt.Println(err)
	}
	// Output:
	// unknown tool "admin_reset" (code -32602)
	// insufficient scope: tool "close" needs write (code -31403)
}

func ExampleServer_Update() {
	srv := mcp.NewServer("plugins", "1.0.0", nil)
	run := func(context.Context, map[string]any) (string, error) { return "done", nil }
	for _, name := range []string{"export", "export"} {
		fmt.Println(srv.Update(mcp.Changes{Tools: []mcp.Tool{mcp.NewTool(mcp.ToolInfo{Name: name}, run)}}))
	}
	// Output:
	// <nil>
	// tool "export" is added twice
}

func ExampleServer_Run() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	if err := srv.Run(ctx, &mcp.RunOptions{Addr: ":8080"}); err != nil { // With no Addr, stdio.
		log.Print(err)
	}
}

func ExampleServer_Shutdown() {
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	mux := http.NewServeMux()
	mux.Handle("/mcp", transport.NewHTTPHandler(srv, nil))
	web := &http.Server{Addr: "127.0.0.1:8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	running, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	go func() {
		log.Print(web.ListenAndServe())
		stop()
	}()
	<-running.Done()

	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	if err := errors.Join(srv.Shutdown(ctx), web.Shutdown(ctx)); err != nil { // In this order.
		log.Print(err)
	}
}
