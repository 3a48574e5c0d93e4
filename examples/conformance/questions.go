package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type nameForm struct {
	Name string `json:"name"`
}

type colorForm struct {
	Color string `json:"color"`
}

type okForm struct {
	OK bool `json:"ok"`
}

type accountForm struct {
	Username string `json:"username" jsonschema:"your user name"`
	Email    string `json:"email" jsonschema:"your email address"`
}

type defaultsForm struct {
	Name     string  `json:"name" default:"John Doe"`
	Age      int     `json:"age" default:"30"`
	Score    float64 `json:"score" default:"95.5"`
	Status   string  `json:"status" enum:"active,inactive,pending" default:"active"`
	Verified bool    `json:"verified" default:"true"`
}

// enumsForm has each of the five ways to offer a choice.
const enumsForm = `{"type": "object", "properties": {
	"untitledSingle": {"type": "string", "enum": ["option1", "option2", "option3"]},
	"titledSingle": {"type": "string", "oneOf": [
		{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]},
	"legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
	"untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["option1", "option2", "option3"]}},
	"titledMulti": {"type": "array", "items": {"anyOf": [
		{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]}}
}}`

type promptIn struct {
	Prompt string `json:"prompt" jsonschema:"what to ask the model"`
}

type messageIn struct {
	Message string `json:"message" jsonschema:"what to show the user"`
}

func addQuestions(srv *mcp.Server) {
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "test_sampling", Description: "Pass a prompt to the client's model."},
			func(ctx context.Context, in promptIn) (string, error) {
				reply, err := askModel(ctx, "reply", in.Prompt)
				return "LLM response: " + reply, err
			}),
		mcp.NewTool(mcp.ToolInfo{Name: "test_elicitation", Description: "Ask the user for an account."},
			func(ctx context.Context, in messageIn) (string, error) {
				form, err := mcp.Elicit[accountForm](ctx, "account", in.Message)
				return fmt.Sprintf("User response: %+v", form), err
			}),
		tool("test_elicitation_sep1034_defaults", "Show a form with defaults.", func(ctx context.Context) (string, error) {
			form, err := mcp.Elicit[defaultsForm](ctx, "profile", "Check your profile.")
			return fmt.Sprintf("Elicitation completed: %+v", form), err
		}),
		tool("test_elicitation_sep1330_enums", "Show a form with choices.", func(ctx context.Context) (string, error) {
			form, err := mcp.ElicitForm(ctx, "choices", "Take your pick.", json.RawMessage(enumsForm))
			return "Elicitation completed: " + string(form), err
		}),
		tool("test_streaming_elicitation", "Ask the user's name.", greetUser),
		tool("test_missing_capability", "Need a client that can sample.", askCapital),
		tool("test_input_required_result_elicitation", "Ask the user's name.", greetUser),
		tool("test_input_required_result_sampling", "Ask the client's model.", askCapital),
		tool("test_input_required_result_list_roots", "Ask for the client's roots.", askRoots),
		tool("test_input_required_result_request_state", "Keep state across a question.", confirmWithState),
		tool("test_input_required_result_tampered_state", "Keep state that cannot be altered.", confirmWithState),
		tool("test_input_required_result_multiple_inputs", "Ask three questions at once.", askAll),
		tool("test_input_required_result_multi_round", "Ask two questions in turn.", askInTurn),
		tool("test_input_required_result_capabilities", "Ask only what the client can answer.", askWhoeverCan),
	)
}

func greetUser(ctx context.Context) (string, error) {
	form, err := mcp.Elicit[nameForm](ctx, "user_name", "What is your name?")
	return "Hello, " + form.Name + "!", err
}

func askModel(ctx context.Context, key, prompt string) (string, error) {
	reply, err := mcp.Sample(ctx, key, &protocol.CreateMessageParams{
		Messages:  []protocol.SamplingMessage{{Role: protocol.RoleUser, Content: protocol.SamplingContent{protocol.Text(prompt)}}},
		MaxTokens: 100,
	})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, block := range reply.Content {
		text.WriteString(block.Text)
	}
	return text.String(), nil
}

func askCapital(ctx context.Context) (string, error) {
	return askModel(ctx, "capital_question", "What is the capital of France?")
}

func askRoots(ctx context.Context) (string, error) {
	roots, err := mcp.Roots(ctx, "client_roots")
	text := "Roots:"
	for _, root := range roots {
		text += " " + root.URI
	}
	return text, err
}

// confirmWithState carries the time of its first run in the sealed request state.
func confirmWithState(ctx context.Context) (string, error) {
	firstRun := false
	asked, err := mcp.Once(ctx, "asked", func() (time.Time, error) {
		firstRun = true
		return time.Now(), nil
	})
	if err != nil {
		return "", err
	}
	form, err := mcp.Elicit[okForm](ctx, "confirm", "Please confirm")
	if err != nil {
		return "", err
	}
	if firstRun {
		return "", errors.New("the answer came without its request state")
	}
	return fmt.Sprintf("state-ok: asked at %s, answered %t", asked.Format(time.RFC3339), form.OK), nil
}

// askAll records its questions before it returns, so they go out in one round.
func askAll(ctx context.Context) (string, error) {
	hello, err1 := greetUser(ctx)
	greeting, err2 := askModel(ctx, "greeting", "Generate a greeting")
	roots, err3 := askRoots(ctx)
	return hello + "\n" + greeting + "\n" + roots, errors.Join(err1, err2, err3)
}

func askInTurn(ctx context.Context) (string, error) {
	who, err := mcp.Elicit[nameForm](ctx, "step1", "Step 1: What is your name?")
	if err != nil {
		return "", err
	}
	likes, err := mcp.Elicit[colorForm](ctx, "step2", "Step 2: What is your favorite color?")
	return who.Name + " likes " + likes.Color + ".", err
}

func askWhoeverCan(ctx context.Context) (string, error) {
	text, err := greetUser(ctx)
	if errors.Is(err, mcp.ErrNotSupported) {
		return askModel(ctx, "greeting", "Generate a greeting")
	}
	return text, err
}
