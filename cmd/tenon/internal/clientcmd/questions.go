package clientcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/protocol"
)

// elicit puts a server's question to the user. The end of the input cancels it.
func (t *terminal) elicit(ctx context.Context, params json.RawMessage) (*protocol.ElicitResult, error) {
	var q protocol.ElicitParams
	if err := json.Unmarshal(params, &q); err != nil {
		return nil, err
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	t.notef("The server asks: %s", q.Message)
	result, err := t.answer(ctx, &q)
	if errors.Is(err, io.EOF) {
		t.notef("There is no more input, so the question is cancelled.")
		return &protocol.ElicitResult{Action: protocol.ActionCancel}, nil
	}
	return result, err
}

func (t *terminal) answer(ctx context.Context, q *protocol.ElicitParams) (*protocol.ElicitResult, error) {
	prompt, fields := "Accept?", fieldsOf(q.RequestedSchema)
	if q.Mode == "url" {
		prompt = "If you trust this address, open it in your browser:\n  " + q.URL + "\nHave you finished there?"
	} else if len(fields) > 0 {
		prompt = "Answer?"
	}
	agreed, err := t.ask(ctx, prompt+" [y/n]", &field{required: true, types: []string{"boolean"}})
	if err != nil || string(agreed) != "true" {
		return &protocol.ElicitResult{Action: protocol.ActionDecline}, err
	}
	result := &protocol.ElicitResult{Action: protocol.ActionAccept}
	if q.Mode == "url" {
		return result, nil
	}
	content := map[string]json.RawMessage{}
	for _, f := range fields {
		value, err := t.ask(ctx, "  "+describeField(&f, ", "), &f)
		if err != nil {
			return nil, err
		} else if value != nil {
			content[f.name] = value
		}
	}
	result.Content, err = json.Marshal(content)
	return result, err
}

// codeURLRequired is how a server of 2025-11-25 says that the user must first open a page.
const codeURLRequired = -32042

// requiredPages returns the pages that such an error names, and none for any other.
func requiredPages(err error) []protocol.ElicitParams {
	var data struct{ Elicitations []protocol.ElicitParams }
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == codeURLRequired {
		_ = json.Unmarshal(refusal.Data, &data) // The error itself is shown anyway.
	}
	return data.Elicitations
}

// ask reads a value for a field, or nil if the user leaves it out. At a keyboard it asks
// again after a mistake. From a pipe it fails, since the next line is meant for the next field.
func (t *terminal) ask(ctx context.Context, prompt string, f *field) (json.RawMessage, error) {
	for {
		text, err := t.readLine(ctx.Done(), prompt+": ")
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if text == "" && (f.fallback != nil || !f.required) {
			return f.fallback, nil
		}
		value, err := f.parse(text)
		switch {
		case text == "" || string(value) == "null":
			err = errors.New("a value is needed")
		case err == nil && !f.offers(value):
			err = fmt.Errorf("want %s", f.kind())
		case err == nil:
			return value, nil
		}
		if !t.inIsKeyboard {
			return nil, command.Usagef("%s: %w", cmp.Or(f.name, "y or n"), err)
		}
		t.notef("  %v", err)
	}
}

// offers reports whether a value is among the field's choices, if it has any.
func (f *field) offers(value json.RawMessage) bool {
	var items []json.RawMessage
	if f.item != nil && json.Unmarshal(value, &items) == nil {
		return !slices.ContainsFunc(items, func(item json.RawMessage) bool { return !f.item.offers(item) })
	}
	return len(f.choices) == 0 || slices.ContainsFunc(f.choices, func(c choice) bool { return plain(c.value) == plain(value) })
}

// askInput asks for a value that the configuration file wants. It asks for no password,
// which the screen would show.
func (t *terminal) askInput(in config.Input) (string, error) {
	var text string
	if t.inIsKeyboard && !in.Password {
		prompt := cmp.Or(in.Description, in.ID)
		if len(in.Options) > 0 {
			prompt += " (" + strings.Join(in.Options, " | ") + ")"
		}
		if in.Default != "" {
			prompt += " [" + in.Default + "]"
		}
		var err error
		if text, err = t.readLine(t.interrupt, prompt+": "); err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
	}
	if text = cmp.Or(text, in.Default); text == "" {
		return "", fmt.Errorf("set the environment variable %s", in.Variable)
	}
	return text, nil
}
