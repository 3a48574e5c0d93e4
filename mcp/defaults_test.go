package mcp_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const patchSchema = `{"type":"object","properties":{"description":{"type":"string"},"private":{"type":"boolean","default":false},` +
	`"team":{"type":"integer","nullable":true},"page":{"type":"object","properties":{"size":{"default":30}}}}}`

var patchInfo = mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(patchSchema)}

// printTool answers with its input as JSON.
func printTool[In any](info mcp.ToolInfo) mcp.Tool {
	return mcp.NewTool(info, func(_ context.Context, in In) (string, error) {
		text, err := json.Marshal(in)
		return string(text), err
	})
}

// verbatim is a struct that decodes itself.
type verbatim struct{ json.RawMessage }

type patchStruct struct {
	Private *bool             `json:"private,omitempty"`
	Team    mcp.Optional[int] `json:"team,omitzero"`
}

func TestOnlyAStructGetsDefaults(t *testing.T) {
	mirror := func(args json.RawMessage) (*protocol.CallToolResult, error) {
		return &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(string(args))}}, nil
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for name, tool := range map[string]mcp.Tool{
			"raw":             printTool[json.RawMessage](patchInfo),
			"map":             printTool[map[string]any](patchInfo),
			"pointer to map":  printTool[*map[string]json.RawMessage](patchInfo),
			"any":             printTool[any](patchInfo),
			"UnmarshalJSON":   printTool[verbatim](patchInfo),
			"Tool":            handTool{patchInfo, mirror},
			"wrapped":         struct{ mcp.Tool }{printTool[json.RawMessage](patchInfo)},
			"a struct's Info": printTool[json.RawMessage](printTool[patchStruct](patchInfo).Info()),
		} {
			p := visitTool(t, v, tool)
			for _, args := range []string{`{"description":"x"}`, `{"page":{},"team":null}`, `{"description":""}`, `{}`} {
				wantSame(t, name, p.Call("t", args).OK().ToolText(), args)
			}
			wantSame(t, name, p.Call("t", `{"team":"5"}`).OK().ToolText(), `{"team":5}`)
			p.Call("t", `{"private":null}`).WantToolError("private", "boolean", "null")
			p.Call("t", `{"team":""}`).WantToolError("team", "integer")
		}
		p := visitTool(t, v, printTool[*patchStruct](patchInfo))
		wantSame(t, "struct", p.Call("t", `{"description":null,"private":null,"team":null}`).OK().ToolText(), `{"private":false,"team":null}`)
	})
}

func TestDefaultsFollowEachFieldsType(t *testing.T) {
	type in struct {
		Raw      json.RawMessage           `json:"raw,omitempty"`
		Map      map[string]any            `json:"map,omitempty"`
		Any      any                       `json:"any,omitempty"`
		Own      *verbatim                 `json:"own,omitempty"`
		Raws     []json.RawMessage         `json:"raws,omitempty"`
		Struct   *patchStruct              `json:"struct,omitempty"`
		Structs  map[string][]patchStruct  `json:"structs,omitempty"`
		Optional mcp.Optional[patchStruct] `json:"optional,omitzero"`
		Preset   json.RawMessage           `json:"preset"`
	}
	const ref = `{"$ref":"#/$defs/patch"}`
	info := mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(`{"type":"object","$defs":{"patch":` + patchSchema + `},"properties":{
		"raw":` + ref + `,"map":` + ref + `,"any":` + ref + `,"own":` + ref + `,"raws":{"items":` + ref + `},"struct":` + ref + `,
		"structs":{"additionalProperties":{"items":` + ref + `}},"optional":{"anyOf":[` + ref + `,{"type":"null"}]},
		"preset":{"$ref":"#/$defs/patch","default":{}}}}`)}
	inEras(t, func(t *testing.T, v protocol.Version) {
		p := visitTool(t, v, printTool[in](info))
		const asSent, filled = `"raw":{},"map":{"team":1},"any":{},"own":{},"raws":[{}]`, `{"private":false}`
		wantSame(t, "fields", p.Call("t", `{`+asSent+`,"struct":{},"structs":{"a":[{}]},"optional":{}}`).OK().ToolText(),
			`{`+asSent+`,"struct":`+filled+`,"structs":{"a":[`+filled+`]},"optional":`+filled+`,"preset":{}}`)
		p.Call("t", `{"raw":{"private":null}}`).WantToolError("raw.private", "null")
		p.Call("t", `{"raw":null,"struct":{"private":null}}`).OK(`{\"struct\":{\"private\":false}`)
	})
}

func TestDefaultsInTheSchemaOfAType(t *testing.T) {
	type in struct {
		Own    verbatim    `json:"own"`
		Struct patchStruct `json:"struct"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Types: []mcp.Type{
			mcp.NewType[verbatim](patchInfo.InputSchema, nil, nil), mcp.NewType[patchStruct](patchInfo.InputSchema, nil, nil),
		}})
		srv.AddTools(printTool[in](mcp.ToolInfo{Name: "t"}))
		wantSame(t, "got", visit(t, srv, v).Call("t", `{"own":{},"struct":{}}`).OK().ToolText(), `{"own":{},"struct":{"private":false}}`)
	})
}

// A relabelledTool publishes an Info of its own.
type relabelledTool struct {
	mcp.Tool
	info mcp.ToolInfo
}

func (r relabelledTool) Info() mcp.ToolInfo { return r.info }

func TestAWrappedStructKeepsItsDefaults(t *testing.T) {
	type tagged struct {
		Private bool `json:"private" default:"false"`
		Page    *struct {
			Size int `json:"size" default:"30"`
		} `json:"page"`
	}
	const want = `{"private":false,"page":{"size":30}}`
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, inner := range []mcp.Tool{printTool[tagged](mcp.ToolInfo{Name: "t"}), printTool[tagged](patchInfo)} {
			for name, tool := range map[string]mcp.Tool{
				"embedded": struct{ mcp.Tool }{inner},
				"own Info": relabelledTool{inner, mcp.ToolInfo{Name: "t", InputSchema: inner.Info().InputSchema}},
				"NewTool":  mcp.NewTool(inner.Info(), inner.Call),
			} {
				wantSame(t, name, visitTool(t, v, tool).Call("t", `{"page":{}}`).OK().ToolText(), want)
			}
			result, err := inner.Call(t.Context(), json.RawMessage(`{"page":{},"more":[{}]}`))
			wantSame(t, "with no server", outcomeOf(result, err), want)
		}
	})
}

func TestMiddlewareAndSourcesSeeWhatTheToolGets(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var tool mcp.Tool
		var seen string
		srv := quietServer(mcp.Options{})
		srv.AddToolSource(freshTools(func() mcp.Tool { return tool }))
		srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, info *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
				seen = string(args)
				return next(ctx, info, json.RawMessage(`{}`))
			}
		})
		p := visit(t, srv, v)
		// The two differ only in their Go types, so the Source's cache must tell those apart.
		for want, next := range map[string]mcp.Tool{`{}`: printTool[any](patchInfo), `{"private":false}`: printTool[patchStruct](patchInfo)} {
			tool = next
			wantSame(t, "the tool", p.Call("t", `{}`).OK().ToolText(), want)
			wantSame(t, "middleware", seen, want)
		}
	})
}

func TestAFormGetsDefaultsOnlyInAStruct(t *testing.T) {
	type form struct {
		Private bool `json:"private" default:"true"`
	}
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("raw", func(ctx context.Context) (string, error) {
			answer, err := mcp.ElicitForm(ctx, "q", "?", json.RawMessage(`{"type":"object","properties":{"private":{"type":"boolean","default":true}}}`))
			return string(answer), err
		}), plainTool("struct", func(ctx context.Context) (string, error) {
			answer, err := mcp.Elicit[form](ctx, "q", "?")
			text, _ := json.Marshal(answer)
			return string(text), err
		}))
		c := dial(srv, answering(`{"action":"accept","content":{"private":null}}`))
		wantSame(t, "raw", outcomeOf(c.CallTool(t.Context(), "raw", nil, nil)), `{}`)
		wantSame(t, "struct", outcomeOf(c.CallTool(t.Context(), "struct", nil, nil)), `{"private":true}`)
	})
}
