package mcp_test

import (
	"context"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestRequiredTag(t *testing.T) {
	type in struct {
		Pointer  *int              `json:"pointer" required:"true"`
		Omitted  string            `json:"omitted,omitempty" required:"true"`
		Optional mcp.Optional[int] `json:"optional,omitzero" required:"true" nullable:"true"`
		Plain    int               `json:"plain" required:"false" validate:"required,min=1"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(echoTool[in]())
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(context.Context, in) (string, error) { return "", nil }))
		p := visit(t, srv, v)
		p.Do("tools/list", "").OK(`"required":["pointer","omitted","optional"]`)
		p.Do("prompts/list", "").OK(`{"name":"pointer","required":true}`)
		p.Call("t", `{}`).WantToolError("pointer: required", "omitted: required", "optional: required")
		p.Call("t", `{"pointer":null,"omitted":"","optional":1}`).WantToolError("pointer: expected an integer")
		p.Call("t", `{"pointer":0,"omitted":"","optional":null}`).OK(`"structuredContent":{"pointer":0,"optional":null,"plain":0}`)
	})
}

func TestTagsThatWouldBeIgnoredAreRefused(t *testing.T) {
	wantRefusedTool(t, echoTool[struct {
		V int `required:"yes"`
	}](), "field V", "not true or false")
	wantRefusedTool(t, echoTool[struct {
		V int `required:"true" default:"1"`
	}](), "would never be used")
	wantRefusedTool(t, echoTool[struct {
		V *int `Required:"true"`
	}](), "did you mean required?")
	wantRefusedTool(t, echoTool[struct {
		V int `optional:"true"`
	}](), `required:"false"`)
	wantRefusedTool(t, echoTool[struct {
		V *int `nullable:"true"`
	}](), "mcp.Optional")
	wantRefusedTool(t, echoTool[struct {
		V *int `dependentRequired:"W"`
	}](), "mcp.SchemaFor")
	wantRefusedTool(t, echoTool[struct {
		patchStruct `required:"true"`
	}](), "an embedded struct has no key")
}
