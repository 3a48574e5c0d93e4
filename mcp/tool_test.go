package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func toolGiving[Out any](out Out, err error) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(context.Context, struct{}) (Out, error) { return out, err })
}

func visitTool(t *testing.T, v protocol.Version, tool mcp.Tool) *wire.Client {
	srv := quietServer(mcp.Options{})
	srv.AddTools(tool)
	return visit(t, srv, v)
}

func TestToolContentOutputs(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		hi := []protocol.Content{protocol.Text("hi")}
		for want, tools := range map[string][]mcp.Tool{
			`[{"type":"text","text":"hi"}]`: {
				toolGiving("hi", nil), toolGiving(hi[0], nil), toolGiving(hi, nil),
				toolGiving(protocol.CallToolResult{Content: hi}, nil), toolGiving(&protocol.CallToolResult{Content: hi}, nil),
			},
			`[]`:                          {toolGiving[[]protocol.Content](nil, nil), toolGiving[*protocol.CallToolResult](nil, nil)},
			`[{"type":"text","text":""}]`: {toolGiving("", nil)},
			"[{\"type\":\"text\",\"text\":\"a\ufffd\"}]": {toolGiving("a\xff", nil)},
		} {
			for _, tool := range tools {
				p := visitTool(t, v, tool)
				p.Call("t", "{}").OK(`"content":`+want, "!structuredContent")
				p.Do("tools/list", "").OK(`"properties":{}`, "!outputSchema")
			}
		}
	})
}

func TestToolStructuredOutputs(t *testing.T) {
	type out struct {
		Big  int64          `json:"big"`
		List []string       `json:"list"`
		Map  map[string]int `json:"map"`
		Next *int           `json:"next"`
		Text string         `json:"text,omitempty"`
	}
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		for _, tt := range []struct {
			tool mcp.Tool
			want string
		}{
			{toolGiving(out{Big: 1<<53 + 1}, nil), `{"big":9007199254740993,"list":[],"map":{}}`},
			{toolGiving(&out{Text: "<\xff"}, nil), "{\"big\":0,\"list\":[],\"map\":{},\"text\":\"<\ufffd\"}"},
			{toolGiving[[]int](nil, nil), `[]`},
			{toolGiving(5, nil), `5`},
		} {
			p := visitTool(t, v, tt.tool)
			r, list := p.Call("t", "{}"), p.Do("tools/list", "")
			wantSame(t, "text", r.ToolText(), tt.want)
			switch {
			case !v.Has(protocol.StructuredOutput):
				r.OK()
			case tt.want[0] != '{' && !v.Has(protocol.AnySchema):
				r.OK(`"structuredContent":{"result":` + tt.want + `}`)
				list.OK(`"outputSchema":{"type":"object","properties":{"result":`)
			default:
				r.OK(`"structuredContent":` + tt.want)
				list.OK(`"outputSchema"`, `!"result":{"type"`)
			}
		}
	})
}

func TestOutputThatBreaksItsSchemaIsAnError(t *testing.T) {
	type bounded struct {
		N int `json:"n" maximum:"3"`
	}
	hand := func(structured string, isError bool) mcp.Tool {
		info := mcp.ToolInfo{Name: "t", OutputSchema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)}
		return handTool{info, func(json.RawMessage) (*protocol.CallToolResult, error) {
			result := &protocol.CallToolResult{Content: []protocol.Content{protocol.Text("own text")}, IsError: isError}
			if structured != "" {
				result.StructuredContent = []byte(structured)
			}
			return result, nil
		}}
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, tt := range []struct {
			tool mcp.Tool
			want string
		}{
			{toolGiving(bounded{4}, nil), "does not fit"},
			{toolGiving[*struct{ N int }](nil, nil), "does not fit"},
			{toolGiving(math.NaN(), nil), "cannot be encoded"},
			{hand(`{"n":"1"}`, false), "does not fit"},
			{hand(`{"n":1`, false), "does not fit"},
			{hand(``, false), "no structured content"},
			{hand(`{"reason":"x"}`, true), "own text"},
			{hand(`{"n":1}`, true), "own text"},
		} {
			visitTool(t, v, tt.tool).Call("t", "{}").WantToolError(tt.want)
		}
		schemaless := toolGiving(&protocol.CallToolResult{IsError: true, StructuredContent: []byte(`{"status":404}`)}, nil)
		visitTool(t, v, schemaless).Call("t", "{}").Want(200, 0, `"isError":true`, `"structuredContent":{"status":404}`, `"text":"{\"status\":404}"`)
		visitTool(t, v, hand(`{"n":1}`, false)).Call("t", "{}").OK(`"structuredContent":{"n":1}`)
		visitTool(t, v, toolGiving(&protocol.CallToolResult{StructuredContent: []byte("{")}, nil)).Call("t", "{}").Want(200, -32603, "cannot be encoded")
	})
}

func TestPublishedTool(t *testing.T) {
	type inner struct {
		Tags []string `json:"tags"`
	}
	type in struct {
		Z     *string `json:"z" jsonschema:"last letter"`
		Inner inner   `json:"inner"`
	}
	const raw = `{"required":["b"],"type":"object","properties":{"b":{"maximum":9007199254740993,"x-own":1.50}}}`
	inEras(t, func(t *testing.T, v protocol.Version) {
		edited, err := mcp.SchemaFor[in]()
		if err != nil {
			t.Fatal(err)
		}
		edited.Properties["z"].MinLength = new(2)
		srv := quietServer(mcp.Options{})
		srv.AddTools(
			toolTaking[in](mcp.ToolInfo{Name: "inferred", Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(false)}}),
			toolTaking[in](mcp.ToolInfo{Name: "edited", InputSchema: edited}),
			toolTaking[any](mcp.ToolInfo{Name: "raw", InputSchema: json.RawMessage(raw), Extra: protocol.Fields{"x-extra": []byte("1")}}),
			toolTaking[json.RawMessage](mcp.ToolInfo{Name: "open"}),
			handTool{info: mcp.ToolInfo{Name: "bare"}},
		)
		p := visit(t, srv, v)
		p.Do("tools/list", "").OK(`"inputSchema":`+raw, `"x-extra":1`, `"annotations":{"readOnlyHint":false}`, `"items":{"type":"string"}`,
			`"properties":{"z":{"type":"string","description":"last letter"},"inner":{`, "!$ref", "!$schema", "!null")
		p.Call("edited", `{"z":"a","inner":{"tags":[]}}`).WantToolError("z")
		p.Call("open", `{"any":1}`).OK()
		p.Call("bare", `{"any":1}`).WantToolError("any")
	})
}

// Each kind of handler fails in each way.
func TestHandlerErrors(t *testing.T) {
	own := jsonrpc.Errorf(-7, "own code")
	var nilError *fs.PathError
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		for _, tt := range []struct {
			fail        func() error
			code        int // 0 for a tool's isError, and otherwise -32603.
			want, inLog string
		}{
			{func() error { return errors.New("disk full") }, 0, "disk full", ""},
			{func() error { return own }, -7, "own code", ""},
			{func() error { return fmt.Errorf("upstream: %w", own) }, 0, "upstream", ""},
			{func() error { return &client.Error{Code: -7, Message: "theirs"} }, 0, "theirs", ""},
			{func() error { panic("private") }, -32603, "!private", "private"},
			{func() error { return nilError }, -32603, "internal error", "nil pointer"},
			{func() error { return (*jsonrpc.Error)(nil) }, -32603, "internal error", "nil pointer"},
		} {
			var log logBuffer
			srv := quietServer(mcp.Options{Logger: log.logger()})
			srv.AddTools(namedTool("fine"), plainTool("t", func(context.Context) (string, error) { return "", tt.fail() }))
			srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://r"}, func(context.Context, string, map[string]string) (string, error) { return "", tt.fail() }))
			srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(context.Context, struct{}) (string, error) { return "", tt.fail() }))
			srv.AddMethod(mcp.MethodInfo{Name: "x/y"}, func(context.Context, *mcp.Request) (protocol.Result, error) { return nil, tt.fail() })
			p := visit(t, srv, v)
			if r := p.Call("t", "{}"); tt.code == 0 {
				r.WantToolError(tt.want)
				tt.code = -32603
			} else {
				r.Want(200, tt.code, tt.want)
			}
			p.Read("a://r").Want(200, tt.code, tt.want)
			p.Do("prompts/get", `"name":"p"`).Want(200, tt.code, tt.want)
			p.Do("x/y", "").Want(200, tt.code, tt.want)
			p.Call("fine", "{}").OK()
			if tt.inLog != "" {
				wire.WantText(t, &log, "ERROR", tt.inLog, "stack=")
			}
		}
	})
}
