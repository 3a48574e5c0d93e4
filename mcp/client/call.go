package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client/internal/loose"
	"github.com/tenon/tenon/protocol"
)

// CallTool calls a tool. args is nil, raw JSON, or anything that encoding/json
// writes as an object. A tool's own failure is a result with IsError, not an
// error. The client lists the tools if it must, to learn which arguments go in
// headers, or that a tool needs the tasks of 2025-11-25. It runs such a tool as a
// task, and waits for it. opts may be nil.
func (c *Client) CallTool(ctx context.Context, name string, args any, opts *CallOptions) (*protocol.CallToolResult, error) {
	encoded, err := encode(args)
	if err != nil {
		return nil, fmt.Errorf("arguments of %q: %w", name, err)
	}
	params := jsonx.Begin(make([]byte, 0, len(name)+len(encoded)+32))
	params.String("name", name)
	params.Encoded("arguments", encoded)
	send := call[protocol.CallToolResult]
	tool := c.tools.get(name)
	if tool == nil && c.Server().hasLegacyTasks() { // Such servers have no one way to refuse a plain call.
		tool = c.lookUp(ctx, name)
	}
	if tool != nil && tool.needsLegacyTask {
		params.Encoded("task", []byte("{}"))
		send = callAsLegacyTask
	}
	raw, _ := params.End()
	result, err := send(ctx, c, protocol.MethodCallTool, raw, opts)
	if err == nil && jsonx.IsAbsent(result.StructuredContent) && !c.Server().Version.Has(protocol.AnySchema) {
		result.StructuredContent = nil // Null is a value only where a schema can allow it.
	}
	return result, err
}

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
	s, err := c.session(ctx)
	if err == nil {
		_, err = s.link.send(ctx, s.server.Version, &jsonrpc.Message{Method: method, Params: encoded})
	}
	return err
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
	opts := *cmp.Or(given, &CallOptions{})
	for round := 0; ; round++ {
		s, err := c.session(ctx)
		if err != nil {
			return nil, err
		}
		raw, err := c.request(ctx, s, method, params, &opts)
		if err != nil {
			return nil, err
		}
		err = unfinished(method, raw)
		needs, ok := errors.AsType[*InputRequiredError](err)
		if !ok || round >= c.opts.MaxRounds || c.opts.Answer == nil && len(needs.Result.InputRequests) > 0 {
			return raw, err
		}
		opts.Input.RequestState, opts.EmptyState = needs.Result.RequestState, needs.EmptyState
		if opts.Input.InputResponses, err = c.answerAll(ctx, needs.Result.InputRequests, opts.Capabilities); err != nil {
			return nil, err
		}
	}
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

// encode returns a caller's value as a JSON object on one line.
func encode(v any) (object []byte, err error) {
	if raw, ok := v.(json.RawMessage); !ok {
		if object, err = json.Marshal(v); err == nil {
			object, err = schema.WithDates(object, v)
		}
	} else if len(raw) > 0 {
		object, err = jsonx.AppendRaw(nil, raw)
	}
	switch {
	case err != nil:
		return nil, err
	case jsonx.IsAbsent(object):
		return []byte("{}"), nil
	case !jsonx.IsObject(object):
		return nil, fmt.Errorf("want a JSON object, got %.40s", object)
	}
	return object, nil
}

func decode(method string, raw []byte, result any) error {
	if result == nil {
		return nil
	}
	err := loose.Unmarshal(raw, result, func(data []byte, into any) error {
		if own, ok := into.(json.Unmarshaler); ok {
			return own.UnmarshalJSON(data)
		}
		return json.Unmarshal(data, into)
	})
	if err != nil {
		return fmt.Errorf("malformed result of %s: %w", method, err)
	}
	return nil
}

// decorate adds _meta and a round's input to params.
func (c *Client) decorate(v protocol.Version, id jsonrpc.ID, params []byte, opts *CallOptions) ([]byte, error) {
	meta := protocol.Fields{}
	o := jsonx.Begin(make([]byte, 0, len(params)+256))
	for key, value := range jsonx.Members(params) {
		if string(key) != "_meta" {
			o.Member(key, value)
			continue
		}
		for key, value := range jsonx.Members(value) {
			meta[string(key)] = value
		}
	}
	if opts.Input.InputResponses != nil {
		o.Value("inputResponses", opts.Input.InputResponses)
	}
	if opts.Input.RequestState != "" || opts.EmptyState {
		o.String("requestState", opts.Input.RequestState)
	}

	maps.Copy(meta, opts.Meta)
	if opts.OnProgress != nil {
		meta[protocol.MetaProgressToken] = json.RawMessage(id.String())
	}
	if v.Has(protocol.Stateless) {
		meta[protocol.MetaProtocolVersion] = jsonx.AppendString(nil, v)
		meta[protocol.MetaClientInfo] = c.info
		meta[protocol.MetaClientCapabilities] = c.capabilities
		if opts.Capabilities != nil {
			var err error
			if meta[protocol.MetaClientCapabilities], err = jsonx.Marshal(opts.Capabilities); err != nil {
				return nil, fmt.Errorf("encoding CallOptions.Capabilities: %w", err)
			}
		}
		if level := cmp.Or(opts.LogLevel, c.opts.LogLevel); level != "" {
			meta[protocol.MetaLogLevel] = jsonx.AppendString(nil, level)
		}
	}
	if len(meta) > 0 {
		o.Key("_meta")
		inner := jsonx.Begin(o.Buf)
		inner.Fields(meta)
		buf, err := inner.End()
		o.Keep("_meta", buf, err)
	}
	return o.End()
}
