package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/wait"
	"github.com/tenon/tenon/protocol"
)

// ReadResource reads a resource. opts may be nil.
func (c *Client) ReadResource(ctx context.Context, uri string, opts *CallOptions) (*protocol.ReadResourceResult, error) {
	params, _ := jsonx.Marshal(protocol.ReadResourceParams{URI: uri})
	return call[protocol.ReadResourceResult](ctx, c, protocol.MethodReadResource, params, opts)
}

// GetPrompt fills in a prompt. opts may be nil.
func (c *Client) GetPrompt(ctx context.Context, name string, args map[string]string, opts *CallOptions) (*protocol.GetPromptResult, error) {
	params, _ := jsonx.Marshal(protocol.GetPromptParams{Name: name, Arguments: args})
	return call[protocol.GetPromptResult](ctx, c, protocol.MethodGetPrompt, params, opts)
}

// Complete suggests values for an argument of a prompt or a resource template.
func (c *Client) Complete(ctx context.Context, params *protocol.CompleteParams) (*protocol.Completion, error) {
	var r protocol.CompleteResult
	if err := c.Call(ctx, protocol.MethodComplete, params, &r, nil); err != nil {
		return nil, err
	}
	return &r.Completion, nil
}

// Call sends any request, and decodes its result into result with encoding/json.
// A *json.RawMessage gets the very bytes. params, result and opts may be nil.
func (c *Client) Call(ctx context.Context, method string, params, result any, opts *CallOptions) error {
	encoded, err := encode(params)
	if err != nil {
		return fmt.Errorf("params of %s: %w", method, err)
	}
	raw, err := c.rounds(ctx, method, encoded, opts)
	if err != nil {
		return err
	}
	return decode(method, raw, result)
}

// Notify sends a notification, such as [protocol.NotifyRootsChanged] to a legacy
// server. params may be nil.
func (c *Client) Notify(ctx context.Context, method string, params any) error {
	encoded, err := encode(params)
	if err != nil {
		return fmt.Errorf("params of %s: %w", method, err)
	}
	if err := checkTool(c.rules.Tools, method, encoded, func(string) bool { return false }); err != nil {
		return err
	}
	s, err := c.session(ctx)
	if err != nil {
		return err
	}
	_, err = s.link.send(ctx, s.server.Version, &jsonrpc.Message{Method: method, Params: encoded})
	return s.checkExpiry(ctx, method, err)
}

func call[R any](ctx context.Context, c *Client, method string, params []byte, opts *CallOptions) (*R, error) {
	result := new(R)
	raw, err := c.rounds(ctx, method, params, opts)
	if err == nil {
		err = decode(method, raw, result)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// rounds returns a complete result, after as many rounds of answers as allowed.
func (c *Client) rounds(ctx context.Context, method string, params []byte, given *CallOptions) (json.RawMessage, error) {
	ctx, cancel := c.rules.limit(ctx, method)
	defer cancel()
	opts := *cmp.Or(given, &CallOptions{})
	for round := 0; ; round++ {
		raw, err := c.round(ctx, method, params, &opts)
		needs, ok := errors.AsType[*InputRequiredError](err)
		if !ok || !c.mayAnswer(needs, round) {
			return raw, err
		}
		opts.Input.RequestState, opts.EmptyState = needs.Result.RequestState, needs.EmptyState
		if opts.Input.InputResponses, err = c.answerRound(ctx, needs, round, opts.Capabilities); err != nil {
			return nil, err
		}
	}
}

// round sends a request with one round's input.
func (c *Client) round(ctx context.Context, method string, params []byte, opts *CallOptions) (json.RawMessage, error) {
	isTaskTool := func(name string) bool { return opts.forTask || c.passesTaskTool(ctx, name) }
	if err := checkTool(c.rules.Tools, method, params, isTaskTool); err != nil {
		return nil, err
	}
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	raw, err := c.request(ctx, s, method, params, opts)
	if err != nil {
		return nil, s.checkExpiry(ctx, method, err)
	}
	if c.rules.Tools != nil && method == protocol.MethodListTools {
		raw = filterTools(c.rules.Tools, raw, opts.forTask || c.opts.MaxRounds < 0)
	}
	err = unfinished(method, raw)
	if started, ok := errors.AsType[*TaskError](err); ok {
		c.noteDeclared(started.Task.TaskID, opts.Capabilities)
	}
	return raw, err
}

// noteDeclared remembers the capabilities of a call that became a task, if only they declare
// the extension. Later requests about the task would be refused without them.
func (c *Client) noteDeclared(id string, declared *protocol.ClientCapabilities) {
	if declared != nil && declared.Extensions[protocol.ExtensionTasks] != nil && c.opts.Capabilities.Extensions[protocol.ExtensionTasks] == nil {
		c.declaredFor.add(id, declared)
	}
}

// answerRound answers a round's questions, or pauses if it has none.
func (c *Client) answerRound(ctx context.Context, needs *InputRequiredError, earlier int, declared *protocol.ClientCapabilities) (protocol.Fields, error) {
	if len(needs.Result.InputRequests) > 0 {
		return c.answerer.answerAll(ctx, needs.Result.InputRequests, declared)
	}
	return nil, wait.BeforeRound(ctx, earlier)
}

// mayAnswer reports whether the client answers more questions after so many rounds.
func (c *Client) mayAnswer(needs *InputRequiredError, rounds int) bool {
	return rounds < c.opts.MaxRounds && (c.opts.Answer != nil || len(needs.Result.InputRequests) == 0)
}

// unfinished returns the error that stands for a result that is not complete.
func unfinished(method string, raw []byte) error {
	kind, _ := jsonx.String(jsonx.Member(raw, "resultType"))
	switch protocol.ResultType(kind) {
	case "", protocol.ResultComplete:
		return nil
	case protocol.ResultInputRequired:
		e := &InputRequiredError{Result: new(protocol.InputRequiredResult), EmptyState: string(jsonx.Member(raw, "requestState")) == `""`}
		return cmp.Or(decode(method, raw, e.Result), error(e))
	case protocol.ResultTask:
		if method == protocol.MethodGetTask {
			return nil
		}
		e := &TaskError{Task: new(protocol.Task)}
		return cmp.Or(decode(method, raw, e.Task), error(e))
	}
	return fmt.Errorf("the result of %s has the unknown type %.40q", method, kind)
}
