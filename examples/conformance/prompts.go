package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type pairIn struct {
	Arg1 string `json:"arg1" jsonschema:"the first word"`
	Arg2 string `json:"arg2" jsonschema:"the second word"`
}

type embedIn struct {
	URI string `json:"resourceUri" jsonschema:"the URI to embed"`
}

type contextForm struct {
	Context string `json:"context"`
}

// suggesting completes every argument of a prompt from a list of words.
type suggesting struct {
	mcp.Prompt
	words []string
}

func (s suggesting) Complete(_ context.Context, arg protocol.CompleteArgument, _ map[string]string) (protocol.Completion, error) {
	var c protocol.Completion
	for _, word := range s.words {
		if strings.HasPrefix(word, arg.Value) {
			c.Values = append(c.Values, word)
		}
	}
	return c, nil
}

// showing returns the messages of a user who shows something and then asks.
func showing(content protocol.Content, request string) []protocol.PromptMessage {
	return []protocol.PromptMessage{
		{Role: protocol.RoleUser, Content: content},
		{Role: protocol.RoleUser, Content: protocol.Text(request)},
	}
}

func addPrompts(srv *mcp.Server) {
	pair := mcp.NewPrompt(mcp.PromptInfo{Name: "test_prompt_with_arguments", Description: "Repeat two words."},
		func(_ context.Context, in pairIn) (string, error) {
			return fmt.Sprintf("Prompt with arguments: arg1='%s', arg2='%s'", in.Arg1, in.Arg2), nil
		})
	srv.AddPrompts(
		suggesting{pair, []string{"paris", "park", "party", "test"}},
		mcp.NewPrompt(mcp.PromptInfo{Name: "test_simple_prompt", Description: "One line of text."},
			func(context.Context, struct{}) (string, error) {
				return "This is a simple prompt for testing.", nil
			}),
		mcp.NewPrompt(mcp.PromptInfo{Name: "test_prompt_with_embedded_resource", Description: "Show a resource."},
			func(_ context.Context, in embedIn) ([]protocol.PromptMessage, error) {
				resource := embedded(in.URI, "text/plain", "Embedded resource content for testing.")
				return showing(resource, "Please process the embedded resource above."), nil
			}),
		mcp.NewPrompt(mcp.PromptInfo{Name: "test_prompt_with_image", Description: "Show an image."},
			func(context.Context, struct{}) ([]protocol.PromptMessage, error) {
				return showing(pixel(), "Please analyze the image above."), nil
			}),
		mcp.NewPrompt(mcp.PromptInfo{Name: "test_input_required_result_prompt", Description: "Ask for its own context."},
			func(ctx context.Context, _ struct{}) (string, error) {
				form, err := mcp.Elicit[contextForm](ctx, "user_context", "What context should the prompt use?")
				return "Use this context: " + form.Context, err
			}),
	)
}
