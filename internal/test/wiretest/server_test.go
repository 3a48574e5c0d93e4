package wiretest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type (
	none  struct{}
	point struct {
		X    int64    `json:"x" header:"X"`
		Tags []string `json:"tags,omitempty"`
	}
	form struct {
		Color string `json:"color" enum:"red,blue"`
	}
)

func tool[Out any](name string, f func(context.Context) (Out, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Tasks: mcp.TasksOptional}, func(ctx context.Context, _ none) (Out, error) { return f(ctx) })
}

func everyContent() []protocol.Content {
	text := protocol.Text("a\n\u2028\xff")
	text.Annotations = &protocol.Annotations{Audience: []protocol.Role{protocol.RoleUser}, Priority: new(0.5)}
	return []protocol.Content{
		text,
		protocol.Image([]byte("i"), "image/png"),
		protocol.Audio([]byte("a"), "audio/wav"),
		protocol.Embed(protocol.ResourceContents{URI: "test://text", Text: "t"}),
		protocol.Link(protocol.Resource{URI: "test://blob", Name: "blob"}),
	}
}

func askColor(ctx context.Context) (string, error) {
	answer, err := mcp.Elicit[form](ctx, "q", "Which color?")
	return answer.Color, err
}

// newServer returns a server with every feature.
func newServer(t *testing.T, versions ...protocol.Version) *mcp.Server {
	icons := []protocol.Icon{{Src: "https://example.com/a.png", Sizes: []string{"any"}}}
	srv := mcp.NewServer("wire", "1.0.0", &mcp.Options{
		Title: "Wire", Instructions: "Use it.", Icons: icons, Versions: versions,
		Limits: mcp.Limits{PageSize: 1}, Logger: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
	addTools(srv, icons)
	addQuestions(srv)

	read := func(_ context.Context, _ string, vars map[string]string) (string, error) {
		return "of " + vars["id"], nil
	}
	srv.AddResources(
		mcp.NewResource(mcp.ResourceInfo{URI: "test://text", MIMEType: "text/plain", Size: new(int64(3)), Icons: icons}, read),
		mcp.NewResource(mcp.ResourceInfo{URI: "test://blob", Cache: mcp.Cache{TTL: 5 * time.Second, Public: true}},
			func(context.Context, string, map[string]string) ([]byte, error) { return []byte("b"), nil }),
		completed{mcp.NewResource(mcp.ResourceInfo{URI: "test://items/{id}"}, read)},
	)
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "paint", Icons: icons}, func(_ context.Context, in form) (messages []protocol.PromptMessage, _ error) {
		for _, block := range append(everyContent(), protocol.Text(in.Color)) {
			messages = append(messages, protocol.PromptMessage{Role: protocol.RoleAssistant, Content: block})
		}
		return messages, nil
	}))
	srv.AddMethod(mcp.MethodInfo{Name: "acme/echo"}, func(_ context.Context, req *mcp.Request) (protocol.Result, error) {
		return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: protocol.Fields{"revision": []byte(`"` + req.Version + `"`)}}}, nil
	})
	return srv
}

type completed struct{ mcp.Resource }

func (completed) Complete(_ context.Context, arg protocol.CompleteArgument, _ map[string]string) (protocol.Completion, error) {
	return protocol.Completion{Values: strings.Fields(strings.Repeat(arg.Value+" ", 101))}, nil
}

func addTools(srv *mcp.Server, icons []protocol.Icon) {
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "echo", Title: "Echo", Icons: icons, Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(false)}},
			func(_ context.Context, in point) (point, error) { return in, nil }),
		mcp.NewTool(mcp.ToolInfo{Name: "open", InputSchema: json.RawMessage(`{"type":"object","properties":{"any":true}}`)},
			func(context.Context, any) (*protocol.CallToolResult, error) { return nil, nil }),
		tool("content", func(context.Context) ([]protocol.Content, error) { return everyContent(), nil }),
		tool("array", func(context.Context) ([]int, error) { return nil, nil }),
		tool("scalar", func(context.Context) (bool, error) { return false, nil }),
		tool("fail", func(context.Context) (point, error) { return point{}, errors.New("it broke") }),
		tool("refuse", func(context.Context) (string, error) { return "", jsonrpc.Errorf(7, "seven") }),
		tool("panic", func(context.Context) (string, error) { panic("secret") }),
		tool("report", func(ctx context.Context) (string, error) {
			mcp.Progress(ctx, 0.5, 2, "half")
			mcp.ClientLogger(ctx).Info("quiet")
			mcp.ClientLogger(ctx).Warn("loud", "n", 1)
			return "done", nil
		}),
		tool("wait", func(ctx context.Context) (string, error) {
			mcp.Progress(ctx, 0, 0, "")
			ctx, err := mcp.Detach(ctx)
			if err == nil {
				<-ctx.Done()
			}
			return "stopped", err
		}),
		tool("job", func(ctx context.Context) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err != nil {
				return "", err
			}
			return askColor(ctx)
		}),
		tool("failed-job", func(ctx context.Context) (string, error) {
			_, _ = mcp.Detach(ctx)
			return "", jsonrpc.Errorf(7, "seven")
		}),
	)
}

func addQuestions(srv *mcp.Server) {
	withForm := func(field string) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			answer, err := mcp.ElicitForm(ctx, "q", "Pick.", json.RawMessage(`{"type":"object","properties":{"color":`+field+`}}`))
			return string(answer), err
		}
	}
	sampling := func(params protocol.CreateMessageParams, blocks ...protocol.Content) func(context.Context) (string, error) {
		params.MaxTokens, params.Messages = 9, []protocol.SamplingMessage{{Role: protocol.RoleUser, Content: blocks}}
		return func(ctx context.Context) (string, error) {
			answer, err := mcp.Sample(ctx, "q", &params)
			if err != nil {
				return "", err
			}
			return answer.Content[0].Text, nil
		}
	}
	srv.AddTools(
		tool("form", askColor),
		tool("titled", withForm(`{"type":"string","oneOf":[{"const":"red","title":"Red"}]}`)),
		tool("several", withForm(`{"type":"array","items":{"type":"string","enum":["red"]}}`)),
		tool("url", func(ctx context.Context) (string, error) {
			return "red", mcp.ElicitURL(ctx, "q", "Go there.", "https://example.com/")
		}),
		tool("sample", sampling(protocol.CreateMessageParams{}, everyContent()[:3]...)),
		tool("sample-tools", sampling(protocol.CreateMessageParams{Tools: []*protocol.Tool{{Name: "a", InputSchema: []byte(`{"type":"object"}`)}}}, protocol.Text("a"))),
		tool("roots", func(ctx context.Context) (string, error) {
			roots, err := mcp.Roots(ctx, "q")
			if err != nil {
				return "", err
			}
			return roots[0].Name, nil
		}),
	)
}
