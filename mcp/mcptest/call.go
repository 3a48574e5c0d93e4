package mcptest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/confirm"
	"github.com/tenon/tenon/protocol"
)

// A Result is what came of one call, and what the server sent meanwhile.
type Result struct {
	// Text is the text of the content, with a newline between blocks.
	Text string
	// Content holds a tool's blocks, a prompt's, or a resource's contents as
	// embedded resources.
	Content []protocol.Content
	// Err is set if the call failed. It has the text of an isError result, or is
	// the [*client.Error] of a refusal.
	Err error

	Questions []protocol.InputRequest
	Progress  []protocol.ProgressParams
	Logs      []protocol.LogParams // Of every level.

	t          testing.TB
	call       string
	structured json.RawMessage
	mayWrap    bool // The revision writes what is not an object as {"result": ...}.
	unanswered []protocol.InputRequest
}

// Tool calls a tool, and gives the answers to its questions. args is nil, a string
// of JSON, or a struct or map. That is encoded as a tool's output is, with nil
// slices and maps empty and nil pointer fields left out.
func (c *Client) Tool(name string, args any, answers ...Answer) *Result {
	c.t.Helper()
	encoded, err := object(args)
	if err != nil {
		c.t.Fatalf("the arguments of %s are not JSON: %v", name, err)
	}
	return c.call(fmt.Sprintf("%s %.200s", name, encoded), answers, func(r *Result, opts *client.CallOptions) error {
		result, err := c.finalResult(name, encoded, opts)
		if err != nil {
			return err
		}
		r.Content, r.structured = result.Content, result.StructuredContent
		r.mayWrap = !c.Server().Version.Has(protocol.AnySchema)
		if result.IsError {
			r.Err = errors.New(textOf(result.Content))
		}
		return nil
	})
}

// finalResult waits for a task, and calls again for as long as the script confirms.
func (c *Client) finalResult(name string, args json.RawMessage, opts *client.CallOptions) (*protocol.CallToolResult, error) {
	for {
		result, err := c.CallTool(c.t.Context(), name, args, opts)
		if task, ok := errors.AsType[*client.TaskError](err); ok {
			result, err = c.WaitTask(c.t.Context(), task.Task.TaskID, opts)
		}
		if err != nil {
			return nil, err
		}
		notice := confirm.Read(result)
		if notice == nil || !c.saysYes(notice) {
			return result, nil
		}
		args = withValue(args, notice)
	}
}

// Resource reads a resource, as [Client.Tool] calls a tool.
func (c *Client) Resource(uri string, answers ...Answer) *Result {
	c.t.Helper()
	return c.call(uri, answers, func(r *Result, opts *client.CallOptions) error {
		result, err := c.ReadResource(c.t.Context(), uri, opts)
		if err != nil {
			return err
		}
		for _, contents := range result.Contents {
			r.Content = append(r.Content, protocol.Embed(contents))
		}
		return nil
	})
}

// Prompt gets a prompt, as [Client.Tool] calls a tool.
func (c *Client) Prompt(name string, args map[string]string, answers ...Answer) *Result {
	c.t.Helper()
	return c.call(fmt.Sprintf("%s %q", name, args), answers, func(r *Result, opts *client.CallOptions) error {
		result, err := c.GetPrompt(c.t.Context(), name, args, opts)
		if err != nil {
			return err
		}
		for _, m := range result.Messages {
			r.Content = append(r.Content, m.Content)
		}
		return nil
	})
}

func (c *Client) call(what string, answers []Answer, send func(*Result, *client.CallOptions) error) *Result {
	c.t.Helper()
	for _, a := range answers {
		if a.err != nil {
			c.t.Fatalf("%s: the content of an answer is not JSON: %v", what, a.err)
		}
	}
	r := &Result{t: c.t, call: what}
	c.begin(r, slices.Clone(answers))
	err := send(r, &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) {
		c.record(func(r *Result) { r.Progress = append(r.Progress, *p) })
	}})
	c.begin(nil, nil)

	for _, q := range r.unanswered {
		c.t.Fatalf("%s: the test has no answer to %s %s", what, q.Method, q.Params)
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		r.Err = refusal
	} else if err != nil { // It is not the server's, so WantError must not pass on it.
		c.t.Fatalf("%s: %v", what, err)
	}
	r.Text = textOf(r.Content)
	return r
}

func (c *Client) begin(r *Result, script []Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, c.script = r, script
}

// record changes the result of the call in progress, if there is one.
func (c *Client) record(change func(*Result)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		change(c.current)
	}
}

// object lets a test write JSON as a string.
func object(v any) (json.RawMessage, error) {
	if text, ok := v.(string); ok {
		v = json.RawMessage(text)
	}
	return schema.Marshal(v)
}

func textOf(content []protocol.Content) string {
	var texts []string
	for _, block := range content {
		if block.Type == protocol.TypeText {
			texts = append(texts, block.Text)
		} else if block.Resource != nil && block.Resource.Blob == nil {
			texts = append(texts, block.Resource.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// OK stops the test if the call failed, and returns r.
func (r *Result) OK() *Result {
	r.t.Helper()
	if r.Err != nil {
		r.t.Fatalf("%s failed: %v", r.call, r.Err)
	}
	return r
}

// Want fails the test unless the call succeeded with exactly this text. A call that
// failed stops the test, as with [Result.OK].
func (r *Result) Want(text string) {
	r.t.Helper()
	if r.OK().Text != text {
		r.t.Errorf("%s\n got: %q\nwant: %q", r.call, r.Text, text)
	}
}

// WantError fails the test unless the call failed, with each of the parts in its
// message. A call that succeeded stops the test.
func (r *Result) WantError(parts ...string) {
	r.t.Helper()
	if r.Err == nil {
		r.t.Fatalf("%s: want an error, got %q", r.call, r.Text)
	}
	for _, part := range parts {
		if !strings.Contains(r.Err.Error(), part) {
			r.t.Errorf("%s: want an error with %q, got %q", r.call, part, r.Err)
		}
	}
}

// Decode reads a tool's structured output, or else the text, into v with
// encoding/json. It takes off the {"result": ...} that legacy revisions put around
// what is not an object. It stops the test if the call failed or v does not fit.
func (r *Result) Decode(v any) {
	r.t.Helper()
	data := r.OK().structured
	if data == nil {
		data = []byte(r.Text)
	} else if inner := r.unwrapped(); inner != nil && decode(inner, v) == nil {
		return
	}
	if err := decode(data, v); err != nil {
		r.t.Fatalf("%s: decoding %.200q: %v", r.call, data, err)
	}
}

// decode falls back on the server's decoder for dates, which encoding/json cannot read.
func decode(data []byte, v any) error {
	err := json.Unmarshal(data, v)
	if _, isTime := errors.AsType[*time.ParseError](err); isTime {
		return schema.Unmarshal(data, v)
	}
	return err
}

// unwrapped returns what may be inside a wrapper. A tool's own output can have the
// same form, so the text, which is never wrapped, has a say.
func (r *Result) unwrapped() []byte {
	inner := jsonx.Member(r.structured, "result")
	switch whole := string(r.structured); {
	case !r.mayWrap, whole != `{"result":`+string(inner)+`}`, whole == r.Text:
		return nil
	case jsonx.IsObject(inner) && string(inner) != r.Text:
		return nil
	}
	return inner
}
